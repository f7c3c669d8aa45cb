#include "stages/decode_side_band.h"

#include <sys/mman.h>
#include <sys/sysmacros.h>

namespace perfmill {
namespace {

bool is_anonymous(const MmapRecord& map) {
  const std::string_view path = map.path;
  // .NET writes its code through a second mapping of this file.
  if (path.starts_with("/memfd:doublemapper")) return (map.protection & PROT_EXEC) != 0;
  return path == "//anon" || path == "[heap]" || path.starts_with("/dev/zero") ||
         path.starts_with("/anon_hugepage") || path.starts_with("[stack") || path.starts_with("/SYSV") ||
         (map.flags & MAP_HUGETLB) != 0;
}

MappedFileId intern_file(const MmapRecord& map, StageContext& context) {
  StringTable& strings = context.dictionary.strings;
  MappedFileKey file{.path = strings.intern(map.path)};
  if (is_anonymous(map) && !is_kernel(map.mode)) {
    file.is_anonymous = 1;
    file.is_jit = (map.protection & PROT_EXEC) != 0 ? 1 : 0;
    if (file.is_jit != 0) file.jit_process = map.pid;
  } else {
    file.inode = map.inode;
    file.generation = map.generation;
    file.device = static_cast<uint32_t>(makedev(map.major, map.minor));
    if (!map.build_id.empty()) file.build_id = strings.intern(map.build_id);
    file.is_low = map.path == "[vdso]" && raw(map.start) <= UINT32_MAX ? 1 : 0;
  }
  return context.mapped_files.intern(file);
}

using Change = decltype(SideBand::change);

// Writes in place, since copying a change that was just built would stall. False if the record changes
// nothing.
bool parse_change(const Record& record, Cursor& in, StageContext& context, Change& change) {
  StringTable& strings = context.dictionary.strings;
  switch (record.type) {
    case RecordType::mmap:
    case RecordType::mmap2: {
      const MmapRecord map = MmapRecord::parse(record, in);
      change.emplace<side_band::Mapping>(
          map.pid, map.tid, map.start, map.length, map.offset, intern_file(map, context), map.mode,
          static_cast<uint8_t>((map.protection & 7) | ((map.flags & MAP_SHARED) != 0 ? Map::shared : 0)));
      return true;
    }
    case RecordType::fork: change = ForkRecord::parse(record, in); return true;
    case RecordType::comm: {
      const CommRecord comm = CommRecord::parse(record, in);
      // An empty name would pass for one that is not known yet.
      change.emplace<side_band::Rename>(comm.pid, comm.tid,
                                        strings.intern(comm.name.empty() ? " " : comm.name), comm.is_exec);
      return true;
    }
    case RecordType::ksymbol: {
      const KsymbolRecord symbol = KsymbolRecord::parse(in);
      change.emplace<side_band::KernelSymbol>(symbol.start, symbol.length, strings.intern(symbol.name),
                                              symbol.is_removal);
      return true;
    }
    case RecordType::namespaces: {
      const NamespacesRecord links = NamespacesRecord::parse(in);
      change.emplace<side_band::CgroupNamespace>(
          links.pid, links.tid,
          strings.intern(fmt::format("{}/{:#x}", links.cgroup_device, links.cgroup_inode)));
      return true;
    }
    case RecordType::cgroup:
      change = side_band::CgroupPath{in.read<uint64_t>(), strings.intern(in.take_text(in.remaining()))};
      return true;
    case RecordType::callchain_deferred:
      if (!context.plan.stacks) return false;
      change =
          side_band::DeferredFrames{record.body.peek<Tid>(in.remaining() + sizeof(Pid)), in.read<uint64_t>(),
                                    in.take_array(in.read<uint64_t>(), sizeof(uint64_t)).rest()};
      return true;
    default: return false;
  }
}

bool decode_tool_record(const Record& record, StreamPosition position, const StageContext& context,
                        Segment& segment) {
  // The reader unpacks these, unless the header hid that there are any.
  if (record.is_compressed()) return record.size == record_header_size;
  if (record.type == RecordType::build_id || record.type == RecordType::event_update ||
      record.type == RecordType::thread_map || record.type == RecordType::stat_config ||
      record.type == RecordType::id_index) {
    const bool keeps_its_place = record.type == RecordType::build_id && !context.events.is_timed();
    SideBandList& list = keeps_its_place ? segment.side_band : segment.tool_records;
    list.records.push_back(
        {{{}, position}, side_band::ToolRecord{record.type, record.misc, list.keep(record.body.rest())}});
  }
  return true;
}

}  // namespace

bool decode_side_band(const Record& record, StreamPosition position, StageContext& context, Segment& segment,
                      RecordTally& tally) {
  if (!record.from_kernel()) return decode_tool_record(record, position, context, segment);
  if (record_name(record.type).empty()) return true;
  const uint32_t event = context.events.of_trailer(record);
  const SampleLayout& layout = context.events.layout(event);
  if (record.body.remaining() < layout.trailer_size()) return false;
  const Moment moment{replay_time(layout.trailer_time(record.body), context.events), position};
  Cursor in(record.body.rest().substr(0, record.body.remaining() - layout.trailer_size()),
            record.body.order());

  std::vector<SideBand>& records = segment.side_band.records;
  SideBand& added = records.emplace_back();
  added.moment = moment;
  if (!parse_change(record, in, context, added.change) || !in.ok()) records.pop_back();
  if (!in.ok()) return false;
  if (record.type == RecordType::lost) add_checked(tally.lost_records, in.word(1));
  // What perf record --filter dropped is no loss.
  if (record.type == RecordType::lost_samples && (record.misc & misc_lost_samples_bpf) == 0 &&
      event < tally.events.size())
    add_checked(tally.events[event].lost, in.word(0));
  segment.latest = std::max(segment.latest, moment.time);
  return true;
}

}  // namespace perfmill

#include "core/format/side_band.h"

#include <linux/perf_event.h>
#include <sys/mman.h>

namespace perfmill {

MmapRecord MmapRecord::parse(const Record& record, Cursor& in) {
  MmapRecord map;
  map.mode = record.mode();
  map.pid = in.read<Pid>();
  map.tid = in.read<Tid>();
  map.start = in.read<Address>();
  map.length = in.read<uint64_t>();
  map.offset = in.read<FileOffset>();
  if (record.type == RecordType::mmap2) {
    Cursor identity = in.take_cursor(24);
    if ((record.misc & misc_mmap_build_id) != 0) {
      const auto size = identity.read<uint8_t>();
      identity.skip(3);
      map.build_id = identity.take(std::min<size_t>(size, max_build_id_size));
    } else {
      map.major = identity.read<uint32_t>();
      map.minor = identity.read<uint32_t>();
      map.inode = identity.read<uint64_t>();
      map.generation = static_cast<uint32_t>(identity.read<uint64_t>());
    }
    map.protection = in.read<uint32_t>();
    map.flags = in.read<uint32_t>();
  } else if ((record.misc & misc_mmap_data) != 0) {
    map.protection = PROT_READ;
  }
  map.path = in.take_text(in.remaining());
  return map;
}

CommRecord CommRecord::parse(const Record& record, Cursor& in) {
  return {.pid = in.read<Pid>(),
          .tid = in.read<Tid>(),
          .name = in.take_text(in.remaining()),
          .is_exec = (record.misc & misc_comm_exec) != 0};
}

ForkRecord ForkRecord::parse(const Record& record, Cursor& in) {
  ForkRecord fork;
  fork.pid = in.read<Pid>();
  fork.parent_pid = in.read<Pid>();
  fork.tid = in.read<Tid>();
  fork.parent_tid = in.read<Tid>();
  fork.time = in.read<Timestamp>();
  fork.is_synthesized = (record.misc & misc_fork_synthesized) != 0;
  return fork;
}

KsymbolRecord KsymbolRecord::parse(Cursor& in) {
  KsymbolRecord symbol;
  symbol.start = in.read<Address>();
  symbol.length = in.read<uint32_t>();
  in.skip(sizeof(uint16_t));
  symbol.is_removal = (in.read<uint16_t>() & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER) != 0;
  symbol.name = in.take_text(in.remaining());
  return symbol;
}

NamespacesRecord NamespacesRecord::parse(Cursor& in) {
  NamespacesRecord record{.pid = in.read<Pid>(), .tid = in.read<Tid>()};
  const Cursor links = in.take_array(in.read<uint64_t>(), 16);
  record.cgroup_device = links.word(size_t{2} * CGROUP_NS_INDEX);
  record.cgroup_inode = links.word(size_t{2} * CGROUP_NS_INDEX + 1);
  return record;
}

BuildIdRecord BuildIdRecord::parse(const Record& record, Cursor& in) {
  BuildIdRecord entry;
  entry.mode = record.mode();
  entry.machine = in.read<Pid>();
  const Cursor field = in.take_cursor(24);
  const size_t size =
      (record.misc & misc_build_id_size) != 0 ? field.peek<uint8_t>(max_build_id_size) : max_build_id_size;
  entry.build_id = field.rest().substr(0, std::min(size, max_build_id_size));
  entry.path = in.take_text(in.remaining());
  return entry;
}

uint64_t ring_buffers_in_id_index(Cursor& in) {
  constexpr size_t entry_words = 4;  // id, buffer, CPU and tid
  const Cursor entries = in.take_array(in.read<uint64_t>(), entry_words * sizeof(uint64_t));
  uint64_t count = 0;
  for (size_t word = 1; word < entries.word_count(); word += entry_words)
    count = std::max(count, entries.word(word) + 1);
  return count;
}

}  // namespace perfmill

#include "bench/sample_extras.h"

#include <fmt/format.h>

#include "core/format/tracepoints.h"
#include "stages/machines.h"

namespace perfmill::bench {
namespace {

constexpr uint64_t cgroup_count = 12;
constexpr uint16_t tracepoint_id = 9;

constexpr uint64_t guest_kernel = 0xffffffff81000000;
constexpr uint64_t guest_part_size = 65536;
constexpr uint64_t guest_module = 0xffffffffc0000000;

constexpr std::string_view tracepoint_format =
    "name: request\nID: 9\nformat:\n"
    "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
    "\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"
    "\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n"
    "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
    "\tfield:int size;\toffset:8;\tsize:4;\tsigned:1;\n\n"
    "print fmt: \"size=%d kind=%s\", REC->size, REC->size & 1 ? \"read\" : \"write\"\n";

uint64_t counter_id(uint64_t cpu, uint64_t member) { return 1 + 2 * cpu + member; }

// As perf kvm record names it: 0 without --guestmount.
Pid guest_of(Extras extras, const Setting& setting) {
  return extras == Extras::mounted_guest ? setting.threads.front().first : Pid{0};
}

void map_guest_kernel(Pid guest, RecordWriter& out) {
  const std::string kernel = guest_kernel_name(guest) + "_text";
  for (const auto& [start, path] :
       {std::pair(guest_kernel, kernel.c_str()), std::pair(guest_module, "[virtio_net]")})
    out.mmap({.mode = CpuMode::guest_kernel,
              .pid = guest,
              .start = Address{start},
              .length = guest_part_size,
              .offset = FileOffset{start == guest_kernel ? start : 0},
              .path = path});
}

}  // namespace

void describe_extras(Extras extras, const Setting& setting, Metadata& metadata) {
  Attr& attr = metadata.events.front().attr;
  if (extras == Extras::branches || extras == Extras::lbr) {
    attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
    attr.branch_sample_type = extras == Extras::lbr ? PERF_SAMPLE_BRANCH_CALL_STACK | PERF_SAMPLE_BRANCH_USER
                                                    : PERF_SAMPLE_BRANCH_ANY;
    metadata.features.set(raw(Feature::branch_stack), extras == Extras::branches);
  } else if (extras == Extras::memory) {
    attr.sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT_STRUCT |
                        PERF_SAMPLE_TRANSACTION | PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_CGROUP |
                        PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE;
  } else if (extras == Extras::tracepoint) {
    attr.sample_type |= PERF_SAMPLE_RAW;
    std::tie(attr.type, attr.config) = std::pair(PERF_TYPE_TRACEPOINT, tracepoint_id);
    metadata.events.front().name = "app:request";
    metadata.tracing_data = tracing_data_of("app", tracepoint_format);
    metadata.features.set(raw(Feature::tracing_data));
  } else if (extras == Extras::group) {
    attr.sample_type |= PERF_SAMPLE_READ | PERF_SAMPLE_ID;
    attr.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID;
    RecordedEvent member{.attr = attr, .name = "page-faults"};
    member.attr.config = PERF_COUNT_SW_PAGE_FAULTS;
    metadata.events.push_back(member);
    for (uint64_t cpu = 0; cpu < metadata.cpus.size(); ++cpu)
      for (const uint64_t event : {0, 1}) metadata.events[event].ids.push_back(counter_id(cpu, event));
    metadata.groups = {{"{anon_group}", 0, 2}};
    metadata.features.set(raw(Feature::group_description));
  } else if (extras == Extras::mounted_guest) {
    const Pid guest = guest_of(extras, setting);
    metadata.build_ids.push_back({.mode = CpuMode::guest_kernel,
                                  .machine = guest,
                                  .build_id = std::string(20, 'g'),
                                  .path = guest_kernel_name(guest)});
  }
}

void write_extra_records(Extras extras, const Setting& setting, RecordWriter& out) {
  if (extras == Extras::guest || extras == Extras::mounted_guest)
    map_guest_kernel(guest_of(extras, setting), out);
  if (extras != Extras::memory) return;
  for (uint64_t cgroup = 1; cgroup <= cgroup_count; ++cgroup)
    out.kernel_record(RecordType::cgroup, 0,
                      out.body().put(cgroup).put_text(fmt::format("/pod{}/box{}", cgroup % 3, cgroup)), {},
                      {});
  constexpr uint64_t namespace_kinds = 7;
  for (const auto& [pid, tid] : setting.threads) {
    ByteWriter links = out.body().put(pid, tid, namespace_kinds);
    for (uint64_t kind = 0; kind < namespace_kinds; ++kind)
      links.put(uint64_t{4}, 0xf000 + 16 * static_cast<uint64_t>(pid) + kind);
    out.kernel_record(RecordType::namespaces, 0, links, tid, {});
  }
}

void SampleExtras::fill(Sample& sample, uint64_t base) {
  switch (extras_) {
    case Extras::none: return;
    case Extras::branches:
    case Extras::lbr: return add_branches(sample, base);
    case Extras::memory: return add_memory_access(sample, base);
    case Extras::guest:
    case Extras::mounted_guest: return move_into_guest(sample);
    case Extras::tracepoint:
      sample.raw = payload_ =
          ByteWriter().put(tracepoint_id, uint16_t{0}, sample.tid, static_cast<int32_t>(below(1000))).bytes;
      return;
    case Extras::group:
      sample.id = counter_id(static_cast<uint64_t>(sample.cpu), 0);
      words_ = {raw(sample.time) + below(10'000), sample.id, raw(sample.time) / 400'000, sample.id + 1};
      sample.counters = words();
  }
}

void SampleExtras::add_branches(Sample& sample, uint64_t base) {
  words_.clear();
  const std::span<const uint64_t> functions = setting_.functions;
  for (uint64_t count = 4 + below(12), from = (raw(sample.ip) - base) / 16; count > 0; --count) {
    const uint64_t to = from * 7 + below(2);
    const uint64_t flags = (below(8) == 0 ? 1 : 2) | (below(16) == 0 ? 4 << below(2) : 0) | below(4) << 4;
    words_.insert(words_.end(), {base + functions[from % functions.size()] + 4 * below(4),
                                 base + functions[to % functions.size()], flags});
    from = to % functions.size();
  }
  sample.branches = words();
}

void SampleExtras::add_memory_access(Sample& sample, uint64_t base) {
  const uint64_t place = below(64);
  sample.data_address = Address{place % 2 == 0 && !setting_.variables.empty()
                                    ? base + setting_.variables[place % setting_.variables.size()] + place % 4
                                    : 0x7ffc00000000 + 64 * place};
  sample.physical_address = 0x100000 + 64 * place;
  sample.data_page_size = place % 4 == 0 ? 2 << 20 : 4096;
  sample.code_page_size = below(4) == 0 ? 1 << 30 : 4096;
  sample.weight = 10 * below(6);
  sample.instruction_latency = static_cast<uint16_t>(below(3));
  sample.pipeline_cycles = static_cast<uint16_t>(below(2) * 5);
  sample.transaction = below(4) == 0 ? uint64_t{1} << below(8) | below(2) << 32 : 0;
  sample.cgroup = below(cgroup_count + 2);
  const auto hit_or_miss = [&] { return uint64_t{2} << below(2); };
  sample.data_source =
      PERF_MEM_S(OP, LOAD) | (uint64_t{PERF_MEM_LVL_L1} << below(11) | hit_or_miss()) << PERF_MEM_LVL_SHIFT |
      uint64_t{1} << below(5) << PERF_MEM_SNOOP_SHIFT | uint64_t{1} << below(2) << PERF_MEM_LOCK_SHIFT |
      (uint64_t{PERF_MEM_TLB_L1} << below(4) | hit_or_miss()) << PERF_MEM_TLB_SHIFT |
      uint64_t{1} << below(3) << PERF_MEM_BLK_SHIFT;
}

// The first process is a virtual machine.
void SampleExtras::move_into_guest(Sample& sample) {
  const uint64_t place = sample.pid == setting_.threads.front().first ? below(4) : 0;
  sample.mode =
      std::array{CpuMode::user, CpuMode::guest_user, CpuMode::guest_kernel, CpuMode::guest_kernel}[place];
  if (place >= 2)
    sample.ip = Address{(place == 2 ? guest_kernel : guest_module) + 256 * below(guest_part_size / 256)};
}

}  // namespace perfmill::bench

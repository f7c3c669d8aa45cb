#include "core/profile/sort_key.h"

#include "core/base/text.h"
#include "core/profile/hardware_text.h"

namespace perfmill {
namespace {

using Align = SortKey::Align;
using NumberText = std::function<std::string(uint64_t, const KeyInput&)>;

constexpr uint8_t offset_detail = FrameDetail::functions | FrameDetail::offsets;
constexpr uint8_t line_detail = offset_detail | FrameDetail::lines;
constexpr uint8_t address_detail = offset_detail | FrameDetail::addresses;

std::optional<std::string_view> text_or_null(const Profile& profile, StringId id) {
  return id == StringId::none ? std::nullopt : std::optional(profile.text(id));
}

// For programs, a key with no better form is its text.
SortKey with_text_as_data(SortKey key) {
  key.data = [name = key.name, text = key.text](const KeyInput& input, DataSink& sink) {
    std::string shown;
    text(input, shown);
    sink.text(name, trim(shown));
  };
  return key;
}

// --- Keys on a row's fields ---

SortKey string_key(const std::string& name, std::string heading, Field field, std::string_view if_none = "") {
  const auto id = [field](const KeyInput& input) { return static_cast<StringId>(input.field(field)); };
  return {.name = name,
          .heading = std::move(heading),
          .fields = {field},
          .value = [=](const KeyInput& input) { return KeyValue{id(input)}; },
          .text = [=](const KeyInput& input,
                      std::string& out) { out += text_or_null(input.profile, id(input)).value_or(if_none); },
          .data = [=](const KeyInput& input,
                      DataSink& sink) { sink.text(name, text_or_null(input.profile, id(input))); }};
}

SortKey task_key(const std::string& name, std::string heading, const char* id_name, Field id,
                 const char* label_name, Field label) {
  const auto number = [id](const KeyInput& input) { return static_cast<int32_t>(input.field(id)); };
  const auto comm = [label](const KeyInput& input) {
    return input.profile.text(static_cast<StringId>(input.field(label)));
  };
  return {.name = name,
          .heading = std::move(heading),
          .fields = {id, label},
          .value =
              [=](const KeyInput& input) {
                return KeyValue{.number = static_cast<uint64_t>(int64_t{number(input)} - INT32_MIN)};
              },
          .text = [=](const KeyInput& input,
                      std::string& out) { append_format(out, "{:7}:{}", number(input), comm(input)); },
          .data =
              [=](const KeyInput& input, DataSink& sink) {
                sink.number(id_name, fmt::to_string(number(input)));
                sink.text(label_name, comm(input));
              }};
}

struct NumberKey {
  std::string name;
  std::string heading;
  size_t width;
  Field field;
  NumberText text;
  uint64_t mask = UINT64_MAX;
  bool descends = true;

  SortKey as_text() const {
    return with_text_as_data(
        {.name = name,
         .heading = heading,
         .min_width = width,
         .unit = info_of(field).unit,
         .fields = {field},
         .value =
             [*this](const KeyInput& input) {
               return KeyValue{.number = (input.field(field) & mask) ^ (descends ? UINT64_MAX : 0)};
             },
         .text = [*this](const KeyInput& input,
                         std::string& out) { out += text(input.field(field) & mask, input); }});
  }

  // For programs, the number that `exact` gives.
  SortKey as_number(const NumberText& exact) const {
    SortKey key = as_text();
    key.data = [*this, exact](const KeyInput& input, DataSink& sink) {
      sink.number(name, exact(input.field(field) & mask, input));
    };
    return key;
  }
  SortKey as_number() const { return as_number(text); }
};

std::string decimal(uint64_t value, const KeyInput& /*input*/) { return fmt::to_string(value); }
std::string times_samples(uint64_t value, const KeyInput& input) {
  return fmt::to_string(__uint128_t{value} * input.samples);
}

template <class Text>
NumberText plain(Text text) {
  return [text](uint64_t value, const KeyInput&) { return std::string(text(value)); };
}

SortKey place_key(std::string name, std::string heading, Field field) {
  const auto digits = [](uint64_t value) {
    return static_cast<int32_t>(value) < 0 ? "-001" : fmt::format("{:03}", value);
  };
  SortKey key =
      NumberKey{std::move(name), std::move(heading), 0, field, plain(digits), UINT64_MAX, false}.as_number(
          plain([](uint64_t value) { return static_cast<int32_t>(value) < 0 ? "" : fmt::to_string(value); }));
  key.align = Align::right;
  key.is_fixed_width = field == Field::cpu;
  return key;
}

std::string time_text(uint64_t time, const KeyInput& input) {
  return seconds_text(time, input.style.nanoseconds);
}

SortKey flag_key(std::string name, std::string heading, uint8_t flag, const char* if_set) {
  return NumberKey{std::move(name),
                   std::move(heading),
                   0,
                   Field::branch_flags,
                   plain([if_set](uint64_t value) { return value != 0 ? if_set : "."; }),
                   flag}
      .as_text();
}

SortKey source_key(std::string name, std::string heading, size_t width, const DataSourcePart& part) {
  return NumberKey{std::move(name),    std::move(heading), width,
                   Field::data_source, plain(part.text),   part.mask}
      .as_text();
}

// --- Keys on a frame: the sample's own, or one that a field holds ---

struct FrameSource {
  std::optional<Field> field;

  const Frame& operator()(const KeyInput& input) const {
    return input.profile.frame(field ? static_cast<FrameId>(input.field(*field)) : input.frame);
  }

  SortKey key(std::string name, std::string heading, uint8_t detail) const {
    return {.name = std::move(name),
            .heading = std::move(heading),
            .unit = field ? info_of(*field).unit : SampleUnit::sample,
            .fields = field ? FieldSet{*field} : FieldSet{},
            .detail = {detail},
            .of_frame = !field};
  }
};

StringId dso_name_of(const KeyInput& input, const Frame& frame) {
  return input.profile.dictionary->dsos[frame.dso].name;
}

void append_marker(std::string& out, CpuMode mode) {
  static constexpr auto markers =
      std::to_array<std::string_view>({"[H] ", "[k] ", "[.] ", "[H] ", "[g] ", "[u] "});
  out += markers[raw(mode)];
}

void append_hex_address(std::string& out, uint64_t address) {
  std::array<char, 18> digits{'0', 'x'};
#pragma GCC unroll 16
  for (size_t place = 0; place < 16; ++place)
    digits[17 - place] = "0123456789abcdef"[address >> 4 * place & 15];
  out += std::string_view(digits.data(), digits.size()).substr(address == 0 ? 2 : 0);
}

SortKey dso_key(const FrameSource& frame_of, const std::string& name, std::string heading) {
  SortKey key = frame_of.key(name, std::move(heading), 0);
  key.value = [=](const KeyInput& input) { return KeyValue{dso_name_of(input, frame_of(input))}; };
  key.text = [=](const KeyInput& input, std::string& out) {
    out += input.profile.dictionary->dso_name(frame_of(input));
  };
  key.data = [=](const KeyInput& input, DataSink& sink) {
    sink.text(name, text_or_null(input.profile, dso_name_of(input, frame_of(input))));
  };
  return key;
}

// With FrameDetail::offsets it tells instructions apart, and with addresses, processes too.
SortKey symbol_key(const FrameSource& frame_of, const std::string& name, std::string heading,
                   uint8_t detail) {
  SortKey key = frame_of.key(name, std::move(heading), detail);
  const bool has_offset = key.detail.has(FrameDetail::offsets);
  const bool by_address = key.detail.has(FrameDetail::addresses);
  const bool shows_zero_offset = key.unit != SampleUnit::branch;
  key.align = Align::unpadded_when_last;
  // As in perf, unnamed code shows its offset, and unnamed data its address.
  const auto place_of = [is_data = key.unit == SampleUnit::memory_access](const Frame& frame) {
    return is_data ? raw(frame.address) : raw(frame.offset);
  };
  key.value = [=](const KeyInput& input) -> KeyValue {
    const Frame& frame = frame_of(input);
    if (by_address) return {.number = raw(frame.address)};
    if (!frame.is_resolved()) return {.number = raw(frame.offset)};
    return {frame.symbol, dso_name_of(input, frame),
            uint64_t{frame.overload} << 32 | (has_offset ? frame.symbol_offset : 0)};
  };
  key.text = [=](const KeyInput& input, std::string& out) {
    const Frame& frame = frame_of(input);
    append_marker(out, frame.mode);
    if (!frame.is_resolved()) return append_hex_address(out, place_of(frame));
    out += input.profile.text(frame.symbol);
    if (has_offset && (frame.symbol_offset != 0 || shows_zero_offset))
      append_format(out, "+{:#x}", frame.symbol_offset);
    if (frame.is_inlined) out += " (inlined)";
  };
  const std::string suffix = name == "symbol" ? "" : "_" + name;
  key.data = [=, offset_name = "offset" + suffix, mode_name = "mode" + suffix](const KeyInput& input,
                                                                               DataSink& sink) {
    static constexpr auto modes = std::to_array<std::string_view>(
        {"unknown", "kernel", "user", "hypervisor", "guest_kernel", "guest_user"});
    const Frame& frame = frame_of(input);
    const std::string marked =
        frame.is_inlined ? fmt::format("{} (inlined)", input.profile.text(frame.symbol)) : "";
    sink.text(name, frame.is_inlined ? std::optional<std::string_view>(marked)
                                     : text_or_null(input.profile, frame.symbol));
    const std::string offset =
        fmt::format(FMT_COMPILE("{:#x}"), frame.is_resolved() ? frame.symbol_offset : place_of(frame));
    sink.text(offset_name,
              has_offset || !frame.is_resolved() ? std::optional<std::string_view>(offset) : std::nullopt);
    sink.text(mode_name, modes[raw(frame.mode)]);
  };
  return key;
}

// Rows are equal when their text is.
template <class Text>
SortKey frame_text_key(const FrameSource& frame_of, std::string name, std::string heading, uint8_t detail,
                       Text text) {
  SortKey key = frame_of.key(std::move(name), std::move(heading), detail);
  key.align = Align::unpadded_when_last;
  key.value = [=](const KeyInput& input) {
    return KeyValue{input.profile.dictionary->strings.intern(text(input, frame_of(input)))};
  };
  key.text = [=](const KeyInput& input, std::string& out) { out += text(input, frame_of(input)); };
  return with_text_as_data(std::move(key));
}

SortKey line_key(const FrameSource& frame_of, std::string name, std::string heading) {
  return frame_text_key(frame_of, std::move(name), std::move(heading), line_detail,
                        [](const KeyInput& input, const Frame& frame) {
                          return source_line_text(*input.profile.dictionary, frame,
                                                  input.style.full_source_path);
                        });
}

std::string_view source_file_text(const KeyInput& input, const Frame& frame) {
  const std::string_view path = input.profile.text(frame.source_file);
  return input.style.full_source_path ? path : base_name(path);
}

SortKey symbol_size_key(const FrameSource& own) {
  SortKey key = frame_text_key(own, "symbol_size", "Symbol size", offset_detail,
                               [](const KeyInput&, const Frame& frame) {
                                 return frame.is_resolved() ? fmt::to_string(frame.symbol_size) : "unknown";
                               });
  key.align = Align::right;
  key.value = [=](const KeyInput& input) { return KeyValue{.number = ~uint64_t{own(input).symbol_size}}; };
  return key;
}

SortKey physical_address_key() {
  SortKey key = NumberKey{
      "phys_daddr", "Data Physical Address", 22, Field::physical_address, plain([](uint64_t address) {
        return fmt::format("{:#018x}", address);
      })}.as_text();
  key.text = [address = key.text](const KeyInput& input, std::string& out) {
    append_marker(out, input.profile.frame(input.frame).mode);
    address(input, out);
  };
  return key;
}

SortKey parent_key() {
  return with_text_as_data({.name = "parent",
                            .heading = "Parent symbol",
                            .needs_stack = true,
                            .value = [](const KeyInput& input) { return KeyValue{input.parent}; },
                            .text =
                                [](const KeyInput& input, std::string& out) {
                                  out += text_or_null(input.profile, input.parent).value_or("[other]");
                                }});
}

std::vector<SortKey> make_sort_keys() {
  const FrameSource own;
  const FrameSource from{Field::branch_from};
  const FrameSource to{Field::branch_to};
  const FrameSource data{Field::data_address};
  const auto cycles = [](uint64_t flags) { return fmt::to_string(flags >> branch_cycles_shift); };
  const auto prediction = [](uint64_t flags) {
    return flags == 0 ? "N/A" : ((flags & branch_mispredicted) != 0 ? "Y" : "N");
  };
  return {
      string_key("comm", "Command", Field::comm),
      task_key("pid", "    Pid:Command", "tid", Field::tid, "thread", Field::thread_name),
      task_key("tid", "    Tid:Command", "tid", Field::tid, "thread", Field::thread_name),
      task_key("tgid", "   Tgid:Command", "pid", Field::pid, "process", Field::process_name),
      dso_key(own, "dso", "Shared Object"),
      symbol_key(own, "symbol", "Symbol", FrameDetail::functions),
      symbol_key(own, "symoff", "Symbol Offset", offset_detail),
      symbol_size_key(own),
      line_key(own, "srcline", "Source:Line"),
      frame_text_key(own, "srcfile", "Source File", FrameDetail::symbols | FrameDetail::lines,
                     source_file_text),
      parent_key(),
      place_key("cpu", "CPU", Field::cpu),
      place_key("socket", "Socket", Field::socket),
      NumberKey{"time", "Time", 12, Field::time, time_text, UINT64_MAX, false}.as_number(decimal),
      string_key("cgroup", "Cgroup", Field::cgroup, "N/A"),
      string_key("cgroup_id", "cgroup id (dev/inode)", Field::cgroup_namespace, "0/0x0"),
      string_key("trace", "Trace output", Field::trace, "N/A"),
      NumberKey{"local_weight", "Local Weight", 12, Field::weight, decimal}.as_number(),
      NumberKey{"weight", "Weight", 12, Field::weight, times_samples}.as_number(),
      NumberKey{"local_ins_lat", "Local INSTR Latency", 0, Field::instruction_latency, decimal}.as_number(),
      NumberKey{"ins_lat", "INSTR Latency", 0, Field::instruction_latency, times_samples}.as_number(),
      NumberKey{"local_p_stage_cyc", "Local Pipeline Stage Cycle", 0, Field::pipeline_cycles, decimal}
          .as_number(),
      NumberKey{"p_stage_cyc", "Pipeline Stage Cycle", 0, Field::pipeline_cycles, times_samples}.as_number(),
      NumberKey{"local_retire_lat", "Local Retire Latency", 0, Field::pipeline_cycles, decimal}.as_number(),
      NumberKey{"retire_lat", "Retire Latency", 0, Field::pipeline_cycles, times_samples}.as_number(),
      NumberKey{"transaction", "Transaction", 27, Field::transaction, plain(transaction_text)}.as_text(),
      NumberKey{"code_page_size", "Code Page Size", 0, Field::code_page_size, plain(page_size_text)}
          .as_number(decimal),

      dso_key(from, "dso_from", "Source Shared Object"),
      dso_key(to, "dso_to", "Target Shared Object"),
      symbol_key(from, "symbol_from", "Source Symbol", FrameDetail::functions),
      symbol_key(to, "symbol_to", "Target Symbol", FrameDetail::functions),
      symbol_key(from, "addr_from", "Source Address", address_detail),
      symbol_key(to, "addr_to", "Target Address", address_detail),
      line_key(from, "srcline_from", "From Source:Line"),
      line_key(to, "srcline_to", "To Source:Line"),
      NumberKey{"mispredict", "Branch Mispredicted", 0, Field::branch_flags, plain(prediction),
                branch_mispredicted | branch_predicted}
          .as_text(),
      flag_key("abort", "Transaction abort", branch_aborted, "A"),
      flag_key("in_tx", "Branch in transaction", branch_in_transaction, "T"),
      NumberKey{"cycles", "Basic Block Cycles", 0, Field::branch_flags,
                plain([=](uint64_t flags) { return flags == 0 ? "-" : cycles(flags); }),
                UINT64_MAX << branch_cycles_shift}
          .as_number(plain(cycles)),

      symbol_key(data, "symbol_daddr", "Data Symbol", address_detail),
      dso_key(data, "dso_daddr", "Data Object"),
      source_key("mem", "Memory access", 24, memory_level),
      source_key("snoop", "Snoop", 12, memory_snoop),
      source_key("tlb", "TLB access", 22, memory_tlb),
      source_key("locked", "Locked", 6, memory_lock),
      source_key("blocked", "Blocked", 10, memory_block),
      physical_address_key(),
      NumberKey{"data_page_size", "Data Page Size", 22, Field::data_page_size, plain(page_size_text)}
          .as_number(decimal),
  };
}

}  // namespace

void SortKey::add_needs(Plan& plan) const {
  plan.fields.add(fields);
  (of_frame ? plan.own_frame : plan.field_frames).add(detail);
  if (needs_stack) {
    plan.stacks = true;
    plan.stack_frames.add({FrameDetail::symbols});
  }
}

const std::vector<SortKey>& all_sort_keys() {
  static const std::vector<SortKey> keys = make_sort_keys();
  return keys;
}

const SortKey* find_sort_key(std::string_view name) {
  if (name == "sym") name = "symbol";
  const auto key = std::ranges::find(all_sort_keys(), name, &SortKey::name);
  return key == all_sort_keys().end() ? nullptr : &*key;
}

std::string source_line_text(const Dictionary& dictionary, const Frame& frame, bool full_path) {
  const std::string_view path = dictionary.strings[frame.source_file];
  if (!path.empty()) return fmt::format("{}:{}", full_path ? path : base_name(path), frame.source_line);
  if (frame.is_resolved()) return fmt::format("{}+{}", dictionary.strings[frame.symbol], frame.symbol_offset);
  return frame.dso == DsoId::none ? "??:0"
                                  : fmt::format("{}[{:x}]", dictionary.dso_name(frame), raw(frame.offset));
}

}  // namespace perfmill

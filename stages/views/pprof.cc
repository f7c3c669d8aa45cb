// Field numbers are those of profile.proto in github.com/google/pprof.
#include "stages/views/pprof.h"

#define ZLIB_CONST
#include <absl/container/fixed_array.h>
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/container/inlined_vector.h>
#include <zlib.h>

#include <numeric>
#include <protozero/pbf_writer.hpp>
#include <ranges>

#include "core/base/text.h"
#include "core/profile/numbering.h"

namespace perfmill {
namespace {

using Message = protozero::pbf_writer;

namespace top {
enum : uint8_t {
  sample_type = 1,
  sample,
  mapping,
  location,
  function,
  string_table,
  time_nanos = 9,
  default_sample_type = 14
};
}

constexpr auto label_fields = std::to_array<std::pair<Field, std::string_view>>(
    {{Field::comm, "comm"}, {Field::pid, "pid"}, {Field::tid, "tid"}, {Field::cgroup, "cgroup"}});

// Gzip members may follow one another, so each piece is compressed on its own thread.
std::string gzip(Bytes bytes) {
  z_stream stream{};
  constexpr int gzip_wrapper = 16;
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + gzip_wrapper, 8, Z_DEFAULT_STRATEGY) !=
      Z_OK)
    throw std::bad_alloc();
  std::string out(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  stream.avail_out = static_cast<uInt>(out.size());
  deflate(&stream, Z_FINISH);
  out.resize(stream.total_out);
  deflateEnd(&stream);
  return out;
}

int64_t checked_value(uint64_t value) {
  if (value > INT64_MAX) fail("a period does not fit in pprof's 63 bits");
  return static_cast<int64_t>(value);
}

class PprofWriter {
 public:
  PprofWriter(const NamedStacks& stacks, const std::string& event_name)
      : profile_(stacks.profile()),
        rows_(tabulate<const Row*>(stacks.size(), [&](size_t index) { return &stacks[index]; })),
        numbers_(profile_, rows_, {}),
        event_name_(event_name) {
    own_strings_.append_range(label_fields | std::views::values);
    sort_rows();
    find_inline_runs();
    number_functions();
  }

  void write(StackWeight weight, Output& out) {
    add_pieces(1, [&](size_t, Message& message) { add_header(message, weight); });
    add_pieces(numbers_.strings.size(), [&](size_t number, Message& message) {
      message.add_string(top::string_table, printable(profile_.text(numbers_.strings[number])));
    });
    add_pieces(own_strings_.size(), [&](size_t index, Message& message) {
      message.add_string(top::string_table, printable(own_strings_[index]));
    });
    const std::vector<uint32_t> mappings = mapping_order();
    add_pieces(mappings.size(),
               [&](size_t index, Message& message) { add_mapping(message, mappings[index]); });
    add_pieces(numbers_.frames.size(), [&](size_t number, Message& message) {
      add_function(message, number);
      add_location(message, number + 1, std::array{static_cast<uint32_t>(number)});
    });
    add_pieces(inline_runs_.size(), [&](size_t index, Message& message) {
      add_location(message, numbers_.frames.size() + 1 + index, inline_runs_[index]);
    });
    add_pieces(rows_.size(), [&](size_t index, Message& message) { add_sample(message, index); });
    produce_in_order(
        pieces_.size(), [&](size_t index, std::string& text) { pieces_[index](text); },
        [&](Bytes piece) { out.write(piece); });
  }

 private:
  using FrameRun = absl::InlinedVector<uint32_t, 4>;

  void add_pieces(size_t count, const std::function<void(size_t, Message&)>& add) {
    constexpr size_t items_per_piece = 8192;
    for (size_t begin = 0; begin < count; begin += items_per_piece)
      pieces_.emplace_back([=](std::string& out) {
        std::string bytes;
        Message message(bytes);
        for (size_t index = begin; index < std::min(count, begin + items_per_piece); ++index)
          add(index, message);
        out = gzip(bytes);
      });
  }

  uint64_t label_value(const Row& row, Field field) const {
    const uint64_t value = profile_.field(row, field);
    return info_of(field).kind == FieldKind::string ? numbers_.strings.number(static_cast<StringId>(value))
                                                    : value;
  }

  void sort_rows() {
    sort_by_words(rows_, [&](const Row* row) {
      const std::span<const FrameId> stack = NamedStacks::stack_of(*row);
      const auto frames = paired_key(stack.size(), [=, this](size_t depth) {
        return numbers_.frames.number(stack[stack.size() - 1 - depth]);
      });
      return followed_by(frames, WordKey{label_fields.size() + 2, [=, this](size_t place) {
                                           if (place < label_fields.size())
                                             return label_value(*row, label_fields[place].first);
                                           return place == label_fields.size() ? row->period : row->samples;
                                         }});
    });
  }

  // One location holds a function's frame with all that was inlined into it at that address.
  template <class Use>
  void for_each_location(size_t row, const Use& use) const {
    if (row + 8 < rows_.size()) prefetch_lines(rows_[row + 8], 6);
    const std::span<const FrameId> stack = NamedStacks::stack_of(*rows_[row]);
    for (size_t begin = 0, end = 1; begin < stack.size(); ++end)
      if (is_inlined_[raw(stack[end - 1])] == 0 || end == stack.size()) {
        use(stack.subspan(begin, end - begin));
        begin = end;
      }
  }

  FrameRun numbers_of(std::span<const FrameId> frames) const {
    FrameRun run;
    for (const FrameId frame : frames) run.push_back(numbers_.frames.number(frame));
    return run;
  }

  void find_inline_runs() {
    is_inlined_ = tabulate<uint8_t>(profile_.dictionary->frames.size(), [&](size_t frame) {
      return profile_.frame(static_cast<FrameId>(frame)).is_inlined;
    });
    if (!std::ranges::contains(is_inlined_, 1)) return;
    PerWorker<absl::flat_hash_set<FrameRun>> found;
    for_each_index(rows_.size(), 4096, [&](size_t row) {
      for_each_location(row, [&](std::span<const FrameId> frames) {
        if (frames.size() > 1) found.local().insert(numbers_of(frames));
      });
    });
    for (const auto* runs : found.all()) inline_runs_.append_range(*runs);
    std::ranges::sort(inline_runs_);
    inline_runs_.erase(std::unique(inline_runs_.begin(), inline_runs_.end()), inline_runs_.end());
    for (const FrameRun& run : inline_runs_)
      inline_ids_.emplace(run, numbers_.frames.size() + 1 + inline_ids_.size());
  }

  // Without gaps, since pprof numbers those that it adds on from their count.
  void number_functions() {
    function_ids_ = tabulate<uint32_t>(numbers_.frames.size(),
                                       [&](size_t number) { return frame_at(number).is_resolved(); });
    std::inclusive_scan(function_ids_.begin(), function_ids_.end(), function_ids_.begin());
  }

  uint64_t own_string(std::string_view text) const {
    return numbers_.strings.size() +
           static_cast<size_t>(std::ranges::find(own_strings_, text) - own_strings_.begin());
  }

  void add_header(Message& message, StackWeight weight) const {
    const bool is_clock = event_name_.starts_with("cpu-clock") || event_name_.starts_with("task-clock");
    for (const auto& [type, unit] : {std::pair<std::string_view, std::string_view>("samples", "count"),
                                     {event_name_, is_clock ? "nanoseconds" : "count"}}) {
      Message value_type(message, top::sample_type);
      value_type.add_uint64(1, own_string(type));
      value_type.add_uint64(2, own_string(unit));
    }
    message.add_uint64(
        top::time_nanos,
        static_cast<uint64_t>(profile_.inputs.empty() ? 0 : profile_.inputs.front().date) * 1'000'000'000);
    message.add_uint64(
        top::default_sample_type,
        own_string(weight == StackWeight::samples ? "samples" : std::string_view(event_name_)));
  }

  // pprof takes the first mapping for the program itself.
  std::vector<uint32_t> mapping_order() const {
    std::vector<uint32_t> order;
    for (uint32_t number = 1; number < numbers_.dsos.size(); ++number) order.push_back(number);
    std::vector<uint64_t> samples(numbers_.dsos.size());
    for (const Row* row : rows_)
      samples[numbers_.dsos.number(profile_.frame(row->own_frame()).dso)] += row->samples;
    std::ranges::stable_sort(order, std::greater{}, [&](uint32_t number) {
      const DsoInfo& dso = profile_.dictionary->dsos[numbers_.dsos[number]];
      return std::pair(dso.kind == DsoKind::file && !profile_.text(dso.name).contains(".so"),
                       samples[number]);
    });
    return order;
  }

  // Processes map a binary in different places, so each mapping starts at 0 and an address is an offset.
  void add_mapping(Message& message, uint32_t number) const {
    const DsoInfo& dso = profile_.dictionary->dsos[numbers_.dsos[number]];
    Message mapping(message, top::mapping);
    mapping.add_uint64(1, number);
    mapping.add_uint64(3, UINT64_MAX);
    mapping.add_uint64(5, numbers_.strings.number(dso.path));
    mapping.add_uint64(6, numbers_.strings.number(dso.build_id));
    // Unless has_functions, has_filenames, has_line_numbers and has_inline_frames are set, pprof takes names
    // from whatever is at that path.
    const bool is_final =
        dso.problem == StringId::none ||
        std::ranges::contains(std::array{only_exports_problem, other_build_problem, changed_problem},
                              profile_.text(dso.problem));
    for (uint32_t flag = 7; flag <= 10; ++flag) mapping.add_bool(flag, is_final);
  }

  const Frame& frame_at(size_t number) const { return profile_.frame(numbers_.frames[number]); }

  void add_function(Message& message, size_t number) const {
    const Frame& frame = frame_at(number);
    if (!frame.is_resolved()) return;
    Message function(message, top::function);
    function.add_uint64(1, function_ids_[number]);
    function.add_uint64(2, numbers_.strings.number(frame.symbol));
    function.add_uint64(4, numbers_.strings.number(frame.source_file));
  }

  void add_location(Message& message, uint64_t id, std::span<const uint32_t> run) const {
    Message location(message, top::location);
    location.add_uint64(1, id);
    location.add_uint64(2, numbers_.dsos.number(frame_at(run.back()).dso));
    location.add_uint64(3, raw(frame_at(run.back()).offset));
    for (const uint32_t number : run) {
      if (!frame_at(number).is_resolved()) continue;
      Message line(location, 4);
      line.add_uint64(1, function_ids_[number]);
      line.add_uint64(2, frame_at(number).source_line);
    }
  }

  void add_sample(Message& message, size_t index) const {
    const Row& row = *rows_[index];
    // Not a packed field of the message, which would grow by a byte at a time.
    absl::FixedArray<char, 2048> locations(size_t{row.frame_count} * protozero::max_varint_length);
    size_t size = 0;
    for_each_location(index, [&](std::span<const FrameId> frames) {
      size += protozero::add_varint_to_buffer(&locations[size],
                                              frames.size() == 1 ? numbers_.frames.number(frames.front()) + 1
                                                                 : inline_ids_.at(numbers_of(frames)));
    });
    Message sample(message, top::sample);
    sample.add_bytes(1, locations.data(), size);
    const std::array values{checked_value(row.samples), checked_value(row.period)};
    sample.add_packed_int64(2, values.begin(), values.end());
    for (const auto& [field, name] : label_fields) {
      const uint64_t value = label_value(row, field);
      const bool is_text = info_of(field).kind == FieldKind::string;
      if (is_text && value == 0) continue;
      Message label(sample, 3);
      label.add_uint64(1, own_string(name));
      label.add_int64(is_text ? 2 : 3, static_cast<int32_t>(value));
      // pprof drops a zero, as the idle task's pid is, unless it has a unit. A label's name is its default
      // one.
      if (value == 0) label.add_uint64(4, own_string(name));
    }
  }

  const Profile& profile_;
  Buffer<const Row*> rows_;
  const ProfileNumbering numbers_;
  const std::string event_name_;
  std::vector<std::string_view> own_strings_{"samples", "count", "nanoseconds", event_name_};
  Buffer<uint8_t> is_inlined_;     // by frame id
  Buffer<uint32_t> function_ids_;  // by frame number
  std::vector<FrameRun> inline_runs_;
  absl::flat_hash_map<FrameRun, uint64_t> inline_ids_;
  std::vector<std::function<void(std::string&)>> pieces_;
};

}  // namespace

void add_pprof_needs(Plan& plan, bool with_lines) {
  plan.fields.add({Field::pid, Field::tid, Field::cgroup});
  for (FrameDetail* detail : {&plan.own_frame, &plan.stack_frames}) {
    detail->add({FrameDetail::unresolved_offsets});
    if (with_lines) detail->add({FrameDetail::offsets | FrameDetail::lines});
  }
}

void write_pprof(const NamedStacks& stacks, const std::string& event_name, StackWeight weight, Output& out) {
  PprofWriter(stacks, event_name).write(weight, out);
}

}  // namespace perfmill

// Ids from concurrent interning differ between runs, so everything is renumbered by content first.

#include "core/base/group_equal.h"
#include "core/profile/numbering.h"
#include "core/profile/stored_format.h"

namespace perfmill {
namespace {

constexpr size_t items_per_block = 32768;

class ProfileWriter {
 public:
  explicit ProfileWriter(Profile& profile)
      : profile_(profile),
        dictionary_(*profile.dictionary),
        rows_(profile.store.rows),
        fields_(profile.plan.fields.list()),
        numbers_(profile, profile.rows(), profile.inputs) {}

  void write(bool is_demangled, Output& out) {
    for_each_index(rows_.size(), 4096, [&](size_t index) { renumber(*rows_[index]); });
    find_contexts();
    sort_rows();
    list_counts();

    StoredDescription description{profile_.plan, is_demangled, std::move(profile_.events),
                                  std::move(profile_.inputs)};
    add_blocks(BlockKind::description, 1, [&](size_t, size_t) { return encode_description(description); });
    add_blocks(BlockKind::strings, numbers_.strings.size(),
               [&](size_t begin, size_t end) { return string_block(begin, end); });
    add_table(BlockKind::dsos, numbers_.dsos.size(), dso_column::count, &ProfileWriter::add_dso);
    add_table(BlockKind::frames, numbers_.frames.size(), frame_column::count, &ProfileWriter::add_frame);
    add_table(BlockKind::contexts, contexts_.size(), context_column::fields + fields_.size(),
              &ProfileWriter::add_context);
    add_table(BlockKind::rows, sorted_.size(), row_column::count, &ProfileWriter::add_row);
    add_table(BlockKind::counts, counts_.size(), count_column::count, &ProfileWriter::add_count);

    out.write(stored_file_header(blocks_.size()));
    produce_in_order(
        blocks_.size(), [&](size_t index, std::string& text) { blocks_[index](text); },
        [&](Bytes block) { out.write(block); });
  }

 private:
  struct SortedRow {
    const Row* row;
    uint32_t frame_count;
    uint32_t context;
  };
  using CountLine = std::array<uint64_t, count_column::count>;

  // Afterwards the frames run from the outermost caller to the sample's own.
  void renumber(Row& row) const {
    for (size_t index = 0; index < fields_.size(); ++index) {
      uint64_t& value = row.fields()[index];
      if (info_of(fields_[index]).kind == FieldKind::string)
        value = numbers_.strings.number(static_cast<StringId>(value));
      if (info_of(fields_[index]).kind == FieldKind::frame)
        value = numbers_.frames.number(static_cast<FrameId>(value));
    }
    for (FrameId& frame : row.frames()) frame = FrameId{numbers_.frames.number(frame)};
    std::ranges::reverse(row.frames());
  }

  // A context is what rows share apart from their frames. The earliest moment is stored for it, not
  // for each row: that is enough to tell which thread or mode came first.
  void find_contexts() {
    const auto modes = tabulate<CpuMode>(rows_.size(), [&](size_t index) {
      return dictionary_.frames[numbers_.frames[raw(rows_[index]->frames().back())]].mode;
    });
    const auto fields = [&](size_t index) { return std::as_bytes(rows_[index]->fields()); };
    first_with_context_.resize(rows_.size());
    group_equal(
        rows_.size(),
        [&](size_t index) {
          return hash_combine(hash_bytes(fields(index).data(), fields(index).size()),
                              uint64_t{rows_[index]->event} << 8 | raw(modes[index]));
        },
        [&](size_t left, size_t right) {
          return modes[left] == modes[right] && rows_[left]->event == rows_[right]->event &&
                 std::ranges::equal(rows_[left]->fields(), rows_[right]->fields());
        },
        [&](uint32_t first, uint32_t index) {
          first_with_context_[index] = first;
          rows_[first]->first = std::min(rows_[first]->first, rows_[index]->first);
        },
        [&](size_t index) { prefetch_line(&rows_[index]->event); });

    Buffer<uint32_t> firsts = gather<uint32_t>(
        rows_.size(), [&](size_t index) { return first_with_context_[index] == index; }, std::identity{});
    sort_by_words(firsts, [&](uint32_t index) {
      const Row& row = *rows_[index];
      const std::array<uint64_t, 4> start{row.event, raw(row.first.time), raw(row.first.position),
                                          raw(modes[index])};
      return WordKey{start.size() + fields_.size(), [start, &row](size_t place) {
                       return place < start.size() ? start[place] : row.fields()[place - start.size()];
                     }};
    });
    context_of_first_.resize(rows_.size());
    contexts_ = tabulate<const Row*>(firsts.size(), [&](size_t context) {
      context_of_first_[firsts[context]] = static_cast<uint32_t>(context);
      return rows_[firsts[context]];
    });
  }

  // Neighbours then share their outer frames, which are stored once.
  void sort_rows() {
    sorted_ = tabulate<SortedRow>(rows_.size(), [&](size_t index) {
      const std::span<const FrameId> frames = rows_[index]->frames();
      return SortedRow{rows_[index], static_cast<uint32_t>(frames.size()),
                       context_of_first_[first_with_context_[index]]};
    });
    const auto frames_of = [&](const SortedRow& each) {
      return reinterpret_cast<const FrameId*>(reinterpret_cast<const uint64_t*>(each.row + 1) +
                                              fields_.size());
    };
    sort_by_words(
        sorted_,
        [&](const SortedRow& each) {
          return followed_by(paired_key(each.frame_count, [frames = frames_of(each)](
                                                              size_t depth) { return raw(frames[depth]); }),
                             std::array<uint64_t, 1>{each.context});
        },
        [&](const SortedRow& each, size_t place) { prefetch_line(frames_of(each) + 2 * place); });
  }

  void list_counts() {
    // One more than each number, so that "none" is 0.
    const auto shifted = [](int32_t number) { return uint64_t{static_cast<uint32_t>(number) + 1}; };
    for (size_t input = 0; input < profile_.inputs.size(); ++input)
      for (const auto& [key, count] : profile_.inputs[input].shadow_stats.counts) {
        const auto& [place, cpu, tid, comm] = key.aggregate;
        counts_.push_back({input, key.interval, key.event, shifted(place.socket), shifted(place.die),
                           shifted(place.core), shifted(place.node), shifted(cpu), shifted(raw(tid)),
                           numbers_.strings.number(comm), count.value, count.enabled, count.running,
                           count.members});
      }
    sort_by_words(counts_, [](const CountLine& line) { return std::span(line); });
  }

  void add_blocks(BlockKind kind, size_t count, const std::function<std::string(size_t, size_t)>& encode) {
    for (size_t begin = 0; begin < count; begin += items_per_block) {
      const size_t end = std::min(count, begin + items_per_block);
      blocks_.emplace_back(
          [=](std::string& out) { append_stored_block(out, kind, begin, end - begin, encode(begin, end)); });
    }
  }

  // `add` gets an item's index, and whether it may refer to the one before.
  void add_table(BlockKind kind, size_t count, size_t width,
                 void (ProfileWriter::*add)(size_t, bool, Columns&) const) {
    add_blocks(kind, count, [=, this](size_t begin, size_t end) {
      Columns columns(width);
      for (size_t index = begin; index < end; ++index) (this->*add)(index, index > begin, columns);
      return encode_columns(columns);
    });
  }

  static void add_line(Columns& columns, std::initializer_list<uint64_t> values) {
    auto column = columns.begin();
    for (const uint64_t value : values) column++->push_back(value);
  }

  std::string string_block(size_t begin, size_t end) const {
    std::vector<std::string_view> strings;
    for (size_t number = begin; number < end; ++number)
      strings.push_back(dictionary_.strings[numbers_.strings[number]]);
    return encode_strings(strings);
  }

  void add_dso(size_t number, bool /*has_previous*/, Columns& columns) const {
    const DsoInfo& dso = dictionary_.dsos[numbers_.dsos[number]];
    const auto& strings = numbers_.strings;
    add_line(columns, {raw(dso.kind), strings.number(dso.name), strings.number(dso.path),
                       strings.number(dso.build_id), strings.number(dso.problem)});
  }

  void add_frame(size_t number, bool has_previous, Columns& columns) const {
    const Frame& frame = dictionary_.frames[numbers_.frames[number]];
    const uint64_t previous_offset =
        has_previous ? raw(dictionary_.frames[numbers_.frames[number - 1]].offset) : 0;
    const bool has_address = frame.address != Address{};
    add_line(columns,
             {numbers_.dsos.number(frame.dso), numbers_.strings.number(frame.symbol), frame.overload,
              raw(frame.offset) - previous_offset, has_address ? raw(frame.address) - raw(frame.offset) : 0,
              raw(frame.mode) | (frame.is_inlined ? frame_column::is_inlined : 0) |
                  (has_address ? frame_column::has_address : 0) |
                  (frame.is_stand_in ? frame_column::is_stand_in : 0),
              frame.symbol_offset, frame.symbol_size, numbers_.strings.number(frame.source_file),
              frame.source_line});
  }

  void add_context(size_t number, bool has_previous, Columns& columns) const {
    const Row& row = *contexts_[number];
    add_line(columns,
             {row.event, raw(row.first.time) - (has_previous ? raw(contexts_[number - 1]->first.time) : 0),
              raw(row.first.position)});
    for (size_t index = 0; index < fields_.size(); ++index)
      columns[context_column::fields + index].push_back(row.fields()[index]);
  }

  void add_row(size_t index, bool has_previous, Columns& columns) const {
    if (index + 8 < sorted_.size()) prefetch_line(sorted_[index + 8].row);
    const Row& row = *sorted_[index].row;
    const std::span<const FrameId> frames = row.frames();
    const std::span<const FrameId> previous =
        has_previous ? sorted_[index - 1].row->frames() : std::span<const FrameId>();
    const auto shared = static_cast<size_t>(std::ranges::mismatch(frames, previous).in1 - frames.begin());
    add_line(columns, {shared, frames.size() - shared});
    if (shared < frames.size())
      columns[row_column::first_new_frame].push_back(raw(frames[shared]) -
                                                     (shared < previous.size() ? raw(previous[shared]) : 0));
    for (size_t depth = shared + 1; depth < frames.size(); ++depth)
      columns[row_column::other_new_frames].push_back(raw(frames[depth]));
    columns[row_column::context].push_back(sorted_[index].context -
                                           (shared == frames.size() ? sorted_[index - 1].context : 0));
    columns[row_column::samples].push_back(row.samples);
    columns[row_column::period_per_sample].push_back(row.period / row.samples);
    columns[row_column::period_rest].push_back(row.period % row.samples);
  }

  void add_count(size_t index, bool /*has_previous*/, Columns& columns) const {
    for (size_t column = 0; column < count_column::count; ++column)
      columns[column].push_back(counts_[index][column]);
  }

  Profile& profile_;
  const Dictionary& dictionary_;
  const Buffer<Row*>& rows_;
  const std::vector<Field> fields_;
  const ProfileNumbering numbers_;
  Buffer<uint32_t> first_with_context_;
  Buffer<uint32_t> context_of_first_;
  Buffer<const Row*> contexts_;
  Buffer<SortedRow> sorted_;
  Buffer<CountLine> counts_;
  std::vector<std::function<void(std::string&)>> blocks_;
};

}  // namespace

void write_stored_profile(Profile profile, bool is_demangled, Output& out) {
  ProfileWriter(profile).write(is_demangled, out);
}

}  // namespace perfmill

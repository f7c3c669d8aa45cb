#include "stages/views/folded.h"

#include <absl/container/flat_hash_map.h>

#include "core/base/text.h"
#include "core/profile/numbering.h"

namespace perfmill {
namespace {

// Readers split a line at semicolons, and take numbers at its end for counts. One that starts with
// '#' is a comment to some.
std::string folded_name(std::string name) {
  std::ranges::replace(name, ';', ':');
  const size_t last_word = name.find_last_not_of("0123456789.");
  if (last_word != std::string::npos && name[last_word] == ' ') name[last_word] = '_';
  if (name.empty()) return "_";
  if (name.front() == '#' || name.front() == ' ') name.front() = '_';
  return name;
}

class FoldedLines {
 public:
  FoldedLines(const NamedStacks& stacks, bool reverse)
      : stacks_(stacks), strings_(stacks.profile().dictionary->strings), reverse_(reverse) {
    number_names();
    lines_ = tabulate<Line>(stacks.size(), [&](size_t index) {
      return Line{&stacks[index], NamedStacks::stack_of(stacks[index]), comm_numbers_[index]};
    });
    sort_by_words(lines_, [&](const Line& line) {
      return paired_key(length(line), [&](size_t place) { return word(line, place); });
    });
  }

  void write(StackWeight weight, Output& out) const {
    const auto repeats = [&](size_t index) {
      return index > 0 && index < lines_.size() && is_same(lines_[index - 1], lines_[index]);
    };
    const auto append_line = [&](size_t index, std::string& text) {
      if (index + 4 < lines_.size()) prefetch_line(lines_[index + 4].row + 1);
      if (repeats(index)) return;
      uint64_t sum = weight_of(*lines_[index].row, weight);
      for (size_t next = index + 1; repeats(next); ++next)
        add_checked(sum, weight_of(*lines_[next].row, weight));
      for (size_t place = 0; place < length(lines_[index]); ++place)
        text.append(texts_[word(lines_[index], place)]) += ';';
      text.back() = ' ';
      append_number(text, sum);
      text += '\n';
    };
    produce_lines_in_order(lines_.size(), 128, append_line, [&](Bytes text) { out.write(text); });
  }

 private:
  struct Line {
    const Row* row;
    std::span<const FrameId> stack;
    uint32_t comm;
  };

  void number_names() {
    const auto fold = [&](StringId name) { return strings_.intern(folded_name(printable(strings_[name]))); };
    const auto frames = tabulate<StringId>(stacks_.classes().size(), [&](size_t frame) {
      return fold(stacks_.name(static_cast<FrameId>(frame)));
    });
    PerWorker<absl::flat_hash_map<StringId, StringId>> known;
    const auto comms = tabulate<StringId>(stacks_.size(), [&](size_t index) {
      const auto [entry, is_new] = known.local().try_emplace(stacks_.comm_of(stacks_[index]));
      return is_new ? entry->second = fold(entry->first) : entry->second;
    });
    Numbering<StringId> numbers(strings_.size());
    for (const auto* names : {&frames, &comms})
      for_each_index(names->size(), 16384, [&](size_t index) { numbers.use((*names)[index]); });
    numbers.sort_by([&](StringId id) { return TextKey{strings_[id]}; });
    frame_numbers_ =
        tabulate<uint32_t>(frames.size(), [&](size_t index) { return numbers.number(frames[index]); });
    comm_numbers_ =
        tabulate<uint32_t>(comms.size(), [&](size_t index) { return numbers.number(comms[index]); });
    texts_ =
        tabulate<std::string_view>(numbers.size(), [&](size_t number) { return strings_[numbers[number]]; });
  }

  static size_t length(const Line& line) { return line.stack.size() + 1; }

  uint32_t word(const Line& line, size_t place) const {
    const size_t depth = reverse_ ? place : line.stack.size() - place;
    return depth == line.stack.size() ? line.comm : frame_numbers_[raw(line.stack[depth])];
  }

  // From the end, where neighbours differ.
  bool is_same(const Line& left, const Line& right) const {
    size_t place = length(left);
    while (length(left) == length(right) && place > 0 && word(left, place - 1) == word(right, place - 1))
      --place;
    return place == 0;
  }

  const NamedStacks& stacks_;
  StringTable& strings_;
  bool reverse_;
  Buffer<uint32_t> frame_numbers_;
  Buffer<uint32_t> comm_numbers_;
  Buffer<std::string_view> texts_;
  Buffer<Line> lines_;
};

}  // namespace

void write_folded(const NamedStacks& stacks, StackWeight weight, bool reverse, Output& out) {
  FoldedLines(stacks, reverse).write(weight, out);
}

}  // namespace perfmill

// Stacks as other tools want them: of one event, with one name for each frame.
#pragma once

#include "stages/views/selection.h"

namespace perfmill {

enum class FrameKind : uint8_t { user, kernel, jit, inlined, unresolved, command };

class NamedStacks {
 public:
  // To compare builds, a JIT's names must be `lasting`.
  enum class JitNames : uint8_t { as_given, lasting };

  NamedStacks(const Selection& rows, const std::vector<bool>& events,
              JitNames jit_names = JitNames::as_given);
  static void add_needs(Plan& plan);

  const Profile& profile() const { return rows_.profile(); }
  size_t size() const { return indices_.size(); }
  const Row& operator[](size_t index) const { return rows_[indices_[index]]; }

  // Innermost first. A sample with no stack has its own frame.
  static std::span<const FrameId> stack_of(const Row& row) {
    return row.real_stack().empty() ? row.frames().first(1) : row.real_stack();
  }
  StringId comm_of(const Row& row) const { return static_cast<StringId>(profile().field(row, Field::comm)); }

  // Printable. An unresolved frame is named after its binary, in brackets.
  StringId name(FrameId frame) const { return names_[raw(frame)]; }
  FrameKind kind(FrameId id) const;
  // By frame: one frame for all that have its name and kind.
  std::span<const uint32_t> classes() const { return classes_; }

 private:
  const Selection& rows_;
  Buffer<uint32_t> indices_;
  Buffer<StringId> names_;
  Buffer<uint32_t> classes_;
};

enum class StackWeight : uint8_t { period, samples };

inline uint64_t weight_of(const Row& row, StackWeight weight) {
  return weight == StackWeight::period ? row.period : row.samples;
}

}  // namespace perfmill

#include "stages/views/gate_owners.h"

namespace perfmill {

SampleOwners::SampleOwners(const NamedStacks& stacks, size_t runs, size_t old_runs, uint64_t min_samples)
    : stacks_(stacks),
      profile_(stacks.profile()),
      no_caller_(profile_.dictionary->strings.intern(no_caller_label)),
      sides_(profile_.dictionary->strings.size()) {
  find_sides(old_runs);
  compare_own_samples(runs, old_runs, min_samples);
}

void SampleOwners::find_sides(size_t old_runs) {
  for_each_index(stacks_.size(), 2048, [&](size_t index) {
    const size_t run = run_of(profile_, stacks_[index]);
    const uint8_t side = run < old_runs ? on_old : on_new;
    const std::span<const FrameId> frames = stacks_[index].frames();
    // The row before marks the callers that it has too.
    const bool follows_its_run = index > 0 && run_of(profile_, stacks_[index - 1]) == run;
    const size_t shared = follows_its_run ? common_callers(frames, stacks_[index - 1].frames()) : 0;
    for (const FrameId frame : frames.first(frames.size() - shared))
      if (std::atomic<uint8_t>& sides = sides_[raw(stacks_.name(frame))];
          (sides.load(std::memory_order_relaxed) & side) == 0)
        sides |= side;
  });
}

void SampleOwners::compare_own_samples(size_t runs, size_t old_runs, uint64_t min_samples) {
  SumsByRun sums;
  for (size_t index = 0; index < stacks_.size(); ++index) {
    if (index + 16 < stacks_.size()) prefetch_lines(&stacks_[index + 16], 2);
    const Row& row = stacks_[index];
    sums[{stacks_.name(row.own_frame()), run_of(profile_, row)}].add({row.period, row.samples});
  }
  struct SideSum {
    size_t runs = 0;
    uint64_t period = 0;
    bool is_heavy = false;
  };
  absl::flat_hash_map<StringId, std::pair<SideSum, SideSum>> functions;
  for (const auto& [key, sum] : sums) {
    SideSum& side = key.second < old_runs ? functions[key.first].first : functions[key.first].second;
    ++side.runs;
    add_checked(side.period, sum.period);
    side.is_heavy |= sum.samples >= min_samples;
  }
  const size_t new_runs = runs - old_runs;
  const auto mean = [](uint64_t sum, size_t count) {
    return static_cast<double>(sum) / static_cast<double>(count);
  };
  for (const auto& [function, sides] : functions) {
    const auto& [before, after] = sides;
    if (!before.is_heavy) continue;
    // A compiler that inlines a function may leave its cold calls alone.
    constexpr double remnant = 0.05;
    if (mean(after.period, new_runs) < remnant * mean(before.period, old_runs)) {
      sides_[raw(function)] = on_old;
      if (before.runs == old_runs) vanished_.insert(function);
    } else if (before.runs < old_runs && after.runs == new_runs) {
      // A baseline of several nights may span a rename, so that only some of its runs have the new name.
      sides_[raw(function)] = on_new;
    }
  }
}

StringId SampleOwners::owner_of(const Row& row) const {
  for (const FrameId frame : row.frames()) {
    const bool is_function = frame == row.own_frame() ||
                             (profile_.frame(frame).is_resolved() && !profile_.frame(frame).is_inlined);
    if (is_function && sides_[raw(stacks_.name(frame))] == on_both) return stacks_.name(frame);
  }
  return no_caller_;
}

}  // namespace perfmill

#include "stages/views/gate_owners.h"

#include <absl/container/flat_hash_map.h>

#include <ranges>

namespace perfmill {
namespace {

double mean_period(std::span<const Totals> runs) {
  double sum = 0;
  for (const Totals& run : runs) sum += static_cast<double>(run.period);
  return sum / static_cast<double>(runs.size());
}

}  // namespace

SampleOwners::SampleOwners(const NamedStacks& stacks, size_t runs, size_t old_runs, uint64_t min_samples)
    : stacks_(stacks),
      profile_(stacks.profile()),
      no_caller_(profile_.dictionary->strings.intern("[functions on one side only]")),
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
  absl::flat_hash_map<StringId, std::vector<Totals>> functions;
  for (size_t index = 0; index < stacks_.size(); ++index) {
    if (index + 16 < stacks_.size()) prefetch_lines(&stacks_[index + 16], 2);
    const Row& row = stacks_[index];
    functions.try_emplace(stacks_.name(row.own_frame()), runs)
        .first->second[run_of(profile_, row)]
        .add({row.period, row.samples});
  }
  for (const auto& [function, by_run] : functions) {
    const std::span before = std::span(by_run).first(old_runs);
    const std::span after = std::span(by_run).subspan(old_runs);
    if (std::ranges::max(before, {}, &Totals::samples).samples < min_samples) continue;
    // A compiler that inlines a function may leave its cold calls alone.
    constexpr double remnant = 0.05;
    if (mean_period(after) < remnant * mean_period(before)) sides_[raw(function)] = on_old;
    if (std::ranges::all_of(before, &Totals::samples)) {
      if (sides_[raw(function)] == on_old) vanished_.insert(function);
    } else if (std::ranges::all_of(after, &Totals::samples)) {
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

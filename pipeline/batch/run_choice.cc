#include "pipeline/batch/run_choice.h"

namespace perfmill {
namespace {

// An earlier profile may be of a recording that another input has too. Counts have no names, and may be
// equal.
void keep_best_of_each_recording(std::vector<Night::Run>& runs) {
  std::map<std::string, uint64_t> most_names;
  for (const Night::Run& run : runs)
    most_names[run.recording] = std::max(most_names[run.recording], run.named_samples);
  std::set<std::string> seen;
  std::erase_if(runs, [&](const Night::Run& run) {
    const uint64_t most = most_names[run.recording];
    return most > 0 && (run.named_samples < most || !seen.insert(run.recording).second);
  });
}

class RunChooser {
 public:
  RunChooser(std::string_view group, const Night& earlier_try, const History& history)
      : group_(group), earlier_try_(earlier_try), tonight_(earlier_try.sequence), history_(history) {}

  RunChoice choose(std::span<const GroupInput> inputs) && {
    take_runs(inputs);
    keep_best_of_each_recording(choice_.runs);
    leave_out_later_nights();
    leave_out_earlier_nights();
    restore_lost_symbols();
    return std::move(choice_);
  }

 private:
  // The sequence of the night that first had its recording.
  uint64_t arrival_of(const Night::Run& run) const {
    const Night* first = history_.first_with(run);
    return first ? first->sequence : tonight_;
  }

  // A recording may have come to harm since an earlier try, and then only its name tells which it was.
  void take_runs(std::span<const GroupInput> inputs) {
    // Beside new runs, a broken file is a new one too.
    const bool has_new_runs = std::ranges::any_of(inputs, [&](const GroupInput& input) {
      return input.run && !input.run->is_damaged && !history_.first_with(*input.run);
    });
    // As night.json spells them, which holds only UTF-8.
    std::map<std::string, const Night::Run*> by_name;
    for (const Night::Run& run : earlier_try_.whole_runs()) by_name[json_text(run.file.name)] = &run;
    for (const GroupInput& input : inputs) {
      const bool is_whole = input.run && !input.run->is_damaged;
      const Night::Run* earlier = is_whole || has_new_runs ? nullptr : by_name[json_text(input.name)];
      if (earlier && is_intact(earlier->file)) {
        choice_.runs.push_back(in_place_of(input.name, *earlier));
      } else if (input.run) {
        choice_.runs.push_back(*input.run);
      }
    }
  }

  // When a night is judged again. They stay only where they replace all of its own.
  void leave_out_later_nights() {
    const std::set<std::string> tried = earlier_try_.recordings();
    if (std::ranges::any_of(choice_.runs,
                            [&](const Night::Run& run) { return tried.contains(run.recording); }))
      std::erase_if(choice_.runs, [&](const Night::Run& run) { return arrival_of(run) > tonight_; });
  }

  // A recording that is left over from one of those would hide a change in the others.
  void leave_out_earlier_nights() {
    const auto arrival = [&](const Night::Run& run) { return arrival_of(run); };
    const auto is_older = [&](const Night::Run& run) { return arrival(run) < tonight_; };
    const std::vector older(std::from_range, choice_.runs | std::views::filter(is_older));
    if (older.empty()) return;
    const size_t new_count = choice_.runs.size() - older.size();
    const Night& last = *history_.first_with(std::ranges::max(older, {}, arrival));
    // It is an earlier night, if the last only brought that one's late files.
    const uint64_t origin = std::ranges::min(last.runs | std::views::transform(arrival));
    const bool has_failed = !last.passed && !history_.has_acceptance_between(origin, tonight_);
    const auto own_count = std::ranges::count(older, origin, arrival);
    const auto late_count =
        std::ranges::count_if(choice_.runs, [&](const Night::Run& run) { return arrival(run) > origin; });
    // A few late files must not overturn a night that failed.
    choice_.completes_failed_night =
        has_failed && late_count > 0 && (late_count < own_count || new_count == 0);
    const uint64_t first_kept = new_count == 0 || choice_.completes_failed_night ? origin : tonight_;
    if (new_count == 0) {
      warn("{} has no new recording since night {}", group_, last.name);
    } else if (choice_.completes_failed_night) {
      warn("{}: its {} new recordings are judged with those of night {}, which did not pass", group_,
           new_count, last.name);
    } else {
      warn("{}: earlier nights had {} of these recordings, so only the other {} are judged", group_,
           older.size(), new_count);
    }
    std::erase_if(choice_.runs, [&](const Night::Run& run) { return arrival(run) < first_kept; });
  }

  // Its binaries may have gone since a night stored it.
  void restore_lost_symbols() {
    for (Night::Run& run : choice_.runs)
      if (const Night::Run* best = history_.best_profile_of(run);
          best && !run.is_damaged && run.named_samples < best->named_samples && is_intact(best->file))
        run = in_place_of(run.file.name, *best);
  }

  Night::Run in_place_of(const std::string& input, Night::Run earlier) {
    warn("{} gives less than it did, so the gate and the history keep its earlier profile", input);
    earlier.file.name = input;
    return earlier;
  }

  template <class... Arguments>
  void warn(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    choice_.warnings.push_back(fmt::format(format, std::forward<Arguments>(arguments)...));
  }

  const std::string_view group_;
  const Night& earlier_try_;
  const uint64_t tonight_;  // its sequence
  const History& history_;
  RunChoice choice_;
};

}  // namespace

RunChoice choose_runs(std::string_view group, std::span<const GroupInput> inputs, const Night& earlier_try,
                      const History& history) {
  return RunChooser(group, earlier_try, history).choose(inputs);
}

}  // namespace perfmill

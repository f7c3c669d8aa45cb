#include "stages/views/gate_runs.h"

#include <ranges>

namespace perfmill {
namespace {

ChosenEvent common_event(const Selection& rows, std::span<const std::string> run_names,
                         const std::string& wanted) {
  const std::vector<EventInfo>& events = rows.profile().events;
  ChosenEvent common{"", std::vector<bool>(events.size())};
  for (uint32_t run = 0; run < run_names.size(); ++run) {
    const std::span<const EventInfo> own_events = std::ranges::equal_range(events, run, {}, &EventInfo::side);
    const ptrdiff_t first = own_events.data() - events.data();
    const std::span totals(rows.shown.begin() + first, own_events.size());
    const std::span counted(rows.counted.begin() + first, own_events.size());
    if (std::ranges::none_of(totals, &Totals::samples))
      fail("{} has no samples{}, so it cannot be judged", run_names[run],
           std::ranges::any_of(counted, &Totals::samples) ? " that the filters keep" : "");
    const auto has_common = [&](const EventInfo& event) {
      return event.name == common.name || family_of(event) == common.name;
    };
    if (run > 0 && std::ranges::none_of(own_events, has_common))
      fail("{} has no event {}, which {} has; runs of different events cannot be compared", run_names[run],
           common.name, run_names[0]);
    // Before filtering, or a filter could turn the gate to another event.
    const ChosenEvent chosen = choose_event(own_events, counted, run == 0 ? wanted : common.name);
    common.name = chosen.name;
    std::copy(chosen.includes.begin(), chosen.includes.end(), common.includes.begin() + first);
  }
  return common;
}

// Nights that were merged into one baseline would make any run look fast.
void check_recording_counts(const Profile& profile, const ChosenEvent& judged,
                            std::span<const std::string> run_names) {
  std::vector<uint64_t> counts(run_names.size());
  for (const auto& [event, is_judged] : std::views::zip(profile.events, judged.includes))
    if (is_judged) counts[event.side] = std::max({counts[event.side], event.recordings, uint64_t{1}});
  for (size_t run = 1; run < counts.size(); ++run)
    if (counts[run] != counts[0])
      fail(
          "{} and {} hold {} and {} recordings, so their periods cannot be compared; give each run its own "
          "file, or judge by share",
          run_names[0], run_names[run], counts[0], counts[run]);
}

}  // namespace

ChosenEvent comparable_event(const Selection& rows, std::span<const std::string> run_names,
                             const GateOptions& options) {
  // It is too short, so it would hide a regression or make the other side look like one.
  for (const InputInfo& input : rows.profile().inputs)
    if (!input.damage.empty()) fail("{} is damaged, so it cannot be judged; leave it out", input.name);
  ChosenEvent event = common_event(rows, run_names, options.event);
  if (options.metric == GateOptions::Metric::period) check_recording_counts(rows.profile(), event, run_names);
  return event;
}

}  // namespace perfmill

#include "stages/describe.h"

#include <numeric>

#include "core/base/text.h"
#include "core/format/header_text.h"
#include "core/stat/stat_cgroups.h"

namespace perfmill {
namespace {

std::vector<EventInfo> describe_events(const Metadata& metadata, const RecordTally& tally) {
  std::vector<EventInfo> events;
  for (const RecordedEvent& event : metadata.events) {
    const RecordTally::OfEvent counted =
        events.size() < tally.events.size() ? tally.events[events.size()] : RecordTally::OfEvent{};
    events.push_back({.name = event.name,
                      .attr = event.attr,
                      .unit = event.unit,
                      .scale = event.scale,
                      .sample_records = counted.samples,
                      .lost_samples = counted.lost,
                      .recordings = metadata.has(Feature::stat) ? 0U : 1U});
    // Not every perf says so, and its recordings must still add up with the others'.
    if (event.attr.is_clock() && !metadata.has(Feature::stat))
      std::tie(events.back().unit, events.back().scale) = std::pair("msec", 1e-6);
  }
  for (const EventGroup& group : metadata.groups) {
    if (group.size == 0) continue;
    events[group.leader].group_name = group.name;
    events[group.leader].group_size = group.size;
  }
  return events;
}

std::vector<TaskInfo> describe_tasks(const Machine& host, const Profile& profile) {
  std::vector<TaskInfo> tasks;
  absl::flat_hash_map<const MapVersion*, size_t> first_tasks;
  for (const auto& [life, maps] : host.last_lives()) {
    const std::string comm = life.last_comm == StringId::none ? placeholder_name(life.tid)
                                                              : std::string(profile.text(life.last_comm));
    TaskInfo& task = tasks.emplace_back(TaskInfo{life.pid, life.tid, life.parent, comm});
    if (!maps || !profile.plan.maps) continue;
    // The threads of a process share one history, which may be long.
    if (const auto [first, is_new] = first_tasks.try_emplace(maps, tasks.size() - 1); !is_new) {
      task.maps = tasks[first->second].maps;
      continue;
    }
    for (const Map& map : maps->visible_maps())
      task.maps.push_back({{map.start, map.end, map.offset, nullptr, map.protection}, map.dso->spec().path});
  }
  return tasks;
}

void note_damage(const Recording& recording, const TrackSummary& summary, InputInfo& input) {
  const Metadata& metadata = recording.metadata;
  input.damage.append_range(summary.damage);
  // perf writes a file for each buffer.
  if (recording.parts > 0 && recording.parts < summary.ring_buffers)
    input.damage.push_back(describe_missing_parts(recording.parts, summary.ring_buffers));
  // perf inject moves their records into the main file.
  if (metadata.has(Feature::directory) && recording.parts == 0 &&
      !summary.tally.records.contains(RecordType::sample))
    input.damage.emplace_back("its data.N files are missing");
  input.warnings = summary.warnings;
  if (recording.parts > 1 && !EventIndex(metadata).is_timed())
    input.warnings.emplace_back(
        "without timestamps its files cannot be put in order, so samples may lack their maps");
}

void tally_records(const Metadata& metadata, const RecordTally& tally, InputInfo& input) {
  input.lost_records = tally.lost_records;
  input.record_counts = metadata.preamble_records;
  uint64_t unknown = 0;
  for (const auto& [type, count] : tally.records) {
    input.record_counts[type] += count;
    if (record_name(type).empty()) unknown += count;
  }
  if (unknown > 0)
    input.warnings.push_back(fmt::format("stepped over {} records of unknown types (see --stats)", unknown));
  if (const auto aux = input.record_counts.find(RecordType::auxtrace); aux != input.record_counts.end())
    input.warnings.push_back(
        fmt::format("stepped over {} blocks of AUX trace data, which perfmill does not decode", aux->second));
}

void describe_stat_run(const Metadata& metadata, const StatSetup& setup, Profile& profile, InputInfo& input) {
  ShadowStats& stats = input.shadow_stats;
  stats.recorded = recorded_aggregation(setup, metadata);
  stats.aggregation = profile.plan.aggregation.value_or(stats.recorded);
  stats.has_intervals = setup.config.interval_milliseconds != 0;
  stats.events.resize(metadata.events.size());
  std::iota(stats.events.begin(), stats.events.end(), 0);
  RecoveredCgroups cgroups = recover_cgroups(metadata);
  for (size_t event = 0; event < cgroups.of_event.size(); ++event)
    profile.events[event].cgroup = std::move(cgroups.of_event[event]);
  if (!cgroups.warning.empty()) input.warnings.push_back(std::move(cgroups.warning));
}

}  // namespace

void describe_recording(Recording& recording, TrackSummary summary, const StatSetup& stat_setup,
                        const Machine& host, Profile& profile) {
  Metadata& metadata = recording.metadata;
  for (const std::string& update : summary.event_updates)
    metadata.update_event(Cursor(update, metadata.order));
  profile.events = describe_events(metadata, summary.tally);
  for (const EventInfo& event : profile.events)
    if (profile.plan.time_filter.is_set() && event.sample_records > 0 &&
        !event.attr.samples(PERF_SAMPLE_TIME))
      fail("--time needs the time of each sample, which {} did not record", event.name);

  InputInfo& input = profile.inputs.emplace_back(describe_input(recording));
  note_damage(recording, summary, input);
  tally_records(metadata, summary.tally, input);
  input.duration = profile.plan.time_filter.duration_of({metadata.first_sample, metadata.last_sample});
  input.is_cut_out = input.duration == 0 && metadata.first_sample < metadata.last_sample;
  if (profile.plan.tasks) input.tasks = describe_tasks(host, profile);
  if (profile.plan.counts && metadata.has(Feature::stat)) {
    input.shadow_stats.interval_ends = std::move(summary.stat_round_ends);
    describe_stat_run(metadata, stat_setup, profile, input);
  }
  number_repeated_events(profile.events);
}

InputInfo describe_input(const Recording& recording) {
  const Metadata& metadata = recording.metadata;
  return {.name = recording.name,
          .hostname = metadata.hostname,
          .cpu_model = metadata.cpu_description,
          .date = metadata.date() / 1'000'000'000,
          .command = fmt::to_string(fmt::join(metadata.command_line, " ")),
          .header = describe_header(metadata),
          .has_branches = std::ranges::any_of(metadata.events, &Attr::has_branches, &RecordedEvent::attr),
          .damage = metadata.damage};
}

}  // namespace perfmill

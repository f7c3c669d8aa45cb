#pragma once

#include "core/format/stat_records.h"
#include "tests/support/recording_builder.h"

namespace perfmill::testing {

// A file as `perf stat record` writes it. Event i has id i + 1.
class StatBuilder : public RecordingBuilder {
 public:
  StatBuilder(const std::vector<std::string>& names, std::vector<std::string> command_line,
              uint64_t aggregation = 1, uint64_t interval_milliseconds = 0)
      : RecordingBuilder(events_called(names)) {
    metadata.command_line = std::move(command_line);
    metadata.cpus = {{0, 0, 0, 0}, {0, 0, 0, 0}, {0, 0, 1, 0}, {1, 0, 0, 1}};
    metadata.cpus_available = metadata.cpus_online = 4;
    for (const Feature feature : {Feature::stat, Feature::command_line, Feature::cpu_count,
                                  Feature::cpu_topology, Feature::numa_topology})
      set(feature);
    records.record(RecordType::thread_map, 0,
                   records.body()
                       .put(uint64_t{2}, uint64_t{7})
                       .put_text("first-thread")
                       .put(uint64_t{8})
                       .put_text("other-thread")
                       .bytes);
    records.record(
        RecordType::stat_config, 0,
        records.body().put(uint64_t{2}, uint64_t{0}, aggregation, uint64_t{1}, interval_milliseconds).bytes);
    for (uint64_t id = 1; id <= names.size(); ++id) {
      if (!names[id - 1].contains("-clock")) continue;
      records.record(RecordType::event_update, 0, records.body().put(uint64_t{0}, id).put_text("msec").bytes);
      records.record(RecordType::event_update, 0, records.body().put(uint64_t{1}, id, 1e-6).bytes);
    }
  }

  void count(uint64_t event, uint64_t value, int32_t cpu = 0, uint64_t enabled = 1000,
             uint64_t running = 1000, uint32_t thread = 0) {
    records.record(RecordType::stat, 0,
                   records.body().put(event + 1, cpu, thread, value, enabled, running).bytes);
  }
  void end_round(uint64_t elapsed) {
    records.record(RecordType::stat_round, 0, records.body().put(uint64_t{1}, elapsed).bytes);
  }

 private:
  static std::vector<RecordedEvent> events_called(const std::vector<std::string>& names) {
    std::vector<RecordedEvent> events;
    events.reserve(names.size());
    for (const std::string& name : names) events.push_back(event(name, 0, {events.size() + 1}));
    return events;
  }
};

}  // namespace perfmill::testing

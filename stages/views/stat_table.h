// Counts as perf stat shows them: a group of cells for each interval and aggregate.
#pragma once

#include <absl/container/inlined_vector.h>

#include "core/base/output.h"
#include "core/stat/metrics.h"
#include "stages/views/data_writer.h"
#include "stages/views/table.h"

namespace perfmill {

// Holds only the runs from the first that counted to the last, since cgroups come and go.
class CountsByRun {
 public:
  bool empty() const { return counts_.empty(); }
  std::optional<double> operator[](size_t run) const {
    return run - first_ < counts_.size() ? counts_[run - first_] : std::nullopt;
  }
  // In order.
  void set(size_t run, double count) {
    if (empty()) first_ = run;
    counts_.resize(run - first_ + 1);
    counts_.back() = count;
  }

 private:
  size_t first_ = 0;
  absl::InlinedVector<std::optional<double>, 1> counts_;
};

struct StatCell {
  enum class State : uint8_t { not_supported, not_counted, counted };

  State state = State::not_supported;
  long double count = 0;  // the mean of the runs, before the event's scale
  uint64_t running = 0;
  uint64_t enabled = 0;
  std::optional<double> spread;     // the standard error of the mean, in percent
  std::optional<uint64_t> samples;  // that the count rests on, if it was sampled
  CountsByRun by_run;               // of its group's runs, for metrics
  uint64_t members = 0;             // the CPUs that were summed
};

struct StatGroup {
  std::string label;  // empty for the total
  Aggregate aggregate;
  std::string_view comm;  // the aggregate's
  std::function<void(DataSink&)> add_fields;
  std::vector<StatCell> cells;                    // by event
  absl::InlinedVector<double, 1> elapsed_by_run;  // of the runs that have this group
};

// Groups that are made and formatted together: an interval's, or a stretch of a sampled table's.
struct StatPart {
  uint64_t interval_end = 0;
  double elapsed = 0;  // nanoseconds; 0 if unknown
  std::optional<double> elapsed_error;
  std::vector<StatGroup> groups;
};

// A ratio of fewer samples than this has a sampling error above 10%.
inline constexpr uint64_t enough_samples = 100;

class StatTable {
 public:
  virtual ~StatTable() = default;
  // Safe to call from several threads.
  virtual StatPart part(size_t index) const = 0;
  // The fields that its groups add, with no values to speak of.
  virtual void add_blank_fields(DataSink& /*sink*/) const {}

  std::span<const EventInfo> events;
  std::vector<uint32_t> shown_events;
  std::string title;
  std::vector<std::string> warnings;
  size_t run_count = 1;
  size_t part_count = 1;
  bool has_intervals = false;
  bool is_elapsed_exact = true;
  bool is_sampled = false;
  Aggregation aggregation = Aggregation::global;
};

// From perf stat's own counts. Each input is a run.
std::unique_ptr<StatTable> counted_stat_table(const Profile& profile);

// From samples, with a group for each value of the keys. Groups under `percent_limit` of every
// event are left out.
std::unique_ptr<StatTable> sampled_stat_table(const Selection& rows, const std::vector<const SortKey*>& keys,
                                              double percent_limit);

struct StatFormat {
  enum class Kind : uint8_t { text, json, csv, perf_json, perf_separated } kind = Kind::text;
  std::string separator;
};

void write_stat_table(const StatTable& table, const StatFormat& format, Output& out);

}  // namespace perfmill

// The counts of one perf stat run. They are summed as integers; only a view divides them.
#pragma once

#include <span>
#include <vector>

#include "core/base/error.h"
#include "core/base/hash.h"
#include "core/base/hash_index.h"
#include "core/base/parallel.h"
#include "core/format/metadata.h"

namespace perfmill {

// Stored profiles use these numbers: add to the end only.
enum class Aggregation : uint8_t { global, socket, die, core, node, cpu, thread, finest };

constexpr bool is_over_sets_of_cpus(Aggregation aggregation) {
  return aggregation == Aggregation::socket || aggregation == Aggregation::die ||
         aggregation == Aggregation::core || aggregation == Aggregation::node;
}

// What was counted: a CPU, a thread, or a set of CPUs. Parts that were summed over are -1.
struct Aggregate {
  CpuPlace place;
  int32_t cpu = -1;
  Tid tid{-1};
  StringId comm = StringId::none;

  bool operator==(const Aggregate&) const = default;
  Aggregate within(Aggregation aggregation) const;
};

// An event stands for its cgroup and exclude bits too, since those make it a different event.
struct CountKey {
  uint32_t interval = 0;
  uint32_t event = 0;
  Aggregate aggregate;

  bool operator==(const CountKey&) const = default;
};

struct Count {
  uint64_t value = 0;  // already scaled for multiplexing, CPU by CPU
  uint64_t enabled = 0;
  uint64_t running = 0;
  uint64_t members = 0;  // the CPUs or threads that were summed

  void add(const Count& other) {
    add_checked(value, other.value);
    add_checked(enabled, other.enabled);
    add_checked(running, other.running);
    add_checked(members, other.members);
  }
};

struct CountRow {
  CountKey key;
  Count count;
};

// One shard's counts.
class CountTable {
 public:
  void add(const CountKey& key, const Count& count) {
    if (rows_.empty() || rows_[last_].key != key)
      last_ = index_.find_or_add(
          hash_object(key), [&](uint32_t row) { return rows_[row].key == key; },
          [&] {
            rows_.push_back({key, {}});
            return static_cast<uint32_t>(rows_.size() - 1);
          });
    rows_[last_].count.add(count);
  }

  Buffer<CountRow> take_rows() && { return std::move(rows_); }

 private:
  Buffer<CountRow> rows_;
  HashIndex<uint32_t> index_;
  uint32_t last_ = 0;
};

struct ShadowStats {
  Aggregation aggregation = Aggregation::global;  // of `counts`
  Aggregation recorded = Aggregation::global;     // what perf stat was asked to show
  bool has_intervals = false;
  std::vector<uint64_t> interval_ends;  // nanoseconds from the start; 0 if unknown
  std::vector<uint32_t> events;         // in perf stat's order, counted or not
  Buffer<CountRow> counts;

  uint64_t interval_length(size_t index) const;
  // The lower median, without the last interval, which is cut short, unless it is the only one.
  uint64_t usual_interval_length() const;
};

// Sets the aggregation of counts that are already summed; the caller then sums them further.
// None means as recorded. Refuses one that is finer than what there is.
void choose_aggregation(ShadowStats& stats, std::optional<Aggregation> wanted);
std::string_view aggregation_name(Aggregation aggregation);

}  // namespace perfmill

// The result of reading any number of inputs. Every view reads only this.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "core/format/attr.h"
#include "core/format/record.h"
#include "core/machine/address_space.h"
#include "core/profile/hist.h"
#include "core/profile/plan.h"
#include "core/unwind/unwinder.h"

namespace perfmill {

struct EventInfo {
  std::string name;
  std::string cgroup;   // that perf stat counted it in
  uint32_t repeat = 0;  // how many earlier events of its input have the same name and cgroup
  uint32_t side = 0;    // keeps apart the inputs that a diff or a gate compares; never stored
  Attr attr;
  std::string unit;
  double scale = 1;
  std::string group_name;
  uint32_t group_size = 0;  // for a group's leader: how many events, starting with it

  uint64_t sample_records = 0;
  uint64_t lost_samples = 0;
  uint64_t recordings = 0;  // that were set to sample it

  // "#2" for the second event of one name.
  std::string repeat_mark() const { return repeat == 0 ? "" : fmt::format("#{}", repeat + 1); }
  std::string unique_name() const { return name + repeat_mark(); }
  // If not, perf stat counted it.
  bool is_sampled() const { return recordings > 0 || sample_records > 0; }
  // Events of different inputs are the same event if these agree.
  auto identity() const { return std::tie(name, cgroup, repeat, side); }
};

struct TaskInfo {
  struct Mapping {
    Map map;  // without its dso
    std::string path;
  };
  Pid pid{};
  Tid tid{};
  Tid parent{};
  std::string comm;
  std::vector<Mapping> maps;
};

// One recording, or one run of perf stat.
struct InputInfo {
  std::string name;
  std::string hostname;
  std::string cpu_model;
  int64_t date = 0;  // seconds since the epoch
  // Nanoseconds from its first sample to its last. 0 means unknown, unless --time has cut all of it out.
  uint64_t duration = 0;
  bool is_cut_out = false;
  std::string command;
  std::string header;  // as --header prints it
  std::map<std::string, std::string> labels;
  bool has_branches = false;

  std::vector<std::string> damage;
  std::vector<std::string> warnings;
  std::map<RecordType, uint64_t> record_counts;
  uint64_t lost_records = 0;  // by the kernel, when a buffer was full
  std::array<uint64_t, unwind_end_count> unwind_ends{};

  ShadowStats shadow_stats;
  std::vector<TaskInfo> tasks;

  // If not, it is a recording of samples.
  bool has_counts() const { return !shadow_stats.events.empty(); }
  // That perf stat printed.
  bool is_text() const { return record_counts.empty(); }
};

// What decides a report's defaults. Known before any sample is read.
struct InputTraits {
  bool has_stacks = false;
  bool has_branches = false;
  bool lacks_branches = false;  // for some of its samples, which branch mode would leave out
  bool has_memory_accesses = false;
  bool only_tracepoints = false;
  bool has_counts = false;
};

struct Profile {
  std::shared_ptr<Dictionary> dictionary;
  Plan plan;
  std::vector<EventInfo> events;
  std::vector<InputInfo> inputs;
  RowStore store;
  // What it was made from. Freeing that takes time, which a program about to exit need not spend.
  std::shared_ptr<void> history;

  // In no particular order, and each key once.
  std::span<const Row* const> rows() const { return {store.rows.data(), store.rows.size()}; }
  uint64_t field(const Row& row, Field field) const { return row.fields()[plan.fields.index_of(field)]; }
  const Frame& frame(FrameId id) const { return dictionary->frames[id]; }
  std::string_view text(StringId id) const { return dictionary->strings[id]; }
};

// Leaves a profile that has samples and counts as if the counts had never been merged into it.
void drop_counts(Profile& profile);
// Refuses counts that no table could show as runs of one thing.
void check_intervals_agree(std::span<const InputInfo> inputs);
// Sets `repeat`, once the names and cgroups of an input's events are final.
void number_repeated_events(std::vector<EventInfo>& events);
// Extends `leaders` to all the events. One that is in no group is its own leader.
void list_group_leaders(std::span<const EventInfo> events, std::vector<uint32_t>& leaders);

}  // namespace perfmill

// What a query needs from the samples. The stages do no other work.
#pragma once

#include <memory>
#include <optional>
#include <set>

#include "core/profile/field.h"
#include "core/profile/frame.h"
#include "core/profile/time_filter.h"
#include "core/stat/shadow_stats.h"

namespace perfmill {

enum class Inlines : uint8_t { none, unwound_stacks, all_stacks };

// The threads that have one of the values of each list that is not empty.
struct ThreadChoice {
  std::set<std::string, std::less<>> comms;
  std::set<int32_t> pids, tids;

  // `comm` is empty while it is not known.
  bool may_include(std::string_view comm, Pid pid, Tid tid) const {
    return (comms.empty() || comm.empty() || comms.contains(comm)) &&
           (pids.empty() || pids.contains(raw(pid))) && (tids.empty() || tids.contains(raw(tid)));
  }
};

struct Plan {
  static constexpr uint32_t default_max_stack = 127;
  static constexpr uint64_t default_time_quantum = 100'000'000;

  bool samples = true;
  SampleUnit unit = SampleUnit::sample;
  FieldSet fields;
  FieldSet required;         // an input whose samples lack one of these is refused
  FrameDetail own_frame;     // the sampled address
  FrameDetail field_frames;  // branch and data addresses

  bool stacks = false;
  std::shared_ptr<const ThreadChoice> stacks_only_of;  // if filters hide the others
  FrameDetail stack_frames;
  Inlines inlines = Inlines::unwound_stacks;
  bool stand_ins = false;  // for storing; see Frame::is_stand_in
  uint32_t max_stack = default_max_stack;

  uint64_t time_quantum = default_time_quantum;
  TimeFilter time_filter;
  std::vector<TimeFilter> time_filter_by_input;  // if each has its own

  bool counts = false;                     // of perf stat
  std::optional<Aggregation> aggregation;  // none: as recorded
  bool tasks = false;
  bool maps = false;

  void require(Field field) {
    fields.add({field});
    required.add({field});
  }

  // Makes this plan serve `other` too, as a stored profile must.
  void cover(const Plan& other);

  // Keeps only what `other` has too. Both are plans of stored profiles.
  void narrow_to(const Plan& other);

  bool has_inlines(bool is_unwound) const {
    return stack_frames.has(FrameDetail::symbols) &&
           inlines >= (is_unwound ? Inlines::unwound_stacks : Inlines::all_stacks);
  }

  bool names_symbols() const {
    return samples && ((own_frame.bits | field_frames.bits | (stacks ? stack_frames.bits : 0)) &
                       FrameDetail::symbols) != 0;
  }
};

}  // namespace perfmill

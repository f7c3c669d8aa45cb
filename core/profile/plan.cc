#include "core/profile/plan.h"

#include <numeric>

namespace perfmill {

void Plan::cover(const Plan& other) {
  if (other.unit == SampleUnit::branch || other.unit == SampleUnit::sample_and_branch) {
    unit = SampleUnit::sample_and_branch;
    fields.add({Field::branch_flags});
  }
  if (other.unit == SampleUnit::memory_access) fields.add({Field::weight});
  if (other.fields.has(Field::time))
    time_quantum = fields.has(Field::time) ? std::gcd(time_quantum, other.time_quantum) : other.time_quantum;
  fields.add(other.fields);
  own_frame.add(other.own_frame);
  field_frames.add(other.field_frames);
  if (!other.stacks) return;
  stacks = true;
  stack_frames.add(other.stack_frames);
  inlines = std::max(inlines, other.inlines);
  max_stack = std::max(max_stack, other.max_stack);
}

void Plan::narrow_to(const Plan& other) {
  if (other.unit != unit) unit = SampleUnit::sample;
  fields.bits &= other.fields.bits;
  if (fields.has(Field::time)) time_quantum = std::lcm(time_quantum, other.time_quantum);
  own_frame.bits &= other.own_frame.bits;
  field_frames.bits &= other.field_frames.bits;
  stack_frames.bits &= other.stack_frames.bits;
  inlines = std::min(inlines, other.inlines);
  max_stack = std::min(max_stack, other.max_stack);
}

}  // namespace perfmill

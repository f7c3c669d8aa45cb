// What a row can keep of a sample, besides its event and stack.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <initializer_list>
#include <vector>

#include "core/base/ids.h"

namespace perfmill {

// Stored profiles use these numbers: add to the end only.
enum class Field : uint8_t {
  comm,
  tid,
  thread_name,  // the thread's last name
  pid,
  process_name,
  cgroup,
  cpu,
  socket,
  time,
  cgroup_namespace,
  weight,
  instruction_latency,
  pipeline_cycles,
  transaction,
  trace,
  code_page_size,
  branch_from,
  branch_to,
  branch_flags,
  data_address,
  data_source,
  physical_address,
  data_page_size,
  unwound,        // whether its event dumps user stacks. Inputs that are stored together may differ in that
  branch_sample,  // where the sample that holds a branch was taken
};

enum class FieldKind : uint8_t { number, string, frame };

// What one row's "sample" is, and what its period counts.
enum class SampleUnit : uint8_t { sample, branch, memory_access, sample_and_branch /* for storing */ };

struct FieldInfo {
  Field field;
  std::string_view keep_name;  // for `merge --keep`
  FieldKind kind = FieldKind::number;
  SampleUnit unit = SampleUnit::sample;  // of the rows that have it
};

inline constexpr auto field_infos = std::to_array<FieldInfo>({
    {Field::comm, "comm", FieldKind::string},
    {Field::tid, "tid"},
    {Field::thread_name, "tid", FieldKind::string},
    {Field::pid, "pid"},
    {Field::process_name, "pid", FieldKind::string},
    {Field::cgroup, "cgroup", FieldKind::string},
    {Field::cpu, "cpu"},
    {Field::socket, "cpu"},
    {Field::time, "time"},
    {Field::cgroup_namespace, "cgroup_id", FieldKind::string},
    {Field::weight, "weight"},
    {Field::instruction_latency, "weight"},
    {Field::pipeline_cycles, "weight"},
    {Field::transaction, "transaction"},
    {Field::trace, "trace", FieldKind::string},
    {Field::code_page_size, "code_page_size"},
    {Field::branch_from, "branch", FieldKind::frame, SampleUnit::branch},
    {Field::branch_to, "branch", FieldKind::frame, SampleUnit::branch},
    {Field::branch_flags, "branch", FieldKind::number, SampleUnit::branch},
    {Field::data_address, "mem", FieldKind::frame, SampleUnit::memory_access},
    {Field::data_source, "mem", FieldKind::number, SampleUnit::memory_access},
    {Field::physical_address, "mem", FieldKind::number, SampleUnit::memory_access},
    {Field::data_page_size, "mem", FieldKind::number, SampleUnit::memory_access},
    {Field::unwound, "comm"},
    {Field::branch_sample, "branch", FieldKind::frame, SampleUnit::branch},
});
static_assert(std::ranges::all_of(field_infos, [](const FieldInfo& info) {
  return &info == &field_infos[raw(info.field)];
}));

constexpr const FieldInfo& info_of(Field field) { return field_infos[raw(field)]; }

// Field::branch_flags holds these, with the cycles above them.
enum BranchFlag : uint8_t {
  branch_mispredicted = 1,
  branch_predicted = 2,
  branch_in_transaction = 4,
  branch_aborted = 8
};
inline constexpr int branch_cycles_shift = 4;
// The flags of the row for the sample itself, where samples and their branches are both kept.
inline constexpr uint64_t not_a_branch = 1 << 20;

// Also the layout of a row, whose fields are in this order.
struct FieldSet {
  uint32_t bits = 0;

  constexpr FieldSet() = default;
  constexpr FieldSet(std::initializer_list<Field> fields) {
    for (const Field field : fields) bits |= 1U << raw(field);
  }

  bool has(Field field) const { return (bits >> raw(field) & 1) != 0; }
  void add(FieldSet more) { bits |= more.bits; }
  size_t size() const { return static_cast<size_t>(std::popcount(bits)); }
  size_t index_of(Field field) const {
    return static_cast<size_t>(std::popcount(bits & ((1U << raw(field)) - 1)));
  }

  std::vector<Field> list() const {
    std::vector<Field> fields;
    for (uint32_t rest = bits; rest != 0; rest &= rest - 1)
      fields.push_back(static_cast<Field>(std::countr_zero(rest)));
    return fields;
  }
};

}  // namespace perfmill

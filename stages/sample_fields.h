#pragma once

#include "core/format/tracepoints.h"
#include "core/profile/row.h"
#include "stages/frame_resolver.h"
#include "stages/known_threads.h"

namespace perfmill {

// Works out the fields of a row that its thread does not decide, for one worker.
class SampleFields {
 public:
  // What a row is made from.
  struct Source {
    const Sample& sample;
    const KnownThread& thread;
    uint32_t event = 0;  // that wrote the record, also in the rows of its group's other counters
    const Branch* branch = nullptr;

    SampleScopes scopes() const { return thread.scopes(sample.mode); }
  };

  // The first `known_count` of the plan's fields are left out.
  SampleFields(StageContext& context, FrameResolver& frames, size_t known_count);

  bool empty() const { return fields_.empty(); }
  bool are_all_of_branch() const {
    return std::ranges::all_of(fields_, [](Field field) {
      return info_of(field).unit == SampleUnit::branch && field != Field::branch_sample;
    });
  }
  // Fields that are frames are written by the resolver's next settle().
  void fill(const Source& source, Row& row);
  // A branch record does not say whose address it holds.
  AddressScope branch_scope(const SampleScopes& scopes, Address address) {
    if (const AddressScope user = scopes.of(CpuMode::user); frames_.is_mapped(user, address)) return user;
    const AddressScope kernel = scopes.of(CpuMode::kernel);
    return frames_.is_mapped(kernel, address) ? kernel : AddressScope();
  }

 private:
  uint64_t value_of(Field field, const Source& source);
  StringId trace_text(const Source& source);

  StageContext& context_;
  FrameResolver& frames_;
  std::vector<Field> fields_;
  std::unique_ptr<Tracepoints> tracepoints_;
  DirectCache<StringId, 18> traces_;
};

}  // namespace perfmill

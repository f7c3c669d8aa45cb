#include "stages/sample_fields.h"

namespace perfmill {
namespace {

uint64_t pack_branch_flags(const Branch& branch) {
  return uint64_t{branch.cycles} << branch_cycles_shift | (branch.mispredicted ? branch_mispredicted : 0) |
         (branch.predicted ? branch_predicted : 0) | (branch.in_transaction ? branch_in_transaction : 0) |
         (branch.aborted ? branch_aborted : 0);
}

}  // namespace

SampleFields::SampleFields(StageContext& context, FrameResolver& frames, size_t known_count)
    : context_(context), frames_(frames), fields_(context.plan.fields.list()) {
  fields_.erase(fields_.begin(), fields_.begin() + static_cast<ptrdiff_t>(known_count));
}

[[gnu::noinline, gnu::flatten]] void SampleFields::fill(const Source& source, Row& row) {
  uint64_t* value = row.fields().last(fields_.size()).data();
  for (const Field field : fields_) {
    if (field == Field::data_address) {
      frames_.request_field(source.scopes().of(source.sample.mode), source.sample.data_address, *value++);
    } else if (source.branch && (field == Field::branch_from || field == Field::branch_to)) {
      const Address address = field == Field::branch_from ? source.branch->from : source.branch->to;
      frames_.request_field(branch_scope(source.scopes(), address), address, *value++);
    } else if (source.branch && field == Field::branch_sample) {
      frames_.request_field(source.scopes().of(source.sample.mode), source.sample.ip, *value++);
    } else {
      *value++ = value_of(field, source);
    }
  }
}

uint64_t SampleFields::value_of(Field field, const Source& source) {
  const Sample& sample = source.sample;
  const std::vector<CpuPlace>& cpus = context_.metadata.cpus;
  const auto cpu = static_cast<uint32_t>(sample.cpu);
  switch (field) {
    case Field::cgroup: return sample.cgroup;
    case Field::cpu: return cpu;
    case Field::socket: return static_cast<uint32_t>(cpu < cpus.size() ? cpus[cpu].socket : -1);
    case Field::time: return raw(sample.time) / context_.plan.time_quantum * context_.plan.time_quantum;
    case Field::cgroup_namespace: return raw(source.thread.view.state.cgroup_namespace);
    case Field::weight: return sample.weight;
    case Field::instruction_latency: return sample.instruction_latency;
    case Field::pipeline_cycles: return sample.pipeline_cycles;
    case Field::transaction: return sample.transaction;
    case Field::trace: return raw(trace_text(source));
    case Field::code_page_size: return sample.code_page_size;
    case Field::branch_flags: return source.branch ? pack_branch_flags(*source.branch) : not_a_branch;
    case Field::data_source: return sample.data_source;
    case Field::physical_address: return sample.physical_address;
    case Field::data_page_size: return sample.data_page_size;
    case Field::unwound: return context_.events.layout(source.event).attr().has_user_stack() ? 1 : 0;
    default: return 0;  // a branch's frames, in the row of the sample itself
  }
}

[[gnu::noinline]] StringId SampleFields::trace_text(const Source& source) {
  const Attr& attr = context_.events.layout(source.event).attr();
  if (attr.type != PERF_TYPE_TRACEPOINT) return StringId::none;
  if (!tracepoints_) tracepoints_ = std::make_unique<Tracepoints>(context_.metadata);
  StringTable& strings = context_.dictionary.strings;
  const AddressScope kernel = source.scopes().of(CpuMode::kernel);
  const auto find_function = [&](Address address) -> std::optional<Tracepoints::Function> {
    const Frame frame = frames_.describe(kernel, address);
    if (!frame.is_resolved()) return std::nullopt;
    return Tracepoints::Function{std::string(strings[frame.symbol]),
                                 Address{raw(address) - frame.symbol_offset}};
  };
  return traces_.get(kernel.tag(), tracepoints_->hash_of_text(attr.config, source.sample.raw), [&] {
    return strings.intern(tracepoints_->print(attr.config, source.sample.raw, find_function));
  });
}

}  // namespace perfmill

#include "stages/stack_builder.h"

#include <sys/utsname.h>

namespace perfmill {
namespace {

using Use = FrameResolver::Use;

// A recorder that was killed left no architecture.
const Architecture* architecture_of(const Metadata& metadata) {
  utsname machine{};
  if (metadata.arch.empty()) uname(&machine);
  return Architecture::named(metadata.arch.empty() ? machine.machine : metadata.arch);
}

std::optional<CpuMode> mode_after(uint64_t marker) {
  if (marker == PERF_CONTEXT_KERNEL) return CpuMode::kernel;
  if (marker == PERF_CONTEXT_USER) return CpuMode::user;
  return marker == PERF_CONTEXT_HV ? std::optional(CpuMode::hypervisor) : std::nullopt;
}

Use use_for(const Plan& plan, Inlines needed) {
  return plan.inlines >= needed && plan.stack_frames.has(FrameDetail::symbols)
             ? Use::stack_frames_with_inlines
             : Use::stack_frame;
}

}  // namespace

StackBuilder::StackBuilder(StageContext& context, FrameResolver& frames)
    : plan_(context.plan),
      frames_(frames),
      architecture_(architecture_of(context.metadata)),
      chain_use_(use_for(plan_, Inlines::all_stacks)) {}

size_t StackBuilder::build(const Attr& attr, const Sample& sample, const SampleScopes& scopes,
                           const Cursor& deferred, FrameId* stack) {
  stack_ = stack;
  size_ = depth_ = 0;
  const bool is_deferred = attr.has(AttrFlag::defer_callchain) && sample.deferred_cookie();
  const bool has_lbr = attr.has_lbr_call_stack() && sample.branch_count() > 0;
  if (!add_chain(sample.callchain, sample.callchain.word_count() - (is_deferred ? 2 : 0), scopes, has_lbr) ||
      (is_deferred && !add_chain(deferred, deferred.word_count(), scopes, false))) {
    // Its room is about to be reused.
    frames_.settle();
    return 0;
  }
  if (has_lbr) add_lbr_frames(sample, scopes);
  if (attr.has_user_stack() && !is_guest(sample.mode)) add_unwound_frames(attr, sample, scopes);
  return size_;
}

bool StackBuilder::add_chain(const Cursor& chain, size_t count, const SampleScopes& scopes,
                             bool stops_at_user) {
  FrameResolver::Lookup lookup = FrameResolver::Lookup(scopes.of(CpuMode::user), chain_use_);
  bool follows_call = false;
  for (size_t index = 0; index < count && depth_ < plan_.max_stack; ++index) {
    const uint64_t word = chain.word(index);
    if (word >= lowest_chain_marker) {
      const std::optional<CpuMode> mode = mode_after(word);
      if (!mode) return false;
      if (stops_at_user && mode == CpuMode::user) break;
      lookup = FrameResolver::Lookup(scopes.of(*mode), chain_use_);
      follows_call = false;
    } else if (chain_use_ == Use::stack_frame && size_ < capacity) [[likely]] {
      index = add_plain_frames(chain, index, count, lookup) - 1;
    } else {
      // What was inlined at a call shows in the call instruction, not in the one after it.
      const bool is_mapped_return =
          std::exchange(follows_call, true) && FrameResolver::find_map(lookup.scope, Address{word});
      add_frame(lookup, Address{word - (is_mapped_return ? 1 : 0)});
    }
  }
  return true;
}

// The hot loop, with all its state in registers. Returns the index of the first word that it left.
size_t StackBuilder::add_plain_frames(const Cursor& chain, size_t index, size_t count,
                                      const FrameResolver::Lookup lookup) {
  const Cursor words = chain;
  const size_t first = index;
  const size_t end =
      std::min({count, words.word_count(), index + plan_.max_stack - depth_, index + capacity - size_});
  FrameResolver& frames = frames_;
  for (FrameId* next = stack_ + size_; index < end; ++index) {
    const uint64_t word = words.word(index);
    if (word >= lowest_chain_marker) break;
    frames.request_familiar(lookup, Address{word}, *next++);
  }
  size_ += index - first;
  depth_ += index - first;
  return index;
}

void StackBuilder::add_lbr_frames(const Sample& sample, const SampleScopes& scopes) {
  const FrameResolver::Lookup lookup = FrameResolver::Lookup(scopes.of(CpuMode::user), chain_use_);
  if (depth_ < plan_.max_stack) add_frame(lookup, sample.branch(0).to);
  for (size_t index = 0; index < sample.branch_count() && depth_ < plan_.max_stack; ++index)
    add_frame(lookup, sample.branch(index).from);
}

void StackBuilder::add_unwound_frames(const Attr& attr, const Sample& sample, const SampleScopes& scopes) {
  const FrameResolver::Lookup lookup(scopes.of(CpuMode::user), use_for(plan_, Inlines::unwound_stacks));
  // The walk would otherwise wait for each line of the dump in turn.
  const Bytes dump = sample.user_stack.rest().substr(0, 8192);
  for (size_t offset = 0; offset < dump.size(); offset += 64) prefetch_line(dump.data() + offset);
  unwound_.clear();
  const auto code_at = [&](Address address) { return frames_.code(lookup, address); };
  const UnwindEnd end = architecture_
                            ? unwind(*architecture_, attr, sample, plan_.max_stack, code_at, unwound_)
                            : UnwindEnd::unsupported;
  ++unwind_ends_[raw(end)];

  for (const Address address : unwound_) add_frame(lookup, address);
  if (end == UnwindEnd::dump_too_small && unwound_.size() < plan_.max_stack && size_ < capacity)
    stack_[size_++] = FrameId::cut_off;
}

void StackBuilder::add_frame(const FrameResolver::Lookup& lookup, Address address) {
  ++depth_;
  if (lookup.use == Use::stack_frame) {
    if (size_ < capacity) frames_.request_familiar(lookup, address, stack_[size_++]);
    return;
  }
  for (const FrameId frame : frames_.frames_with_inlines(lookup, address))
    if (size_ < capacity) stack_[size_++] = frame;
}

}  // namespace perfmill

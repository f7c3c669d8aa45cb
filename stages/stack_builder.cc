#include "stages/stack_builder.h"

#include "core/base/this_machine.h"

namespace perfmill {
namespace {

// A recorder that was killed left no architecture.
const Architecture* architecture_of(const Metadata& metadata) {
  return Architecture::named(metadata.arch.empty() ? this_machine().machine : metadata.arch);
}

std::optional<CpuMode> mode_after(uint64_t marker) {
  if (marker == PERF_CONTEXT_KERNEL) return CpuMode::kernel;
  if (marker == PERF_CONTEXT_USER) return CpuMode::user;
  return marker == PERF_CONTEXT_HV ? std::optional(CpuMode::hypervisor) : std::nullopt;
}

}  // namespace

StackBuilder::StackBuilder(StageContext& context, FrameResolver& frames)
    : plan_(context.plan),
      frames_(frames),
      architecture_(architecture_of(context.metadata)),
      chains_have_inlines_(plan_.has_inlines(false)) {}

StackBuilder::Chain StackBuilder::chain_of(const Cursor& words) {
  if (words.order() == std::endian::native) [[likely]]
    return {words.rest().data(), words.word_count()};
  frames_.forget_last_callers();
  swapped_.resize(words.word_count());
  for (size_t index = 0; index < swapped_.size(); ++index) swapped_[index] = words.word(index);
  return {reinterpret_cast<const char*>(swapped_.data()), swapped_.size()};
}

bool StackBuilder::add_chain(Chain chain, const SampleScopes& scopes, bool stops_at_user) {
  while (chain.count > 0 && depth_ < plan_.max_stack && size_ < capacity) {
    if (const uint64_t word = chain.word(0); word >= lowest_chain_marker) {
      const std::optional<CpuMode> mode = mode_after(word);
      if (!mode) return false;
      if (stops_at_user && mode == CpuMode::user) break;
      chain.mode = *mode;
      chain.skip(1);
    }
    const AddressScope scope = scopes.of(chain.mode);
    if (chains_have_inlines_) [[unlikely]] {
      chain.skip(add_calls_with_inlines(chain, scope));
      continue;
    }
    const size_t room = std::min(plan_.max_stack - depth_, capacity - size_);
    const size_t taken =
        frames_.request_callers(scope, chain.words, std::min(chain.count, room), stack_ + size_);
    chain.skip(taken);
    size_ += taken;
    depth_ += taken;
  }
  return true;
}

[[gnu::noinline, gnu::flatten]] size_t StackBuilder::build(const Attr& attr, const Sample& sample,
                                                           const SampleScopes& scopes,
                                                           const Deferred* deferred, FrameId* frames) {
  Chain chain = chain_of(sample.callchain);
  if (attr.has(AttrFlag::defer_callchain) && sample.deferred_cookie()) chain.count -= 2;
  const bool has_lbr = attr.has_lbr_call_stack() && sample.branch_count() > 0;
  // A chain nearly always starts with the sampled address, and one lookup then serves both.
  const bool starts_with_own =
      chain.count >= 2 && chain.word(1) == raw(sample.ip) && chain.word(1) < lowest_chain_marker &&
      mode_after(chain.word(0)) == sample.mode && !has_lbr && !chains_have_inlines_ && plan_.max_stack > 0;
  frames_.request_sampled(scopes.of(sample.mode), sample.ip, frames, starts_with_own);
  stack_ = frames + 1;
  size_ = depth_ = starts_with_own ? 1 : 0;
  if (starts_with_own) {
    chain.mode = sample.mode;
    chain.skip(2);
  }
  if (!add_chain(chain, scopes, has_lbr) ||
      (deferred && !add_chain(chain_of(deferred->frames), deferred->scopes, false))) {
    // Its room is about to be reused.
    frames_.settle();
    return 0;
  }
  if (has_lbr) add_lbr_frames(sample, scopes);
  if (attr.has_user_stack() && !is_guest(sample.mode)) add_unwound_frames(attr, sample, scopes);
  return size_;
}

// As far as the next marker. Returns how many words it took.
[[gnu::noinline]] size_t StackBuilder::add_calls_with_inlines(const Chain& chain, const AddressScope& scope) {
  size_t index = 0;
  for (; index < chain.count && chain.word(index) < lowest_chain_marker && depth_ < plan_.max_stack; ++index)
    add_frame(scope, Address{chain.word(index)}, true,
              index > 0 ? AddressKind::after_call : AddressKind::of_instruction);
  return index;
}

[[gnu::noinline]] void StackBuilder::add_lbr_frames(const Sample& sample, const SampleScopes& scopes) {
  const AddressScope scope = scopes.of(CpuMode::user);
  if (depth_ < plan_.max_stack) add_frame(scope, sample.branch(0).to, chains_have_inlines_);
  for (size_t index = 0; index < sample.branch_count() && depth_ < plan_.max_stack; ++index)
    add_frame(scope, sample.branch(index).from, chains_have_inlines_);
}

[[gnu::noinline]] void StackBuilder::add_unwound_frames(const Attr& attr, const Sample& sample,
                                                        const SampleScopes& scopes) {
  const AddressScope scope = scopes.of(CpuMode::user);
  // The walk would otherwise wait for each line of the dump in turn.
  constexpr size_t lines_per_frame = 12;
  Bytes unfetched = sample.user_stack.rest();
  unwound_.clear();
  const auto code_at = [&](Address address) {
    if (!unfetched.empty()) prefetch_lines(unfetched.data(), lines_per_frame);
    unfetched.remove_prefix(std::min(unfetched.size(), lines_per_frame * cache_line));
    return frames_.code(scope, address);
  };
  const UnwindEnd end = architecture_
                            ? unwind(*architecture_, attr, sample, plan_.max_stack, code_at, unwound_)
                            : UnwindEnd::unsupported;
  ++unwind_ends_[raw(end)];

  const bool with_inlines = plan_.has_inlines(true);
  for (const Address address : unwound_) add_frame(scope, address, with_inlines);
  if (end == UnwindEnd::dump_too_small && unwound_.size() < plan_.max_stack && size_ < capacity)
    stack_[size_++] = FrameId::cut_off;
}

void StackBuilder::add_frame(const AddressScope& scope, Address address, bool with_inlines,
                             AddressKind kind) {
  ++depth_;
  if (!with_inlines) {
    if (size_ < capacity) frames_.request_caller(scope, address, stack_[size_++]);
    return;
  }
  for (const FrameId frame : frames_.frames_with_inlines(scope, address, kind))
    if (size_ < capacity) stack_[size_++] = frame;
}

}  // namespace perfmill

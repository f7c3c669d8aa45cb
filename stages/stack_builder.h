#pragma once

#include "stages/frame_resolver.h"

namespace perfmill {

// Makes a sample's stack from its call chain, branch records or stack dump, for one worker.
class StackBuilder {
 public:
  static constexpr size_t capacity = Row::max_frames - 1;

  // User frames that came later, and where to look them up.
  struct Deferred {
    Cursor frames;
    SampleScopes scopes;
  };

  StackBuilder(StageContext& context, FrameResolver& frames);

  // Writes the sample's own frame to `frames` and then its stack, innermost first, by the resolver's
  // next settle(). Returns the size of the stack.
  size_t build(const Attr& attr, const Sample& sample, const SampleScopes& scopes, const Deferred* deferred,
               FrameId* frames);

  const std::array<uint64_t, unwind_end_count>& unwind_ends() const { return unwind_ends_; }

 private:
  // What is left of a call chain, in this machine's byte order.
  struct Chain {
    const char* words;
    size_t count;
    CpuMode mode = CpuMode::user;

    uint64_t word(size_t index) const {
      return Cursor({words, count * sizeof(uint64_t)})
          .peek_checked_before<uint64_t>(index * sizeof(uint64_t));
    }
    void skip(size_t taken) {
      words += taken * sizeof(uint64_t);
      count -= taken;
    }
  };

  Chain chain_of(const Cursor& words);
  // False if the chain has a marker that makes perf discard it.
  bool add_chain(Chain chain, const SampleScopes& scopes, bool stops_at_user);
  size_t add_calls_with_inlines(const Chain& chain, const AddressScope& scope);
  void add_lbr_frames(const Sample& sample, const SampleScopes& scopes);
  void add_unwound_frames(const Attr& attr, const Sample& sample, const SampleScopes& scopes);
  void add_frame(const AddressScope& scope, Address address, bool with_inlines,
                 AddressKind kind = AddressKind::of_instruction);

  const Plan& plan_;
  FrameResolver& frames_;
  const Architecture* architecture_;
  const bool chains_have_inlines_;
  FrameId* stack_ = nullptr;
  size_t size_ = 0;
  size_t depth_ = 0;  // without inline frames
  std::vector<uint64_t> swapped_;
  std::vector<Address> unwound_;
  std::array<uint64_t, unwind_end_count> unwind_ends_{};
};

}  // namespace perfmill

#pragma once

#include "stages/frame_resolver.h"

namespace perfmill {

// Where a sample's addresses are looked up, by mode.
struct SampleScopes {
  const MapVersion* user = nullptr;
  const MapVersion* kernel = nullptr;
  CpuMode mode = CpuMode::unknown;

  AddressScope of(CpuMode frame_mode) const {
    if (is_kernel(frame_mode)) return {kernel, frame_mode};
    if (frame_mode != CpuMode::user) return {nullptr, frame_mode};
    // Inside execve the thread has its new name, but its user frames are still the old program's.
    return {
        user, frame_mode,
        mode == CpuMode::kernel ? MapVersion::Reach::into_previous_program : MapVersion::Reach::since_exec};
  }
};

// Makes a sample's stack from its call chain, branch records or stack dump, for one worker.
class StackBuilder {
 public:
  static constexpr size_t capacity = Row::max_frames - 1;

  StackBuilder(StageContext& context, FrameResolver& frames);

  // Writes the frames to `stack`, innermost first, by the resolver's next settle(), and returns how
  // many there are. `deferred` holds user frames that came later.
  size_t build(const Attr& attr, const Sample& sample, const SampleScopes& scopes, const Cursor& deferred,
               FrameId* stack);

  const std::array<uint64_t, unwind_end_count>& unwind_ends() const { return unwind_ends_; }

 private:
  // False if the chain has a marker that makes perf discard it.
  bool add_chain(const Cursor& chain, size_t count, const SampleScopes& scopes, bool stops_at_user);
  size_t add_plain_frames(const Cursor& chain, size_t index, size_t count, FrameResolver::Lookup lookup);
  void add_lbr_frames(const Sample& sample, const SampleScopes& scopes);
  void add_unwound_frames(const Attr& attr, const Sample& sample, const SampleScopes& scopes);
  void add_frame(const FrameResolver::Lookup& lookup, Address address);

  const Plan& plan_;
  FrameResolver& frames_;
  const Architecture* architecture_;
  const FrameResolver::Use chain_use_;
  FrameId* stack_ = nullptr;
  size_t size_ = 0;
  size_t depth_ = 0;  // without inline frames
  std::vector<Address> unwound_;
  std::array<uint64_t, unwind_end_count> unwind_ends_{};
};

}  // namespace perfmill

#pragma once

#include "core/machine/address_space.h"

namespace perfmill {

// The mappings in which an address is looked up.
class AddressScope {
 public:
  AddressScope() = default;
  AddressScope(const MapVersion* maps, CpuMode mode, MapVersion::Reach reach = MapVersion::Reach::since_exec)
      : maps_(maps),
        // Without maps, the mode stands in for the version. Serials start above the modes.
        tag_((maps ? maps->serial() + 8 : raw(mode) + 1U) << 2 | (is_guest(mode) ? 2U : 0U) | raw(reach)),
        mode_(raw(mode)) {}

  const MapVersion* maps() const { return maps_; }
  CpuMode mode() const { return static_cast<CpuMode>(mode_); }
  MapVersion::Reach reach() const { return static_cast<MapVersion::Reach>(tag_ & 1); }
  // Tells scopes apart in caches. It is never zero, and leaves the top bit free.
  uint32_t tag() const { return tag_; }

 private:
  const MapVersion* maps_ = nullptr;
  uint32_t tag_ = 1 << 2;
  uint32_t mode_ = 0;  // wide, since a copy across padding stalls
};

// Where a sample's addresses are looked up, by mode.
struct SampleScopes {
  const MapVersion* user = nullptr;
  const MapVersion* kernel = nullptr;
  CpuMode mode = CpuMode::unknown;
  bool is_late = false;  // so it may have been taken before an exec that was replayed first

  AddressScope of(CpuMode frame_mode) const {
    const bool is_user = frame_mode == CpuMode::user;
    // Inside execve the thread has its new name, but its user frames are still the old program's.
    return {is_user ? user : (is_kernel(frame_mode) ? kernel : nullptr), frame_mode,
            is_user && (mode == CpuMode::kernel || is_late) ? MapVersion::Reach::into_previous_program
                                                            : MapVersion::Reach::since_exec};
  }
};

}  // namespace perfmill

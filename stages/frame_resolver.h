#pragma once

#include "core/base/direct_cache.h"
#include "core/machine/address_space.h"
#include "core/unwind/unwinder.h"
#include "stages/context.h"

namespace perfmill {

// The mappings in which an address is looked up.
struct AddressScope {
  const MapVersion* maps = nullptr;
  CpuMode mode = CpuMode::unknown;
  MapVersion::Reach reach = MapVersion::Reach::since_exec;
};

// Turns addresses into frames, for one worker. Its first cache is keyed by map version and address.
// With ASLR that hardly repeats between processes, so a second is keyed by binary and offset.
class FrameResolver {
 public:
  enum class Use : uint8_t { own_frame, stack_frame, stack_frames_with_inlines, field };

  explicit FrameResolver(StageContext& context);

  // A scope with its cache tag worked out, for a run of lookups.
  struct Lookup {
    AddressScope scope;
    Use use;
    uint32_t tag;
  };
  static Lookup lookup(const AddressScope& scope, Use use) {
    // Without maps, the mode stands in for the version. Serials start above the modes.
    const uint32_t version = scope.maps ? scope.maps->serial() + 8 : raw(scope.mode) + 1;
    return {scope, use, version << 3 | static_cast<uint32_t>(raw(use) << 1 | raw(scope.reach))};
  }

  FrameId frame(const Lookup& lookup, Address address) {
    return by_address_.get(lookup.tag, raw(address), [&] { return resolve(lookup, address); });
  }
  void prefetch(const Lookup& lookup, Address address) const {
    by_address_.prefetch(lookup.tag, raw(address));
  }

  // Innermost first.
  std::span<const FrameId> frames_with_inlines(const Lookup& lookup, Address address) {
    const size_t start = raw(frame(lookup, address));
    return std::span(inline_runs_).subspan(start + 1, raw(inline_runs_[start]));
  }

  CodeInfo code(const AddressScope& scope, Address address) {
    return code_.get(lookup(scope, Use::own_frame).tag, raw(address),
                     [&] { return find_code(scope, address); });
  }

  const Map* find_map(const AddressScope& scope, Address address) const;

 private:
  FrameId resolve(const Lookup& lookup, Address address);
  FrameId resolve_with_inlines(Dso* dso, const Frame& place);
  Frame describe(Dso* dso, Frame place, FrameDetail detail) const;
  StringId function_name(std::string_view mangled);
  CodeInfo find_code(const AddressScope& scope, Address address) const;
  FrameDetail detail_for(Use use) const;

  StageContext& context_;
  DirectCache<FrameId, 15> by_address_;
  DirectCache<FrameId, 16> by_offset_;
  DirectCache<CodeInfo, 13> code_;
  absl::flat_hash_map<std::tuple<const Dso*, FileOffset, Address, CpuMode>, FrameId> inline_starts_;
  std::vector<FrameId> inline_runs_;  // each is a length and then the frames
  absl::flat_hash_map<const char*, StringId> function_names_;
};

}  // namespace perfmill

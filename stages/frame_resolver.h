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
//
// A lookup that misses both is a chain of half a dozen cache misses. So requests are collected, and
// settled together a step at a time, with the memory for the next step on its way.
class FrameResolver {
 public:
  enum class Use : uint8_t { own_frame, stack_frame, stack_frames_with_inlines, field };

  explicit FrameResolver(StageContext& context) : context_(context) {}

  // A scope with its cache tag worked out, for a run of lookups.
  struct Lookup {
    Lookup(const AddressScope& where, Use purpose)
        : scope(where),
          use(purpose),
          // Without maps, the mode stands in for the version. Serials start above the modes.
          tag((scope.maps ? scope.maps->serial() + 8 : raw(scope.mode) + 1U) << 3 |
              static_cast<uint32_t>(raw(use) << 1 | raw(scope.reach))) {}

    AddressScope scope;
    Use use;
    uint32_t tag;
  };

  // Both write `target` by the end of the next settle(). The first is for an address that is
  // probably in the CPU's cache, as callers are, and the second for one that is not.
  [[gnu::always_inline]] void request_familiar(const Lookup& lookup, Address address, FrameId& target) {
    const auto& slot = by_address_.slot(lookup.tag, raw(address));
    target = slot.value;
    if (!slot.holds(lookup.tag, raw(address))) [[unlikely]]
      defer(lookup, address, target);
  }
  void request(const Lookup& lookup, Address address, FrameId& target) {
    prefetch_line(&by_address_.slot(lookup.tag, raw(address)));
    requests_.push_back({lookup, address, &target});
  }
  void settle();

  FrameId frame(const Lookup& lookup, Address address);
  // Innermost first.
  std::span<const FrameId> frames_with_inlines(const Lookup& lookup, Address address) {
    const size_t start = raw(by_address_.get(lookup.tag, raw(address),
                                             [&] { return resolve_with_inlines(lookup.scope, address); }));
    return std::span(inline_runs_).subspan(start + 1, raw(inline_runs_[start]));
  }

  CodeInfo code(const Lookup& lookup, Address address) {
    return code_.get(lookup.tag, raw(address), [&] { return find_code(lookup.scope, address); });
  }

  static const Map* find_map(const AddressScope& scope, Address address);

 private:
  struct Request {
    Lookup lookup;
    Address address;
    FrameId* target;
  };
  struct Miss {
    const Request* request;
    Dso* dso;
    FrameDetail detail;
    uint32_t offset_scope;
    uint64_t offset_key;
    Frame frame;
    uint64_t hash;
  };

  [[gnu::noinline]] void defer(const Lookup& lookup, Address address, FrameId& target) {
    requests_.push_back({lookup, address, &target});
  }
  Miss locate(const Request& request) const;
  void answer(const Miss& miss, FrameId frame);
  FrameId resolve_with_inlines(const AddressScope& scope, Address where);
  Frame describe(Dso* dso, Frame place, FrameDetail detail) const;
  StringId function_name(std::string_view mangled);
  static CodeInfo find_code(const AddressScope& scope, Address address);

  StageContext& context_;
  std::vector<Request> requests_;
  std::vector<Miss> misses_;
  DirectCache<FrameId, 15> by_address_;
  DirectCache<FrameId, 16> by_offset_;
  DirectCache<FrameId, 14> by_content_;  // spares the shared table a visit for each address of a function
  DirectCache<CodeInfo, 14> code_;
  absl::flat_hash_map<std::tuple<const Dso*, FileOffset, Address, CpuMode>, FrameId> inline_starts_;
  std::vector<FrameId> inline_runs_;  // each is a length and then the frames
  absl::flat_hash_map<const char*, StringId> function_names_;
};

}  // namespace perfmill

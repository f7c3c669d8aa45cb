#pragma once

#include "core/base/direct_cache.h"
#include "core/machine/map_finder.h"
#include "core/profile/frame_batch.h"
#include "core/unwind/unwinder.h"
#include "stages/context.h"

namespace perfmill {

// The mappings in which an address is looked up.
class AddressScope {
 public:
  AddressScope() = default;
  AddressScope(const MapVersion* maps, CpuMode mode, MapVersion::Reach reach = MapVersion::Reach::since_exec)
      : maps_(maps),
        // Without maps, the mode stands in for the version. Serials start above the modes.
        tag_((maps ? maps->serial() + 8 : raw(mode) + 1U) << 2 | (is_guest(mode) ? 2U : 0U) | raw(reach)),
        mode_(mode) {}

  const MapVersion* maps() const { return maps_; }
  CpuMode mode() const { return mode_; }
  MapVersion::Reach reach() const { return static_cast<MapVersion::Reach>(tag_ & 1); }
  // Tells scopes apart in caches. It is never zero, and leaves the top bit free.
  uint32_t tag() const { return tag_; }

 private:
  const MapVersion* maps_ = nullptr;
  uint32_t tag_ = 1 << 2;
  CpuMode mode_ = CpuMode::unknown;
};

// Turns addresses into frames, for one worker, with caches by map version and address.
//
// A lookup that misses them is a chain of half a dozen cache misses. So requests are collected, and
// settled together a step at a time, with the memory for the next step on its way. They write their
// targets by the end of the next settle().
class FrameResolver {
 public:
  explicit FrameResolver(StageContext& context)
      : context_(context), plan_(context.plan), new_frames_(context.dictionary.frames) {}

  // Writes the sample's own frame, and after it, if `starts_stack`, the same place as a stack's frame.
  void request_sampled(const AddressScope& scope, Address address, FrameId* targets, bool starts_stack) {
    SampledRequest& request = sampled_requests_.emplace_back();
    request.scope = scope;
    request.address = address;
    request.targets = targets;
    request.tag = scope.tag() | (starts_stack ? SampledRequest::stack_bit : 0);
    prefetch_line(&sampled_.slot(request.tag, raw(address)));
  }

  // Takes up to `count` words in this machine's byte order, as far as the first chain marker, and returns
  // how many. The words must stay until the next settle() or forget_last_callers().
  size_t request_callers(const AddressScope& scope, const char* words, size_t count, FrameId* targets) {
    constexpr size_t deep = 20;
    return count < deep ? look_up_callers(scope, words, count, targets)
                        : request_deep_callers(scope, words, count, targets);
  }
  void forget_last_callers() { last_callers_ = {}; }
  void request_caller(const AddressScope& scope, Address address, FrameId& target);

  // For a branch's or a memory access's address.
  void request_field(const AddressScope& scope, Address address, uint64_t& target) {
    prefetch_line(&in_fields_.slot(scope.tag(), raw(address)));
    field_requests_.push_back({scope, address, &target});
  }

  void settle();
  // Innermost first.
  std::span<const FrameId> frames_with_inlines(const AddressScope& scope, Address address) {
    const size_t start =
        with_inlines_.get(scope.tag(), raw(address), [&] { return resolve_with_inlines(scope, address); });
    return std::span(inline_runs_).subspan(start + 1, raw(inline_runs_[start]));
  }
  CodeInfo code(const AddressScope& scope, Address address) {
    return code_.get(scope.tag(), raw(address), [&] { return find_code(scope, address); });
  }

  // The map lasts until the next call of any kind.
  const Map* find_map(const AddressScope& scope, Address address);

 private:
  struct SampledFrames {
    FrameId own;
    FrameId in_stack;
  };
  struct SampledRequest {
    static constexpr uint32_t stack_bit = 1U << 31;

    AddressScope scope;
    Address address;
    FrameId* targets;
    uint32_t tag;

    bool starts_stack() const { return (tag & stack_bit) != 0; }
    void answer(const SampledFrames& frames) const {
      targets[starts_stack() ? 1 : 0] = frames.in_stack;
      targets[0] = frames.own;
    }
  };
  struct FieldRequest {
    AddressScope scope;
    Address address;
    uint64_t* target;
  };
  // An address, and what is known of it so far.
  struct Place {
    AddressScope scope;
    Address address;
    Dso* dso = nullptr;
    FileOffset offset{};
    const SymbolTable* symbols = nullptr;
    const SymbolTable::Range* symbol = nullptr;
  };
  struct Miss {
    Place place;
    const SampledRequest* sampled = nullptr;
    uint64_t* field = nullptr;  // with neither, it is a caller
    SampledFrames frames{};     // a field's is `own`

    bool is_in_stack() const { return sampled ? sampled->starts_stack() : !field; }
  };
  struct Caller {
    FrameId* target;
    uint32_t miss;
  };
  struct Callers {
    uint32_t tag = 0;
    Bytes words;
    const FrameId* frames_end = nullptr;
  };
  struct Copy {
    const FrameId* from;
    size_t count;
    FrameId* to;
  };

  // The hot loop.
  size_t look_up_callers(const AddressScope& scope, const char* words, size_t count, FrameId* targets) {
    const auto cache = callers_.table();
    const uint32_t tag = scope.tag();
    for (size_t index = 0; index < count; ++index) {
      uint64_t word = 0;
      std::memcpy(&word, words + index * sizeof word, sizeof word);
      if (word >= lowest_chain_marker) return index;
      const auto& slot = cache.slot(tag, word);
      targets[index] = slot.value;
      if (!slot.holds(tag, word)) [[unlikely]]
        request_caller(scope, Address{word}, targets[index]);
    }
    return count;
  }
  size_t request_deep_callers(const AddressScope& scope, const char* words, size_t count, FrameId* targets);

  Miss& add_miss(const AddressScope& scope, Address address);
  void look_up_sampled();
  void look_up_fields();
  void find_symbols();
  void identify(const Place& place, FrameDetail detail, FrameId& target);

  void answer_misses();

  void locate(Place& place, FrameDetail detail);
  Place place_of(const AddressScope& scope, Address address, FrameDetail detail);
  Frame describe(const Place& place, FrameDetail detail) const;

  uint32_t resolve_with_inlines(const AddressScope& scope, Address address);
  StringId function_name(std::string_view mangled);
  CodeInfo find_code(const AddressScope& scope, Address address);

  StageContext& context_;
  const Plan& plan_;

  MapFinder maps_;
  FrameBatch new_frames_;

  Buffer<SampledRequest> sampled_requests_;
  std::vector<FieldRequest> field_requests_;
  std::vector<Caller> missed_callers_;
  Callers last_callers_;
  std::vector<Copy> copies_;
  std::vector<Miss> misses_;

  DirectCache<SampledFrames, 18> sampled_;
  DirectCache<FrameId, 18> callers_;
  DirectCache<FrameId, 18> coarse_frames_;  // by symbol or binary, for frames that keep nothing finer
  DirectCache<FrameId, 18> in_fields_;
  DirectCache<uint32_t, 18> with_inlines_;
  DirectCache<CodeInfo, 18> code_;
  absl::flat_hash_map<std::tuple<const Dso*, FileOffset, Address, CpuMode>, uint32_t> inline_starts_;
  std::vector<FrameId> inline_runs_;  // each is a length and then the frames
  absl::flat_hash_map<const char*, StringId> function_names_;
};

}  // namespace perfmill

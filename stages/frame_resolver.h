#pragma once

#include "core/base/direct_cache.h"
#include "core/profile/frame_batch.h"
#include "stages/place_finder.h"

namespace perfmill {

enum class AddressKind : uint8_t { of_instruction, after_call };

// Turns addresses into frames, for one worker, with caches by binary and offset. A frame that keeps its
// address, as an unresolved caller does, is cached by that and its map version.
//
// A lookup that misses them is a chain of half a dozen cache misses. So requests are collected, and
// settled together a step at a time, with the memory for the next step on its way. They write their
// targets by the end of the next settle().
class FrameResolver {
 public:
  explicit FrameResolver(StageContext& context)
      : plan_(context.plan), places_(context), new_frames_(context.dictionary.frames) {}

  // Writes the sample's own frame, and after it, if `starts_stack`, the same place as a stack's frame.
  void request_sampled(const AddressScope& scope, Address address, FrameId* targets, bool starts_stack) {
    SampledRequest& request = sampled_requests_.emplace_back();
    request.scope = scope;
    request.address = address;
    request.targets = targets;
    request.key = key_for(scope, address, plan_.own_frame, starts_stack);
    request.key.tag |= starts_stack ? SampledRequest::stack_bit : 0;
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
    const CacheKey key = key_for(scope, address, plan_.field_frames, false);
    prefetch_line(&in_fields_.slot(key.tag, key.word));
    field_requests_.push_back({scope, address, key, &target});
  }

  void settle();

  // These answer at once. Innermost first.
  std::span<const FrameId> frames_with_inlines(const AddressScope& scope, Address address, AddressKind kind) {
    constexpr uint32_t return_bit = 1U << 31;
    const size_t start =
        with_inlines_.get(scope.tag() | (kind == AddressKind::after_call ? return_bit : 0), raw(address),
                          [&] { return resolve_with_inlines(scope, address, kind); });
    return std::span(inline_runs_).subspan(start + 1, raw(inline_runs_[start]));
  }
  CodeInfo code(const AddressScope& scope, Address address) {
    const CacheKey key = places_.key_of(scope, address);
    // It is about to be a frame.
    if (plan_.has_inlines(true)) {
      prefetch_line(&with_inlines_.slot(scope.tag(), raw(address)));
    } else {
      prefetch_line(&callers_.slot(key.tag, key.word));
    }
    const CodeInfo code = code_.get(key.tag, key.word, [&] { return places_.code_at(scope, address); });
    // Not cached, since one offset of a file may be in two maps.
    return !code.rule && places_.is_data(scope, address) ? CodeInfo{.place = CodeInfo::Place::data} : code;
  }

  // With its symbol and the offset in that, whatever the plan keeps.
  Frame describe(const AddressScope& scope, Address address) {
    const FrameDetail detail{FrameDetail::symbols | FrameDetail::offsets};
    return places_.describe(places_.place_of(scope, address, detail), detail);
  }

  bool is_mapped(const AddressScope& scope, Address address) { return places_.is_mapped(scope, address); }

 private:
  using CallerCache = DirectCache<FrameId, 18>;
  // What a cache may hold in the place of a stack's frame: the index of a miss that will be settled, or word
  // that the frame depends on its address.
  static constexpr uint32_t first_miss = 1U << 31;
  static constexpr FrameId goes_by_address{UINT32_MAX};

  struct SampledFrames {
    FrameId own;
    FrameId in_stack;
  };
  struct SampledRequest {
    static constexpr uint32_t stack_bit = 1U << 31;

    AddressScope scope;
    Address address;
    FrameId* targets;
    CacheKey key;

    bool starts_stack() const { return (key.tag & stack_bit) != 0; }
    void answer(const SampledFrames& frames) const {
      targets[starts_stack() ? 1 : 0] = frames.in_stack;
      targets[0] = frames.own;
    }
  };
  struct FieldRequest {
    AddressScope scope;
    Address address;
    CacheKey key;
    uint64_t* target;
  };
  struct Miss {
    Place place;
    const SampledRequest* sampled = nullptr;
    const FieldRequest* field = nullptr;  // with neither, it is a caller
    SampledFrames frames{};               // a field's is `own`

    bool is_in_stack() const { return sampled ? sampled->starts_stack() : !field; }
  };
  struct MissedCaller {
    FrameId* target;
    uint32_t miss;
  };
  struct DeepCallers {
    uint32_t tag = 0;
    Bytes words;
    const FrameId* frames_end = nullptr;
  };
  struct Copy {
    const FrameId* from;
    size_t count;
    FrameId* to;
  };

  CacheKey key_for(const AddressScope& scope, Address address, FrameDetail detail, bool starts_stack) {
    if (detail.bits == 0 && !starts_stack) return places_.coarse_key_of(scope, address);
    return detail.keeps_address(false) ? CacheKey::of_address(scope, address)
                                       : places_.key_of(scope, address);
  }

  // The hot loop.
  size_t look_up_callers(const AddressScope& scope, const char* words, size_t count, FrameId* targets) {
    const auto cache = callers_.table();
    for (size_t index = 0; index < count; ++index) {
      uint64_t word = 0;
      std::memcpy(&word, words + index * sizeof word, sizeof word);
      if (word >= lowest_chain_marker) return index;
      const CacheKey key = places_.key_of(scope, Address{word});
      const auto& slot = cache.slot(key.tag, key.word);
      targets[index] = slot.value;
      if (!slot.holds(key.tag, key.word) || raw(slot.value) >= first_miss) [[unlikely]]
        request_caller(scope, Address{word}, targets[index]);
    }
    return count;
  }
  size_t request_deep_callers(const AddressScope& scope, const char* words, size_t count, FrameId* targets);

  void request_from(CallerCache& cache, CacheKey key, const AddressScope& scope, Address address,
                    FrameId& target);
  Miss& add_miss(const AddressScope& scope, Address address);
  void look_up_sampled();
  void look_up_fields();
  void find_symbols();
  void identify(const Place& place, FrameDetail detail, FrameId& target);
  FrameId remember_by_address(const Place& place, FrameId frame);
  void answer_misses();

  uint32_t resolve_with_inlines(const AddressScope& scope, Address address, AddressKind kind);

  const Plan& plan_;
  PlaceFinder places_;
  FrameBatch new_frames_;

  Buffer<SampledRequest> sampled_requests_;
  std::vector<FieldRequest> field_requests_;
  std::vector<MissedCaller> missed_callers_;
  DeepCallers last_callers_;
  std::vector<Copy> copies_;
  Buffer<Miss> misses_;
  std::vector<std::pair<CacheKey, const FrameId*>> new_coarse_frames_;

  DirectCache<SampledFrames, 18> sampled_;
  CallerCache callers_;
  CallerCache callers_by_address_;
  DirectCache<FrameId, 18> coarse_frames_;  // by symbol or binary, for frames that keep nothing finer
  DirectCache<FrameId, 18> in_fields_;
  DirectCache<uint32_t, 18> with_inlines_;
  DirectCache<CodeInfo, 18> code_;
  absl::flat_hash_map<std::tuple<const Dso*, FileOffset, Address, CpuMode, FrameId>, uint32_t> inline_starts_;
  std::vector<FrameId> inline_runs_;  // each is a length and then the frames
};

}  // namespace perfmill

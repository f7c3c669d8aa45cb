#include "stages/frame_resolver.h"

#include "core/base/common_suffix.h"

namespace perfmill {
namespace {

uint32_t coarse_scope(const AddressScope& scope) { return raw(scope.mode()) + 1U; }

}  // namespace

// Field by field, since copying a whole one that was just built would stall.
[[gnu::always_inline]] inline FrameResolver::Miss& FrameResolver::add_miss(const AddressScope& scope,
                                                                           Address address) {
  Miss& miss = misses_.emplace_back();
  miss.place.scope = scope;
  miss.place.address = address;
  miss.sampled = nullptr;
  miss.field = nullptr;
  miss.frames = {};
  return miss;
}

// A deep stack mostly has the outer frames of the one before.
[[gnu::noinline]] size_t FrameResolver::request_deep_callers(const AddressScope& scope, const char* words,
                                                             size_t count, FrameId* targets) {
  const Bytes all(words, count * sizeof(Address));
  const size_t shared =
      last_callers_.tag == scope.tag() ? common_suffix<sizeof(Address)>(all, last_callers_.words) : 0;
  if (const size_t taken = look_up_callers(scope, words, count - shared, targets); taken < count - shared)
    return taken;
  if (shared > 0) copies_.push_back({last_callers_.frames_end - shared, shared, targets + count - shared});
  last_callers_ = {scope.tag(), all, targets + count};
  return count;
}

[[gnu::noinline]] void FrameResolver::request_caller(const AddressScope& scope, Address address,
                                                     FrameId& target) {
  const CacheKey key = places_.key_of(scope, address);
  if (const auto& slot = callers_.slot(key.tag, key.word);
      slot.holds(key.tag, key.word) && slot.value == goes_by_address)
    return request_from(callers_by_address_, CacheKey::of_address(scope, address), scope, address, target);
  request_from(callers_, key, scope, address, target);
}

[[gnu::always_inline]] inline void FrameResolver::request_from(CallerCache& cache, CacheKey key,
                                                               const AddressScope& scope, Address address,
                                                               FrameId& target) {
  auto& slot = cache.slot(key.tag, key.word);
  const bool is_known = slot.holds(key.tag, key.word);
  target = slot.value;
  if (is_known && raw(slot.value) < first_miss) return;
  // Another process's miss of the same offset may turn out to depend on its address.
  if (!is_known || misses_[raw(slot.value) - first_miss].place.address != address) {
    slot = {key.word, key.tag, static_cast<FrameId>(first_miss + misses_.size())};
    add_miss(scope, address);
  }
  missed_callers_.push_back({&target, raw(slot.value) - first_miss});
}

[[gnu::noinline, gnu::flatten]] void FrameResolver::settle() {
  look_up_sampled();
  look_up_fields();
  find_symbols();
  for (Miss& miss : misses_) {
    if (miss.sampled) identify(miss.place, plan_.own_frame, miss.frames.own);
    if (miss.field) identify(miss.place, plan_.field_frames, miss.frames.own);
    if (miss.is_in_stack()) identify(miss.place, plan_.stack_frames, miss.frames.in_stack);
  }
  new_frames_.intern_all();
  answer_misses();
}

void FrameResolver::look_up_sampled() {
  const auto cache = sampled_.table();
  // In a loop of their own, since each waits for its address to be translated.
  for (const SampledRequest& request : sampled_requests_)
    prefetch_ends(&cache.slot(request.key.tag, request.key.word));
  for (const SampledRequest& request : sampled_requests_) {
    const auto& slot = cache.slot(request.key.tag, request.key.word);
    request.answer(slot.value);
    if (!slot.holds(request.key.tag, request.key.word)) {
      add_miss(request.scope, request.address).sampled = &request;
    } else if (slot.value.in_stack == goes_by_address) {
      request_from(callers_by_address_, CacheKey::of_address(request.scope, request.address), request.scope,
                   request.address, request.targets[1]);
    }
  }
}

void FrameResolver::look_up_fields() {
  for (const FieldRequest& request : field_requests_) {
    const auto& slot = in_fields_.slot(request.key.tag, request.key.word);
    *request.target = raw(slot.value);
    if (!slot.holds(request.key.tag, request.key.word))
      add_miss(request.scope, request.address).field = &request;
  }
}

void FrameResolver::find_symbols() {
  const bool loads_binaries = plan_.names_symbols();
  for (Miss& miss : misses_) {
    places_.find_map(miss.place);
    if (loads_binaries && miss.place.dso) miss.place.dso->load_unless_claimed();
  }
  for (Miss& miss : misses_) {
    FrameDetail detail = miss.sampled ? plan_.own_frame : (miss.field ? plan_.field_frames : FrameDetail{});
    if (miss.is_in_stack()) detail.add(plan_.stack_frames);
    PlaceFinder::find_binary(miss.place, detail);
    if (miss.place.symbols) miss.place.symbols->ranges().prefetch_bucket(raw(miss.place.listed_offset));
  }
  for (const Miss& miss : misses_)
    if (miss.place.symbols) miss.place.symbols->ranges().prefetch_range(raw(miss.place.listed_offset));
  for (Miss& miss : misses_) {
    PlaceFinder::find_symbol(miss.place);
    prefetch_line(
        &coarse_frames_.slot(coarse_scope(miss.place.scope), reinterpret_cast<uintptr_t>(miss.place.symbol)));
  }
}

void FrameResolver::identify(const Place& place, FrameDetail detail, FrameId& target) {
  const bool is_named = place.symbol && detail.has(FrameDetail::symbols);
  if (detail.tells_addresses_apart(is_named) || place.address == cut_off_frame.address)
    return new_frames_.add(places_.describe(place, detail), target);
  const void* whole = is_named ? static_cast<const void*>(place.symbol) : place.dso;
  const CacheKey key{coarse_scope(place.scope), reinterpret_cast<uintptr_t>(whole)};
  const auto& slot = coarse_frames_.slot(key.tag, key.word);
  target = slot.value;
  if (slot.holds(key.tag, key.word)) return;
  new_frames_.add(places_.describe(place, detail), target);
  new_coarse_frames_.emplace_back(key, &target);
}

// Returns what the caches by offset should hold for this frame of a stack.
FrameId FrameResolver::remember_by_address(const Place& place, FrameId frame) {
  const FrameDetail detail = plan_.stack_frames;
  if (!place.dso || !detail.keeps_address(place.symbol && detail.has(FrameDetail::symbols))) return frame;
  callers_by_address_.put(place.scope.tag(), raw(place.address), frame);
  return goes_by_address;
}

void FrameResolver::answer_misses() {
  for (const auto& [key, frame] : new_coarse_frames_) coarse_frames_.put(key.tag, key.word, *frame);
  new_coarse_frames_.clear();
  for (const auto& [place, sampled, field, frames] : misses_) {
    if (sampled) {
      sampled->answer(frames);
      sampled_.put(
          sampled->key.tag, sampled->key.word,
          {frames.own, sampled->starts_stack() ? remember_by_address(place, frames.in_stack) : FrameId{}});
    } else if (field) {
      *field->target = raw(frames.own);
      in_fields_.put(field->key.tag, field->key.word, frames.own);
    } else {
      const FrameId value = remember_by_address(place, frames.in_stack);
      if (const auto& slot = callers_.slot(place.key.tag, place.key.word);
          !slot.holds(place.key.tag, place.key.word) || slot.value != value)
        callers_.put(place.key.tag, place.key.word, value);
    }
  }
  for (const auto& [target, miss] : missed_callers_) *target = misses_[miss].frames.in_stack;
  for (const auto& [from, count, to] : copies_) std::copy_n(from, count, to);
  copies_.clear();
  forget_last_callers();
  sampled_requests_.clear();
  field_requests_.clear();
  missed_callers_.clear();
  misses_.clear();
}

// Returns where the run starts in inline_runs_.
uint32_t FrameResolver::resolve_with_inlines(const AddressScope& scope, Address address, AddressKind kind) {
  const FrameDetail detail = plan_.stack_frames;
  const Place given = places_.place_of(scope, address, detail);
  // What was inlined at a call shows in the call instruction, not in the one after it.
  const bool may_follow_call = kind == AddressKind::after_call && given.dso;
  const Place before = may_follow_call ? places_.place_of(scope, Address{raw(address) - 1}, detail) : given;
  // A signal's trampoline or a fiber's is returned to at its first byte, with only padding before it. In a
  // stripped binary, what has no name is more often code.
  const bool steps_back =
      may_follow_call && (before.symbol || !given.symbol || given.dso->has_only_exports());
  const Place& place = steps_back ? before : given;
  const Frame outer = places_.describe(place, detail);
  Frame plain = steps_back && plan_.stand_ins ? places_.describe(given, detail) : outer;
  const auto [known, is_new] =
      inline_starts_.try_emplace({place.dso, place.offset, outer.address, scope.mode(),
                                  plain == outer ? FrameId::none : new_frames_.intern_now(plain)},
                                 static_cast<uint32_t>(inline_runs_.size()));
  if (!is_new) return known->second;

  std::vector<Frame> frames = places_.with_inlines(place, outer, detail);
  if (plan_.stand_ins && frames.back() != plain) {
    plain.is_stand_in = true;
    frames.insert(frames.end() - 1, plain);
  }
  inline_runs_.push_back(static_cast<FrameId>(frames.size()));
  for (const Frame& frame : frames) inline_runs_.push_back(new_frames_.intern_now(frame));
  return known->second;
}

}  // namespace perfmill

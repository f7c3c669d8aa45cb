#include "stages/frame_resolver.h"

#include "core/symbols/demangle.h"
#include "core/symbols/source_lines.h"
#include "core/unwind/call_frames.h"

namespace perfmill {
namespace {

uint32_t clamp_to_32_bits(uint64_t value) {
  return static_cast<uint32_t>(std::min<uint64_t>(value, UINT32_MAX));
}

struct LinePlace {
  SourceLines* lines = nullptr;
  ElfAddress address{};
};

LinePlace line_place(Dso* dso, FileOffset offset) {
  SourceLines* lines = dso ? dso->source_lines() : nullptr;
  const std::optional<ElfAddress> address = lines ? dso->address_of(offset) : std::nullopt;
  return address ? LinePlace{lines, *address} : LinePlace{};
}

void set_line(Frame& frame, const SourceLine& line, StringTable& strings) {
  frame.source_file = strings.intern(line.file);
  frame.source_line = line.line;
}

}  // namespace

const Map* FrameResolver::find_map(const AddressScope& scope, Address address) {
  const Map* map = scope.maps ? scope.maps->find(address, scope.reach) : nullptr;
  return map && map->only_where_named && !map->dso->symbol_at(map->offset_of(address)) ? nullptr : map;
}

FrameId FrameResolver::frame(const Lookup& lookup, Address address) {
  FrameId frame{};
  request_familiar(lookup, address, frame);
  settle();
  return frame;
}

FrameResolver::Miss FrameResolver::locate(const Request& request) const {
  const Plan& plan = context_.plan;
  const auto& [scope, use, tag] = request.lookup;
  const Map* map = find_map(scope, request.address);
  Dso* dso = map ? map->dso : nullptr;
  const FileOffset offset = map ? map->offset_of(request.address) : FileOffset{raw(request.address)};
  const FrameDetail detail =
      use == Use::own_frame ? plan.own_frame : (use == Use::field ? plan.field_frames : plan.stack_frames);
  const bool has_no_place = detail.bits == 0 || (!dso && detail.bits == FrameDetail::symbols);
  return {&request,
          dso,
          detail,
          (dso ? dso->serial() + 1 : 1) << 5 | static_cast<uint32_t>(raw(use) << 3 | raw(scope.mode)),
          has_no_place ? 0 : raw(offset),
          {.offset = offset, .address = request.address, .mode = scope.mode}};
}

void FrameResolver::answer(const Miss& miss, FrameId frame) {
  const auto& [lookup, address, target] = *miss.request;
  by_address_.slot(lookup.tag, raw(address)) = {raw(address), lookup.tag, *target = frame};
}

void FrameResolver::settle() {
  Interner<Frame, FrameId>& frames = context_.dictionary.frames;
  misses_.clear();
  for (const Request& request : requests_) {
    const auto& slot = by_address_.slot(request.lookup.tag, raw(request.address));
    *request.target = slot.value;
    if (slot.holds(request.lookup.tag, raw(request.address))) continue;
    const Miss& miss = misses_.emplace_back(locate(request));
    prefetch_line(&by_offset_.slot(miss.offset_scope, miss.offset_key));
    if (miss.dso && miss.detail.has(FrameDetail::symbols))
      miss.dso->symbols().ranges().prefetch_bucket(raw(miss.frame.offset));
  }
  std::erase_if(misses_, [&](const Miss& miss) {
    const auto& slot = by_offset_.slot(miss.offset_scope, miss.offset_key);
    const bool is_cached = slot.holds(miss.offset_scope, miss.offset_key);
    if (is_cached) answer(miss, slot.value);
    if (!is_cached && miss.dso && miss.detail.has(FrameDetail::symbols))
      miss.dso->symbols().ranges().prefetch_range(raw(miss.frame.offset));
    return is_cached;
  });
  for (Miss& miss : misses_) miss.frame = describe(miss.dso, miss.frame, miss.detail);
  for (Miss& miss : misses_) {
    miss.hash = hash_object(miss.frame);
    miss.frame.is_resolved() ? prefetch_line(&by_content_.slot(1, miss.hash)) : frames.prefetch(miss.hash);
  }

  for (const Miss& miss : misses_) {
    const auto intern = [&] { return frames.intern(miss.frame, miss.hash); };
    const FrameId frame = miss.frame.is_resolved() ? by_content_.get(1, miss.hash, intern) : intern();
    answer(miss, frame);
    // A frame that keeps its address differs from process to process.
    if (!miss.dso || !miss.detail.keeps_address(miss.frame))
      by_offset_.slot(miss.offset_scope, miss.offset_key) = {miss.offset_key, miss.offset_scope, frame};
  }
  requests_.clear();
}

Frame FrameResolver::describe(Dso* dso, Frame place, FrameDetail detail) const {
  if (dso) place.dso = context_.plan.names_symbols() ? dso->id() : dso->id_without_symbols();
  if (const auto symbol =
          dso && detail.has(FrameDetail::symbols) ? dso->symbol_at(place.offset) : std::nullopt) {
    place.symbol = symbol->name;
    place.overload = symbol->overload;
    place.symbol_offset = clamp_to_32_bits(raw(place.offset) - raw(symbol->start));
    place.symbol_size = clamp_to_32_bits(symbol->size);
  }
  if (const auto [lines, address] = line_place(detail.has(FrameDetail::lines) ? dso : nullptr, place.offset);
      lines)
    set_line(place, lines->line_at(address), context_.dictionary.strings);
  return detail.applied_to(place);
}

// Returns where the run starts in inline_runs_.
FrameId FrameResolver::resolve_with_inlines(const AddressScope& scope, Address where) {
  const Request request{{scope, Use::stack_frames_with_inlines}, where, nullptr};
  const Miss miss = locate(request);
  Dso* dso = miss.dso;
  const Frame& place = miss.frame;
  const FrameDetail detail = context_.plan.stack_frames;
  Frame outer = describe(dso, place, detail);
  const auto [known, is_new] = inline_starts_.try_emplace({dso, place.offset, outer.address, place.mode},
                                                          static_cast<FrameId>(inline_runs_.size()));
  if (!is_new) return known->second;

  const auto [lines, address] = line_place(outer.is_resolved() ? dso : nullptr, place.offset);
  const auto calls = lines ? lines->inlined_calls_at(address) : absl::InlinedVector<InlinedCall, 8>();
  inline_runs_.push_back(static_cast<FrameId>(calls.size() + 1));
  for (const InlinedCall& call : calls) {
    Frame inlined = outer;
    inlined.symbol = function_name(call.function);
    inlined.overload = 0;
    inlined.is_inlined = true;
    inline_runs_.push_back(context_.dictionary.frames.intern(inlined));
    if (detail.has(FrameDetail::lines)) set_line(outer, call.call_site, context_.dictionary.strings);
  }
  inline_runs_.push_back(context_.dictionary.frames.intern(outer));
  return known->second;
}

StringId FrameResolver::function_name(std::string_view mangled) {
  StringId& name = function_names_[mangled.data()];
  if (name == StringId::none)
    name = context_.dictionary.strings.intern(context_.dsos.options().demangle ? demangle(mangled)
                                                                               : std::string(mangled));
  return name;
}

CodeInfo FrameResolver::find_code(const AddressScope& scope, Address address) {
  const Map* map = find_map(scope, address);
  if (!map) return {};
  const DsoKind kind = map->dso->spec().kind;
  if (kind != DsoKind::file && kind != DsoKind::vdso) return {.place = CodeInfo::Place::found};
  CallFrames* frames = map->dso->call_frames();
  if (!frames) return {.place = CodeInfo::Place::missing_binary};
  const std::optional<ElfAddress> in_file = map->dso->address_of(map->offset_of(address));
  return {in_file ? frames->rule_at(*in_file) : nullptr, CodeInfo::Place::found};
}

}  // namespace perfmill

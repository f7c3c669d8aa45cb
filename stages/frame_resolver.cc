#include "stages/frame_resolver.h"

#include "core/symbols/demangle.h"
#include "core/symbols/source_lines.h"
#include "core/unwind/call_frames.h"

namespace perfmill {
namespace {

// Cached by offset for a frame that differs from process to process.
constexpr FrameId depends_on_address{UINT32_MAX};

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

FrameResolver::FrameResolver(StageContext& context) : context_(context) {}

FrameDetail FrameResolver::detail_for(Use use) const {
  const Plan& plan = context_.plan;
  return use == Use::own_frame ? plan.own_frame : (use == Use::field ? plan.field_frames : plan.stack_frames);
}

const Map* FrameResolver::find_map(const AddressScope& scope, Address address) const {
  if (!scope.maps) return nullptr;
  const Map* map = scope.maps->find(address, scope.reach);
  return map && map->only_where_named && !map->dso->symbol_at(map->offset_of(address)) ? nullptr : map;
}

FrameId FrameResolver::resolve(const Lookup& lookup, Address address) {
  const Map* map = find_map(lookup.scope, address);
  Dso* dso = map ? map->dso : nullptr;
  const Frame place{.offset = map ? map->offset_of(address) : FileOffset{raw(address)},
                    .address = address,
                    .mode = lookup.scope.mode};
  if (lookup.use == Use::stack_frames_with_inlines) return resolve_with_inlines(dso, place);

  const FrameDetail detail = detail_for(lookup.use);
  Interner<Frame, FrameId>& frames = context_.dictionary.frames;
  const bool has_no_place =
      !detail.has(FrameDetail::symbols) || (!dso && detail.bits == FrameDetail::symbols);
  const uint32_t scope =
      (dso ? dso->serial() + 1 : 1) << 5 | static_cast<uint32_t>(raw(lookup.use) << 3 | raw(place.mode));
  std::optional<Frame> described;
  const FrameId frame = by_offset_.get(scope, has_no_place ? 0 : raw(place.offset), [&] {
    described = describe(dso, place, detail);
    return dso && detail.keeps_address(*described) ? depends_on_address : frames.intern(*described);
  });
  return frame != depends_on_address ? frame
                                     : frames.intern(described ? *described : describe(dso, place, detail));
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
FrameId FrameResolver::resolve_with_inlines(Dso* dso, const Frame& place) {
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

CodeInfo FrameResolver::find_code(const AddressScope& scope, Address address) const {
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

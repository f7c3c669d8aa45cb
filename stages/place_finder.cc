#include "stages/place_finder.h"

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

void PlaceFinder::add_symbol(const Place& place, Frame& frame) const {
  const Symbol symbol = place.symbols->symbol_of(*place.symbol, context_.dictionary.strings);
  frame.symbol = symbol.name;
  frame.overload = symbol.overload;
  frame.symbol_offset = clamp_to_32_bits(raw(place.listed_offset) - raw(symbol.start));
  frame.symbol_size = clamp_to_32_bits(symbol.size);
}

[[gnu::noinline]] void PlaceFinder::add_line(const Place& place, Frame& frame) const {
  if (const auto [lines, address] = line_place(place.dso, place.offset); lines)
    set_line(frame, lines->line_at(address), context_.dictionary.strings);
}

std::vector<Frame> PlaceFinder::with_inlines(const Place& place, Frame outer, FrameDetail detail) {
  std::vector<Frame> frames;
  const auto [lines, address] = line_place(outer.is_resolved() ? place.dso : nullptr, place.offset);
  for (const InlinedCall& call :
       lines ? lines->inlined_calls_at(address) : absl::InlinedVector<InlinedCall, 8>()) {
    Frame& inlined = frames.emplace_back(outer);
    inlined.symbol = function_name(call.function);
    inlined.overload = 0;
    inlined.is_inlined = true;
    if (detail.has(FrameDetail::lines)) set_line(outer, call.call_site, context_.dictionary.strings);
  }
  frames.push_back(outer);
  return frames;
}

StringId PlaceFinder::function_name(std::string_view mangled) {
  StringId& name = function_names_[mangled.data()];
  if (name == StringId::none)
    name = context_.dictionary.strings.intern(context_.dsos.options().demangle ? demangle(mangled)
                                                                               : std::string(mangled));
  return name;
}

CodeInfo PlaceFinder::code_at(const AddressScope& scope, Address address) {
  const Place place = place_of(scope, address, {});
  if (!place.dso) return {};
  const DsoKind kind = place.dso->spec().kind;
  if (kind != DsoKind::file && kind != DsoKind::vdso) return {.place = CodeInfo::Place::found};
  CallFrames* frames = place.dso->call_frames();
  if (!frames) return {.place = CodeInfo::Place::missing_binary};
  const std::optional<ElfAddress> in_file = place.dso->address_of(place.offset);
  return {in_file ? frames->rule_at(*in_file) : nullptr,
          place.dso->has_only_debug_file() ? CodeInfo::Place::only_debug_file : CodeInfo::Place::found};
}

}  // namespace perfmill

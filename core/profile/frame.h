#pragma once

#include "core/symbols/dso_spec.h"

namespace perfmill {

// A place in the code. Only what the plan asks for is filled in, so that frames which no view
// could tell apart are one frame.
struct Frame {
  FileOffset offset{};  // the address itself, where nothing was mapped
  Address address{};
  DsoId dso = DsoId::none;
  StringId symbol = StringId::none;
  uint32_t overload = 0;
  uint32_t symbol_offset = 0;
  uint32_t symbol_size = 0;
  StringId source_file = StringId::none;
  uint32_t source_line = 0;
  CpuMode mode = CpuMode::unknown;
  bool is_inlined = false;
  // Only in profiles that are to be stored: how the next frame outwards looks when inline frames are not
  // shown.
  bool is_stand_in = false;
  uint8_t unused = 0;  // frames are hashed as bytes, so they have no padding

  bool operator==(const Frame&) const = default;
  bool is_resolved() const { return symbol != StringId::none; }
};

// FrameId::cut_off. As in perf, it ends a stack that went on past the end of its dump. Trees show it,
// so that such stacks are not taken for whole ones; lists of frames leave it out.
inline constexpr Frame cut_off_frame{
    .offset = FileOffset{UINT64_MAX}, .address = Address{UINT64_MAX}, .mode = CpuMode::user};

// What to keep of a frame, besides its binary and mode.
struct FrameDetail {
  enum : uint8_t {
    symbols = 1,
    unresolved_offsets = 2,
    unresolved_addresses = 4,
    offsets = 8,
    addresses = 16,
    lines = 32,
    functions = symbols | unresolved_offsets,
  };
  uint8_t bits = 0;

  bool has(uint8_t wanted) const { return (bits & wanted) == wanted; }
  void add(FrameDetail more) { bits |= more.bits; }

  // If not, a whole function gives one frame, or all that is unresolved in a binary does.
  bool tells_addresses_apart(bool is_resolved) const {
    return (bits & (offsets | addresses | lines |
                    (is_resolved ? 0 : unresolved_offsets | unresolved_addresses))) != 0;
  }

  bool keeps_address(bool is_resolved) const {
    return has(addresses) || (has(unresolved_addresses) && !is_resolved);
  }

  Frame applied_to(Frame frame) const {
    if (frame.address == cut_off_frame.address && frame == cut_off_frame) return frame;
    if (!keeps_address(frame.is_resolved())) frame.address = {};
    if (!has(offsets) && (frame.is_resolved() || !has(unresolved_offsets))) frame.offset = {};
    if (!has(offsets)) frame.symbol_offset = frame.symbol_size = 0;
    if (!has(lines)) frame = without_line(frame);
    if (!has(symbols))
      return {.offset = frame.offset, .address = frame.address, .dso = frame.dso, .mode = frame.mode};
    return frame;
  }

 private:
  static Frame without_line(Frame frame) {
    frame.source_file = StringId::none;
    frame.source_line = 0;
    return frame;
  }
};

using FrameTable = Interner<Frame, FrameId>;

// The tables that the ids in rows refer to. Profiles that are added together share one.
struct Dictionary {
  // Loaded binaries refer to these, so all the dictionaries of a run share them.
  struct Names {
    StringTable strings;
    DsoTable dsos;
  };

  explicit Dictionary(std::shared_ptr<Names> shared = std::make_shared<Names>()) : names(std::move(shared)) {
    frames.intern(cut_off_frame);
  }

  FrameTable frames;
  const std::shared_ptr<Names> names;
  StringTable& strings = names->strings;
  DsoTable& dsos = names->dsos;

  std::string_view dso_name(const Frame& frame) const {
    return frame.dso == DsoId::none ? "[unknown]" : strings[dsos[frame.dso].name];
  }
};

}  // namespace perfmill

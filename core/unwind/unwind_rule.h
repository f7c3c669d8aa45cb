// How to get from a frame to its caller: one row of DWARF's call-frame table, made compact.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "core/format/cursor.h"

namespace perfmill {

// By DWARF number: 17 on x86-64, 32 on arm64.
inline constexpr size_t max_registers = 32;

struct Registers {
  std::array<uint64_t, max_registers> values{};
};

// The copy of a thread's stack that a sample carries.
class StackDump {
 public:
  StackDump(Address top, Cursor bytes) : top_(top), bytes_(bytes) {}

  // As in perf, the last word of a dump is not read, so that stacks end at the same frame.
  std::optional<uint64_t> read(Address address) const {
    const uint64_t offset = raw(address) - raw(top_);
    if (offset < bytes_.remaining() && bytes_.remaining() - offset > sizeof(uint64_t))
      return bytes_.peek<uint64_t>(offset);
    last_miss_ = offset;
    return std::nullopt;
  }

  // As where a runtime has switched stacks. No larger dump would help.
  bool last_missed_another_stack() const {
    constexpr uint64_t usual_stack_limit = 8 << 20;
    return last_miss_ > usual_stack_limit;
  }

 private:
  Address top_;
  Cursor bytes_;
  mutable uint64_t last_miss_ = 0;
};

struct DwarfOperation {
  uint8_t code = 0;
  uint64_t first = 0;
  uint64_t second = 0;
  uint64_t offset = 0;  // in the encoded expression, where jumps point

  bool operator==(const DwarfOperation&) const = default;
};

using DwarfExpression = std::vector<DwarfOperation>;

// Nothing if the expression is malformed, runs too long, or reads outside the dump.
std::optional<uint64_t> evaluate(const DwarfExpression& expression, const Registers& registers, uint64_t cfa,
                                 const StackDump& stack);

struct UnwindRule {
  // The common rule: the register is on the stack.
  struct Saved {
    uint8_t number;
    int16_t words;  // from the canonical frame address

    bool operator==(const Saved&) const = default;
  };
  // Any other: signal frames and stacks that were realigned.
  struct Computed {
    uint8_t number;
    bool is_address;
    DwarfExpression expression;

    bool operator==(const Computed&) const = default;
  };

  uint8_t cfa_register = 0;
  uint8_t return_register = 0;
  bool is_signal_frame = false;
  bool is_outermost = false;
  int64_t cfa_offset = 0;
  DwarfExpression cfa_expression;  // replaces the register and offset, as in a PLT
  std::vector<Computed> computed;
  uint8_t saved_count = 0;
  std::array<Saved, max_registers> saved{};

  bool operator==(const UnwindRule&) const = default;
};

}  // namespace perfmill

#include "core/unwind/unwinder.h"

#include <numeric>

namespace perfmill {
namespace {

constexpr uint8_t untracked = 0xff;

// AX, BX, CX, DX, SI, DI, BP, SP, IP, the flags and six segments, then R8 to R15.
constexpr auto x86_numbers = std::to_array<uint8_t>(
    {0,         3,         2,         1,         4, 5, 6,  7,  16, untracked, untracked, untracked,
     untracked, untracked, untracked, untracked, 8, 9, 10, 11, 12, 13,        14,        15});
constexpr auto arm64_numbers = [] {
  std::array<uint8_t, max_registers> numbers{};
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}();
constexpr Architecture x86_64{x86_numbers, 8, 7, 6, UINT64_MAX};
constexpr Architecture arm64{arm64_numbers, 32, 31, 29, (uint64_t{1} << 48) - 1};

class Walk {
 public:
  Walk(const Architecture& architecture, const Attr& attr, const Sample& sample)
      : architecture_(architecture),
        stack_(load_registers(attr, sample), sample.user_stack),
        dump_is_full_(sample.user_stack.remaining() >=
                      std::min<size_t>(attr.sample_stack_user, max_dump_size)) {}

  Address program_counter() const { return program_counter_; }

  // Each step moves to the caller, or says why it cannot.
  std::optional<UnwindEnd> step(const UnwindRule& rule) {
    if (rule.is_outermost) return UnwindEnd::complete;
    if (rule.cfa_expression.empty() && (lost_registers_ >> rule.cfa_register & 1) != 0)
      return UnwindEnd::no_rule;
    const std::optional<uint64_t> cfa =
        rule.cfa_expression.empty()
            ? registers_.values[rule.cfa_register] + static_cast<uint64_t>(rule.cfa_offset)
            : evaluate(rule.cfa_expression, registers_, 0, stack_);
    if (!cfa) return off_the_dump();
    const uint64_t old_stack_pointer = stack_pointer();
    if (!rule.computed.empty() && !restore_computed(rule, *cfa)) return off_the_dump();
    if (stack_pointer() == old_stack_pointer) stack_pointer() = *cfa;
    for (const auto [number, words] : std::span(rule.saved).first(rule.saved_count))
      if (!restore(number, Address{*cfa + 8 * static_cast<uint64_t>(words)}, rule)) return off_the_dump();

    const Address callee = program_counter_;
    const std::optional<UnwindEnd> end = return_to(registers_.values[rule.return_register]);
    const bool is_stuck = stack_pointer() == old_stack_pointer
                              ? program_counter_ == callee
                              : stack_pointer() < old_stack_pointer && !rule.is_signal_frame;
    return !end && is_stuck ? UnwindEnd::no_rule : end;
  }

  std::optional<UnwindEnd> step_by_frame_pointer() {
    const uint64_t frame = registers_.values[architecture_.frame_pointer];
    if (frame == 0) return UnwindEnd::complete;
    constexpr uint64_t largest_frame = 1 << 20;
    if (frame - stack_pointer() > largest_frame || frame % sizeof(uint64_t) != 0) return UnwindEnd::no_rule;
    const std::optional<uint64_t> caller_frame = stack_.read(Address{frame});
    const std::optional<uint64_t> caller = stack_.read(Address{frame + sizeof(uint64_t)});
    if (!caller_frame || !caller) return off_the_dump();
    stack_pointer() = frame + 2 * sizeof(uint64_t);
    recover(architecture_.frame_pointer, *caller_frame);
    return return_to(*caller);
  }

 private:
  // The kernel shortens a dump so that its record stays under 64 KB.
  static constexpr size_t max_dump_size = 60'000;

  Address load_registers(const Attr& attr, const Sample& sample) {
    size_t index = 0;
    for (uint64_t mask = attr.sample_regs_user; mask != 0; mask &= mask - 1) {
      const auto number = static_cast<size_t>(std::countr_zero(mask));
      const uint64_t value = sample.user_registers.word(index++);
      if (number == architecture_.program_counter) program_counter_ = Address{value};
      if (number < architecture_.dwarf_numbers.size() && architecture_.dwarf_numbers[number] != untracked)
        registers_.values[architecture_.dwarf_numbers[number]] = value;
    }
    return Address{stack_pointer()};
  }

  uint64_t& stack_pointer() { return registers_.values[architecture_.stack_pointer]; }
  UnwindEnd off_the_dump() const {
    return dump_is_full_ && !stack_.last_missed_another_stack() ? UnwindEnd::dump_too_small
                                                                : UnwindEnd::no_rule;
  }

  void recover(uint8_t number, uint64_t value) {
    registers_.values[number] = value;
    lost_registers_ &= ~(1U << number);
  }

  bool restore(uint8_t number, Address slot, const UnwindRule& rule) {
    // Not const, since GCC would then copy it through memory, which stalls.
    if (std::optional<uint64_t> value = stack_.read(slot)) {
      recover(number, *value);
      return true;
    }
    // As in perf, a register whose slot is outside the dump is lost, even one just popped.
    lost_registers_ |= 1U << number;
    return number != rule.return_register;
  }

  bool restore_computed(const UnwindRule& rule, uint64_t cfa) {
    const Registers callee = registers_;
    for (const UnwindRule::Computed& each : rule.computed) {
      const std::optional<uint64_t> value = evaluate(each.expression, callee, cfa, stack_);
      if (value && !each.is_address) {
        recover(each.number, *value);
      } else if (!restore(each.number, Address{value.value_or(0)}, rule)) {
        return false;
      }
    }
    return true;
  }

  std::optional<UnwindEnd> return_to(uint64_t address) {
    program_counter_ = Address{address & architecture_.address_mask};
    return program_counter_ == Address{} ? std::optional(UnwindEnd::complete) : std::nullopt;
  }

  const Architecture& architecture_;
  Registers registers_;
  uint32_t lost_registers_ = 0;
  Address program_counter_{};
  StackDump stack_;
  bool dump_is_full_;
};

}  // namespace

const Architecture* Architecture::named(std::string_view name) {
  if (name == "x86_64") return &x86_64;
  return name == "aarch64" || name == "arm64" ? &arm64 : nullptr;
}

UnwindEnd unwind(const Architecture& architecture, const Attr& attr, const Sample& sample, size_t limit,
                 absl::FunctionRef<CodeInfo(Address)> code_at, std::vector<Address>& addresses) {
  if (sample.user_abi == PERF_SAMPLE_REGS_ABI_NONE || sample.user_stack.remaining() == 0)
    return UnwindEnd::no_registers;
  if (sample.user_abi != PERF_SAMPLE_REGS_ABI_64) return UnwindEnd::unsupported;
  Walk walk(architecture, attr, sample);
  bool follows_call = false;
  // A rule leads into data where a runtime has switched stacks. But a JIT's code is data while it is
  // rewritten, so such frames stay if code follows them.
  size_t doubtful = 0;
  std::optional<UnwindEnd> end;
  const size_t size_limit = addresses.size() + limit;
  // Past the limit while in doubt, so that a lower limit only cuts the same stack.
  for (size_t depth = 0; (depth < limit || doubtful > 0) && !end; ++depth) {
    const Address address{raw(walk.program_counter()) - (follows_call ? 1 : 0)};
    const CodeInfo code = code_at(address);
    if (code.place == CodeInfo::Place::unmapped && depth > 0) {
      end = UnwindEnd::no_rule;
      break;
    }
    doubtful = code.place == CodeInfo::Place::data && depth > 0 ? doubtful + 1 : 0;
    // A signal trampoline is returned to, but was never called.
    addresses.push_back(code.rule && code.rule->is_signal_frame ? walk.program_counter() : address);
    if (code.place == CodeInfo::Place::missing_binary) {
      end = UnwindEnd::missing_binary;
    } else {
      end = code.rule ? walk.step(*code.rule) : walk.step_by_frame_pointer();
      if (end && !code.rule && code.place == CodeInfo::Place::only_debug_file)
        end = UnwindEnd::missing_binary;
    }
    follows_call = !(code.rule && code.rule->is_signal_frame);
  }
  addresses.resize(std::min(addresses.size() - doubtful, size_limit));
  return doubtful > 0 && end == UnwindEnd::complete ? UnwindEnd::no_rule : end.value_or(UnwindEnd::complete);
}

}  // namespace perfmill

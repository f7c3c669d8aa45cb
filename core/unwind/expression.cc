// DWARF expressions (DWARF 5, section 2.5), as far as call-frame rules may use them.
#include <absl/container/inlined_vector.h>
#include <dwarf.h>

#include <algorithm>

#include "core/unwind/unwind_rule.h"

namespace perfmill {
namespace {

constexpr int max_steps = 1000;

std::optional<uint64_t> apply_binary(uint8_t code, uint64_t left, uint64_t right) {
  const auto signed_left = static_cast<int64_t>(left);
  const auto signed_right = static_cast<int64_t>(right);
  switch (code) {
    case DW_OP_plus: return left + right;
    case DW_OP_minus: return left - right;
    case DW_OP_mul: return left * right;
    case DW_OP_div:
      if (right == 0) return std::nullopt;
      return signed_right == -1 ? -left : static_cast<uint64_t>(signed_left / signed_right);
    case DW_OP_mod: return right == 0 ? std::nullopt : std::optional(left % right);
    case DW_OP_and: return left & right;
    case DW_OP_or: return left | right;
    case DW_OP_xor: return left ^ right;
    case DW_OP_shl: return right < 64 ? left << right : 0;
    case DW_OP_shr: return right < 64 ? left >> right : 0;
    case DW_OP_shra: return signed_left >> std::min<uint64_t>(right, 63);
    case DW_OP_eq: return left == right;
    case DW_OP_ne: return left != right;
    case DW_OP_lt: return signed_left < signed_right;
    case DW_OP_le: return signed_left <= signed_right;
    case DW_OP_gt: return signed_left > signed_right;
    case DW_OP_ge: return signed_left >= signed_right;
    default: return std::nullopt;
  }
}

class Evaluator {
 public:
  Evaluator(const Registers& registers, uint64_t cfa, const StackDump& dump)
      : registers_(registers), cfa_(cfa), dump_(dump) {}

  std::optional<uint64_t> run(const DwarfExpression& expression) {
    int steps = 0;
    for (auto next = expression.begin(); next != expression.end() && ok_;) {
      const DwarfOperation& operation = *next++;
      ok_ = ++steps <= max_steps;
      if (operation.code != DW_OP_skip && operation.code != DW_OP_bra) {
        apply(operation);
      } else if (operation.code == DW_OP_skip || pop() != 0) {
        const uint64_t target =
            operation.offset + 3 + static_cast<uint64_t>(static_cast<int16_t>(operation.first));
        next = std::ranges::find(expression, target, &DwarfOperation::offset);
      }
    }
    const uint64_t result = pop();
    return ok_ ? std::optional(result) : std::nullopt;
  }

 private:
  void apply(const DwarfOperation& operation) {
    const uint8_t code = operation.code;
    if (code >= DW_OP_lit0 && code <= DW_OP_lit31) return push(code - DW_OP_lit0);
    if (code >= DW_OP_breg0 && code <= DW_OP_breg31)
      return push(register_value(code - DW_OP_breg0) + operation.first);
    if (code >= DW_OP_const1u && code <= DW_OP_consts) return push(operation.first);
    switch (code) {
      case DW_OP_nop: return;
      case DW_OP_call_frame_cfa: return push(cfa_);
      case DW_OP_regx: return push(register_value(operation.first));
      case DW_OP_bregx: return push(register_value(operation.first) + operation.second);
      case DW_OP_plus_uconst: return push(pop() + operation.first);
      case DW_OP_deref: return push(dump_.read(Address{pop()}));
      case DW_OP_neg: return push(-pop());
      case DW_OP_not: return push(~pop());
      case DW_OP_abs: return push(static_cast<int64_t>(peek(0)) < 0 ? -pop() : pop());
      case DW_OP_dup: return push(peek(0));
      case DW_OP_over: return push(peek(1));
      case DW_OP_pick: return push(peek(operation.first));
      case DW_OP_drop: pop(); return;
      case DW_OP_swap: return sink_top(2);
      case DW_OP_rot: return sink_top(3);
      default: {
        const uint64_t right = pop();
        return push(apply_binary(code, pop(), right));
      }
    }
  }

  uint64_t register_value(uint64_t number) {
    ok_ &= number < max_registers;
    return ok_ ? registers_.values[number] : 0;
  }
  void push(std::optional<uint64_t> value) {
    ok_ &= value.has_value();
    stack_.push_back(value.value_or(0));
  }
  uint64_t peek(uint64_t depth) {
    ok_ &= depth < stack_.size();
    return ok_ ? stack_[stack_.size() - 1 - depth] : 0;
  }
  uint64_t pop() {
    const uint64_t top = peek(0);
    if (ok_) stack_.pop_back();
    return top;
  }
  void sink_top(size_t count) {
    ok_ &= count <= stack_.size();
    if (ok_) std::rotate(stack_.end() - count, stack_.end() - 1, stack_.end());
  }

  const Registers& registers_;
  uint64_t cfa_;
  const StackDump& dump_;
  absl::InlinedVector<uint64_t, 8> stack_;
  bool ok_ = true;
};

}  // namespace

std::optional<uint64_t> evaluate(const DwarfExpression& expression, const Registers& registers, uint64_t cfa,
                                 const StackDump& stack) {
  return Evaluator(registers, cfa, stack).run(expression);
}

}  // namespace perfmill

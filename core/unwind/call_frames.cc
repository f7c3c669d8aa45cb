#include "core/unwind/call_frames.h"

#include <dwarf.h>

#include <algorithm>
#include <cstdlib>
#include <span>

#include "core/base/hash.h"

namespace perfmill {
namespace {

DwarfExpression copy_expression(std::span<const Dwarf_Op> operations) {
  DwarfExpression expression;
  for (const Dwarf_Op& each : operations)
    expression.push_back({each.atom, each.number, each.number2, each.offset});
  return expression;
}

void add_register_rule(Dwarf_Frame* frame, uint8_t number, UnwindRule& rule) {
  std::array<Dwarf_Op, 3> storage{};
  Dwarf_Op* first = nullptr;
  size_t count = 0;
  if (dwarf_frame_register(frame, number, storage.data(), &first, &count) != 0) return;
  if (count == 0) {
    // Undefined, unless `first` is null too. Other registers keep their values either way.
    rule.is_outermost |= first != nullptr && number == rule.return_register;
    return;
  }
  const std::span<const Dwarf_Op> operations(first, count);
  const bool is_from_cfa = operations[0].atom == DW_OP_call_frame_cfa;
  const auto offset = static_cast<int64_t>(count == 2 ? operations[1].number : 0);
  const auto words = static_cast<int16_t>(offset / 8);
  if (is_from_cfa && (count == 1 || (count == 2 && operations[1].atom == DW_OP_plus_uconst)) &&
      int64_t{8} * words == offset) {
    rule.saved[rule.saved_count++] = {number, words};
    return;
  }
  const bool is_value = operations.back().atom == DW_OP_stack_value;
  // Only the stack pointer has this rule in practice, and it becomes the CFA without being told.
  if (is_from_cfa && is_value && count == 2) return;
  rule.computed.push_back({number, !is_value && operations[0].atom != DW_OP_regx,
                           copy_expression(operations.first(is_value ? count - 1 : count))});
}

std::optional<UnwindRule> rule_in(Dwarf_CFI* table, ElfAddress address, uint8_t register_count) {
  Dwarf_Frame* frame = nullptr;
  if (!table || dwarf_cfi_addrframe(table, raw(address), &frame) != 0) return std::nullopt;
  const std::unique_ptr<Dwarf_Frame, void (*)(void*)> owner(frame, std::free);

  UnwindRule rule;
  const int return_register = dwarf_frame_info(frame, nullptr, nullptr, &rule.is_signal_frame);
  Dwarf_Op* cfa = nullptr;
  size_t count = 0;
  if (return_register < 0 || return_register >= register_count || dwarf_frame_cfa(frame, &cfa, &count) != 0 ||
      count == 0)
    return std::nullopt;
  rule.return_register = static_cast<uint8_t>(return_register);
  if (count == 1 && cfa->atom == DW_OP_bregx && cfa->number < register_count) {
    rule.cfa_register = static_cast<uint8_t>(cfa->number);
    rule.cfa_offset = static_cast<int64_t>(cfa->number2);
  } else {
    rule.cfa_expression = copy_expression({cfa, count});
  }

  for (uint8_t number = 0; number < register_count; ++number) add_register_rule(frame, number, rule);
  return rule;
}

// lld and mold write no rules for the PLT, and no linker does on arm64. A stub only jumps, so the
// return address is still where the call left it.
std::optional<UnwindRule> stub_rule(const ElfFile& file, ElfAddress address) {
  const bool is_stub = std::ranges::any_of(file.sections(), [&](const ElfSection& section) {
    return raw(address) - section.header.sh_addr < section.header.sh_size &&
           (section.name.starts_with(".plt") || section.name == ".iplt");
  });
  if (!is_stub) return std::nullopt;
  if (file.header().e_machine != EM_X86_64) return UnwindRule{.cfa_register = 31, .return_register = 30};
  return UnwindRule{
      .cfa_register = 7, .return_register = 16, .cfa_offset = 8, .saved_count = 1, .saved = {{{16, -1}}}};
}

}  // namespace

CallFrames::CallFrames(std::shared_ptr<ElfFile> runtime, const DwarfFile* debug_frame)
    : runtime_(std::move(runtime)),
      tables_(*runtime_, debug_frame),
      readers_([this] { return Reader{FrameTables::Handles(tables_)}; }) {}

size_t CallFrames::RuleHash::operator()(const UnwindRule& rule) const {
  uint64_t hash = hash_combine(rule.cfa_register, static_cast<uint64_t>(rule.cfa_offset) << 8);
  for (const auto [number, words] : std::span(rule.saved).first(rule.saved_count))
    hash = hash_combine(hash, uint64_t{number} << 16 | static_cast<uint16_t>(words));
  for (const DwarfOperation& operation : rule.cfa_expression) hash = hash_combine(hash, operation.first);
  for (const UnwindRule::Computed& each : rule.computed)
    for (const DwarfOperation& operation : each.expression) hash = hash_combine(hash, operation.first);
  return hash;
}

const UnwindRule* CallFrames::rule_at(ElfAddress address) {
  Stripe& stripe = stripes_[raw(address) % stripes_.size()];
  tbb::spin_mutex::scoped_lock lock(stripe.mutex);
  if (const auto known = stripe.rules.find(address); known != stripe.rules.end()) return known->second;
  lock.release();
  const UnwindRule* rule = read_rule(address);
  lock.acquire(stripe.mutex);
  return stripe.rules[address] = rule;
}

const UnwindRule* CallFrames::read_rule(ElfAddress address) {
  constexpr uint8_t x86_register_count = 17;
  const uint8_t register_count =
      runtime_->header().e_machine == EM_X86_64 ? x86_register_count : max_registers;
  Reader& reader = readers_.local();
  std::optional<UnwindRule> rule = rule_in(reader.tables.eh_frame(), address, register_count);
  if (!rule) rule = rule_in(reader.tables.debug_frame(), address, register_count);
  if (!rule) rule = stub_rule(*runtime_, address);
  return rule ? &*reader.distinct.insert(std::move(*rule)).first : nullptr;
}

}  // namespace perfmill

#include "tests/fuzz/targets.h"

#include <sys/mman.h>

#include "core/format/features.h"
#include "core/profile/stored_format.h"
#include "core/symbols/symbol_lists.h"
#include "core/unwind/unwind_rule.h"
#include "pipeline/cli/command_line.h"

namespace perfmill::testing {
namespace {

// Whether any of the commands reads the bytes as its input. An empty root keeps this machine's binaries out.
bool run_on(Bytes bytes, std::initializer_list<std::vector<std::string>> commands) {
  const File file(memfd_create("input", MFD_CLOEXEC), "input");
  file.write(bytes);
  bool is_accepted = false;
  for (std::vector<std::string> words : commands) {
    words.insert(words.end(), {"--jobs=1", "--shards=2", "--symfs=/proc/self/fdinfo", "-i",
                               fmt::format("/proc/self/fd/{}", file.descriptor())});
    StringOutput out;
    is_accepted |= run_program(words, {out, out}) != ExitStatus::refused;
  }
  return is_accepted;
}

bool fuzz_records(Bytes bytes) {
  return run_on(
      bytes, {{"report", "--header", "-s", "comm,pid,tgid,dso,sym,cpu,socket,cgroup,time,weight"}, {"stat"}});
}

bool fuzz_features(Bytes bytes) {
  Metadata metadata{.events = {{.name = "first"}, {.name = "second"}}};
  for (Cursor in(bytes); in.remaining() > 0;) {
    const auto feature = in.read<Feature>();
    read_feature(feature, in.take_cursor(std::min<size_t>(in.read<uint8_t>(), in.remaining())), metadata);
  }
  return !describe_header(metadata).empty() && metadata.damage.empty();
}

bool look_up_all(const Buffer<ListedSymbol>& symbols, SymbolTable::Names names) {
  const SymbolTable table(symbols, names);
  StringTable strings;
  return std::ranges::count_if(symbols, [&](const ListedSymbol& symbol) {
           const SymbolTable::Range* range = table.range_at(symbol.start);
           return range && table.symbol_of(*range, strings).name != StringId::none;
         }) > 0;
}

bool fuzz_jit_map(Bytes bytes) { return look_up_all(parse_jit_map(bytes), SymbolTable::Names::listed); }

bool fuzz_kallsyms(Bytes bytes) {
  const Kallsyms list(bytes);
  look_up_all(list.symbols("[module]", 0), SymbolTable::Names::listed);
  return look_up_all(list.symbols("", raw(list.address_of("_text").value_or(Address{}))),
                     SymbolTable::Names::listed);
}

bool fuzz_stat_text(Bytes bytes) {
  return !bytes.starts_with("PERF") && run_on(bytes, {{"stat"}, {"stat", "-j", "--per-socket"}});
}

// The bytes are the blocks before packing, since no mutation would get past a checksum.
bool fuzz_pmill(Bytes bytes) {
  std::string blocks;
  size_t count = 0;
  for (Cursor in(bytes); in.remaining() > 0; ++count) {
    const auto kind = static_cast<BlockKind>(in.read<uint8_t>());
    const auto items = in.read<uint16_t>();
    append_stored_block(blocks, kind, 0, items,
                        in.take(std::min<size_t>(in.read<uint16_t>(), in.remaining())));
  }
  run_on(std::string(stored_magic).append(bytes), {{"report"}});
  return run_on(stored_file_header(count) + blocks,
                {{"report"}, {"stat"}, {"export", "--format=flamegraph"}});
}

bool fuzz_expression(Bytes bytes) {
  DwarfExpression expression;
  for (Cursor in(bytes); in.remaining() > 0;)
    expression.push_back({in.read<uint8_t>(), static_cast<uint64_t>(in.read<int8_t>()),
                          static_cast<uint64_t>(in.peek<int8_t>(0)), 3 * expression.size()});
  return evaluate(expression, {}, 8, StackDump({}, Cursor(bytes))).has_value();
}

}  // namespace

const std::map<std::string_view, bool (*)(Bytes)>& fuzz_targets() {
  static const std::map<std::string_view, bool (*)(Bytes)> targets{
      {"records", fuzz_records},      {"features", fuzz_features},   {"jit_map", fuzz_jit_map},
      {"kallsyms", fuzz_kallsyms},    {"stat_text", fuzz_stat_text}, {"pmill", fuzz_pmill},
      {"expression", fuzz_expression}};
  return targets;
}

}  // namespace perfmill::testing

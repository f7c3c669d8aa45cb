#include "tests/fuzz/targets.h"

#include <oneapi/tbb/task_arena.h>
#include <sys/mman.h>
#include <unistd.h>

#include <deque>

#include "core/format/features.h"
#include "core/format/header_text.h"
#include "core/profile/stored_format.h"
#include "core/symbols/line_table.h"
#include "core/symbols/symbol_lists.h"
#include "core/unwind/unwind_rule.h"
#include "pipeline/cli/command_line.h"

namespace perfmill::testing {
namespace {

// Commands that read one file. They are parsed once, since that takes longer than a small input does.
class Readers {
 public:
  Readers(std::initializer_list<std::vector<std::string>> commands) {
    for (std::vector<std::string> words : commands) {
      // An empty root keeps this machine's binaries out.
      words.insert(words.end(), {"--shards=2", "--symfs=/proc/self/fdinfo", "-i",
                                 fmt::format("/proc/self/fd/{}", file_.descriptor())});
      lines_.emplace_back(CommandLine::command_named(words.front())).parse(std::span(words).subspan(1));
    }
  }

  // Whether any of them accepts the bytes. Only a refusal may be thrown.
  bool read(Bytes bytes) {
    if (ftruncate(file_.descriptor(), 0) != 0) throw std::runtime_error("cannot empty the input");
    file_.write_at(0, bytes);
    bool is_accepted = false;
    for (CommandLine& line : lines_) try {
        StringOutput out;
        arena_.execute([&] { line.run({out, out}, {}); });
        is_accepted = true;
      } catch (const Error&) {
        continue;
      }
    return is_accepted;
  }

 private:
  const File file_{memfd_create("input", MFD_CLOEXEC), "input"};
  std::deque<CommandLine> lines_;
  tbb::task_arena arena_{1};
};

bool fuzz_records(Bytes bytes) {
  static Readers readers{{"report", "--header", "-s", "comm,pid,tgid,dso,sym,cpu,socket,cgroup,time,weight"},
                         {"report", "--no-branch-stack", "-s", "trace,transaction,cgroup_id"},
                         {"report", "--mem-mode"},
                         {"stat"}};
  return readers.read(bytes);
}

bool fuzz_features(Bytes bytes) {
  Metadata metadata{.events = {{.name = "first"}, {.name = "second"}}};
  bool is_whole = true;
  for (Cursor in(bytes); in.remaining() > 0;) {
    const auto feature = in.read<Feature>();
    is_whole &=
        read_feature(feature, in.take_cursor(std::min<size_t>(in.read<uint8_t>(), in.remaining())), metadata);
  }
  return !describe_header(metadata).empty() && is_whole;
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
  parse_module_list(bytes);
  const Kallsyms list(bytes);
  look_up_all(list.symbols("[module]", 0), SymbolTable::Names::listed);
  return look_up_all(list.symbols("", raw(list.address_of("_text").value_or(Address{}))),
                     SymbolTable::Names::listed);
}

bool fuzz_stat_text(Bytes bytes) {
  static Readers readers{{"stat"}, {"stat", "-j", "--per-socket"}};
  return !bytes.starts_with("PERF") && readers.read(bytes);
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
  static Readers of_framing{{"report"}};
  static Readers of_blocks{{"report"}, {"stat"}, {"export", "--format=flamegraph"}};
  of_framing.read(std::string(stored_magic).append(bytes));
  return of_blocks.read(stored_file_header(count) + blocks);
}

bool fuzz_expression(Bytes bytes) {
  DwarfExpression expression;
  for (Cursor in(bytes); in.remaining() > 0;)
    expression.push_back({in.read<uint8_t>(), static_cast<uint64_t>(in.read<int8_t>()),
                          static_cast<uint64_t>(in.peek<int8_t>(0)), 3 * expression.size()});
  return evaluate(expression, {}, 8, StackDump({}, Cursor(bytes))).has_value();
}

bool fuzz_line_program(Bytes bytes) {
  std::vector<std::string_view> files;
  return !run_line_program(Cursor(bytes, std::endian::little), {ElfAddress{1}, ElfAddress{UINT64_MAX}}, files)
              .empty();
}

}  // namespace

const std::map<std::string_view, bool (*)(Bytes)>& fuzz_targets() {
  static const std::map<std::string_view, bool (*)(Bytes)> targets{
      {"records", fuzz_records},       {"features", fuzz_features},        {"jit_map", fuzz_jit_map},
      {"kallsyms", fuzz_kallsyms},     {"stat_text", fuzz_stat_text},      {"pmill", fuzz_pmill},
      {"expression", fuzz_expression}, {"line_program", fuzz_line_program}};
  return targets;
}

}  // namespace perfmill::testing

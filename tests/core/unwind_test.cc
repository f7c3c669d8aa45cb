#include <dwarf.h>

#include <fstream>

#include "core/base/subprocess.h"
#include "core/base/this_machine.h"
#include "core/symbols/demangle.h"
#include "core/symbols/source_lines.h"
#include "core/unwind/unwinder.h"
#include "tests/support/binaries.h"

namespace perfmill::testing {
namespace {

RecordedEvent dwarf_event(uint64_t registers, uint32_t dump_size) {
  RecordedEvent made = event("cycles", stack_fields | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
  made.attr.sample_regs_user = registers;
  made.attr.sample_stack_user = dump_size;
  return made;
}

Sample with_dump(Sample sample, const Cursor& registers, Bytes stack) {
  sample.user_abi = PERF_SAMPLE_REGS_ABI_64;
  sample.user_registers = registers;
  sample.user_stack = Cursor(stack);
  return sample;
}

constexpr uint64_t x86_registers = 0xff01ff;

TEST(DwarfExpression, ComputesAPltsFrameAddressAndRefusesWhatCannotEnd) {
  const StackDump no_stack({}, {});
  Registers registers;
  registers.values[7] = 0x1000;
  const DwarfExpression plt{{DW_OP_breg7, 8}, {DW_OP_breg16}, {DW_OP_lit15}, {DW_OP_and}, {DW_OP_lit11},
                            {DW_OP_ge},       {DW_OP_lit3},   {DW_OP_shl},   {DW_OP_plus}};
  EXPECT_EQ(evaluate(plt, registers, 0, no_stack), 0x1008U);
  registers.values[16] = 11;
  EXPECT_EQ(evaluate(plt, registers, 0, no_stack), 0x1010U);
  for (const DwarfExpression& bad : {DwarfExpression{{DW_OP_skip, static_cast<uint64_t>(-3)}},
                                     {{DW_OP_plus}},
                                     {{DW_OP_lit1}, {DW_OP_deref}},
                                     {{DW_OP_lit1}, {DW_OP_lit0}, {DW_OP_div}}})
    EXPECT_FALSE(evaluate(bad, registers, 0, no_stack));
}

class Unwinding : public BinaryFixture {
 protected:
  static constexpr size_t dump_size = 16384;

  // Turns what tests/support/single_step.c writes into a recording.
  std::string record_steps(const std::string& compiler, const Words& options, const Words& arguments = {},
                           uint32_t kept_bytes = dump_size) {
    const std::string program =
        compile("steps", read_file(source_path("tests/support/single_step.c")),
                Words{"-O2", "-g", "-fomit-frame-pointer", "-mno-red-zone"} + options, compiler, ".c");
    const std::string output = run_tool(Words{program} + arguments);
    RecordingBuilder recording({dwarf_event(x86_registers, kept_bytes)});
    recording.metadata.os_release = this_machine().release;
    recording.comm(1, "steps");
    Cursor in(output);
    for (std::string_view line : split(in.take_text(dump_size), "\n")) {
      if (!line.contains(" r-xp ")) continue;
      const auto hex = [&](char end) {
        return parse_number<uint64_t>(take_until(line, end), 16).value_or(0);
      };
      const auto [start, end, permissions, offset] = std::array{hex('-'), hex(' '), hex(' '), hex(' ')};
      recording.map(1, start, end - start, std::string(line.substr(line.rfind(' ') + 1)), 0, offset);
    }
    while (in.remaining() > 0) {
      const Cursor registers = in.take_array(17, 8);
      recording.records.sample(with_dump(RecordingBuilder::at(1, 1, registers.word(8)), registers,
                                         in.take(dump_size).substr(0, kept_bytes)));
    }
    return save(recording);
  }

  // The few steps that clear the trap flag have a word on the stack that no rule knows of. And as in
  // perf, a register that an epilogue has popped is lost, which ends a few stacks at the caller whose
  // frame it would have found: `outer`, or the lazy binder.
  static void expect_true_stacks(const Sums& stacks, const std::string& trapping_function,
                                 const std::string& pattern) {
    constexpr uint64_t longest_epilogue = 20;  // the vdso's pop six registers, and may clear a dozen more
    uint64_t checked = 0;
    uint64_t all = 0;
    for (const auto& [stack, count] : stacks) {
      all += count;
      const bool may_be_epilogue =
          count <= longest_epilogue &&
          (stack.starts_with("steps;outer;") || stack.starts_with("steps;_dl_runtime_resolve"));
      if (stack.ends_with(';' + trapping_function) || may_be_epilogue) continue;
      EXPECT_THAT(stack, ::testing::MatchesRegex(pattern)) << count;
      checked += count;
    }
    EXPECT_GT(checked, 50U);
    EXPECT_LE(all - checked, 2 * longest_epilogue);
  }
};

#ifdef __x86_64__
TEST_F(Unwinding, FindsTheTrueStackAtEveryInstruction) {
  const std::vector<std::pair<std::string, Words>> builds{{"gcc", {"-Wl,-z,lazy"}},
                                                          {"gcc", {"-no-pie", "-gdwarf-4", "-gz"}},
                                                          {"gcc", {"-fuse-ld=mold", "-Wl,-z,now"}},
                                                          {"clang", {"-fuse-ld=lld", "-Wl,-z,now"}},
                                                          {"gcc", {"-fno-asynchronous-unwind-tables"}}};
  for (const auto& [compiler, options] : builds) {
    SCOPED_TRACE(options.front());
    const std::string file = record_steps(compiler, options);
    const Sums stacks = folded(file);
    expect_true_stacks(stacks, "main",
                       "steps;_start;[^;]+;[^;]+;main;outer(;inlined_middle(;inner(;.+)?)?)?");
    EXPECT_TRUE(std::ranges::any_of(
        stacks, [](const auto& stack) { return stack.first.ends_with(";inner;clock_gettime@plt"); }));
    EXPECT_TRUE(sums(file, "dso").contains("[vdso]"));
    expect_true_stacks(folded(file, {"--no-inline"}), "main",
                       "steps;_start;[^;]+;[^;]+;main;outer(;inner(;.+)?)?");
  }
}

TEST_F(Unwinding, FindsRulesWhoseIndexComesSecondAndHasNoSegment) {
  const std::string file = record_steps("gcc", {"-fuse-ld=mold", "-Wl,-z,now", "-g0"});
  const Sums with_segment = folded(file);
  expect_true_stacks(with_segment, "main", "steps;_start;[^;]+;[^;]+;main;outer(;inner(;.+)?)?");

  std::string program = read_file(path("steps"));
  const Elf64_Word type = PT_GNU_EH_FRAME;
  const size_t segment = program.find(Bytes(reinterpret_cast<const char*>(&type), sizeof type));
  ASSERT_EQ((segment - sizeof(Elf64_Ehdr)) % sizeof(Elf64_Phdr), 0U);
  save("steps", program.replace(segment, sizeof type, sizeof type, PT_NULL));
  EXPECT_EQ(folded(file), with_segment);
}

TEST_F(Unwinding, IgnoresTheRulesOfCodeThatTheLinkerDropped) {
  const std::string unused = save("unused.h", R"(void unused(void) { __asm__(".fill 20000"); })");
  const std::string file =
      record_steps("gcc", {"-include", unused, "-fno-toplevel-reorder", "-ffunction-sections",
                           "-Wl,--gc-sections,-z,now", "-fno-asynchronous-unwind-tables"});
  expect_true_stacks(folded(file), "main",
                     "steps;_start;[^;]+;[^;]+;main;outer(;inlined_middle(;inner(;.+)?)?)?");
}

TEST_F(Unwinding, FindsRulesWhoseIndexIsDamaged) {
  const std::string file = record_steps("gcc", {"-Wl,-z,now"});
  const Sums intact = folded(file);
  constexpr size_t index_header_size = 12;
  const GElf_Shdr index = ElfFile::open(path("steps"))->section(".eh_frame_hdr").header;
  std::string image = read_file(path("steps"));
  const std::span entries =
      std::span(image).subspan(index.sh_offset, index.sh_size).subspan(index_header_size);
  std::ranges::rotate(entries, entries.end() - 3 * sizeof(uint64_t));
  const auto written = std::filesystem::last_write_time(path("steps"));
  std::ofstream(path("steps"), std::ios::in) << image;
  std::filesystem::last_write_time(path("steps"), written);
  EXPECT_EQ(folded(file), intact);
}

TEST_F(Unwinding, GoesThroughASignalFrameWithRulesFromASeparateDebugFile) {
  const std::string file =
      record_steps("gcc", {"-fno-asynchronous-unwind-tables", "-Wl,-z,now"}, {"in a handler"});
  run_tool({"objcopy", "--only-keep-debug", "--compress-debug-sections", path("steps"), path("steps.dbg")});
  run_tool({"objcopy", "--strip-all", "--add-gnu-debuglink", path("steps.dbg"), path("steps")});
  expect_true_stacks(folded(file), "on_signal",
                     "steps;_start;[^;]+;[^;]+;main;[^;]*(raise|gsignal);.+;on_signal;outer(;inlined_middle(;"
                     "inner(;.+)?)?)?");
}

TEST_F(Unwinding, ShowsInlineFramesAndLinesInReportsAndStoredProfiles) {
  const std::string file = record_steps("gcc", {"-Wl,-z,now"});
  EXPECT_THAT(output_of({"report", "-i", file, "-g", "graph,0,srcline"}),
              ::testing::ContainsRegex("inlined_middle steps\\.c:[0-9]+ \\(inlined\\)"));
  EXPECT_EQ(sums(file, "sym", {}, "children_period").count("inlined_middle (inlined)"), 1U);
  EXPECT_EQ(sums(file, "sym").count("inlined_middle (inlined)"), 0U);
  EXPECT_TRUE(sums(file, "srcfile").contains("steps.c"));
  output_of({"merge", file, "--keep", "srcline", "-o", path("steps.pmill")});
  for (const Words& options : {Words{}, Words{"--no-inline"}, Words{"--max-stack", "2"},
                               Words{"-s", "srcline"}, Words{"-s", "srcline", "--no-inline"}})
    EXPECT_EQ(output_of(Words{"report", "-i", path("steps.pmill")} + options),
              output_of(Words{"report", "-i", file} + options));
}

TEST_F(Unwinding, SaysWhyStacksEndedEarly) {
  const std::string file = record_steps("gcc", {"-Wl,-z,now"}, {}, 16);
  EXPECT_THAT(run({"report", "-i", file}).messages,
              HasSubstr("because the stack dump was too small (record with --call-graph dwarf,65528)"));
  EXPECT_THAT(run({"report", "-i", file, "--symfs", path("")}).messages,
              HasSubstr("because a binary was missing"));
}

TEST_F(Unwinding, MissesABinaryOfWhichThereIsOnlyTheDebugFile) {
  const std::string file = record_steps("gcc", {"-Wl,-z,now"});
  run_tool({"objcopy", "--only-keep-debug", path("steps")});
  EXPECT_THAT(run({"report", "-i", file}).messages, HasSubstr("because a binary was missing"));
}
#endif

TEST(Unwind, DropsFramesInDataThatNoCodeFollowsAndRecoversALostFramePointer) {
  const Attr attr = dwarf_event(x86_registers, 128).attr;
  std::vector<uint64_t> registers(17);
  std::tie(registers[6], registers[7], registers[8]) = std::tuple(0x5010, 0x5000, 0x100);
  const std::vector<uint64_t> stack{0x201, 0, 0x5020, 0x301, 0, 0x401, 0, 0};
  const Sample sample = with_dump({}, words(registers), words(stack).rest());
  // The first has just popped the frame pointer, so its slot is outside the dump. The third goes by it.
  const UnwindRule popped{.cfa_register = 7,
                          .return_register = 16,
                          .cfa_offset = 8,
                          .saved_count = 2,
                          .saved = {{{16, -1}, {6, -2}}}};
  const UnwindRule by_frame{
      .cfa_register = 6, .return_register = 16, .cfa_offset = 16, .saved_count = 1, .saved = {{{16, -1}}}};
  const auto stack_with_data_at = [&](uint64_t data, size_t limit = 10) {
    const auto code_at = [&](Address address) -> CodeInfo {
      if (raw(address) == data) return {.place = CodeInfo::Place::data};
      return {raw(address) == 0x100 ? &popped : (raw(address) == 0x300 ? &by_frame : nullptr),
              CodeInfo::Place::found};
    };
    std::vector<Address> addresses;
    unwind(*Architecture::named("x86_64"), attr, sample, limit, code_at, addresses);
    return addresses;
  };
  EXPECT_THAT(stack_with_data_at(0),
              ElementsAre(Address{0x100}, Address{0x200}, Address{0x300}, Address{0x400}));
  EXPECT_EQ(stack_with_data_at(0x200), stack_with_data_at(0));
  EXPECT_THAT(stack_with_data_at(0x200, 2), ElementsAre(Address{0x100}, Address{0x200}));
  EXPECT_THAT(stack_with_data_at(0x400), ElementsAre(Address{0x100}, Address{0x200}, Address{0x300}));
}

TEST(Unwind, BlamesTheDumpsSizeOnlyForFramesOfTheSameStack) {
  const std::vector<uint64_t> stack(8);
  const UnwindRule by_frame{
      .cfa_register = 6, .return_register = 16, .cfa_offset = 16, .saved_count = 1, .saved = {{{16, -1}}}};
  for (const auto& [frame, end] : {std::pair(0x5100, UnwindEnd::dump_too_small),
                                   {0x7000'0000, UnwindEnd::no_rule},
                                   {0x1000, UnwindEnd::no_rule}}) {
    std::vector<uint64_t> registers(17);
    std::tie(registers[6], registers[7], registers[8]) = std::tuple(frame, 0x5000, 0x100);
    std::vector<Address> addresses;
    EXPECT_EQ(unwind(
                  *Architecture::named("x86_64"), dwarf_event(x86_registers, 64).attr,
                  with_dump({}, words(registers), words(stack).rest()), 10,
                  [&](Address) { return CodeInfo{&by_frame, CodeInfo::Place::found}; }, addresses),
              end);
  }
}

TEST_F(Unwinding, FollowsFramePointersInJitCodeAndJoinsTheKernelFrames) {
  RecordingBuilder recording({dwarf_event(x86_registers, 64)});
  start_process(recording, 1, "vm");
  std::vector<uint64_t> registers(17);
  std::tie(registers[6], registers[7], registers[8]) = std::tuple(0x5008, 0x5000, function("leaf"));
  const std::vector<uint64_t> stack{0, 0x5020, function("caller"), 0, 0, function("root"), 0};
  const std::vector<uint64_t> chain{PERF_CONTEXT_KERNEL, function("k_read")};
  Sample in_kernel = RecordingBuilder::at(1, 1, function("k_read"));
  in_kernel.callchain = words(chain);
  recording.records.sample(with_dump(in_kernel, words(registers), words(stack).rest()));
  recording.records.sample(in_kernel);
  EXPECT_EQ(folded(save(recording), symbols()), (Sums{{"vm;root;caller;leaf;k_read", 1}, {"vm;k_read", 1}}));

  recording.metadata.arch = "s390x";
  const Outcome outcome = run(Words{"export", "-i", save(recording)} + symbols());
  EXPECT_EQ(outcome.out, "vm;k_read 2\n");
  EXPECT_THAT(outcome.messages, HasSubstr("only x86-64 and arm64"));
}

// Suites named Heavy need what `./dev test --all` installs.
using HeavyUnwinding = Unwinding;

TEST_F(HeavyUnwinding, UnwindsArm64OnAnyHost) {
  const std::string binary = compile("arm", R"(
    .macro function name; .globl \name; .type \name, %function; \name: .cfi_startproc; .endm
    .macro end name; .cfi_endproc; .size \name, .-\name; .endm
    function _start; .cfi_undefined x30; bl signing; .globl in_start; in_start: end _start
    function signing; .cfi_negate_ra_state; str x30, [sp, -32]!; .cfi_def_cfa_offset 32; .cfi_offset x30, -32
      bl leaf; ret; end signing
    function leaf; nop; ret; end leaf)",
                                     {"-nostdlib", "-static"}, "aarch64-linux-gnu-gcc", ".S");
  const std::shared_ptr<ElfFile> file = ElfFile::open(binary);
  constexpr uint64_t base = 0xaaaa00000000;
  RecordingBuilder recording({dwarf_event((uint64_t{1} << 33) - 1, 64)});
  recording.metadata.arch = "aarch64";
  recording.comm(1, "arm");
  recording.map(1, base, 0x100000, binary);
  std::vector<uint64_t> registers(33);
  std::tie(registers[30], registers[31], registers[32]) =
      std::tuple(base + offset_of(*file, "signing") + 8, 0x5000, base + offset_of(*file, "leaf"));
  const std::vector<uint64_t> stack{0x002a000000000000 | (base + offset_of(*file, "_start") + 4), 0, 0, 0, 0};
  recording.records.sample(
      with_dump(RecordingBuilder::at(1, 1, registers[32]), words(registers), words(stack).rest()));
  EXPECT_EQ(folded(save(recording)), (Sums{{"arm;_start;signing;leaf", 1}}));
}

class Lines : public BinaryFixture {
 protected:
  // At every byte of `function`: the inlined functions, and each frame's file and line.
  static void expect_as_addr2line(const std::string& binary, const std::string& function) {
    const std::shared_ptr<ElfFile> file = ElfFile::open(binary);
    DwarfFile dwarf(file);
    SourceLines lines(dwarf);
    const uint64_t start = raw(find_elf_symbol(*file, function).value_or(ElfAddress{}));
    Words command{"addr2line", "-i", "-s", "-e", binary};
    std::string ours;
    size_t inlined = 0;
    for (uint64_t address = start; address < start + 48; ++address) {
      command.push_back(fmt::format("{:x}", address));
      const auto add = [&](const SourceLine& line) {
        append_format(ours, "{}:{}\n", line.file.empty() ? "??" : base_name(line.file),
                      line.line == 0 ? "?" : fmt::to_string(line.line));
      };
      add(lines.line_at(ElfAddress{address}));
      for (const InlinedCall& call : lines.inlined_calls_at(ElfAddress{address})) {
        add(call.call_site);
        inlined += demangle(call.function).ends_with("twice") ? 1 : 0;
      }
    }
    const std::string printed = run_tool(command);
    std::string theirs;
    for (std::string_view line : split(trim(printed), "\n")) theirs.append(take_until(line, ' ')) += '\n';
    EXPECT_EQ(ours, theirs);
    EXPECT_GT(inlined, 0U);
  }
};

TEST_F(Lines, AgreeWithAddr2lineForGccAndClang) {
  for (const char* compiler : {"g++", "clang++"})
    for (const char* version : {"-gdwarf-4", "-gdwarf-5"}) {
      SCOPED_TRACE(Words({compiler, version}).front() + version);
      const std::string binary = compile("lines", R"(volatile int sink;
        namespace app { inline __attribute__((always_inline)) void once(int x) { sink = sink * x + 1; }
        inline __attribute__((always_inline)) void twice(int x) { once(x);
          once(x + 7); } }
        int main(int count, char**) { app::twice(count);
          app::twice(count * 9); })",
                                         {"-O2", version}, compiler);
      expect_as_addr2line(binary, "main");
      for (const char* packing : {"--compress-debug-sections=zlib", "--compress-debug-sections=zstd"}) {
        run_tool({"objcopy", packing, binary, path("packed")});
        expect_as_addr2line(path("packed"), "main");
      }
    }
}

TEST_F(Lines, OfCodeThatTheLinkerDroppedNameNoOtherCode) {
  std::string source = "volatile int sink; void unused() {\n";
  for (int line = 2; line < 2000; ++line) source += "sink = sink * 3 + 1;\n";
  source +=
      "} static inline __attribute__((always_inline)) int get() { return sink; } int main() { return get() + "
      "get(); }";
  const std::string unloaded_code = save("unloaded.s", ".section .unloaded,\"xR\"; nop\n");
  for (const std::string& option : Words{"-gdwarf-4", "-gdwarf-5", "-gdwarf64", "-gz", unloaded_code}) {
    const std::shared_ptr<ElfFile> file = ElfFile::open(compile(
        "dropped", source, {"-g", option, "-ffunction-sections", "-Wl,--gc-sections,-z,noexecstack"}));
    DwarfFile dwarf(file);
    SourceLines lines(dwarf);
    const uint64_t start = raw(find_elf_symbol(*file, "main").value_or(ElfAddress{}));
    for (uint64_t address = start; address < start + 20; ++address) {
      lines.inlined_calls_at(ElfAddress{address});
      EXPECT_EQ(lines.line_at(ElfAddress{address}).line, 2000U) << option;
    }
  }
}

TEST_F(Lines, OfCallsInsideDroppedCodeNameNoOtherCode) {
  std::string source = "volatile int sink; static inline __attribute__((always_inline)) void ghost() {";
  for (int line = 0; line < 2000; ++line) source += "sink = sink * 3 + 1;";
  source += "} void unused() { sink = 1; ghost(); }";
  source += "static inline __attribute__((always_inline)) void live() { sink = 2; } int main() { live(); }";
  for (const auto& [compiler, linker] : {std::pair("g++", "-fuse-ld=gold"), {"clang++", "-fuse-ld=lld"}}) {
    const std::shared_ptr<ElfFile> file = ElfFile::open(
        compile("dropped", source, {"-g", linker, "-ffunction-sections", "-Wl,--gc-sections"}, compiler));
    DwarfFile dwarf(file);
    SourceLines lines(dwarf);
    const uint64_t start = raw(find_elf_symbol(*file, "main").value_or(ElfAddress{}));
    EXPECT_TRUE(lines.inlined_calls_at(ElfAddress{start}).empty()) << linker;
    size_t in_live_call = 0;
    for (uint64_t offset = 0; offset < 16; ++offset)
      in_live_call = std::max(in_live_call, lines.inlined_calls_at(ElfAddress{start + offset}).size());
    EXPECT_EQ(in_live_call, 1U) << linker;
  }
}

TEST_F(Lines, OfCallsInADroppedSectionOfManyFunctionsNameNoOtherCode) {
  std::string source = "volatile int sink; static inline __attribute__((always_inline)) void ghost() {";
  for (int line = 0; line < 30; ++line) source += "sink = sink * 3 + 1;";
  source += "}";
  for (int index = 0; index < 30; ++index) append_format(source, "void unused{}() {{ ghost(); }}", index);
  source += R"(__attribute__((section(".text.main"))) int main() { return sink; })";
  for (const auto& [compiler, option] : {std::pair("g++", "-fuse-ld=gold"), {"clang++", "-gsplit-dwarf"}}) {
    const std::shared_ptr<ElfFile> file =
        ElfFile::open(compile("dropped", source, {"-g", option, "-Wl,--gc-sections"}, compiler));
    DwarfFile dwarf(file);
    SourceLines lines(dwarf);
    const ElfAddress start = find_elf_symbol(*file, "main").value_or(ElfAddress{});
    EXPECT_EQ(lines.line_at(start).line, 1U) << option;
    EXPECT_TRUE(lines.inlined_calls_at(start).empty()) << option;
  }
}

TEST_F(Lines, ReachTheLastInstructionInAUnitWithoutRanges) {
  const std::shared_ptr<ElfFile> file =
      ElfFile::open(compile("strict", R"(volatile int sink;
    static inline __attribute__((always_inline)) void spin(void) { for (;;) sink = 1; }
    void first(void) {}
    void last(void) { spin(); })",
                            {"-Os", "-gdwarf-2", "-gstrict-dwarf", "-gno-as-loc-support",
                             "-ffunction-sections", "-shared", "-nostdlib", "-fPIC"},
                            "gcc", ".c"));
  DwarfFile dwarf(file);
  SourceLines lines(dwarf);
  const ElfAddress last_byte{raw(dwarf.code().end) - 1};
  EXPECT_EQ(lines.line_at(last_byte).line, 2U);
  EXPECT_EQ(lines.inlined_calls_at(last_byte).size(), 1U);
}

TEST_F(Lines, ThatEndAFunctionDoNotNameTheNextOne) {
  const std::shared_ptr<ElfFile> file =
      ElfFile::open(compile("sorted", R"(
    void b_second() { for (;;) __asm__(""); }
    void a_first(void (*function)()) {
      function();
      __builtin_unreachable();
    }
    int main() {})",
                            {"-Os", "-g", "-ffunction-sections", "-Wl,--sort-section=name"}, "gcc", ".c"));
  DwarfFile dwarf(file);
  EXPECT_EQ(SourceLines(dwarf).line_at(find_elf_symbol(*file, "b_second").value_or(ElfAddress{})).line, 2U);
}

class SideFiles : public Lines {
 protected:
  // The header gives dwz some types to share. libdw refuses a file that has only strings.
  std::string compile_app(const std::string& name, const Words& options) const {
    return compile(name, R"(#include <cstdio>
      volatile int sink;
      extern "C" inline __attribute__((always_inline)) void inlined_from_a_side_file() { sink = sink * 3 + 1; }
      int main() { inlined_from_a_side_file(); })",
                   Words{"-O2", "-g"} + options);
  }

  // Of a sample in `binary`, which the recording knows as `recorded_path`.
  Sums stack_in(const std::string& binary, const std::string& recorded_path, const Words& options = {}) {
    RecordingBuilder recording({event("cycles", stack_fields)});
    recording.map(1, 0x100000, 0x100000, recorded_path);
    recording.stack(1, 1, {0x100000 + offset_of(*ElfFile::open(binary), "main")});
    return folded(save(recording), Words{"--inline"} + options);
  }

  static void replace_with_fifo(const std::string& file) {
    std::filesystem::remove(file);
    run_tool({"mkfifo", file});
  }

  const Sums with_its_name{{":1;main;inlined_from_a_side_file", 1}};
};

TEST_F(SideFiles, OfDwzAreFoundByARelativeLinkOrUnderSymfsAndAreNeverAFifo) {
  for (const char* link : {"common.debug", "/common.debug"}) {
    std::filesystem::remove(path("common.debug"));
    const std::string app = compile_app("app", {});
    run_tool({"dwz", "-m", path("common.debug"), "-M", link, app, compile_app("other", {"-O3"})});
    EXPECT_EQ(stack_in(app, "/app", {"--symfs", path("")}), with_its_name) << link;
  }
  run_tool({"dwz", "-m", path("common.debug"), compile_app("app", {}), compile_app("other", {"-O3"})});
  replace_with_fifo(path("common.debug"));
  EXPECT_EQ(stack_in(path("app"), path("app")), (Sums{{":1;main;??", 1}}));
}

TEST_F(SideFiles, OfDwzAreFoundInTheFormOfDwarf5) {
  const std::string app = compile_app("app", {});
  // With a copy, the function's entry moves there too, and not only its name.
  std::filesystem::copy_file(app, path("copy"));
  run_tool({"dwz", "-5", "-m", path("common.debug"), app, path("copy")});
  EXPECT_EQ(stack_in(app, app), with_its_name);
}

TEST_F(Lines, DoNotHideAFunctionThatIsReturnedToAtItsFirstByte) {
  const std::string app = compile("app", R"(int main() {}
      asm(".text; nop; nop; .globl trampoline; .type trampoline, %function; trampoline: nop; .size trampoline, . - trampoline");)",
                                  {"-g", "-fno-toplevel-reorder"});
  RecordingBuilder recording({event("cycles", stack_fields)});
  recording.map(1, 0x100000, 0x100000, app);
  const std::shared_ptr<ElfFile> file = ElfFile::open(app);
  recording.stack(1, 1, {0x100000 + offset_of(*file, "main"), 0x100000 + offset_of(*file, "trampoline")});
  EXPECT_EQ(folded(save(recording), {"--inline"}), (Sums{{":1;trampoline;main", 1}}));
}

TEST_F(SideFiles, OfSplitDwarfAreReadButAreNeverAFifo) {
  const std::string app = compile_app("app", {"-gsplit-dwarf"});
  EXPECT_EQ(stack_in(app, app), with_its_name);
  replace_with_fifo(path("app.dwo"));
  EXPECT_EQ(stack_in(app, app), (Sums{{":1;main", 1}}));
}

// As perf inject --jit writes it.
TEST_F(Lines, AreFoundInAUnitThatDoesNotSayWhereItsCodeIs) {
  const std::shared_ptr<ElfFile> file = ElfFile::open(compile("jitted", R"(
    .file 1 "script.js"
    .globl work; work: .loc 1 7; nop; ret
    .section .debug_abbrev; .byte 1, 0x11, 0, 0x10, 0x06, 0, 0, 0
    .section .debug_info; .long 12; .short 2; .long 0; .byte 8, 1; .long 0
    )",
                                                              {"-shared", "-nostdlib"}, "gcc", ".s"));
  DwarfFile dwarf(file);
  SourceLines lines(dwarf);
  const ElfAddress work = find_elf_symbol(*file, "work").value_or(ElfAddress{});
  EXPECT_EQ(lines.line_at(work).line, 7U);
  EXPECT_EQ(lines.line_at(ElfAddress{raw(work) + 0x100}).line, 0U);
}

using HeavyLines = Lines;

TEST_F(HeavyLines, AgreeWithAddr2lineForRustc) {
  expect_as_addr2line(compile("lines", R"(static mut SINK: u64 = 0;
    #[inline(always)] fn twice(x: u64) { unsafe { let sink = std::ptr::addr_of_mut!(SINK);
      sink.write_volatile(sink.read_volatile() * x);
      sink.write_volatile(sink.read_volatile() + x * x); } }
    #[no_mangle] #[inline(never)] pub fn work(x: u64) { twice(x);
      twice(x + 9); }
    fn main() { work(std::env::args().count() as u64); })",
                              {"-g", "-O"}, "rustc", ".rs"),
                      "work");
}

}  // namespace
}  // namespace perfmill::testing

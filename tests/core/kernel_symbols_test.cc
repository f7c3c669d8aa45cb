#include "core/profile/frame.h"
#include "core/symbols/dso_store.h"
#include "tests/support/binaries.h"

namespace perfmill::testing {
namespace {

constexpr uint64_t module = 0xffffffffc0000000;

class KernelSymbols : public BinaryFixture {
 protected:
  RecordingBuilder recording;
};

TEST_F(KernelSymbols, LeaveModulesAndBpfProgramsTheirOwn) {
  constexpr uint64_t moved = kernel_base + 0x200000;
  constexpr uint64_t program = 0xffffffffc0100000;
  recording.kernel_map(moved, 0x2000);
  recording.kernel_map(module, 0x200000, "/lib/modules/1.0/my-mod.ko.xz");
  const auto ksymbol = [&](uint16_t flags, uint64_t time) {
    recording.records.kernel_record(
        RecordType::ksymbol, 0,
        recording.records.body().put(program, 0x40U, uint16_t{1}, flags).put_text("bpf_prog_filter"), Tid{1},
        Timestamp{time});
  };
  ksymbol(0, 2);
  ksymbol(PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER, 4);
  for (const uint64_t address : {moved + 0x1010, moved + 0x3000, module + 8, program})
    recording.sample(1, 3, address);
  recording.sample(1, 5, program, 2);
  const std::string kallsyms =
      save("kallsyms",
           "\xef\xbb\xbf"
           "ffffffff81200000 T _text\r\nffffffff81201000 T first_alias\r\nffffffff81201000 t last_alias\r\n"
           "ffffffff81201008 r data_is_skipped\r\nffffffff81203000 T start_kernel\r\nffffffffc0000000 t "
           "mod_work\t[my_mod]\r\n");
  EXPECT_EQ(sums(save(recording), "dso,sym", {"--kallsyms", kallsyms}),
            (Sums{{"[kernel.kallsyms] last_alias", 1},
                  {"[kernel.kallsyms] start_kernel", 1},
                  {"[my_mod] mod_work", 1},
                  {"bpf_prog_filter bpf_prog_filter", 1},
                  {"null 0xffffffffc0100000", 2}}));
}

TEST_F(KernelSymbols, GoOnPastItsMapAsFarAsTheNextOne) {
  recording.kernel_map(kernel_base + 0x5000, 0x1000, "/lib/near.ko");
  recording.kernel_map(kernel_base, 0x2000);
  recording.kernel_map(kernel_base, 0x2000);
  for (const uint64_t offset : {0x4fff, 0x5000, 0x6000}) recording.sample(1, 1, kernel_base + offset);
  const std::string kallsyms = save(
      "kallsyms", "ffffffff81000000 T _text\nffffffff81003000 T start_kernel\nffffffff81009000 T last\n");
  EXPECT_EQ(sums(save(recording), "dso", {"--kallsyms", kallsyms}),
            (Sums{{"[kernel.kallsyms]", 1}, {"[near]", 1}, {"null", 1}}));
}

TEST_F(KernelSymbols, ComeFromAVmlinuxOfTheSameBuild) {
  const std::string vmlinux = compile("vmlinux", R"(extern "C" { void _text() {} void schedule() {} })",
                                      {"-nostdlib", "-static", "-Wl,-e,_text"});
  const std::shared_ptr<ElfFile> file = ElfFile::open(vmlinux);
  recording.kernel_map();
  recording.sample(1, 1, kernel_base + offset_of(*file, "schedule") - offset_of(*file, "_text"));
  recording.metadata.build_ids = {
      {.mode = CpuMode::kernel, .build_id = file->build_id(), .path = "[kernel.kallsyms]"}};
  recording.set(Feature::build_id);
  EXPECT_EQ(sums(save(recording), "sym", {"--vmlinux", vmlinux}), (Sums{{"schedule", 1}}));
  EXPECT_EQ(run({"report", "-i", save(recording), "--vmlinux", vmlinux}).messages, "");
  recording.metadata.build_ids[0].build_id[0] ^= 1;
  const Outcome other_build = run({"report", "-i", save(recording), "--vmlinux", vmlinux});
  EXPECT_THAT(other_build.out, Not(HasSubstr("schedule")));
  EXPECT_THAT(other_build.messages, HasSubstr("vmlinux is not used, since its build id"));
  run_tool({"strip", vmlinux});
  expect_refusal(run({"report", "-i", save(recording), "--vmlinux", vmlinux}), "has no symbol table");
  expect_refusal(run({"report", "-i", save(recording), "--vmlinux", save("vmlinuz", "MZ")}),
                 "is not an ELF file");
}

TEST_F(KernelSymbols, OfAnotherBootAreRelocatedButThoseOfItsModulesAreNotUsed) {
  recording.kernel_map(kernel_base + 0x200000, 0x2000);
  recording.kernel_map(module, 0x1000, "/lib/modules/1.0/my-mod.ko");
  for (const uint64_t address : {kernel_base + 0x201010, module + 8}) recording.sample(1, 1, address);
  for (const char* line_end : {"\n", "\r\n", " \t\n"}) {
    const std::string kallsyms = save(
        "kallsyms",
        fmt::format(
            "ffffffff81000000 T _text{0}ffffffff81001000 T schedule{0}ffffffffc0000000 t other\t[my_mod]{0}",
            line_end));
    EXPECT_EQ(sums(save(recording), "sym", {"--kallsyms", kallsyms}), (Sums{{"schedule", 1}, {"0x8", 1}}));
  }
}

TEST_F(KernelSymbols, OfAModuleThatHasMovedDownAreNotUsed) {
  recording.kernel_map(kernel_base, 0x2000);
  recording.kernel_map(module, 0x1000, "/lib/modules/1.0/my-mod.ko");
  recording.sample(1, 1, module + 8);
  const std::string kallsyms = save("kallsyms",
                                    "ffffffff81000000 T _text\nffffffffbffff000 t first\t[my_mod]\n"
                                    "ffffffffc0000000 t second\t[my_mod]\n");
  EXPECT_EQ(sums(save(recording), "sym", {"--kallsyms", kallsyms}), (Sums{{"0x8", 1}}));
}

TEST_F(KernelSymbols, AreNotTakenFromAListThatCannotBeRelocated) {
  recording.kernel_map(kernel_base + 0x200000, 0x2000);
  recording.sample(1, 1, kernel_base + 0x201010);
  const Outcome outcome =
      run({"report", "-i", save(recording), "--kallsyms", save("kallsyms", "ffffffff81201000 T other\n")});
  EXPECT_THAT(outcome.out, Not(HasSubstr("other")));
  EXPECT_THAT(outcome.messages, HasSubstr("kallsyms lacks _text"));
}

TEST_F(KernelSymbols, AreLoadedOnceForAllBoots) {
  const std::string kallsyms = save("kallsyms", "ffffffff81000000 T _text\nffffffff81001000 T schedule\n");
  Dictionary dictionary;
  DsoStore store({.kallsyms = kallsyms}, dictionary.strings, dictionary.dsos);
  std::set<const SymbolTable*> tables;
  Words command{"report", "-q", "-s", "symoff", "--kallsyms", kallsyms};
  for (const uint64_t start : {kernel_base + 0x200000, kernel_base - 0x400000}) {
    DsoLease lease(store, SIZE_MAX);
    tables.insert(
        &lease
             .get({.kind = DsoKind::kernel, .reference_symbol = "_text", .reference_address = Address{start}})
             .symbols());
    RecordingBuilder boot;
    boot.kernel_map(start, 0x2000);
    boot.sample(1, 1, start + 0x1010);
    command.append_range(Words{"-i", save(boot, std::to_string(start))});
  }
  EXPECT_EQ(tables.size(), 1U);
  EXPECT_THAT(output_of(command), ::testing::ContainsRegex("100.00% .*schedule\\+0x10"));
}

TEST(DsoStore, LetsGoOfWhatIsUnusedOnlyAboveItsBudget) {
  Dictionary dictionary;
  DsoStore store({}, dictionary.strings, dictionary.dsos);
  const auto serial_of = [&](const std::string& name, size_t budget) {
    return DsoLease(store, budget).get({.name = name}).serial();
  };
  DsoLease open(store, 0);
  const uint32_t held = open.get({.name = "held"}).serial();
  const uint32_t first = serial_of("first", 0);
  EXPECT_EQ(serial_of("first", 0), first);
  serial_of("second", SIZE_MAX);
  EXPECT_EQ(serial_of("first", SIZE_MAX), first);
  serial_of("second", SIZE_MAX);
  const uint32_t again = serial_of("first", 0);
  EXPECT_NE(again, first);
  serial_of("second", 0);
  EXPECT_EQ(serial_of("first", 0), again);
  EXPECT_EQ(serial_of("held", 0), held);
}

TEST_F(KernelSymbols, ComeFromTheCopyInAKcoreDirectory) {
  recording.kernel_map();
  recording.kernel_map(module, 0x1000, "/lib/modules/1.0/my-mod.ko");
  for (const uint64_t address : {kernel_base + 0x1010, module + 8}) recording.sample(1, 1, address);
  save(recording, "kcore/data");
  save("kcore/kcore_dir/kallsyms",
       "ffffffff81000000 T _text\nffffffff81001000 T schedule\nffffffffc0000000 t mod_work\t[my_mod]\n");
  EXPECT_EQ(sums(path("kcore"), "sym"), (Sums{{"schedule", 1}, {"mod_work", 1}}));
  EXPECT_EQ(sums(path("kcore/data"), "sym"), sums(path("kcore"), "sym"));
  expect_refusal(run({"report", "-i", path("kcore"), "-o", path("kcore/kcore_dir/kallsyms")}),
                 "is a recording");
  save("kcore/kcore_dir/kallsyms", "0000000000000000 T _text\n0000000000000000 T schedule\n");
  EXPECT_THAT(run({"report", "-i", path("kcore")}).messages,
              HasSubstr("kptr_restrict has hidden its addresses"));
}

TEST_F(KernelSymbols, OfAModuleFileLieWhereTheKernelPutsItsSections) {
  const std::string file = compile("my-mod.ko", R"(
      .macro function name, size
      .type \name, %function
      \name: .fill \size
      .size \name, \size
      .endm
      .text
      function hot, 0x104
      .section .init.text, "ax"
      function at_start, 0x400
      .section .text.unlikely, "ax"
      .balign 64
      function cold, 0x10
      .section .note.GNU-stack, ""
  )",
                                   {"-r"}, "gcc", ".s");
  run_tool({"xz", "-k", file});
  run_tool({"gzip", "-k", file});
  for (const char* suffix : {"", ".xz", ".gz"}) {
    RecordingBuilder loaded;
    loaded.kernel_map(module, 0x1000, file + suffix);
    for (const uint64_t offset : {0x103, 0x13f, 0x140}) loaded.sample(1, 1, module + offset);
    EXPECT_EQ(sums(save(loaded), "sym"), (Sums{{"hot", 1}, {"0x13f", 1}, {"cold", 1}})) << suffix;
  }
}

}  // namespace
}  // namespace perfmill::testing

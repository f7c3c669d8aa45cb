#include <sys/auxv.h>
#include <sys/sysmacros.h>

#include <csignal>

#include "core/base/this_machine.h"
#include "core/symbols/demangle.h"
#include "core/symbols/elf_symbols.h"
#include "core/symbols/symbol_lists.h"
#include "pipeline/analyze.h"
#include "tests/support/binaries.h"
#include "tests/support/property.h"

namespace perfmill::testing {
namespace {

TEST(Demangle, DropsTemplateArgumentsButNoOtherBrackets) {
  EXPECT_EQ(without_template_arguments("std::map<int, std::less<int> >::find<char>"), "std::map<>::find<>");
  EXPECT_EQ(without_template_arguments("call<fn(u8) -> u8>::operator->"), "call<>::operator->");
  EXPECT_EQ(without_template_arguments("<Vec<u8> as Drop>::drop"), "<Vec<> as Drop>::drop");
  EXPECT_EQ(without_template_arguments("set<int>::operator<<"), "set<>::operator<<");
  for (const char* name : {"Thread.<init>", "operator<=>", "a<b", ""})
    EXPECT_EQ(without_template_arguments(name), name);
}

TEST(Demangle, GivesPerfsShortNames) {
  EXPECT_EQ(demangle("_ZNK1n1tIiE1mEv"), "n::t<int>::m");
  EXPECT_EQ(demangle("_Z1fi.cold"), "f");
  EXPECT_THAT(demangle("_ZNH1A2dtERS_"), StartsWith("A::dt"));
  EXPECT_EQ(demangle("_Znwm@plt"), "operator new@plt");
  EXPECT_EQ(demangle("_ZNSi6ignoreEl@@GLIBCXX_3.4.5"), "std::istream::ignore@@GLIBCXX_3.4.5");
  EXPECT_EQ(demangle("_ZN4core3ptr23drop_in_place$LT$u8$GT$17h0123456789abcdefE"),
            "core::ptr::drop_in_place<u8>");
  EXPECT_EQ(demangle("_RNvNtCs1234_7mycrate3foo3bar"), "mycrate::foo::bar");
  EXPECT_EQ(demangle("camlFoo__bar_123"), "Foo.bar_123");
  EXPECT_EQ(demangle("Ljava/lang/String;indexOf([CLjava/util/List;)I"),
            "java.lang.String.indexOf(char[], java.util.List)");
  EXPECT_EQ(demangle("a"), "a");
}

TEST(SymbolTable, StretchesChoosesAliasesAndPrefersTheInnermost) {
  const auto symbol = [](uint64_t start, uint64_t size, std::string_view name,
                         Binding binding = Binding::global) {
    return ListedSymbol{.start = FileOffset{start}, .size = size, .name = name, .binding = binding};
  };
  const SymbolTable table(
      {symbol(0x300, 0x100, "outer"), symbol(0x340, 0x10, "inner"), symbol(0x100, 0, "sizeless"),
       symbol(0x200, 8, "weak_and_long", Binding::weak), symbol(0x200, 8, "__underscored"),
       symbol(0x200, 8, "plain"), symbol(0x500, 0, "last")},
      SymbolTable::Names::demangled);
  StringTable strings;
  const auto name_at = [&](uint64_t offset) {
    const SymbolTable::Range* range = table.range_at(FileOffset{offset});
    return range ? strings[table.symbol_of(*range, strings).name] : "";
  };
  const std::map<uint64_t, std::string_view> expected{{0xff, ""},       {0x1ff, "sizeless"}, {0x200, "plain"},
                                                      {0x208, ""},      {0x345, "inner"},    {0x350, "outer"},
                                                      {0x1fff, "last"}, {0x2000, ""}};
  for (const auto& [offset, name] : expected) EXPECT_EQ(name_at(offset), name) << offset;
}

TEST(SymbolTable, NumbersNamesakesByAddress) {
  // Enough for different names to share a place in the sieve.
  constexpr uint32_t name_count = 3000;
  std::vector<std::string> names(name_count);
  Buffer<ListedSymbol> symbols;
  std::map<uint64_t, uint32_t> expected;
  for (uint32_t index = 0; index < name_count; ++index) {
    names[index] = std::to_string(index);
    for (uint32_t rank = 0; rank <= index % 3; ++rank) {
      const uint64_t start = uint64_t{rank} * name_count + index;
      // As when a file has both .symtab and .dynsym.
      const size_t times_listed = 1 + index % 2;
      symbols.insert(symbols.end(), times_listed,
                     {.start = FileOffset{start}, .size = 1, .name = names[index]});
      expected[start] = static_cast<uint32_t>(hash_bytes(names[index])) + rank;
    }
  }
  const SymbolTable table(std::move(symbols), SymbolTable::Names::mangled);
  StringTable strings;
  for (const auto& [start, overload] : expected)
    EXPECT_EQ(table.symbol_of(*table.range_at(FileOffset{start}), strings).overload, overload) << start;
}

constexpr std::string_view two_functions = R"(
  #include <stdio.h>
  namespace app { int work(int x) { return x * 3; } int work(long x) { return x * 5; } }
  static int hidden(int x) { return puts("x") + x; }
  int main(int count, char**) { return app::work(count) + app::work(7L) + hidden(count); })";

class Symbols : public BinaryFixture {
 protected:
  // One sample in each of the functions, which `binary` must still have the symbols of.
  void record(const std::string& binary, const Words& functions) {
    const std::shared_ptr<ElfFile> file = ElfFile::open(binary);
    recording.map(1, load_address, 0x10000000, binary);
    for (const std::string& name : functions) recording.sample(1, 1, load_address + offset_of(*file, name));
    build_id = file->build_id();
  }
  void record_build_id(const std::string& binary) {
    recording.metadata.build_ids = {{.build_id = build_id, .path = binary}};
    recording.set(Feature::build_id);
  }
  Sums names(const Words& more = {}) {
    return sums(save(recording), "sym", Words{"--buildid-dir", path("")} + more);
  }

  static constexpr uint64_t load_address = 0x7f0000000000;
  RecordingBuilder recording;
  std::string build_id;
};

TEST_F(Symbols, ComeFromPieFixedAndLldBinaries) {
  for (const Words& options : {Words{"-pie"}, Words{"-no-pie"}, Words{"-fuse-ld=lld"}}) {
    recording.records.bytes().clear();
    record(compile("app", two_functions, options), {"_ZN3app4workEi", "_ZN3app4workEl", "_ZL6hiddeni"});
    EXPECT_EQ(names(), (Sums{{"app::work", 2}, {"hidden", 1}}));
  }
  EXPECT_THAT(output_of({"report", "-q", "-s", "sym", "-i", save(recording)}),
              StartsWith("    33.33%  [.] app::work\n    33.33%  [.] app::work\n"));
  EXPECT_EQ(names({"--no-demangle"}),
            (Sums{{"_ZN3app4workEi", 1}, {"_ZN3app4workEl", 1}, {"_ZL6hiddeni", 1}}));
}

TEST_F(Symbols, OfBigEndianPpc64GoByTheirDescriptors) {
  const std::string app = compile(
      "app", "void _start(void) { for (;;) {} }",
      {"--target=powerpc64-linux-gnu", "-mabi=elfv1", "-nostdlib", "-static", "-fuse-ld=lld"}, "clang", ".c");
  record(app, {});
  recording.sample(1, 1, load_address + ElfFile::open(app)->section(".text").header.sh_offset);
  EXPECT_EQ(names(), (Sums{{"_start", 1}}));
}

TEST_F(Symbols, OfAStrippedBinaryComeFromDynsymADebugFileMiniDebugInfoOrTheCache) {
  const std::string app = compile("app", two_functions, {"-rdynamic", "-g"});
  record(app, {"main", "_ZL6hiddeni"});
  record_build_id(app);
  const Sums all{{"main", 1}, {"hidden", 1}};
  run_tool({"cp", app, path("whole")});
  run_tool({"objcopy", "--only-keep-debug", app, path("symbols")});
  run_tool({"strip", app});
  EXPECT_TRUE(names().contains("main"));
  EXPECT_FALSE(names().contains("hidden"));
  EXPECT_THAT(run({"report", "-i", save(recording)}).messages,
              HasSubstr("50.00%  " + app + ": stripped to its exports"));

  run_tool({"xz", "-k", path("symbols")});
  run_tool({"objcopy", "--add-section", ".gnu_debugdata=" + path("symbols.xz"), app});
  EXPECT_EQ(names(), all);
  run_tool({"objcopy", "--remove-section", ".gnu_debugdata", "--add-gnu-debuglink", path("symbols"), app});
  EXPECT_EQ(names(), all);
  std::filesystem::remove(app);
  std::filesystem::remove(path("symbols"));
  save(".build-id/" + to_hex(build_id).insert(2, "/") + "/elf", read_file(path("whole")));
  EXPECT_EQ(names(), all);
}

TEST_F(Symbols, AndLinesComeFromTheDebugFileWhateverStripHasLeft) {
  for (const Words& options : {Words{"-g", "-x"}, Words{"-K", "main"}, Words{"--keep-section=.debug_frame"},
                               Words{"-K", "main", "--keep-section=.debug_*"}}) {
    recording.records.bytes().clear();
    const std::string app =
        compile("app", two_functions, {"-g", "-fno-asynchronous-unwind-tables", "-fno-exceptions"});
    record(app, {"_ZL6hiddeni"});
    run_tool({"objcopy", "--only-keep-debug", app, path("symbols")});
    run_tool(Words{"strip", app} + options);
    run_tool({"objcopy", "--add-gnu-debuglink", path("symbols"), app});
    EXPECT_EQ(names(), (Sums{{"hidden", 1}})) << options.front();
    EXPECT_EQ(sums(save(recording), "srcline"), (Sums{{"app.cc:4", 1}})) << options.front();
  }
}

TEST_F(Symbols, OfABinaryWithoutSectionsAreFoundByItsBuildId) {
  const std::string app = compile("app", two_functions, {});
  record(app, {"_ZL6hiddeni"});
  run_tool({"objcopy", "--only-keep-debug", app,
            save(".build-id/" + to_hex(build_id).insert(2, "/") + "/debug", "")});
  std::string image = read_file(app);
  image.replace(offsetof(Elf64_Ehdr, e_shoff), 8, 8, '\0').replace(offsetof(Elf64_Ehdr, e_shnum), 4, 4, '\0');
  save("app", image);
  record_build_id(app);
  EXPECT_EQ(names(), (Sums{{"hidden", 1}}));
  EXPECT_THAT(run({"report", "-i", save(recording)}).messages, HasSubstr(app + ": stripped"));
}

TEST_F(Symbols, ThatADamagedBinaryHasLostAreMissed) {
  const std::string app = compile("app", two_functions, {});
  record(app, {"main"});
  record_build_id(app);
  std::string image = read_file(app);
  const GElf_Shdr table = ElfFile::open(app)->section(".symtab").header;
  save("app", image.substr(0, image.size() - 1));
  EXPECT_THAT(run({"report", "-i", save(recording)}).messages, HasSubstr(app + ": cut short"));
  save("app", "MZ");
  EXPECT_THAT(run({"report", "-i", save(recording)}).messages, HasSubstr(app + ": not in ELF format"));
  save("app", image.replace(table.sh_offset, table.sh_size, table.sh_size, '\0'));
  EXPECT_THAT(run({"report", "-i", save(recording)}).messages, HasSubstr(app + ": stripped"));
}

TEST_F(Symbols, OfAMissingBinaryComeFromItsDebugFileAlone) {
  // The table moves the code away from the start of the file.
  const std::string source = std::string(two_functions) + "extern const char table[30000]{1};";
  for (const Words& options : {Words{"-pie"}, Words{"-no-pie"}, Words{"-fuse-ld=gold"}, Words{"-fuse-ld=lld"},
                               Words{"-fuse-ld=mold"}}) {
    recording.records.bytes().clear();
    const std::string app = compile("app", source, options);
    record(app, {"main", "_ZL6hiddeni"});
    record_build_id(app);
    recording.sample(1, 1, load_address + ElfFile::open(app)->section(".plt").header.sh_offset + 1);
    run_tool({"objcopy", "--only-keep-debug", app, save("symbols/app.debug", "")});
    EXPECT_EQ(names({"--symfs", path("symbols")}), (Sums{{"main", 1}, {"hidden", 1}, {".plt", 1}}))
        << options.front();
  }
}

TEST_F(Symbols, WithNoBuildIdComeOnlyFromTheDebugFileThatWasLinked) {
  const std::string app = compile("app", two_functions, {"-Wl,--build-id=none"});
  record(app, {"_ZL6hiddeni"});
  run_tool({"objcopy", "--only-keep-debug", app, path("symbols")});
  run_tool({"objcopy", "--strip-all", "--add-gnu-debuglink", path("symbols"), app});
  EXPECT_EQ(names(), (Sums{{"hidden", 1}}));
  run_tool({"objcopy", "--redefine-sym", "_ZL6hiddeni=older", path("symbols")});
  EXPECT_FALSE(names().contains("older"));
}

TEST_F(Symbols, WithNoBuildIdDoNotGiveWayToALargerTableOfAnotherBuild) {
  const std::string app = compile("app", two_functions, {"-Wl,--build-id=none"});
  record(app, {"_ZL6hiddeni"});
  run_tool({"objcopy", "--redefine-sym", "_ZL6hiddeni=older", "--add-symbol", "more=0", app,
            save(".debug/app", "")});
  EXPECT_EQ(names(), (Sums{{"hidden", 1}}));
}

TEST_F(Symbols, OfSmallFilesTakeNoMapping) {
  const std::string app = compile("app", two_functions, {});
  const std::shared_ptr<ElfFile> file = ElfFile::open(app);
  EXPECT_TRUE(find_elf_symbol(*file, "main"));
  EXPECT_THAT(read_file("/proc/self/maps"), Not(HasSubstr(app)));
}

TEST_F(Symbols, NeverComeFromAnotherBuild) {
  const std::string app = compile("app", two_functions, {});
  record(app, {"main"});
  record_build_id(app);
  save("root" + app, read_file(app));
  compile("app", two_functions, {"-O1"});
  const Outcome outcome = run({"report", "-i", save(recording)});
  EXPECT_THAT(outcome.out, Not(HasSubstr("main")));
  EXPECT_THAT(outcome.messages, HasSubstr("100.00%  " + app + ": the file's build id differs"));
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(names({"--symfs", path("root")}), (Sums{{"main", 1}}));

  // Or pprof would take its names from that build.
  output_of({"export", "--format", "pprof", "-i", save(recording), "-o", path("app.pb.gz")});
  constexpr uint32_t mapping = 3;
  constexpr uint32_t has_functions = 7;
  EXPECT_THAT(pprof_numbers(path("app.pb.gz"), mapping, has_functions), ElementsAre(1));
}

TEST_F(Symbols, WithNoBuildIdNeverComeFromAFileThatHasChanged) {
  recording.metadata.hostname = this_machine().nodename;
  const std::string app = compile("app", two_functions, {});
  record(app, {"main"});
  EXPECT_EQ(names(), (Sums{{"main", 1}}));
  last_write_time(Path(app), last_write_time(Path(app)) + std::chrono::hours(1));
  EXPECT_THAT(run({"report", "-i", save(recording)}).messages, HasSubstr("changed since the recording"));
  save("root" + app, read_file(app));
  EXPECT_EQ(names({"--symfs", path("root")}), (Sums{{"main", 1}}));

  RecordingBuilder replaced;
  replaced.metadata.hostname = this_machine().nodename;
  replaced.records.mmap(
      {.pid = Pid{1}, .tid = Tid{1}, .length = 0x10000, .path = path("root" + app), .inode = 1});
  replaced.sample(1, 1, offset_of(*ElfFile::open(app), "main"));
  EXPECT_THAT(run({"report", "-i", save(replaced)}).messages, HasSubstr("changed since the recording"));
}

TEST_F(Symbols, WithNoBuildIdAreJudgedByTheirDateOnAHostThatSharesTheFiles) {
  recording.metadata.hostname = "login";
  const std::string app = compile("app", two_functions, {});
  record(app, {"main"});
  const auto is_named = [&] {
    Session session({.files_shared_with = "login"});
    Input input(save(recording));
    const Profile profile = analyze(input, {.own_frame = {FrameDetail::symbols}}, session);
    return profile.frame(profile.rows().front()->own_frame()).is_resolved();
  };
  EXPECT_TRUE(is_named());
  last_write_time(Path(app), last_write_time(Path(app)) + std::chrono::hours(1));
  EXPECT_FALSE(is_named());
}

TEST_F(Symbols, WithNoBuildIdNeverComeFromALaterFileWithTheSameInode) {
  recording.metadata.hostname = this_machine().nodename;
  const std::string app = compile("app", two_functions, {});
  const File file = File::open(app);
  const uint32_t generation = file.generation().value_or(0);
  if (generation == 0) GTEST_SKIP() << "this file system has no inode generations";
  constexpr uint32_t from_perf_inject = 1;
  for (const auto& [pid, recorded] : {std::pair(1, generation), {2, ~generation}, {4, from_perf_inject}}) {
    recording.records.mmap({.pid = Pid{pid},
                            .tid = Tid{pid},
                            .length = 0x10000,
                            .path = app,
                            .inode = file.status().st_ino,
                            .generation = recorded});
    recording.sample(pid, 1, offset_of(*ElfFile::open(app), "main"), static_cast<uint64_t>(pid));
  }
  EXPECT_EQ(names().at("main"), 1U + 4U);
  EXPECT_THAT(run({"report", "-i", save(recording)}).messages, HasSubstr("changed since the recording"));
}

TEST_F(Symbols, OfSeveralFilesWithOneBuildIdGetAWarning) {
  const std::string app = compile("app", two_functions, {});
  record(app, {"main"});
  record_build_id(app);
  const std::string before = recording.records.bytes();
  const auto messages_after_mapping = [&](uint32_t generation, uint64_t inode = 0) {
    recording.records.mmap({.pid = Pid{2},
                            .tid = Tid{2},
                            .length = 0x1000,
                            .path = app,
                            .inode = inode,
                            .generation = generation});
    return run({"report", "-i", save(recording)}).messages;
  };
  EXPECT_EQ(messages_after_mapping(1), "");
  EXPECT_EQ(messages_after_mapping(1), "");
  EXPECT_THAT(messages_after_mapping(2), HasSubstr(app + " was replaced during the recording"));
  // Maps from /proc have no generation.
  recording.records.bytes() = before;
  EXPECT_THAT(messages_after_mapping(0, 5), HasSubstr(app + " was replaced during the recording"));
}

TEST_F(Symbols, OfAProcessThatStillRunsComeFromItsOwnFileWhateverIdThePathHas) {
  recording.metadata.hostname = this_machine().nodename;
  recording.set(Feature::build_id);
  const auto is_named = [&](int pid, const std::string& app) {
    const struct stat status = File::open(app).status();
    recording.metadata.build_ids = {{.mode = CpuMode::user, .build_id = std::string(20, 'x'), .path = app}};
    recording.records.bytes().clear();
    recording.records.mmap({.pid = Pid{pid},
                            .tid = Tid{pid},
                            .length = 0x100000,
                            .path = app,
                            .major = major(status.st_dev),
                            .minor = minor(status.st_dev),
                            .inode = status.st_ino});
    recording.sample(pid, 1, offset_of(*ElfFile::open(app), "hash_word"));
    return names().contains("hash_word");
  };
  const std::string old = source_path("examples/symfs/opt/demo/wordcount");
  EXPECT_TRUE(is_named(getpid(), old));
  EXPECT_FALSE(is_named(INT32_MAX, old));
  // As perf record links it into its cache.
  const std::string linked = compile("linked", R"(extern "C" void hash_word() {} int main() {})", {});
  std::filesystem::last_write_time(linked, std::filesystem::last_write_time(old));
  EXPECT_FALSE(is_named(getpid(), linked));
  std::filesystem::create_hard_link(linked, path("cached"));
  EXPECT_TRUE(is_named(getpid(), linked));
  // Written after this process started, so it may have mapped other bytes.
  EXPECT_FALSE(is_named(getpid(), compile("app", R"(extern "C" void hash_word() {} int main() {})", {})));
}

TEST_F(Symbols, OfADeletedFileComeFromTheSameBuildAtItsPath) {
  const std::string app = compile("app", two_functions, {});
  const std::string deleted = app + " (deleted)";
  const std::string id = ElfFile::open(app)->build_id();
  recording.sample(1, 1, offset_of(*ElfFile::open(app), "main"));
  MmapRecord map{.pid = Pid{1}, .tid = Tid{1}, .length = 0x100000, .path = deleted};
  recording.records.mmap(map);
  EXPECT_FALSE(names().contains("main"));
  map.build_id = id;
  recording.records.mmap(map);
  EXPECT_TRUE(names().contains("main"));
}

TEST_F(Symbols, OfAGuestsKernelNameTheirOwnOptionWhenMissing) {
  Sample sample = RecordingBuilder::at(1, 1, kernel_base);
  sample.mode = CpuMode::guest_kernel;
  recording.records.sample(sample);
  EXPECT_THAT(run({"report", "--guestkallsyms", save("empty", ""), "-i", save(recording)}).messages,
              HasSubstr("(see --guestkallsyms)"));
}

#ifdef __x86_64__
TEST_F(Symbols, NameEachPltStub) {
  for (const auto& [section, options] : {std::pair(".plt", Words{"-fcf-protection=none"}),
                                         {".plt.sec", Words{"-fcf-protection", "-Wl,-z,ibtplt"}}}) {
    recording.records.bytes().clear();
    const std::string app = compile("app", two_functions, options);
    record(app, {});
    const GElf_Shdr stubs = ElfFile::open(app)->section(section).header;
    recording.sample(1, 1, load_address + stubs.sh_offset + stubs.sh_size - 1);
    EXPECT_EQ(names(), (Sums{{"puts@plt", 1}})) << section;
  }
}

TEST_F(Symbols, NameTheStubsOfIfuncsThatLldKeepsApart) {
  const std::string app =
      compile("app", R"(extern "C" { static void chosen() {} auto pick() { return chosen; }
      void multi() __attribute__((ifunc("pick"))); } int main() { multi(); })",
              {"-fuse-ld=lld"});
  record(app, {});
  recording.sample(1, 1, load_address + ElfFile::open(app)->section(".iplt").header.sh_offset);
  EXPECT_EQ(names(), (Sums{{"multi@plt", 1}}));
  run_tool({"objcopy", "--only-keep-debug", app, path("app.debug")});
  run_tool({"objcopy", "--strip-all", "--add-gnu-debuglink", path("app.debug"), app});
  EXPECT_EQ(names(), (Sums{{"multi@plt", 1}}));
}

TEST_F(Symbols, OfTheVdsoComeFromTheRunningKernelOnlyIfItRecorded) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel passes the address as a number
  const auto* image = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR));
  const auto vdso = ElfFile::from_image(
      {reinterpret_cast<const char*>(image), image->e_shoff + size_t{image->e_shnum} * image->e_shentsize});
  recording.map(1, load_address, 0x10000, "[vdso]", 0, 0x1234);
  for (uint64_t offset = 0; offset < 0x4000; offset += 16) recording.sample(1, 1, load_address + offset);
  EXPECT_FALSE(names().contains("__vdso_getcpu"));
  build_id = vdso->build_id();
  record_build_id("[vdso]");
  EXPECT_TRUE(names().contains("__vdso_getcpu"));
}
#endif

TEST_F(Symbols, OfAJitMayFollowAByteOrderMark) {
  recording.map(1, 0x1000, 0x1000, "//anon");
  recording.sample(1, 1, 0x1004);
  save("root/tmp/perf-1.map",
       "\xef\xbb\xbf"
       "1000 10 first\r\n");
  EXPECT_EQ(names({"--symfs", path("root")}), (Sums{{"first", 1}}));
}

TEST_F(Symbols, OfDotNetComeFromItsMapThoughItsCodeIsInAFile) {
  recording.map(1, 0x1000, 0x1000, "/memfd:doublemapper (deleted)", 0, 0x8000);
  recording.sample(1, 1, 0x1004);
  save("root/tmp/perf-1.map", "0x1000 10 int64 [app] P::Leaf()\n");
  EXPECT_EQ(names({"--symfs", path("root")}), (Sums{{"int64 [app] P::Leaf()", 1}}));
}

TEST_F(Symbols, OfAJitThatReusedAnAddressEndWhereTheirCodeDoes) {
  recording.map(1, 0x1000, 0x1000, "//anon");
  for (const uint64_t address : {0x100f, 0x1010, 0x1020, 0x1800}) recording.sample(1, 1, address);
  save("root/tmp/perf-1.map", "1000 800 oldest\n1000 8 covered\n1000 20 older\n1000 10 newest\n");
  EXPECT_EQ(names({"--symfs", path("root")}),
            (Sums{{"newest", 1}, {"older", 1}, {"oldest", 1}, {"0x1800", 1}}));
}

TEST(JitMap, NamesAnAddressByTheLastLineThatCoversIt) {
  check_property(200, [] {
    std::string text;
    std::vector<std::string> expected(100);
    for (int line = 0; line < 12; ++line) {
      const auto start = pick<size_t>(0, 70);
      const auto size = pick<size_t>(1, 20);
      append_format(text, "{:x} {:x} code{}\n", start, size, line);
      std::ranges::fill(std::span(expected).subspan(start, size), fmt::format("code{} at {}", line, start));
    }
    const SymbolTable table(parse_jit_map(text), SymbolTable::Names::listed);
    StringTable strings;
    for (size_t offset = 0; offset < expected.size(); ++offset) {
      const SymbolTable::Range* range = table.range_at(FileOffset{offset});
      const Symbol symbol = range ? table.symbol_of(*range, strings) : Symbol{};
      RC_ASSERT((range ? fmt::format("{} at {}", strings[symbol.name], raw(symbol.start)) : "") ==
                expected[offset]);
    }
  });
}

// It needs the right to make namespaces.
using HeavySymbols = Symbols;

TEST_F(HeavySymbols, OfAContainerAreFoundWhileItRuns) {
  const std::string app = compile("app", two_functions, {});
  const std::string inside = R"(exec <"$0" && mount -t tmpfs none /tmp && cat >/tmp/contained &&
      echo 1000 10 jitted >/tmp/perf-1.map && read -r pid rest </proc/self/stat &&
      echo $pid $(stat -c '%Hd %Ld %i' /tmp/contained) && exec sleep 60)";
  const std::string line =
      run_tool({"bash", "-c", R"(head -1 < <(unshare -rmpf sh -c "$0" "$1" 2>&1))", inside, app});
  const std::vector<std::string_view> words = split(trim(line), " ");
  const int pid = parse_number<int>(words.front()).value_or(0);
  ASSERT_GT(pid, 1) << line;

  recording.metadata.hostname = this_machine().nodename;
  const auto number = [&](size_t word) { return parse_number<uint32_t>(words.at(word)).value_or(0); };
  MmapRecord map{.pid = Pid{pid},
                 .tid = Tid{pid},
                 .start = Address{load_address},
                 .length = 0x100000,
                 .path = "/tmp/contained",
                 .major = number(1),
                 .minor = number(2),
                 .inode = number(3)};
  recording.records.mmap(map);
  recording.map(pid, 0x1000, 0x1000, "//anon");
  for (const uint64_t address : {load_address + offset_of(*ElfFile::open(app), "main"), uint64_t{0x1004}})
    recording.sample(pid, 1, address);
  EXPECT_EQ(names(), (Sums{{"main", 1}, {"jitted", 1}}));
  // What came after the recording is another process, and another file.
  last_write_time(Path(save(recording)), std::chrono::file_clock::now() - std::chrono::hours(1));
  const Sums later = sums(path("perf.data"), "sym");
  EXPECT_FALSE(later.contains("jitted") || later.contains("main"));

  // The same inode on another device.
  ++map.minor;
  recording.records.mmap(map);
  EXPECT_FALSE(names().contains("main"));

  // With a build id, any process's root will do.
  recording.records.bytes().clear();
  record(app, {"main"});
  recording.records.mmap({.pid = Pid{1},
                          .tid = Tid{1},
                          .start = Address{load_address},
                          .length = 0x100000,
                          .path = "/tmp/contained",
                          .build_id = build_id});
  EXPECT_EQ(sums(save(recording), "dso,sym"), (Sums{{"contained main", 1}}));
  kill(pid, SIGKILL);
}

TEST_F(Symbols, AreNeverReadFromAFifoOrADevice) {
  ASSERT_EQ(mkfifo(path("fifo").c_str(), 0600), 0);
  recording.map(1, 0x1000, 0x1000, path("fifo"));
  recording.map(1, 0x2000, 0x1000, "/dev/random");
  for (const uint64_t address : {0x1001, 0x2002}) recording.sample(1, 1, address);
  EXPECT_EQ(count_opens(path("fifo"), [&] { EXPECT_EQ(names(), (Sums{{"0x1", 1}, {"0x2", 1}})); }), 0U);
}

}  // namespace
}  // namespace perfmill::testing

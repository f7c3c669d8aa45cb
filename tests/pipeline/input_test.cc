// Containers, damage, and what the program does when its surroundings fail.
#include <random>

#include "core/base/subprocess.h"
#include "core/base/text.h"
#include "core/format/header.h"
#include "tests/support/fixture.h"

namespace perfmill::testing {
namespace {

class Inputs : public Fixture {
 protected:
  static constexpr uint64_t sample_count = 2000;
  static constexpr size_t sample_size = 40;

  Inputs() {
    recording.comm(1, "app");
    for (uint64_t time = 1; time <= sample_count; ++time) recording.sample(1, time, 0x10, 7);
  }

  // How many samples survive. Any that was made up would have another address or period.
  uint64_t salvaged(const std::string& bytes, const std::string& message) {
    const std::string file = save("damaged.data", bytes);
    EXPECT_THAT(run({"report", "-i", file}).messages, HasSubstr(message));
    Sums periods = sums(file, "comm,sym", {}, "period", 3);
    const uint64_t count = sums(file, "comm,sym", {}, "samples", 3)["app 0x10"];
    EXPECT_EQ(periods["app 0x10"], 7 * count);
    EXPECT_EQ(periods.size(), 1U);
    return count;
  }

  size_t first_sample() {
    return file_prologue(recording.metadata, 0).size() + recording.records.bytes().size() -
           sample_count * sample_size;
  }
  static ProcessResult shell(const std::string& script, const std::string& file) {
    return run_process({"bash", "-c", script, program_path(), file});
  }

  RecordingBuilder recording;
  const Sums whole{{"app", 7 * sample_count}};
};

TEST_F(Inputs, GiveTheSameInEveryContainer) {
  for (const std::string& bytes : {recording.pipe(), recording.compressed_file(999),
                                   recording.compressed_file(999, RecordType::compressed2)})
    EXPECT_EQ(sums(save("other.data", bytes), "comm"), whole);
  const std::string expected = output_of({"report", "-i", save(recording)});
  save("piped.data", recording.pipe());
  for (const char* script :
       {R"(cat "$1/piped.data" | "$0" report -i -)", R"(cat "$1/perf.data" | "$0" report -i -)",
        R"(gzip <"$1/piped.data" | "$0" report -i -)",
        R"(gzip <"$1/perf.data" | cat - <(head -c 600 /dev/zero) | "$0" report -i -)",
        R"(zstd -q "$1/perf.data" -o "$1/z" && "$0" report -i "$1/z")", R"(cd "$1" && "$0" report)"})
    EXPECT_EQ(shell(script, path("")).output, expected) << script;
  EXPECT_EQ(sums(path("perf.data"), "comm", {"-i", path("piped.data")}), (Sums{{"app", 14 * sample_count}}));
}

TEST_F(Inputs, OfAPipeMayDeclareAnEventAfterItsClock) {
  constexpr uint64_t fields = basic_fields | PERF_SAMPLE_IDENTIFIER;
  RecordingBuilder both({event("cycles", fields, {1}), event("instructions", fields, {2})});
  both.sample(1, 1, 0x10, 5, 1);
  RecordWriter clock(both.metadata);
  clock.record(RecordType::time_conv, 0, std::string(24, '\1'));
  std::string bytes = both.pipe();
  bytes.insert(pipe_header_size + Record::at(Cursor(bytes), pipe_header_size).size, clock.bytes());
  EXPECT_EQ(output_of({"report", "-i", save("late.data", bytes)}),
            output_of({"report", "-i", save("early.data", both.pipe())}));
}

// Its features are still records, and perf 6.12 leaves a broken section of build ids.
TEST_F(Inputs, GiveTheSameWherePerfInjectMadeAFileOfAPipe) {
  Metadata piped = recording.metadata;
  piped.features.set(raw(Feature::compressed));
  const std::string data =
      pipe_prologue(piped).substr(pipe_header_size) +
      RecordingBuilder::compress_records(piped, recording.records.bytes(), 999, RecordType::compressed);
  Metadata bare{.events = piped.events};
  bare.features.set(raw(Feature::build_id));
  const std::string start = file_prologue(bare, data.size()) + data;
  const std::string table =
      ByteWriter(bare.order).put(uint64_t{start.size() + 16}, uint64_t{8}, UINT64_MAX).bytes;
  EXPECT_EQ(sums(save("injected.data", start + table), "comm"), whole);
}

TEST_F(Inputs, AreWholeWherePerfInjectEmptiedADirectoryOrMarkedAMapAsAGuests) {
  recording.set(Feature::directory);
  recording.records.mmap(
      {.mode = CpuMode::guest_user, .pid = Pid{1}, .tid = Tid{1}, .length = 0x1000, .path = "/missing/lib"});
  save(recording, "injected/data");
  EXPECT_EQ(sums(path("injected"), "dso"), (Sums{{"lib", 7 * sample_count}}));

  RecordingBuilder start_only;
  start_only.set(Feature::directory);
  start_only.comm(1, "app");
  save(start_only, "emptied/data");
  EXPECT_THAT(run({"report", "-i", path("emptied")}).messages, HasSubstr("its data.N files are missing"));
}

TEST_F(Inputs, OfADirectoryAreOrderedAsAWhole) {
  for (const bool is_compressed : {false, true}) {
    RecordingBuilder header;
    header.set(Feature::directory);
    if (is_compressed) header.set(Feature::compressed);
    header.comm(2, "old");
    const auto save_part = [&](const char* name, RecordingBuilder& part) {
      save(name, is_compressed ? RecordingBuilder::compress_records(part.metadata, part.records.bytes(), 500,
                                                                    RecordType::compressed)
                               : part.records.bytes());
    };
    RecordingBuilder samples;
    samples.sample(2, 10, 0x10, 1);
    samples.sample(2, 30, 0x10, 2);
    RecordingBuilder rename;
    rename.comm(2, "new", 20);
    save(header, "threads/data");
    save_part("threads/data.0", samples);
    save_part("threads/data.1", rename);
    EXPECT_EQ(sums(path("threads"), "comm"), (Sums{{"old", 1}, {"new", 2}}));
    for (const char* script :
         {R"(ln -sf "$1/data" "$1.link" && "$0" report -i "$1.link")",
          R"(gzip -k "$1/data" && "$0" report -i "$1/data.gz")", R"("$0" report -i - <"$1/data")"})
      EXPECT_EQ(shell(script, path("threads")).output, output_of({"report", "-i", path("threads")}));
    EXPECT_THAT(shell(R"(cd "$1" && cat data | "$0" report -i - 2>&1)", path("threads")).output,
                HasSubstr("its data.N files are missing"));
    std::filesystem::rename(path("threads/data.1"), path("threads/data.2"));
    EXPECT_EQ(sums(path("threads"), "comm", {}, "period", 3), (Sums{{"old", 1}, {"new", 2}}));
    EXPECT_THAT(run({"report", "-i", path("threads")}).messages, HasSubstr("data.1 is missing"));
    expect_refusal(run({"report", "-i", path("threads"), "-o", path("threads/data.0")}), "is a recording");
    std::filesystem::remove_all(path("threads"));
  }
}

TEST_F(Inputs, OfADirectoryMustHaveAFileForEachRingBuffer) {
  RecordingBuilder header;
  header.set(Feature::directory);
  const std::vector<uint64_t> ids_on_buffers{2, 71, 0, 4, 1, 72, 1, 5, 1};
  header.records.record(RecordType::id_index, 0, words(ids_on_buffers).rest());
  save(header, "threads/data");
  save("threads/data.0", recording.records.bytes());
  EXPECT_EQ(sums(path("threads"), "comm", {}, "period", 3), whole);
  EXPECT_THAT(run({"report", "-i", path("threads")}).messages, HasSubstr("data.1 is missing"));
  save("threads/data.1", "");
  EXPECT_EQ(sums(path("threads"), "comm"), whole);
}

TEST_F(Inputs, ThatWereJoinedAreRefused) {
  for (const std::string& bytes : {recording.file(), recording.pipe(), recording.compressed_file(999)}) {
    const std::string file = save("two.data", bytes + bytes);
    const std::string cause = fmt::format("another recording starts at byte {};", bytes.size());
    expect_refusal(run({"report", "-i", file}), cause);
    EXPECT_THAT(shell(R"(cat "$1" | "$0" report -i - 2>&1)", file).output, HasSubstr(cause));
  }
}

TEST_F(Inputs, ThatContinueAnotherFilesCompressionSaySo) {
  std::string file = recording.compressed_file(999);
  file.replace(file.find("\x28\xb5\x2f\xfd"), 4, "more");
  const Outcome outcome = run({"report", "-i", save("later.data", file)});
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.messages, HasSubstr("perf record -z --switch-output"));
}

TEST_F(Inputs, ComeFromAPipeOnlyIfItIsNamed) {
  save(recording);
  const auto messages = [&](const std::string& command) {
    return shell(R"(cd "$1" && )" + command + " 2>&1 >/dev/null", path("")).output;
  };
  EXPECT_THAT(messages(R"(true | "$0" report)"), HasSubstr("reading perf.data, not the pipe"));
  EXPECT_THAT(messages(R"(true | "$0" report -i perf.data)"), Not(HasSubstr("pipe")));
  EXPECT_THAT(messages(R"("$0" report </dev/null)"), Not(HasSubstr("pipe")));
}

TEST_F(Inputs, StepOverAuxDataAndUnknownRecords) {
  const std::string hidden = recording.records.bytes();
  recording.records.record(RecordType{200}, 0, "12345678");
  recording.records.record(RecordType::auxtrace, 0,
                           ByteWriter().put(uint64_t{10 * hidden.size()}).bytes + std::string(32, '\0'));
  for (int copy = 0; copy < 10; ++copy) recording.records.bytes() += hidden;
  recording.sample(1, 9999, 0x10, 1);
  EXPECT_EQ(sums(save(recording), "comm"), (Sums{{"app", 7 * sample_count + 1}}));
  EXPECT_THAT(run({"report", "-i", save(recording)}).messages,
              HasSubstr("stepped over 1 records of unknown types"));
  EXPECT_EQ(shell(R"(cat "$1" | "$0" report -i -)", save("piped.data", recording.pipe())).output,
            output_of({"report", "-i", save(recording)}));
}

TEST_F(Inputs, MayHaveEventsWithDifferentLayouts) {
  RecordingBuilder mixed({event("cycles", basic_fields, {5}),
                          event("faults", PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU, {900'000})});
  mixed.sample(1, 1, 0x10, 3, 0);
  mixed.sample(1, 2, 0x20, 99, 1);
  EXPECT_EQ(sums(save(mixed), "sym"), (Sums{{"cycles 0x10", 3}, {"faults 0x0", 1}}));
  mixed.metadata.events[1].attr.sample_type |= uint64_t{1} << 40;
  expect_refusal(run({"report", "-i", save(mixed)}), "sample_type bit 40");
}

TEST_F(Inputs, OfAKilledRecorderOrCutAnywhereKeepEveryWholeSample) {
  const std::string file = recording.file();
  EXPECT_EQ(salvaged(file_prologue(recording.metadata, 0) + recording.records.bytes(),
                     "killed or is still running"),
            sample_count);
  for (size_t cut = 0; cut <= sample_size; ++cut)
    EXPECT_EQ(salvaged(file.substr(0, first_sample() + 100 * sample_size + cut), "cut off at byte"),
              100 + cut / sample_size);
  EXPECT_EQ(salvaged(file.substr(0, file.size() - 5), "ends before 1 of its feature sections"), sample_count);
  const std::string compressed = recording.compressed_file(4000);
  EXPECT_NEAR(static_cast<double>(salvaged(compressed.substr(0, compressed.size() / 2), "cut off")),
              sample_count / 2.0, 250);
  for (size_t cut = 1; cut < file_prologue(recording.metadata, 0).size(); ++cut)
    EXPECT_EQ(run({"report", "-i", save("cut.data", file.substr(0, cut))}).status, 2) << cut;
}

TEST_F(Inputs, ResumeAfterABlockOfZeros) {
  for (size_t skew = 0; skew < sample_size; skew += 8) {
    const size_t start = first_sample() + 500 * sample_size + skew;
    const uint64_t touched = (skew + 4096 + sample_size - 1) / sample_size;
    EXPECT_EQ(salvaged(recording.file().replace(start, 4096, 4096, '\0'),
                       fmt::format("could not be read: {}-", start - skew)),
              sample_count - touched)
        << skew;
  }
  const std::string compressed = recording.compressed_file(20000);
  for (size_t start = compressed.size() / 2; start < compressed.size() / 2 + 400; start += 20) {
    const uint64_t count =
        salvaged(std::string(compressed).replace(start, 512, 512, '\0'), "could not be read");
    EXPECT_TRUE(count > 0 && count < sample_count) << count;
  }
}

TEST_F(Inputs, AreWholeWhereCompressionLeftZerosAsTheyWere) {
  RecordingBuilder noisy({event("cycles", basic_fields | PERF_SAMPLE_RAW)});
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the same bytes each time
  for (uint64_t time = 1; time <= 8; ++time) {
    std::string data(60'004, '\0');
    std::ranges::generate(data, [&] { return static_cast<char>(random()); });
    data.replace(30'000, 700, 700, '\0');
    Sample sample = RecordingBuilder::at(1, time, 0x10);
    sample.raw = data;
    noisy.records.sample(sample);
  }
  const std::string bytes = noisy.compressed_file(60'000);
  ASSERT_TRUE(bytes.contains(std::string(700, '\0')));
  EXPECT_EQ(sums(save("noisy.data", bytes), "sym"), (Sums{{"0x10", 8}}));
}

TEST_F(Inputs, AreWholeWhereZerosFollowManyLiteralsOfACompressedBlock) {
  const auto report = [&](size_t bytes_before, size_t missing) {
    RecordingBuilder plain({event("cycles", basic_fields | PERF_SAMPLE_RAW)});
    const std::string data = std::string(bytes_before, 'x') + std::string(604, '\0');
    Sample sample = RecordingBuilder::at(1, 1, 0x10);
    sample.raw = data;
    plain.records.sample(sample);
    const std::string literals = std::exchange(plain.records.bytes(), {});
    // The headers of a frame, a block and its raw literals, which no sequence follows.
    ByteWriter frame(std::endian::little);
    frame.put(0xfd2fb528U, uint8_t{0}, uint8_t{0x48});
    for (const size_t header : {(literals.size() + 4) << 3 | 4, literals.size() << 4 | 12})
      frame.put(static_cast<uint16_t>(header), static_cast<uint8_t>(header >> 16));
    frame.put_bytes(literals).put(uint8_t{0});
    plain.set(Feature::compressed);
    plain.records.record(RecordType::compressed, 0, frame.bytes.substr(0, frame.bytes.size() - missing));
    const Outcome outcome = run({"report", "-q", "-s", "sym", "-i", save(plain)});
    return fmt::format("{} {}{}", outcome.status, outcome.out, outcome.messages);
  };
  EXPECT_THAT(report(40'000, 0), StartsWith("0    100.00%"));
  EXPECT_THAT(report(8'000, 0), AllOf(StartsWith("3 "), HasSubstr("could not be read")));
  EXPECT_THAT(report(40'000, 200),
              AllOf(StartsWith("3 "), HasSubstr("its compressed data ends inside a record")));
}

TEST_F(Inputs, FromAPipeThatEndsInsideAPayloadSaySo) {
  RecordingBuilder formats;
  formats.records.record(RecordType::tracing_data, 0, ByteWriter().put(uint64_t{800}).bytes);
  recording.records.record(RecordType::auxtrace, 0,
                           ByteWriter().put(uint64_t{800}).bytes + std::string(32, '\0'));
  for (RecordingBuilder* cut : {&formats, &recording})
    for (const auto& [present, status] : {std::pair(799, 3), {800, 0}})
      for (const char* script : {R"("$0" report -i "$1" 2>&1)", R"(cat "$1" | "$0" report -i - 2>&1)"})
        EXPECT_EQ(shell(script, save("cut.data", cut->pipe() + std::string(present, 'x'))).status, status);
}

TEST_F(Inputs, ThatCannotBeUsedAreRefusedInOneLine) {
  const std::string opening = pipe_prologue(recording.metadata);
  const std::string samples =
      recording.records.bytes().substr(recording.records.bytes().size() - sample_size);
  expect_refusal(run({"report", "-i", save("tail", opening.substr(0, 16) + samples + opening.substr(16))}),
                 "--tail-synthesize");
  expect_refusal(run({"report", "-i", save("bare", opening.substr(0, 16))}), "it describes no event");
  expect_refusal(run({"report", "-i", path("absent")}), "No such file");
  expect_refusal(run({"report", "-i", save("empty", "")}), "it is empty");
  expect_refusal(run({"report", "-i", save("notes", "hello\n")}),
                 "neither a perf.data recording nor a stored profile");
  expect_refusal(run({"report", "-i", path("")}), "it is a directory");
  expect_refusal(run({"report", "-i", "/dev/zero"}), "a device");
  expect_refusal(run({"report", "--sotr", "comm"}), "unknown option '--sotr'");
  expect_refusal(run({"report", "--max-stack"}), "--max-stack needs a value");
  expect_refusal(run({"report", "--tui"}), "--tui is not supported");
  expect_refusal(run({"report", "-s", "color"}), "'color'; the valid keys are comm, pid,");
  expect_refusal(run({"report", "-j", "0"}), "--jobs takes a number");
  expect_refusal(run({"report", "typo.data"}), "name an input with -i");
  expect_refusal(run({"report", Path(save("threads/data", "")).parent_path()}), "name an input with -i");
  expect_refusal(run({"report", "--symbol-filter", ""}), "the value of --symbol-filter is empty");
  expect_refusal(run({"report", "--format", "html", "-n"}), "--show-nr-samples does not apply");
  expect_refusal(run({"report", "--format", "json", "-g", "flat"}), "JSON has whole trees");
  const std::string list = save("list", "app\n");
  for (const Words& reading : {Words{"--kallsyms", list}, Words{"--comms", "file://" + list}})
    expect_refusal(run(Words{"report", "-i", save(recording), "-o", list} + reading), "list is an input");
  expect_refusal(run({"report", "--comms",
                      "file://" + save("utf16", {"\xff\xfe"
                                                 "a\0",
                                                 4})}),
                 "save it as UTF-8");
  for (const char* option : {"--jobs", "--shards"})
    expect_refusal(run({"report", option, "4097"}), "from 1 to 4096");
  expect_refusal(run({"report", "--max-stack", "65536"}), "from 0 to 65535");
  expect_refusal(run({"reprot"}), "unknown command 'reprot'");
  expect_refusal(run({"report", "-i", save(recording), "-o", save(recording, "other.data")}),
                 "is a recording");
  recording.sample(1, 1, 0x10, UINT64_MAX);
  expect_refusal(run({"report", "-i", save(recording)}), "does not fit in 64 bits");
}

TEST_F(Inputs, BeyondTheMemoryBudgetAreClosedAndReadAgain) {
  run_tool({"gzip", save(recording)});
  const std::string packed = path("perf.data.gz");
  const auto opens_with = [&](const std::string& budget) {
    return count_opens(packed, [&] {
      EXPECT_EQ(sums(packed, "comm", {"-i", packed, "-i", packed, "--memory", budget}),
                (Sums{{"app", 21 * sample_count}}));
    });
  };
  EXPECT_GT(opens_with("1M"), opens_with("1G"));
}

TEST_F(Inputs, AreUnpackedWhereTmpdirSaysUnlessItIsEmpty) {
  run_tool({"gzip", save(recording)});
  EXPECT_EQ(shell(R"(TMPDIR= "$0" report -i "$1")", path("perf.data.gz")).status, 0);
  EXPECT_THAT(shell(R"(TMPDIR=$1.d "$0" report -i "$1")", path("perf.data.gz")).errors,
              HasSubstr("perf.data.gz.d (see TMPDIR)"));
}

TEST_F(Inputs, KeepTheirDamageInTheHeaderOfAStoredProfile) {
  const std::string cut = save("cut.data", recording.file().substr(0, first_sample() + 100 * sample_size));
  output_of({"merge", cut, "-o", path("cut.pmill")}, 3);
  for (const std::string& file : {cut, path("cut.pmill")})
    EXPECT_EQ(run({"report", "--header-only", "-i", file}).status, 3);
}

TEST_F(Inputs, ThatExpandWithoutEndAreRefused) {
  const ProcessResult result =
      shell(R"(head -c 2000M /dev/zero | zstd -1 >"$1" && ulimit -f 500000 && "$0" report -i "$1")",
            path("bomb.zst"));
  EXPECT_EQ(result.status, 2);
  EXPECT_THAT(result.errors, HasSubstr("expands to more than"));
}

TEST_F(Inputs, AnOutputThatIsStdoutKeepsWhatOthersWriteThere) {
  const std::string report = output_of({"report", "-i", save(recording)});
  shell(R"(cd "$1" && { echo before; "$0" report -o /dev/stdout; echo after; } >log)", path(""));
  EXPECT_EQ(read_file(path("log")), "before\n" + report + "after\n");
}

TEST_F(Inputs, AFullDiskOrAClosedPipeEndsCleanly) {
  recording.map(1, 0, 20'000, "[code]");
  for (uint64_t address = 0; address < 20'000; ++address) recording.sample(1, 5000, address);
  const std::string file = save(recording);
  EXPECT_THAT(shell(R"("$0" report -i "$1" >/dev/full; echo $? >&2)", file).errors,
              HasSubstr("No space left on device\n2\n"));
  EXPECT_EQ(shell(R"("$0" report -i "$1" | head -c 1; echo "${PIPESTATUS[0]}" >&2)", file).errors, "0\n");
  EXPECT_EQ(
      shell(R"(exec 3> >(:); wait $!; "$0" report -i "$1" --timings -o "$1.txt" 2>&3; echo $?)", file).output,
      "0\n");
  EXPECT_EQ(read_file(file + ".txt"), output_of({"report", "-i", file}));
  save("perf.data.txt", "old");
  EXPECT_THAT(shell(R"(ulimit -f 4; "$0" report -i "$1" -o "$1.txt")", file).errors,
              HasSubstr("File too large"));
  EXPECT_EQ(read_file(path("perf.data.txt")), "old");
}

// A sanitizer needs more address space than any such limit leaves.
#ifndef PERFMILL_SANITIZED
TEST_F(Inputs, RunningOutOfMemoryOrThreadsEndsWithAMessage) {
  recording.map(1, 0, 200'000, "[code]");
  for (uint64_t address = 0; address < 200'000; ++address) recording.sample(1, 5000, address);
  const std::string file = save(recording);
  const std::string unlimited = output_of({"report", "-i", file});
  size_t refusals = 0;
  for (const int jobs : {1, 64})
    for (const int megabytes : {120, 160, 200, 300, 600}) {
      const ProcessResult result =
          shell(fmt::format(R"(ulimit -v {}000; "$0" report -j {} -i "$1")", megabytes, jobs), file);
      if (result.status == 0) {
        EXPECT_TRUE(result.output == unlimited) << megabytes;
        continue;
      }
      ++refusals;
      EXPECT_EQ(result.status, 2) << megabytes;
      EXPECT_THAT(result.errors, ::testing::MatchesRegex("perfmill: [^\n]*memory[^\n]*\n")) << megabytes;
    }
  EXPECT_GT(refusals, 0U);
}

// Each child's map is the 8,192nd. An index of the inherited ones for each child would take 800 MB.
TEST_F(Inputs, WithManyForksOfAProcessWithManyMapsNeedLittleMemory) {
  constexpr int children = 4000;
  for (uint64_t map = 1; map < 8192; ++map) recording.map(1, map << 16, 0x1000, "/missing/library");
  for (int child = 2; child < 2 + children; ++child) {
    recording.fork(child, child, 1, 1, 5000);
    recording.map(child, 0x1000, 0x1000, "/missing/plug-in", 5001);
    recording.sample(child, 5002, 0x10010);
  }
  const ProcessResult result =
      shell(R"(ulimit -v 400000; "$0" report -j 1 -q -F sample,dso -i "$1")", save(recording));
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(result.output, ::testing::ContainsRegex(fmt::format(" {} +library", children)));
}
#endif

// The second input is a FIFO, which holds the program still after it has mapped the first.
TEST_F(Inputs, ThatShrinkWhileBeingReadEndWithAMessage) {
  save("piped.data", recording.pipe());
  save(recording);
  const ProcessResult result =
      shell(R"(cd "$1"; mkfifo late; "$0" report -i perf.data -i late -o out & exec 3>late
                                        truncate -s 100 perf.data; cat piped.data >&3; exec 3>&-; wait $!)",
            path(""));
  EXPECT_EQ(result.status, 2);
  EXPECT_THAT(result.errors, HasSubstr("shrank"));
  EXPECT_FALSE(exists(Path(path("out"))));
}

void expect_same_bytes_at_any_jobs(const Words& command) {
  const Outcome expected = run(command + Words{"-j", "1"});
  EXPECT_EQ(expected.status, 0) << expected.messages;
  EXPECT_GT(expected.out.size(), 500U);
  for (const Words& tuning : {Words{"-j", "5", "--shards", "17"}, Words{"-j", "64", "--shards", "256"}})
    EXPECT_TRUE(run(command + tuning).out == expected.out) << ::testing::PrintToString(command + tuning);
}

TEST_F(Inputs, GiveTheSameBytesAtAnyJobsAndShards) {
  const Words input{"-i", source_path("examples/perf.data"), "--symfs", source_path("examples/symfs")};
  for (const Words& command :
       {Words{"report"}, Words{"report", "-g", "fractal", "-s", "pid,srcline"},
        Words{"export", "--format", "pprof"}, Words{"export", "--format", "flamegraph"},
        Words{"report", "--format", "html"}, Words{"merge", "-o", "-"}})
    expect_same_bytes_at_any_jobs(command + input);
}

// Enough for many chunks and for every view's loops to split, and all periods tie.
TEST_F(Inputs, WithManyTiedStacksGiveTheSameBytesAtAnyJobsAndShards) {
  RecordingBuilder many({event("cycles", stack_fields)});
  std::vector<int> pids;
  for (int pid = 1; pid <= 12; ++pid)
    start_process(many, pids.emplace_back(pid), fmt::format("app{}", pid % 3));
  for (uint64_t sample = 0; sample < 20'000; ++sample) {
    const std::string stack = fmt::format("f{} g{} h{} main", sample % 401, sample % 53, sample % 7);
    many.stack(pids[sample % pids.size()], sample + 1, functions(stack));
    if (sample % 1000 == 0) many.round();
  }
  const Words input = Words{"-i", save(many)} + symbols(pids);
  for (const Words& command : {Words{"report", "-s", "pid,sym"}, Words{"export", "--format", "folded"},
                               Words{"export", "--format", "pprof"},
                               Words{"export", "--format", "flamegraph"}, Words{"merge", "-o", "-"}})
    expect_same_bytes_at_any_jobs(command + input);
}

TEST_F(Inputs, HelpAndTimingsGoWhereTheyShould) {
  EXPECT_THAT(output_of({"--help"}), HasSubstr("Examples:"));
  EXPECT_THAT(output_of({"report", "--help"}), HasSubstr("--children, --no-children"));
  EXPECT_THAT(output_of({"--version"}), StartsWith("perfmill 0."));
  const Outcome timed = run({"report", "-i", save(recording), "--timings"});
  EXPECT_THAT(timed.messages, ::testing::ContainsRegex("shard +[0-9.]+ +[0-9.]+"));
  EXPECT_EQ(timed.out, output_of({"report", "-i", save(recording)}));
}

}  // namespace
}  // namespace perfmill::testing

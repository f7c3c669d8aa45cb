// perf report's tables. The expected texts are perf's own for the same recordings.
#include <protozero/pbf_reader.hpp>

#include "core/format/tracepoints.h"
#include "tests/support/fixture.h"

namespace perfmill::testing {
namespace {

class Reports : public Fixture {
 protected:
  std::string two_programs() {
    RecordingBuilder recording({event("cycles", basic_fields | PERF_SAMPLE_CPU)});
    start_process(recording, 1, "server");
    start_process(recording, 2, "a_long_name");
    recording.sample(1, 1'000'000'000, function("parse"), 50);
    recording.sample(1, 1'100'000'000, function("k_copy"), 30);
    Sample elsewhere = RecordingBuilder::at(2, 2'000'000'000, function("k_copy"), 15);
    elsewhere.cpu = 3;
    recording.records.sample(elsewhere);
    recording.sample(2, 3'000'000'000, 0x42, 5);
    recording.metadata.first_sample = Timestamp{1'000'000'000};
    recording.metadata.last_sample = Timestamp{3'000'000'000};
    recording.metadata.cpus = {{0, 0, 0}, {0, 0, 1}, {1, 0, 0}, {1, 0, 1}};
    recording.metadata.cpus_available = 4;
    for (const Feature feature : {Feature::sample_time, Feature::cpu_count, Feature::cpu_topology})
      recording.set(feature);
    return save(recording);
  }
  std::string text(const std::string& file, const Words& options) const {
    return output_of(Words{"report", "-i", file} + options + symbols({1, 2}));
  }
  Sums by(const std::string& file, const std::string& keys, const Words& options = {}) const {
    return sums(file, keys, options + symbols({1, 2}));
  }
};

TEST_F(Reports, LookAsPerfsDo) {
  const std::string file = two_programs();
  EXPECT_EQ(text(file, {"--stdio", "-f"}),
            "# To display the perf.data header info, please use --header/--header-only options.\n#\n#\n"
            "# Total Lost Samples: 0\n#\n"
            "# Samples: 4  of event 'cycles'\n# Event count (approx.): 100\n#\n"
            "# Overhead  Command      Shared Object      Symbol                \n"
            "# ........  ...........  .................  ......................\n#\n"
            "    50.00%  server       [JIT] tid 1        [.] parse\n"
            "    30.00%  server       [kernel.kallsyms]  [k] k_copy\n"
            "    15.00%  a_long_name  [kernel.kallsyms]  [k] k_copy\n"
            "     5.00%  a_long_name  [unknown]          [.] 0x0000000000000042\n\n\n");
  EXPECT_EQ(text(file, {"-q", "-n", "--show-total-period", "--show-cpu-utilization", "-s", "pid",
                        "--percent-limit", "20.1"}),
            "    80.00%    30.00%    50.00%             2            80        1:server     \n\n\n");
  EXPECT_EQ(text(file, {"-q", "-t", "_", "-F", "sample,comm", "-s", "comm"}),
            " 2          _a.long.name\n 2          _server     \n\n\n");
  EXPECT_THAT(text(file, {"-q", "-w", "0,3,5,7"}), StartsWith("    50.00%  ser  [JIT]  [.] par\n"));
  EXPECT_THAT(text(file, {"--header-only"}), HasSubstr("# hostname : elsewhere\n"));
  EXPECT_THAT(text(file, {"--stats", "--header"}), HasSubstr("# hostname : elsewhere\n"));
  EXPECT_THAT(text(file, {"--stats"}), HasSubstr("          SAMPLE events:          4  (44.4%)\n"));
  EXPECT_EQ(text(file, {"-q", "--hierarchy", "-s", "comm,sym", "--percent-limit", "10"}),
            "    80.00%     server     \n       50.00%     [.] parse\n       30.00%     [k] k_copy\n    "
            "20.00%     a_long_name\n       15.00%     [k] k_copy\n\n\n");
  EXPECT_THAT(text(file, {"-q", "--hierarchy", "-s", "pid,sym"}), StartsWith("    80.00%     1:server  "));
}

TEST_F(Reports, ForProgramsHaveExactIntegers) {
  RecordingBuilder recording;
  recording.comm(1, "a,b");
  recording.sample(1, 1, 0x10, 9'007'199'254'740'993);
  EXPECT_EQ(output_of({"report", "-i", save(recording), "--format", "csv"}),
            "event,event_period,period,samples,comm,dso,symbol,offset,mode\ncycles,9007199254740993,"
            "9007199254740993,1,\"a,b\",,,0x10,user\n");
  EXPECT_EQ(sums(save(recording), "comm"), (Sums{{"a,b", 9'007'199'254'740'993}}));
}

TEST_F(Reports, ForProgramsHaveChildrenWithoutStacksIfAsked) {
  EXPECT_EQ(text(two_programs(), {"--format", "csv", "-F", "overhead_children,comm"}),
            "event,event_period,period,samples,children_period,comm\ncycles,100,80,2,80,server\ncycles,100,"
            "20,2,20,a_long_name\n");
}

TEST_F(Reports, GroupByEachKey) {
  const std::string file = two_programs();
  EXPECT_EQ(by(file, "cpu,socket"), (Sums{{"0 0", 85}, {"3 1", 15}}));
  EXPECT_EQ(by(file, "time", {"--time-quantum", "1s"}),
            (Sums{{"1000000000", 80}, {"2000000000", 15}, {"3000000000", 5}}));
  EXPECT_EQ(by(file, "symoff"), (Sums{{"parse 0x4", 50}, {"k_copy 0x4", 45}, {"null 0x42", 5}}));
}

TEST_F(Reports, SortByOverheadWhereTheKeysPutIt) {
  const auto rows = [&](const std::string& keys) {
    return text(two_programs(), {"-q", "-t", ";", "-s", keys});
  };
  EXPECT_THAT(rows("comm,overhead,sym"),
              ::testing::ContainsRegex("^ *15.00%[^\n]*\n *5.00%[^\n]*\n *50.00%[^\n]*\n *30.00%"));
  EXPECT_THAT(rows("overhead_sys,sym"), ::testing::ContainsRegex("^[^\n]*k_copy *\n[^\n]*parse"));
}

TEST_F(Reports, FilterEachSampleWhateverTheKeysAre) {
  const std::string file = two_programs();
  EXPECT_EQ(by(file, "comm", {"--symbols", "k_copy"}), (Sums{{"server", 30}, {"a_long_name", 15}}));
  EXPECT_EQ(by(file, "comm", {"--dsos", "[kernel.kallsyms]", "--pid", "2"}), (Sums{{"a_long_name", 15}}));
  EXPECT_EQ(by(file, "dso", {"--comms", "file://" + save("list", "\xef\xbb\xbfserver\r\n"), "--tid", "1,7"}),
            (Sums{{"[JIT] tid 1", 50}, {"[kernel.kallsyms]", 30}}));
  EXPECT_EQ(by(file, "comm", {"--time", "1.1,2"}), (Sums{{"server", 30}, {"a_long_name", 15}}));
  EXPECT_EQ(by(file, "comm", {"--time", "2.5,3 1.05,2 1.06,1.07"}),
            (Sums{{"server", 30}, {"a_long_name", 20}}));
  EXPECT_EQ(by(file, "comm", {"--time", "50%/2"}), (Sums{{"a_long_name", 20}}));
  EXPECT_EQ(by(file, "cpu", {"--cpu", "0", "--cpu", "3"}), (Sums{{"0", 85}, {"3", 15}}));
  // Some filters keep the total and some shrink it.
  EXPECT_THAT(text(file, {"-q", "-s", "comm", "--pid", "2"}), StartsWith("    20.00%"));
  EXPECT_THAT(text(file, {"-q", "-s", "comm", "--pid", "2", "--percentage", "relative"}),
              StartsWith("   100.00%"));
  EXPECT_THAT(text(file, {"-q", "-s", "comm", "--cpu", "1-3"}), StartsWith("   100.00%"));
  EXPECT_THAT(text(file, {"-q", "-s", "comm", "--hide-unresolved"}), StartsWith("    84.21%"));
}

TEST_F(Reports, KeepTheStacksOfAThreadWhileAFilterShowsIt) {
  RecordingBuilder recording({event("cycles", stack_fields)});
  start_process(recording, 2, "other");
  recording.map(1, 0x1000, 0x1000, "/app");
  uint64_t time = 0;
  const auto sample_both = [&] {
    for (const int pid : {1, 1, 2}) recording.stack(pid, ++time, {0x1100, 0x1200});
  };
  // A first name is that of the samples before it too.
  sample_both();
  for (const char* comm : {"shown", "hidden", "shown"}) {
    recording.comm(1, comm, ++time);
    sample_both();
  }
  const std::string file = save(recording);
  EXPECT_EQ(folded(file, {"--comms", "shown"}), (Sums{{"shown;[app];[app]", 6}}));
  for (const char* option : {"--pid", "--tid"})
    EXPECT_EQ(folded(file, {option, "1"}), (Sums{{"shown;[app];[app]", 6}, {"hidden;[app];[app]", 2}}));
  EXPECT_THAT(text(file, {"-q", "-s", "comm", "--comms", "shown"}), HasSubstr(" 50.00% "));
}

TEST_F(Reports, RefuseAFilterOnWhatWasNotRecorded) {
  RecordingBuilder recording;
  recording.sample(1, 1, 0x10);
  const std::string bare = save(recording, "bare.data");
  for (const Words& command :
       {Words{"report", "--cpu", "0"}, Words{"report", "--socket-filter", "0"}, Words{"stat", "-A"}})
    expect_refusal(run(command + Words{"-q", "-i", bare}), "bare.data does not say which CPU");
  expect_refusal(run({"diff", "-q", "--cpu", "0", two_programs(), bare}), "bare.data does not say which CPU");
  expect_refusal(run({"report", "-q", "--cpu", "0", "-i", two_programs(), "-i", bare}),
                 "bare.data does not say which CPU");
  expect_refusal(run({"report", "-q", "--cgroups", "/", "-i", bare}), "perf record --all-cgroups");
  RecordingBuilder untimed({event("cycles", PERF_SAMPLE_IP)});
  untimed.sample(1, 1, 0x10);
  expect_refusal(run({"report", "--time", "1,2", "-i", save(untimed)}), "which cycles did not record");
}

TEST_F(Reports, SayWhatALimitAFilterOrASliceLeftOut) {
  const std::string file = two_programs();
  EXPECT_THAT(text(file, {"--hierarchy", "-s", "comm,sym", "--percent-limit", "16"}),
              HasSubstr("    20.00%     a_long_name\n                  no entry >= 16.00%\n"));
  EXPECT_THAT(text(file, {"--hierarchy", "-s", "comm,sym", "-t", ","}),
              HasSubstr("# Overhead,Command / Symbol\n# ........,.........................\n"
                        " 80.00% ,server     \n    50.00% ,[.] parse\n"));
  EXPECT_EQ(text(file, {"-q", "-s", "comm", "-c", "server"}), "# comm: server\n    80.00%  server \n\n\n");
  EXPECT_THAT(text(file, {"--time", "50%/1"}),
              HasSubstr("# Samples: 2  of event 'cycles' (time slices: 50%/1)\n"));
}

TEST_F(Reports, RefuseAFilterThatCouldDoNothing) {
  const std::string file = two_programs();
  for (const char* option : {"--comms", "--dsos", "--symbols", "--cgroups", "--pid", "--tid"})
    expect_refusal(run({"report", "-i", file, option, ""}), "is empty");
  expect_refusal(run({"report", "-i", file, "--time", ""}), "is empty");
  expect_refusal(run({"diff", file, file, "--time", "0%-50%:"}), "is empty");
  expect_refusal(run({"report", "-i", file, "-x"}), "--exclude-other needs --parent");
  expect_refusal(run({"report", "-i", file, "--tasks", "--stats"}),
                 "--stats cannot be combined with --tasks");
  expect_refusal(run({"diff", file, file, "-s", "parent"}), "needs call graphs");
  expect_refusal(run({"diff", file, file, "-t", "."}), "cannot be the field separator");
}

TEST_F(Reports, NeverTakeTheNextOptionForAValueThatIsMissing) {
  const Words report{"report", "-i", two_programs()};
  for (const std::string option : {"--dsos", "--symbol-filter", "--output", "--sort"}) {
    expect_refusal(run(report + Words{option + '=', "--percent-limit", "1"}), "is empty");
    expect_refusal(run(report + Words{option, "-n"}), option + " needs a value");
  }
  for (const char* next : {"--sort=comm", "-j2", "-nq"})
    expect_refusal(run(report + Words{"-c", next}), "--comms needs a value");
  expect_refusal(run(report + Words{"--symfs="}), "the value of --symfs is empty");
  EXPECT_THAT(output_of(report + Words{"-c", "-bash", "-s", "+"}), HasSubstr("# comm: -bash\n"));
  expect_refusal(run(report + Words{"-s", ","}), "is empty");
  EXPECT_THAT(output_of(report + Words{"--comms=-n", "-g", "-n"}), HasSubstr("# comm: -n\n"));
}

TEST_F(Reports, TakeASpaceAfterACommaInAListOfNames) {
  RecordingBuilder recording;
  start_process(recording, 1, "server");
  const Words names{"main", "operator>><char, long>", "Queue<int, long>::operator<<",
                    "run_operator<int, add_operator>", "run::<fn(i32) -> i32, i32>"};
  Sums expected;
  for (const std::string& name : names) recording.sample(1, 1, function(name), expected[name] = 5);
  recording.sample(1, 1, function("parse"));
  EXPECT_EQ(
      by(save(recording), "sym", {"-S", fmt::to_string(fmt::join(names, ", ")), "-c", "client, server"}),
      expected);
}

TEST_F(Reports, CountAHiddenColumnAmongTheWidthsAndTakeTheLastList) {
  EXPECT_THAT(text(two_programs(), {"-q", "-c", "server", "-w", "20", "-w", "0,0,4,7"}),
              HasSubstr("    50.00%  [JIT  [.] par\n"));
}

TEST_F(Reports, SayWhenNoSampleIsInTheirRangeOfTime) {
  EXPECT_THAT(run({"report", "-i", two_programs(), "--time", "0,0.5"}).messages,
              HasSubstr("there are no samples in --time 0,0.5"));
}

TEST_F(Reports, RefuseOptionsThatTheirFormatWouldIgnore) {
  const std::string file = two_programs();
  for (const Words& command :
       {Words{"report", "--format", "html", "--percent-limit", "5"},
        Words{"report", "--format", "html", "-x"}, Words{"report", "--format", "csv", "-t", ";"},
        Words{"diff", file, file, "--format", "flamegraph", "-c", "ratio"},
        Words{"diff", file, file, "-e", "cycles"},
        Words{"report", "--format", "html", "--symbol-filter", "parse"}, Words{"report", "--event", "cycles"},
        Words{"report", "--tasks", "--pid", "1"}, Words{"report", "--stats", "--time", "1,2"},
        Words{"export", "--title", "mine"}, Words{"export", "--lines"},
        Words{"export", "--format", "pprof", "--reverse"}})
    expect_refusal(run(command), "does not apply to");
}

TEST_F(Reports, SayWhenTheGraphsThatWereAskedForWereNotRecorded) {
  const Words report{"report", "-i", two_programs(), "-s", "comm"};
  for (const Words& options : {Words{"-g", "fractal"}, Words{"--ignore-callees", "parse"}})
    EXPECT_THAT(run(report + options).messages, HasSubstr("there are no call graphs"));
  EXPECT_THAT(run(report + Words{"-g", "none"}).messages, Not(HasSubstr("call graphs")));
}

TEST_F(Reports, ASliceOfTimeHasItsOwnLengthAlsoOnceStored) {
  const std::string file = two_programs();
  const Words slices{"--time", "0,1.5 1.25,1.75 2.75,9"};
  EXPECT_THAT(output_of(Words{"stat", "-i", file} + slices), HasSubstr(" 1.000000000 seconds time elapsed"));
  const Words stat{"stat", "-i", file, "--format", "json", "--by"};
  EXPECT_THAT(output_of(stat + Words{"comm"}), HasSubstr(R"("elapsed":2000000000})"));
  EXPECT_THAT(output_of(stat + Words{"time"}), HasSubstr(R"("elapsed":null})"));
  output_of(Words{"merge", file, "-o", path("cut.pmill")} + slices);
  const Outcome stored = run({"stat", "-i", path("cut.pmill")});
  EXPECT_THAT(stored.out, HasSubstr(" 1.000000000 seconds time elapsed"));
  EXPECT_THAT(stored.messages, HasSubstr("only the samples of --time 0,1.5 "));
  RecordingBuilder untimed({event("cycles")});
  untimed.sample(1, 1, 0x10);
  EXPECT_THAT(output_of({"stat", "-i", file, "-i", save(untimed, "untimed.data")}),
              Not(HasSubstr("elapsed")));
  expect_refusal(
      run({"merge", save("counts.csv", "5,,cs,9,100.00,,\n"), "--time", "1,2", "-o", path("cut.pmill")}),
      "--time does not apply to the counts of");
}

TEST_F(Reports, ExportTheFirstEventThatPassesTheFilters) {
  RecordingBuilder recording({event("cycles", basic_fields, {1}), event("instructions", basic_fields, {2})});
  recording.comm(2, "wanted");
  recording.sample(1, 1, 0x10, 5, 0);
  recording.sample(2, 1, 0x10, 7, 1);
  const std::string file = save(recording);
  const Outcome exported = run({"export", "-c", "wanted", "-i", file});
  EXPECT_THAT(exported.out, ::testing::EndsWith(" 7\n"));
  EXPECT_THAT(exported.messages, HasSubstr("exporting instructions; --event picks another: cycles"));
  expect_refusal(run({"gate", "-q", "-c", "wanted", "--old", file, "--new", file}),
                 "has no samples of cycles");
}

TEST_F(Reports, ExportAnEventByItsNameWithoutModifiersOrTerms) {
  RecordingBuilder recording({event("cycles-t", basic_fields, {1}),
                              event("cycles/period=9/", basic_fields, {2}),
                              event("branches:pp", basic_fields, {3})});
  for (const uint32_t index : {0, 1, 2}) recording.sample(1, 1, 0x10, 5 + index, index);
  const Words command{"export", "-q", "-i", save(recording), "-e"};
  EXPECT_THAT(output_of(command + Words{"cycles"}), ::testing::EndsWith(" 6\n"));
  EXPECT_THAT(output_of(command + Words{"branches"}), ::testing::EndsWith(" 7\n"));
  expect_refusal(run(command + Words{"cycle"}), "there is no event 'cycle'");
}

TEST_F(Reports, RefuseAnEventsNameThatFitsSeveral) {
  constexpr uint64_t fields = basic_fields | PERF_SAMPLE_IDENTIFIER;
  RecordingBuilder recording({event("cycles:k", fields, {1}), event("cycles:u", fields, {2})});
  recording.sample(1, 1, 0x10);
  expect_refusal(run({"export", "-q", "-i", save(recording), "-e", "cycles"}),
                 "could be the event cycles:k or cycles:u");
}

TEST_F(Reports, ForProgramsTellRepeatedEventsApartAndGiveADiffsUnresolvedRowNoOffset) {
  constexpr uint64_t fields = basic_fields | PERF_SAMPLE_IDENTIFIER;
  RecordingBuilder recording({event("cycles", fields, {1}), event("cycles", fields, {2})});
  for (const uint64_t address : {0x10, 0x20}) recording.sample(1, 1, address, 5, 1);
  const std::string file = save(recording);
  for (const Words& command :
       {Words{"report", "-i", file}, Words{"stat", "-i", file}, Words{"diff", file, file}})
    EXPECT_THAT(output_of(command + Words{"--format", "csv"}), HasSubstr("\ncycles#2,")) << command.front();
  EXPECT_THAT(output_of({"diff", file, file, "--format", "json"}),
              HasSubstr(R"("symbol":null,"offset":null)"));
}

TEST_F(Reports, KeepAThreadThatSetsAnEmptyNameApart) {
  RecordingBuilder recording;
  recording.comm(1, "app", 1);
  recording.sample(1, 2, 0x10, 5);
  recording.comm(1, "", 3);
  recording.sample(1, 4, 0x10, 7);
  EXPECT_EQ(sums(save(recording), "comm"), (Sums{{"app", 5}, {" ", 7}}));
}

TEST_F(Reports, ExportTheIdleTasksPidWithAUnitSoThatPprofKeepsIt) {
  RecordingBuilder recording;
  recording.sample(0, 1, 0x10);
  output_of({"export", "-i", save(recording), "--format", "pprof", "-o", path("idle.pb.gz")});
  const std::string profile = run_tool({"gzip", "-dc", path("idle.pb.gz")});
  size_t units = 0;
  for (protozero::pbf_reader top(profile); top.next(2);)
    for (protozero::pbf_reader sample = top.get_message(); sample.next(3);)
      units += sample.get_message().next(4) ? 1 : 0;
  EXPECT_EQ(units, 2U);
}

TEST_F(Reports, DiffTakesATimeRangeForEachInput) {
  const std::string file = two_programs();
  const Words diff{"diff", "-q", "-s", "comm", "-F", "-t", ",", file, file, "--time"};
  EXPECT_THAT(output_of(diff + Words{"1,1.5:1.05,2.5"}),
              ::testing::AllOf(HasSubstr("(30 * 100 / 45) - (80 * 100 / 80)"),
                               HasSubstr("(15 * 100 / 45) - (0 * 100 / 80)")));
  expect_refusal(run(diff + Words{"1,2:1,2:1,2"}), "3 ranges for 2 inputs");
}

TEST_F(Reports, DiffGivesAnInputWithoutSamplesAWarningAndNoShares) {
  const std::string file = two_programs();
  const Outcome diff = run({"diff", "-s", "comm", "--format", "csv", file, file, "--time", "1,1.5:8,9"});
  EXPECT_THAT(diff.messages, HasSubstr("has no samples to compare"));
  EXPECT_THAT(diff.out, HasSubstr("\ncycles,80,2,80,0,0,0,,server\n"));
}

TEST_F(Reports, EscapeOneOddNameAmongManyPlainOnesAndMakeRoomForIt) {
  RecordingBuilder recording;
  for (int32_t pid = 1; pid <= 1000; ++pid) {
    recording.comm(pid, pid == 700 ? "\x1b\x1b" : fmt::format("p{}", pid));
    recording.sample(pid, 1, 0x10, pid == 1 ? 1001 : 1);
  }
  const std::string table = output_of({"report", "-q", "-s", "comm", "-i", save(recording)});
  EXPECT_THAT(table, StartsWith("    50.05%  p1      \n     0.05%  \\x1b\\x1b\n"));
}

TEST_F(Reports, ShowGroupsSideBySideAndTakeLeaderSamplesFromTheCounters) {
  RecordedEvent leader = event("cycles", basic_fields | PERF_SAMPLE_READ, {10});
  leader.attr.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID;
  RecordingBuilder recording({leader, event("instructions", basic_fields, {20})});
  recording.metadata.groups = {{"{anon_group}", 0, 2}};
  recording.set(Feature::group_description);
  // Enough samples to cross chunks, with threads that go to different shards.
  uint64_t cycles = 0;
  uint64_t instructions = 0;
  for (int step = 0; step < 30'000; ++step) {
    const std::vector<uint64_t> counters{cycles += std::array{3, 1, 0}[step % 3], 10,
                                         instructions += std::array{0, 2, 6}[step % 3], 20};
    Sample sample = RecordingBuilder::at(1 + step % 3, 1 + static_cast<uint64_t>(step), 0x10, 999);
    sample.counters = words(counters);
    recording.records.sample(sample);
  }
  recording.records.kernel_record(RecordType::lost_samples, 0, recording.records.body().put(uint64_t{7}),
                                  Tid{1}, {});
  recording.records.kernel_record(RecordType::lost_samples, misc_lost_samples_bpf,
                                  recording.records.body().put(uint64_t{100}), Tid{1}, {});
  const std::string file = save(recording);
  const std::string report = text(file, {"-s", "comm", "--shards", "3"});
  EXPECT_THAT(
      report,
      HasSubstr(
          "# Total Lost Samples: 7\n#\n# Samples: 40K of events 'anon group { cycles, instructions }'\n"));
  EXPECT_THAT(
      report,
      HasSubstr("    75.00%   0.00%  :1     \n    25.00%  25.00%  :2     \n     0.00%  75.00%  :3     \n"));
  EXPECT_THAT(text(file, {"-s", "comm", "--no-group"}),
              HasSubstr("# Samples: 20K of event 'instructions'\n# Event count (approx.): 80000\n"));
}

TEST_F(Reports, ShowWeightsTransactionsAndCgroups) {
  RecordingBuilder recording({event(
      "cycles", basic_fields | PERF_SAMPLE_WEIGHT_STRUCT | PERF_SAMPLE_TRANSACTION | PERF_SAMPLE_CGROUP)});
  recording.records.kernel_record(RecordType::cgroup, 0,
                                  recording.records.body().put(uint64_t{5}).put_text("/web/a"), Tid{1}, {});
  ByteWriter namespaces = recording.records.body().put(1, 1, uint64_t{7});
  for (uint64_t link = 0; link < 7; ++link) namespaces.put(uint64_t{4}, 0xf0 + link);
  recording.records.kernel_record(RecordType::namespaces, 0, namespaces, Tid{1}, {});
  for (const uint64_t cgroup : {5, 5, 6}) {
    Sample sample = RecordingBuilder::at(1, 1, 0x10);
    std::tie(sample.cgroup, sample.weight, sample.instruction_latency, sample.transaction) =
        std::tuple(cgroup, 10 * cgroup, 3, cgroup == 5 ? 0x1f00000002 : 0x24);
    recording.records.sample(sample);
  }
  const std::string file = save(recording);
  EXPECT_EQ(by(file, "local_weight,weight,ins_lat"), (Sums{{"50 100 6", 2}, {"60 60 3", 1}}));
  EXPECT_EQ(by(file, "transaction"), (Sums{{"TX NEITHER :1f", 2}, {"SYNC CON", 1}}));
  EXPECT_EQ(by(file, "cgroup,cgroup_id"), (Sums{{"/web/a 4/0xf6", 2}, {"unknown 4/0xf6", 1}}));
  EXPECT_EQ(by(file, "comm", {"--cgroups", "web"}), (Sums{{":1", 2}}));
  EXPECT_EQ(text(file, {"-q", "-F", "weight1,comm"}), "      53.3  :1     \n\n\n");
}

TEST_F(Reports, CountBranchesAndMemoryAccesses) {
  RecordingBuilder recording({event("cycles", basic_fields | PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_ADDR |
                                                  PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT)});
  start_process(recording, 1, "app");
  const std::vector<uint64_t> branches{function("a"), function("k_b"), 0x71,
                                       function("a"), function("a"),   0x2};
  Sample sample = RecordingBuilder::at(1, 1, function("a"), 1000);
  sample.branches = words(branches);
  sample.data_address = Address{function("table")};
  sample.weight = 30;
  sample.data_source = PERF_MEM_S(LVL, L2) | PERF_MEM_S(LVL, HIT) | PERF_MEM_S(SNOOP, HITM) |
                       PERF_MEM_S(TLB, L1) | PERF_MEM_S(TLB, L2) | PERF_MEM_S(TLB, MISS) |
                       PERF_MEM_S(LOCK, LOCKED);
  recording.records.sample(sample);
  const std::string file = save(recording);
  output_of(Words{"merge", file, "--keep", "branch,mem", "-o", path("all.pmill")} + symbols());
  for (const std::string& input : {file, path("all.pmill")}) {
    EXPECT_EQ(by(input, "symbol_from,symbol_to,mispredict,cycles"), (Sums{{"a k_b Y 7", 1}, {"a a N 0", 1}}));
    EXPECT_EQ(by(input, "sym", {"-b"}), (Sums{{"k_b", 1}, {"a", 1}}));
    EXPECT_EQ(by(input, "sym", {"--no-branch-stack"}), (Sums{{"a", 1000}}));
    EXPECT_EQ(by(input, "mem,symbol_daddr,snoop,tlb,locked", {"--mem-mode"}),
              (Sums{{"L2 hit table 0x4 HitM L1 or L2 miss Yes", 30}}));
  }
}

TEST_F(Reports, CountRepeatedBranchesByTheirOwnEndsFlagsAndProcess) {
  RecordingBuilder recording({event("cycles", basic_fields | PERF_SAMPLE_BRANCH_STACK)});
  start_process(recording, 1, "one");
  start_process(recording, 2, "two");
  const Words names{"a", "b", "c"};
  Sums expected;
  // Of up to 70 branches, which is more than are counted at a time.
  for (uint64_t number = 0; number < 500; ++number) {
    const int pid = 1 + static_cast<int>(number % 2);
    std::vector<uint64_t> branches;
    for (uint64_t index = 0; index < number % 71; ++index) {
      const auto [from, to, cycles] = std::tuple(names[index % 3], names[number % 3], index % 5);
      branches.insert(branches.end(), {function(from), function(to), cycles << 4});
      ++expected[fmt::format("{} {} {} {}", pid == 1 ? "one" : "two", from, to, cycles)];
    }
    Sample sample = RecordingBuilder::at(pid, 1 + number, function("a"));
    sample.branches = words(branches);
    recording.records.sample(sample);
  }
  EXPECT_EQ(by(save(recording), "comm,symbol_from,symbol_to,cycles"), expected);
}

TEST_F(Reports, FilterBranchesByWhereTheirSampleWasTaken) {
  RecordingBuilder recording({event("cycles", basic_fields | PERF_SAMPLE_BRANCH_STACK)});
  start_process(recording, 1, "app");
  const auto add = [&](uint64_t sampled, uint64_t from, uint64_t to) {
    const std::vector<uint64_t> branch{from, to, 0};
    Sample sample = RecordingBuilder::at(1, 1, sampled, 1000);
    sample.branches = words(branch);
    recording.records.sample(sample);
  };
  const uint64_t nowhere = 0x10;
  add(function("a"), function("a"), function("k_b"));
  add(function("a"), nowhere, function("c"));
  add(function("c"), function("c"), function("a"));
  add(function("c"), function("c"), nowhere);
  add(nowhere, function("c"), function("d"));
  const std::string file = save(recording);
  output_of(Words{"merge", file, "--keep", "branch", "-o", path("all.pmill")} + symbols());
  for (const std::string& input : {file, path("all.pmill")}) {
    EXPECT_EQ(by(input, "symbol_to", {"-b", "--symbols", "a"}), (Sums{{"k_b", 1}, {"c", 1}}));
    EXPECT_EQ(by(input, "symbol_to", {"-b", "--dsos", "[kernel.kallsyms]"}), Sums{});
    EXPECT_EQ(by(input, "symbol_to", {"-b", "--hide-unresolved"}), (Sums{{"k_b", 1}, {"a", 1}}));
    EXPECT_EQ(by(input, "sym", {"-b", "--symbol-filter", "k_"}), (Sums{{"k_b", 1}}));
  }
}

TEST_F(Reports, PrintTracepointsWithTheirOwnFormat) {
  const std::string format =
      "name: tick\nID: 9\nformat:\n\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
      "\tfield:int count;\toffset:4;\tsize:4;\tsigned:1;\n\nprint fmt: \"count=%d\", REC->count\n";
  RecordedEvent tick = event("", basic_fields | PERF_SAMPLE_RAW);
  std::tie(tick.attr.type, tick.attr.config) = std::pair(PERF_TYPE_TRACEPOINT, 9);
  RecordingBuilder recording({tick});
  recording.metadata.tracing_data = tracing_data_of("app", format);
  recording.set(Feature::tracing_data);
  for (const std::string& payload : {ByteWriter().put(9, 42, 0).bytes, ByteWriter().put(9).bytes}) {
    Sample sample = RecordingBuilder::at(1, 1, 0x10, payload.size());
    sample.raw = payload;
    recording.records.sample(sample);
  }
  EXPECT_THAT(text(save(recording), {}),
              HasSubstr("'app:tick'\n# Event count (approx.): 16\n#\n# Overhead  Trace output\n# ........  "
                        "............\n#\n    75.00%  count=42    \n    25.00%  N/A"));

  tick = event("", basic_fields | PERF_SAMPLE_RAW | PERF_SAMPLE_READ, {10});
  std::tie(tick.attr.type, tick.attr.config) = std::pair(PERF_TYPE_TRACEPOINT, 9);
  tick.attr.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID;
  RecordingBuilder led({tick, event("faults", basic_fields, {20})});
  led.metadata.tracing_data = recording.metadata.tracing_data;
  led.set(Feature::tracing_data);
  const std::vector<uint64_t> counters{1, 10, 5, 20};
  const std::string payload = ByteWriter().put(9, 42, 0).bytes;
  Sample sample = RecordingBuilder::at(1, 1, 0x10);
  std::tie(sample.raw, sample.counters) = std::pair(Bytes(payload), words(counters));
  led.records.sample(sample);
  EXPECT_EQ(by(save(led), "trace"), (Sums{{"app:tick count=42", 1}, {"faults count=42", 5}}));
}

TEST_F(Reports, SurviveATracepointsBrokenFormat) {
  RecordedEvent tick = event("app:tick", basic_fields | PERF_SAMPLE_RAW);
  std::tie(tick.attr.type, tick.attr.config) = std::pair(PERF_TYPE_TRACEPOINT, 9);
  const std::string payload = ByteWriter().put(9, 42, 0).bytes;
  const std::string listed = "[FAILED TO PARSE] count=42";
  for (const auto& [field, printed, shown] : std::vector<std::array<std::string, 3>>{
           {"int count", R"("%s", __print_flags(REC->absent, "|", { 1, "A" }))", listed},
           {"int count", R"("%s", __print_flags(REC->count, "|", { 1 / 0, "A" }))", listed},
           {"int count", R"("%d", 1 % (REC->count - 42))", listed},
           {"int count", R"("\"%d/0\"", REC->count / 2)", R"("21/0")"},
           {"int count", R"("%d", REC->count / (unsigned int)0x10)", "2"},
           {"char[\a count", R"("%d", REC->count)", "N/A"}}) {
    RecordingBuilder recording({tick});
    recording.metadata.tracing_data =
        tracing_data_of("app", fmt::format("name: tick\nID: 9\nformat:\n\tfield:unsigned short "
                                           "common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
                                           "\tfield:{};\toffset:4;\tsize:4;\tsigned:1;\n\n"
                                           "print fmt: {}",
                                           field, printed));
    recording.set(Feature::tracing_data);
    Sample sample = RecordingBuilder::at(1, 1, 0x10);
    sample.raw = payload;
    recording.records.sample(sample);
    EXPECT_EQ(by(save(recording), "trace"), (Sums{{shown, 1}}));
  }
}

TEST_F(Reports, ShowAnUnnamedDataAddressAndNotItsOffset) {
  RecordingBuilder recording({event("faults", basic_fields | PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC)});
  for (const uint64_t address : {0x1000, 0x2000}) {
    recording.map(1, address, 0x1000, "/table");
    Sample sample = RecordingBuilder::at(1, 1, 0x10);
    sample.data_address = Address{address};
    recording.records.sample(sample);
  }
  EXPECT_EQ(by(save(recording), "symbol_daddr", {"--mem-mode"}), (Sums{{"0x1000", 1}, {"0x2000", 1}}));
}

TEST_F(Reports, NameTheKernelsFunctionsInATracepoint) {
  RecordedEvent allocation = event("", basic_fields | PERF_SAMPLE_RAW);
  std::tie(allocation.attr.type, allocation.attr.config) = std::pair(PERF_TYPE_TRACEPOINT, 9);
  RecordingBuilder recording({allocation});
  recording.metadata.tracing_data = tracing_data_of(
      "app",
      "name: allocate\nID: 9\nformat:\n\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
      "\tfield:unsigned long site;\toffset:4;\tsize:8;\tsigned:0;\n\nprint fmt: \"at=%pS\", REC->site\n");
  recording.set(Feature::tracing_data);
  start_process(recording, 1, "app");
  for (const uint64_t site : {function("k_caller"), uint64_t{0x20}}) {
    const std::string payload = ByteWriter().put(9, site).bytes;
    Sample sample = RecordingBuilder::at(1, 1, 0x10);
    sample.raw = payload;
    recording.records.sample(sample);
  }
  EXPECT_EQ(by(save(recording), "trace"), (Sums{{"at=k_caller+0x4", 1}, {"at=0x20", 1}}));
}

TEST_F(Reports, LetExportPickTheSecondEventOfOneName) {
  RecordingBuilder recording({event("x", basic_fields, {1}), event("x", basic_fields, {2})});
  recording.sample(1, 1, 0x10, 3, 0);
  recording.sample(1, 1, 0x10, 5, 1);
  const std::string file = save(recording);
  EXPECT_THAT(run({"export", "-i", file}).messages, HasSubstr("--event picks another: x#2"));
  EXPECT_EQ(folded(file, {"--event", "x#2"}), (Sums{{":1;[unknown]", 5}}));
}

TEST_F(Reports, InJsonSpellAnOddNameAlikeInItsRowAndItsGraph) {
  RecordingBuilder recording({event("cycles", stack_fields)});
  start_process(recording, 1, "app");
  recording.stack(1, 1, {function("odd\x01\xff")});
  EXPECT_THAT(text(save(recording), {"--format", "json", "-s", "sym", "-g"}),
              ::testing::AllOf(HasSubstr(R"("symbol":"odd\u0001\ufffd")"),
                               HasSubstr(R"("frames":["odd\u0001\ufffd"])")));
}

TEST_F(Reports, KeepAHostileNameOneValueInEveryFormat) {
  RecordingBuilder recording({event("cycles", stack_fields)});
  start_process(recording, 1, "=x\n;\"<i>\x1b\xff");
  recording.stack(1, 1, {function("</script><b>;a,b 12")});
  const Words input = Words{"-i", save(recording)} + symbols();
  EXPECT_THAT(output_of(Words{"report", "-q", "-s", "comm", "-g", "none"} + input),
              HasSubstr(R"(=x\n;"<i>\x1b\xff)"));
  EXPECT_THAT(output_of(Words{"report", "--format", "csv", "-s", "comm,sym"} + input),
              HasSubstr(R"(,"'=x\n;""<i>\x1b\xff","</script><b>;a,b 12",)"));
  EXPECT_EQ(by(input[1], "comm"), (Sums{{"=x\n;\"<i>\x1b\xef\xbf\xbd", 1}}));
  EXPECT_EQ(output_of(Words{"export"} + input), R"(=x\n:"<i>\x1b\xff;</script><b>:a,b_12 1)"
                                                "\n");
  for (const Words& command :
       {Words{"export", "--format", "flamegraph"}, Words{"report", "--format", "html"}}) {
    const std::string page = output_of(command + input);
    for (const char* markup : {"<i>", "</script><b>", "\x1b", "\xff"})
      EXPECT_EQ(page.find(markup), std::string::npos) << markup;
  }
}

}  // namespace
}  // namespace perfmill::testing

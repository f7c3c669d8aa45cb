// Stored profiles and merging.
#include <nlohmann/json.hpp>
#include <ranges>

#include "core/base/subprocess.h"
#include "core/base/text.h"
#include "tests/support/fixture.h"
#include "tests/support/property.h"

namespace perfmill::testing {
namespace {

class Stored : public Fixture {
 protected:
  std::string merge(const Words& inputs, const std::string& name, const Words& options = {}) const {
    output_of(Words{"merge", "-o", path(name)} + inputs + options);
    return path(name);
  }
  const Words example{"-i", source_path("examples/perf.data"), "--symfs", source_path("examples/symfs")};
};

TEST_F(Stored, GiveEveryCommandTheSameRowsWithNoBinary) {
  const std::string stored =
      merge(example, "example.pmill", {"--keep", "time,srcline,address", "--label", "build=7"});
  for (const Words& command : {Words{"report"},
                               Words{"report", "--no-children", "-s", "pid,tgid,time,srcline", "-g",
                                     "fractal,address", "--time-quantum", "1s"},
                               Words{"report", "--format", "csv", "--max-stack", "3"}, Words{"export"},
                               Words{"export", "--format", "pprof"}, Words{"stat", "--by", "sym"}})
    EXPECT_TRUE(output_of(command + Words{"-i", stored}) == output_of(command + example)) << command.back();
  EXPECT_THAT(output_of({"report", "--header-only", "-i", stored}), HasSubstr("# label : build=7\n"));
}

TEST_F(Stored, WithInlineFramesGiveTheSameRowsWithAndWithoutThem) {
  const std::string stored = merge(example, "inline.pmill", {"--keep", "inline,srcline,address"});
  const std::string merged_again = merge({stored}, "again.pmill");
  for (const Words& command : {Words{"report"}, Words{"report", "-s", "srcline", "-g", "address"},
                               Words{"export", "--format", "pprof", "--lines", "--max-stack", "3"}})
    for (const Words& inlines : {Words{}, Words{"--inline"}, Words{"--no-inline"}})
      for (const std::string& file : {stored, merged_again})
        EXPECT_TRUE(output_of(command + inlines + Words{"-i", file}) ==
                    output_of(command + inlines + example))
            << fmt::format("{} {}", fmt::join(command + inlines, " "), file);
  EXPECT_TRUE(read_file(merge({stored}, "less.pmill", {"--no-inline"})) ==
              read_file(merge(example, "direct.pmill", {"--keep", "srcline,address", "--no-inline"})));
}

TEST_F(Stored, KeepFramePointerStacksAsTheyAreBesideUnwoundOnes) {
  RecordingBuilder chains({event("cycles", stack_fields)});
  start_process(chains, 1, "app");
  chains.stack(1, 1, functions("k_copy k_read k_entry read main"));
  RecordingBuilder dumps({event("cycles", stack_fields | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)});
  dumps.comm(2, "idle");
  const Words inputs = Words{"-i", save(chains), "-i", save(dumps, "dumps.data")} + symbols();
  const std::string stored = merge({merge(inputs, "both.pmill")}, "again.pmill");
  EXPECT_EQ(folded(stored, {"--max-stack", "2"}), (Sums{{"app;k_read;k_copy", 1}}));
}

TEST_F(Stored, KeepInAMergeWhatTheyAllHaveAndNeverLoseTheRestInPlace) {
  const Words more{"--keep", "srcline", "--time-quantum", "10ms", "--max-stack", "300"};
  const std::string week = merge(example, "week.pmill", more);
  const std::string twice = read_file(merge(example + example, "twice.pmill", more));
  run_tool({"gzip", "--keep", week});
  EXPECT_TRUE(read_file(merge(Words{week + ".gz"} + example, "unpacked.pmill")) == twice);
  EXPECT_TRUE(read_file(merge(Words{week} + example, "week.pmill")) == twice);

  const std::string plain = merge(example, "plain.pmill");
  const std::string lost = "week.pmill loses --keep srcline, --keep time, --max-stack 300 (for 127)";
  for (const char* redirected : {"-", "/dev/stdin", "/dev/fd/0", "/proc/self/fd/0"})
    EXPECT_THAT(
        run_process({"bash", "-c", R"("$0" merge "$1" -o "$2" <"$2")", program_path(), redirected, week})
            .errors,
        HasSubstr("name it as an input, and do not redirect it"));
  for (const char* script : {R"("$0" merge "$1" -o - >>"$1")", R"("$0" report -i "$1" >>"$1")"})
    EXPECT_THAT(run_process({"bash", "-c", script, program_path(), week}).errors,
                HasSubstr("cannot be redirected to it"));
  expect_refusal(run({"merge", week, plain, "-o", week}), lost);
  EXPECT_TRUE(read_file(week) == twice);
  EXPECT_THAT(run({"merge", week, plain, "-o", path("other.pmill")}).messages, HasSubstr(lost));
  expect_refusal(
      run({"report", "-i", merge({week}, "shallow.pmill", {"--max-stack", "127"}), "--max-stack", "128"}),
      "only to --max-stack 127");
}

TEST_F(Stored, LoseNothingWhenSeveralMergesAddToOneAtOnce) {
  const std::string one = merge(example, "one.pmill");
  const std::string total = merge(example, "total.pmill");
  run_tool({"bash", "-c",
            R"(for _ in {1..7}; do flock --shared "$1" "$0" merge "$1" "$2" -o "$1" & done; wait)",
            program_path(), total, one});
  EXPECT_EQ(sums(total, "comm"), sums(merge(Words(8, one), "eight.pmill"), "comm"));
}

TEST_F(Stored, AreReplacedOnlyByAMerge) {
  const std::string kept = merge(example, "kept.pmill");
  const std::string bytes = read_file(kept);
  run_tool({"gzip", "--keep", kept});
  for (const std::string& output : {kept, kept + ".gz"})
    expect_refusal(run(Words{"report", "-o", output} + example), "is a stored profile");
  EXPECT_TRUE(read_file(kept) == bytes);
}

TEST_F(Stored, ThatKeepLessThanUsualOrOnlyCountsMergeAsTheirInputsWould) {
  const Words less{"--max-stack", "2", "--no-inline", "--keep", "cpu"};
  const std::string small = merge(example, "small.pmill", less);
  const std::string counts = save("counts.csv", "400,,cycles,9,100.00,,\n");
  const std::string direct = read_file(merge(example + Words{counts}, "direct.pmill", less));
  const Outcome outcome = run({"merge", small, merge({counts}, "counts.pmill"), "-o", small});
  EXPECT_EQ(outcome.status, 0) << outcome.messages;
  EXPECT_TRUE(read_file(small) == direct);
  EXPECT_THAT(run(Words{"merge", small, "-o", path("more.pmill")} + example).messages,
              HasSubstr("perf.data loses --max-stack 127 (for 2), inline frames"));
}

TEST_F(Stored, AddUpClocksWhetherOrNotPerfGaveTheirUnit) {
  RecordedEvent clock = event("cpu-clock");
  clock.attr.type = PERF_TYPE_SOFTWARE;
  clock.attr.config = PERF_COUNT_SW_CPU_CLOCK;
  RecordingBuilder recording({clock});
  recording.sample(1, 1, 0x10, 5);
  const std::string counts = save("counts.csv", "4.00,msec,cpu-clock,9,100.00,,\n");
  EXPECT_EQ(sums(merge({save(recording), counts}, "both.pmill"), "comm"), (Sums{{":1", 5}}));
}

TEST_F(Stored, RefuseByNameWhatWasNotKept) {
  const std::string stored = merge(example, "example.pmill");
  expect_refusal(run({"report", "-i", stored, "-s", "cpu"}), "--keep cpu");
  expect_refusal(run({"report", "-i", stored, "-s", "srcline"}), "--keep srcline");
  expect_refusal(run({"report", "-i", stored, "--max-stack", "500"}), "only to --max-stack 127");
  expect_refusal(run({"report", "-i", stored, "--time", "1,2"}), "--time");
  expect_refusal(run({"merge", stored, "--keep", "colour", "-o", path("other")}), "unknown field 'colour'");
}

TEST_F(Stored, ThatAreDamagedOrNewerAreRefused) {
  const std::string bytes = read_file(merge(example, "example.pmill"));
  for (size_t place = 8; place < bytes.size(); place += 37) {
    std::string changed = bytes;
    changed[place] ^= 0x10;
    expect_refusal(run({"report", "-i", save("changed.pmill", changed)}),
                   place < 12 ? "upgrade perfmill" : "damaged");
    expect_refusal(run({"report", "-i", save("cut.pmill", bytes.substr(0, place))}), "damaged");
  }
}

// These files were written by the first release, and must never be made again.
TEST_F(Stored, OfVersion1StillOpenWhole) {
  const std::string stored = source_path("tests/data/version1.pmill");
  EXPECT_EQ(output_of({"export", "-i", stored}), read_file(source_path("tests/data/version1.folded")));
  EXPECT_EQ(output_of({"report", "-i", stored, "-s", "comm,pid,time,dso,sym,srcline", "--format", "csv"}),
            read_file(source_path("tests/data/version1.csv")));
  EXPECT_EQ(output_of({"stat", "-x,", "-i", stored}),
            "CPU0,400,,cycles,web,9,100.00,,\nCPU0,600,,instructions,web,9,100.00,1.50,insn per cycle\n");
  EXPECT_EQ(output_of({"export", "-i", merge({stored}, "again.pmill")}), output_of({"export", "-i", stored}));
  EXPECT_THAT(output_of({"report", "--header-only", "-i", stored}), HasSubstr("# label : release=0.1.0\n"));
}

TEST_F(Stored, MergeAssociativelyAndCommutatively) {
  for (const char* name : {"a", "b", "c", "k_d"}) function(name);
  check_property(15, [&] {
    Words parts;
    std::map<std::string, Sums> expected;
    for (const char* name : {"x", "y", "z"}) {
      const Words events = *rc::gen::element(Words{"cycles", "faults"}, Words{"faults", "cycles"});
      RecordingBuilder recording({event(events[0], stack_fields, {1}), event(events[1], stack_fields, {2})});
      const auto comm = *rc::gen::element<std::string>("one", "two");
      start_process(recording, 1, comm);
      for (int sample = pick(0, 30); sample >= 0; --sample) {
        Words stack(pick<size_t>(1, 4));
        for (std::string& frame : stack) frame = *rc::gen::element<std::string>("a", "b", "c", "k_d");
        const auto [which, period] = std::pair(pick(0U, 1U), pick<uint64_t>(1, 1'000'000'000'000));
        recording.stack(1, pick<uint64_t>(1, 9), functions(fmt::to_string(fmt::join(stack, " "))), period,
                        which);
        expected[events[which]][fmt::format("{};{}", comm, fmt::join(stack.rbegin(), stack.rend(), ";"))] +=
            period;
      }
      parts.push_back(merge({save(recording, name)}, name + std::string(".pmill"), symbols()));
    }
    const std::string left_first = merge({merge({parts[0], parts[1]}, "xy"), parts[2]}, "xy-z");
    RC_ASSERT(read_file(left_first) ==
              read_file(merge({parts[0], merge({parts[1], parts[2]}, "yz")}, "x-yz")));
    for (const std::string& merged : {left_first, merge({parts[2], path("x"), parts[1]}, "zxy", symbols())})
      for (const auto& [name, stacks] : expected) RC_ASSERT(folded(merged, {"--event", name}) == stacks);
  });
}

TEST_F(Stored, OfUnlikeRecordingsGiveTheSameInEitherOrder) {
  const auto with_branch = [&](const std::string& name, uint64_t branch_type) {
    RecordingBuilder recording({event("cycles", basic_fields | PERF_SAMPLE_BRANCH_STACK)});
    recording.metadata.events[0].attr.branch_sample_type = branch_type;
    const std::vector<uint64_t> entries{0x10, 0x20, 0, 0x30, 0x40, 0, 0x50, 0x60, 0};
    Sample sample = RecordingBuilder::at(1, 1, 0x10, 1);
    sample.branches = words(entries);
    recording.records.sample(sample);
    return save(recording, name);
  };
  constexpr uint64_t fields = basic_fields | PERF_SAMPLE_IDENTIFIER;
  RecordingBuilder grouped({event("cycles", fields, {1}), event("instructions", fields, {2})});
  grouped.metadata.groups = {{"pair", 0, 2}};
  grouped.set(Feature::group_description);
  for (const uint32_t member : {0, 1}) grouped.sample(1, 1, 0x10, 1, member);
  RecordingBuilder lone({event("instructions")});
  lone.sample(1, 1, 0x10);
  const auto merged = [&](const std::string& first, const std::string& second) {
    output_of({"merge", first, second, "--keep", "branch", "-o", path("both.pmill")});
    return path("both.pmill");
  };
  const std::string lbr = with_branch("lbr", PERF_SAMPLE_BRANCH_CALL_STACK);
  const std::string branches = with_branch("branches", PERF_SAMPLE_BRANCH_ANY);
  // Only the one has branches, so they are not the default.
  for (const auto& [first, second] : {std::pair(lbr, branches), {branches, lbr}})
    for (const Words& inputs : {Words{"-i", first, "-i", second}, Words{"-i", merged(first, second)}}) {
      EXPECT_THAT(output_of(Words{"report"} + inputs), HasSubstr("Samples: 2  of event"));
      const Outcome by_branch = run(Words{"report", "-b"} + inputs);
      EXPECT_THAT(by_branch.out, HasSubstr("Samples: 3  of event"));
      EXPECT_THAT(by_branch.messages, HasSubstr("inputs without branch stacks are left out"));
    }
  EXPECT_THAT(output_of({"report", "-i", merged(branches, save("counts.csv", "5,,cycles,100,100.00,,\n"))}),
              HasSubstr("Source Symbol"));
  for (const auto& [first, second] :
       {std::pair(save(grouped, "grouped"), save(lone)), {save(lone), path("grouped")}})
    EXPECT_THAT(output_of({"report", "-i", merged(first, second)}),
                HasSubstr("Samples: 2  of event 'instructions'"));
}

TEST_F(Stored, KeepTheGroupsThatNoInputBreaks) {
  constexpr uint64_t fields = basic_fields | PERF_SAMPLE_IDENTIFIER;
  const auto pairs = [&](const Words& names) {
    std::vector<RecordedEvent> events;
    for (const std::string& name : names) events.push_back(event(name, fields, {events.size() + 1}));
    RecordingBuilder recording(events);
    for (uint32_t leader = 0; leader < names.size(); leader += 2)
      recording.metadata.groups.push_back({"pair", leader, 2});
    recording.set(Feature::group_description);
    for (uint32_t member = 0; member < names.size(); ++member) recording.sample(1, 1, 0x10, 1, member);
    return save(recording, names.front());
  };
  const Words files{pairs({"a", "b", "e", "f"}), pairs({"x", "b", "c", "d", "e", "f"})};
  for (const auto& [first, second] : {std::pair(files[0], files[1]), {files[1], files[0]}}) {
    const std::string report = output_of({"report", "-i", first, "-i", second});
    for (const char* heading : {"event 'a'", "event 'b'", "event 'x'", "{ c, d }", "{ e, f }"})
      EXPECT_THAT(report, HasSubstr(heading));
  }
}

TEST_F(Stored, WithCountsThatCannotBeAveragedStillGiveTheirSamples) {
  RecordingBuilder recording;
  recording.sample(1, 1, 0x10);
  const std::string total = save("total.csv", "5,,cycles,100,100.00,,\n");
  const std::string interval = save("interval.csv", "1.000000000,5,,cycles,100,100.00,,\n");
  output_of({"merge", total, "-o", path("counts.pmill")});
  expect_refusal(run({"stat", "--by", "comm", "-i", path("counts.pmill")}), "--by needs samples");
  EXPECT_THAT(run({"report", "-i", path("counts.pmill")}).messages,
              HasSubstr("perfmill stat shows the counts"));
  output_of({"merge", total, interval, save(recording), "-o", path("all.pmill")});
  EXPECT_THAT(output_of({"report", "--format", "html", "-i", path("all.pmill")}),
              HasSubstr("The counts cannot be shown"));
}

TEST_F(Stored, WithoutBranchesOrTraceFieldsAreReportedByFunction) {
  RecordingBuilder branches({event("cycles", basic_fields | PERF_SAMPLE_BRANCH_STACK)});
  RecordingBuilder tracepoint({event("sched:sched_switch")});
  tracepoint.metadata.events[0].attr.type = PERF_TYPE_TRACEPOINT;
  for (RecordingBuilder* recording : {&tracepoint, &branches}) {
    start_process(*recording, 1, "app");
    recording->sample(1, 1, function("spin"));
    output_of(Words{"merge", save(*recording), "-o", path("plain.pmill")} + symbols());
    EXPECT_THAT(output_of({"report", "-i", path("plain.pmill")}),
                ::testing::ContainsRegex("100.00%  app .* spin"));
  }
  expect_refusal(run({"report", "-b", "-i", path("plain.pmill")}), "--keep branch");
}

TEST_F(Stored, PairFunctionsByNameAcrossRebuildsAndNeverOverflowSilently) {
  for (const auto& [name, start] : {std::pair("old", "1000"), {"new", "7000"}}) {
    RecordingBuilder recording;
    recording.map(1, 0, 0x10000, "//anon");
    recording.sample(1, 1, parse_number<uint64_t>(start, 16).value_or(0), uint64_t{1} << 62);
    save("root/tmp/perf-1.map", fmt::format("{} 10 work\n", start));
    merge({save(recording)}, name, {"--symfs", path("root")});
  }
  const std::string both = merge({path("old"), path("new")}, "both");
  EXPECT_EQ(output_of({"report", "-q", "-s", "sym", "-i", both}), "   100.00%  [.] work\n\n\n");
  expect_refusal(run({"merge", both, both, "-o", path("four")}), "does not fit in 64 bits");
  EXPECT_FALSE(exists(Path(path("four"))));
}

TEST_F(Stored, KeepTheirLabelsWhenTheyAreAddedTo) {
  const auto labels = [&] {
    const auto report =
        nlohmann::json::parse(output_of({"report", "-i", path("week.pmill"), "--format", "json"}));
    return report.at("inputs") |
           std::views::transform([](const nlohmann::json& input) { return input.at("labels").dump(); }) |
           std::ranges::to<Words>();
  };
  const std::string week = merge(example, "week.pmill", {"--label", "build=1"});
  merge(Words{"-i", week} + example, "week.pmill", {"--label", "build=2"});
  EXPECT_THAT(labels(), ElementsAre(R"({"build":"1"})", R"({"build":"2"})"));
  merge({week}, "week.pmill", {"--label", "build=3"});
  EXPECT_THAT(labels(), ElementsAre(R"({"build":"3"})", R"({"build":"3"})"));
}

TEST_F(Stored, WarnsOfARecordingThatItHasAlready) {
  const Words command{"merge", "-o", path("week.pmill"), source_path("examples/runs/run1.data")};
  EXPECT_THAT(run(command + Words{source_path("examples/runs/run2.data")}).messages, Not(HasSubstr("twice")));
  EXPECT_THAT(run(command + Words{path("week.pmill")}).messages, HasSubstr("run1.data counts twice"));
  const Words add{"merge", "-o", path("week.pmill"), path("week.pmill")};
  for (const std::string& file : {source_path("examples/runs/run3.data").native(),
                                  save("counts.csv", "5,,page-faults,1234567,100.00,,\n")}) {
    EXPECT_THAT(run(add + Words{file}).messages, Not(HasSubstr("twice")));
    EXPECT_THAT(run(add + Words{file}).messages, HasSubstr(file + " counts twice"));
  }
}

TEST_F(Stored, WithoutSamplesStillKeepTheirOptionsForWhatIsAdded) {
  RecordingBuilder idle;
  idle.comm(1, "idle");
  const std::string week = merge({save(idle)}, "week.pmill", {"--keep", "time", "--max-stack", "2"});
  merge(Words{week} + example, "week.pmill");
  const Words report{"report", "-q", "-s", "time"};
  EXPECT_EQ(output_of(report + Words{"-i", week}), output_of(report + example));
  expect_refusal(run({"merge", week, "-o", week, "--keep", "inline", "--no-inline"}), "--no-inline");
}

TEST_F(Stored, ApplyTimeOnlyToWhatIsAddedAndFailOnlyForNewDamage) {
  RecordingBuilder recording;
  recording.comm(1, "app");
  for (const uint64_t second : {1, 2, 3}) recording.sample(1, second * 1'000'000'000, 0x10, second);
  const std::string bytes = recording.file();
  const std::string week = path("week.pmill");
  output_of({"merge", save("cut.data", bytes.substr(0, bytes.size() - 1)), "-o", week}, 3);
  const uint64_t before = sums(week, "comm", {}, "period", 3).at("app");
  const Outcome outcome = run({"merge", week, save(recording), "--time", "1.5,2.5", "-o", week});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.messages, HasSubstr("already in " + week));
  EXPECT_EQ(sums(week, "comm", {}, "period", 3), (Sums{{"app", before + 2}}));
}

}  // namespace
}  // namespace perfmill::testing

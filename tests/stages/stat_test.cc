#include "core/base/text.h"
#include "tests/support/fixture.h"
#include "tests/support/stat_builder.h"

namespace perfmill::testing {
namespace {

class Stat : public Fixture {
 protected:
  std::string separated(RecordingBuilder& recording, const Words& options = {}) const {
    return output_of(Words{"stat", "-x,", "report", "-i", save(recording)} + options);
  }
  std::string of_text(const std::string& text, const Words& options = {}) const {
    return output_of(Words{"stat", "-x,", "-i", save("stat.txt", text)} + options);
  }

  static void add_three_cgroups(StatBuilder& recording) {
    uint64_t index = 0;
    for (const uint64_t value :
         {3'958'116'522L, 6'722'650'929L, 1'132'741L, 571'743L, 4'007'799'935L, 6'793'181'523L})
      recording.count(index++, value);
    recording.end_round(1'000'000'000);
  }
  const Words three_blocks{"cycles", "instructions", "cycles", "instructions", "cycles", "instructions"};
};

TEST_F(Stat, AnIdleRunIsAZeroButOneThatGotNoCounterIsLeftOut) {
  const auto mean_with = [&](const std::string& line) {
    return of_text("600,,faults,1000,100.00,,\n", {"-i", save("other.txt", line)});
  };
  EXPECT_EQ(mean_with("<not counted>,,faults,0,100.00,,\n"), "300,,faults,100.00%,500,100.00,,\n");
  EXPECT_EQ(mean_with("<not counted>,,faults,0,0.00,,\n"), "600,,faults,0.00%,1000,100.00,,\n");
  EXPECT_THAT(
      run({"stat", "-i", path("stat.txt"), "-i", save("other.txt", "7,,cs,1000,100.00,,\n")}).messages,
      HasSubstr("only some of the runs have cs, faults"));
}

TEST_F(Stat, AnEventOfSomeCpusKeepsToThose) {
  for (const char* text :
       {"CPU0,20,,cpu_core/cycles/,1000,100.00,,\nCPU1,10,,cpu_atom/cycles/,1000,100.00,,\n",
        "S0,4,20,,cycles,1000,100.00,,\nS0,1,10,,uncore/reads/,1000,100.00,,\n"})
    EXPECT_EQ(of_text(text), text);
}

TEST_F(Stat, EachCgroupHasItsOwnDenominator) {
  StatBuilder recording(three_blocks, {"perf", "stat", "record", "-a", "-e", "cycles,instructions",
                                       "--for-each-cgroup", "A,B,C", "--", "make", "-G", "x"});
  add_three_cgroups(recording);
  const std::string expected =
      "3958116522,,cycles,A,1000,100.00,,\n6722650929,,instructions,A,1000,100.00,1.70,insn per cycle\n"
      "1132741,,cycles,B,1000,100.00,,\n571743,,instructions,B,1000,100.00,0.50,insn per cycle\n"
      "4007799935,,cycles,C,1000,100.00,,\n6793181523,,instructions,C,1000,100.00,1.69,insn per cycle\n";
  EXPECT_EQ(separated(recording, {"--shards", "5"}), expected);
  EXPECT_THAT(
      output_of({"stat", "-i", save(recording)}),
      HasSubstr("            571743      instructions                     B #    0.50  insn per cycle"));
  EXPECT_THAT(output_of({"stat", "--format", "json", "-i", save(recording)}),
              HasSubstr(R"("elapsed":1000000000})"));
  EXPECT_THAT(output_of({"stat", "--format", "json", "-i", save("text", expected)}),
              HasSubstr(R"("elapsed":null})"));
  EXPECT_EQ(output_of({"stat", "-x,", "-i", save("piped", recording.pipe())}), expected);
  output_of({"merge", save(recording), "-o", path("stat.pmill")});
  EXPECT_EQ(output_of({"stat", "-x,", "-i", path("stat.pmill")}), expected);
  EXPECT_EQ(of_text(expected), expected);
  EXPECT_EQ(of_text(output_of({"stat", "-j", "-i", save(recording)})), expected);

  recording.metadata.command_line = {"perf",      "stat",  "-ae", "cycles,instructions",
                                     "-G",        "A,A",   "-e",  "cycles,instructions,cycles,instructions",
                                     "-GB,B,C,C", "record"};
  EXPECT_EQ(separated(recording), expected);
  // perf spreads the lone name, and then goes on from the second event.
  recording.metadata.command_line = {"perf",       "stat",  "-e", "cycles,instructions",
                                     "-G",         "A",     "-e", "cycles,instructions,cycles,instructions",
                                     "-G,B,B,C,C", "record"};
  EXPECT_EQ(separated(recording), expected);
}

TEST_F(Stat, ADiesRepeatedEventStaysApartWhileItsCachesAddUp) {
  const auto line = [](const char* id, int count, const char* name) {
    return fmt::format("{},4,{},,{},9,100.00,,\n", id, count, name);
  };
  EXPECT_THAT(of_text(line("S0-D0", 1000, "cycles") + line("S0-D0", 2000, "instructions") +
                      line("S0-D0", 1000, "cycles") + line("S0-D0", 5, "branches")),
              HasSubstr("S0-D0,4,2000,,instructions,9,100.00,2.00,"));
  EXPECT_THAT(of_text(line("S0-D0-L3-ID0", 1000, "cycles") + line("S0-D0-L3-ID1", 500, "cycles")),
              StartsWith("S0-D0,8,1500,,cycles"));
}

TEST_F(Stat, RatesAreInTheEventsUnitAndRunsMustAgreeOnIt) {
  const std::string clock =
      "1000.00,msec,task-clock:u,9,100.00,,\n4000000000,ns,duration_time:u,9,100.00,,\n";
  const std::string shown = of_text(clock + "12.34,Joules,energy:u,9,100.00,,\n");
  EXPECT_THAT(shown, HasSubstr("12.340,/sec"));
  EXPECT_THAT(shown, HasSubstr("0.250,CPUs utilized"));
  expect_refusal(run({"stat", "-i", save("first", "5.00,MiB,reads,9,100.00,,\n"), "-i",
                      save("second", "5.00,KiB,reads,9,100.00,,\n")}),
                 "count reads in different units");
}

TEST_F(Stat, CgroupsOfAPatternAreNumbered) {
  StatBuilder recording(three_blocks, {"perf", "stat", "record", "--for-each-cgroup=^web.*"});
  add_three_cgroups(recording);
  const Outcome outcome = run({"stat", "-x,", "-i", save(recording)});
  EXPECT_THAT(outcome.out, HasSubstr("instructions,cgroup#2,1000,100.00,0.50,"));
  EXPECT_THAT(outcome.messages, HasSubstr("its 3 cgroups are numbered"));
}

TEST_F(Stat, ShowsPerfsTableAndMetrics) {
  StatBuilder recording({"task-clock", "cs", "cycles", "instructions", "stalled-cycles-backend", "branches",
                         "branch-misses", "instructions:u", "cache-misses", "bus-cycles"},
                        {"demo"});
  uint64_t index = 0;
  for (const uint64_t value : {500'000'000, 2500, 1'000'000'000, 2'000'000'000, 400'000'000, 1000, 15, 77})
    recording.count(index++, value);
  recording.count(2, 100'000'000, 1, 1000, 200);
  recording.count(8, 0, 0, 1000, 0);
  recording.end_round(1'000'000'000);
  EXPECT_EQ(
      output_of({"stat", "-i", save(recording)}),
      "\n Performance counter stats for 'demo':\n\n"
      "            500.00 msec task-clock                       #    0.500 CPUs utilized          \n"
      "              2500      cs                               #    5.000 K/sec                  \n"
      "        1500000000      cycles                           #    3.000 GHz                      "
      "(60.00%)\n"
      "        2000000000      instructions                     #    1.33  insn per cycle         \n"
      "                                                         #    0.20  stalled cycles per insn\n"
      "         400000000      stalled-cycles-backend           #   26.67% backend cycles idle    \n"
      "              1000      branches                         #    2.000 K/sec                  \n"
      "                15      branch-misses                    #    1.50% of all branches        \n"
      "                77      instructions:u                                                     \n"
      "     <not counted>      cache-misses                                                         (0.00%)\n"
      "   <not supported>      bus-cycles                                                         \n"
      "\n       1.000000000 seconds time elapsed\n\n");
  EXPECT_THAT(output_of({"stat", "--format", "json", "-i", save(recording)}),
              HasSubstr(R"("event":"cs","cgroup":null,"status":"counted","count":2500,)"));
}

TEST_F(Stat, GivesCacheAndTransactionFigures) {
  const std::string text = of_text(
      "1000,,cycles,9,100.00\n400,,cpu/cycles-t/,9,100.00\n300,,cpu/cycles-ct/,9,100.00\n8,,cpu/tx-start/"
      ",9,100.00\n"
      "200,,LLC-loads,9,100.00\n50,,LLC-load-misses,9,100.00\n");
  for (const char* figure : {"40.00,transactional cycles", "10.00,aborted cycles", "50,cycles / transaction",
                             "25.00,of all LL-cache accesses"})
    EXPECT_THAT(text, HasSubstr(figure));
}

TEST_F(Stat, RefusesTextThatASpreadsheetHasChanged) {
  const std::string good = "5,,cs,9,100.00\n7,,cycles,9,100.00\n";
  expect_refusal(run({"stat", "-i", save("a.txt", good + "#DIV/0!,,branches,9,100.00\n")}), "line 3");
  expect_refusal(run({"stat", "-i", save("b.txt", good + "0.5,sec,task-clock,9,100.00\n")}),
                 "task-clock in 'sec'");
  for (const char* line :
       {R"("886,928",,branches,9,100.00)", R"(7,,branches,"1,886,928",100.00)",
        R"(7,,branches,"512,034",100,,)", R"(7,,branches,pod,"512,345",100,,)", "12.345,,branches,9,100.00"})
    expect_refusal(run({"stat", "-i", save("c.txt", good + line + '\n')}), "thousands separators");
  EXPECT_THAT(output_of({"stat", "-i",
                         save("d.txt", good + R"("12,34",msec,task-clock,12340000,100,"1,998",CPUs utilized)"
                                              "\n")}),
              HasSubstr("1.998 CPUs utilized"));
}

TEST_F(Stat, IntervalsAreDifferencesOverTheRealInterval) {
  StatBuilder recording({"task-clock"}, {"demo"}, 1, 100);
  recording.count(0, 50'000'000, 0, 100, 100);
  recording.end_round(100'000'000);
  recording.count(0, 60'000'000, 0, 200, 150);
  recording.end_round(140'000'000);
  EXPECT_EQ(separated(recording),
            "0.100000000,50.00,msec,task-clock,100,100.00,0.500,CPUs "
            "utilized\n0.140000000,20.00,msec,task-clock,50,50.00,0.500,CPUs utilized\n");
}

TEST_F(Stat, AggregatesByTopologyAndSumsTheCpusThatCounted) {
  StatBuilder recording({"cs"}, {"demo"}, 4);
  recording.metadata.perf_version = "6.1.187";
  recording.count(0, 1, 0);
  recording.count(0, 0, 1, 0, 0);
  recording.count(0, 4, 2);
  recording.count(0, 8, 3, 1000, 1000, 1);
  recording.end_round(1);
  const std::string per_core =
      "S0-D0-C0,2,1,,cs,1000,100.00,,\nS0-D0-C1,1,4,,cs,1000,100.00,,\nS1-D0-C0,1,8,,cs,1000,100.00,,\n";
  const std::string per_socket = "S0,3,5,,cs,2000,100.00,,\nS1,1,8,,cs,1000,100.00,,\n";
  EXPECT_EQ(separated(recording), per_core);
  EXPECT_EQ(separated(recording, {"--per-core"}), per_core);
  EXPECT_EQ(separated(recording, {"--per-socket"}), per_socket);
  EXPECT_THAT(separated(recording, {"--per-die"}), StartsWith("S0-D0,3,5,"));
  EXPECT_THAT(separated(recording, {"--per-node"}), StartsWith("N0,3,5,"));
  EXPECT_THAT(separated(recording, {"-A"}), HasSubstr("\nCPU1,<not counted>,,cs,"));
  EXPECT_EQ(separated(recording, {"--per-thread"}),
            "first-thread-7,5,,cs,2000,100.00,,\nother-thread-8,8,,cs,1000,100.00,,\n");
  EXPECT_EQ(of_text(per_core, {"--per-socket"}), per_socket);
  expect_refusal(run({"stat", "-A", "-i", save("stat.txt", per_core)}), "cannot give counts per CPU");

  StatBuilder of_a_task({"cs"}, {"perf", "stat"});
  of_a_task.count(0, 5, -1);
  for (const char* option : {"-A", "--per-socket"})
    expect_refusal(run({"stat", option, "-i", save(of_a_task)}), "that needs perf stat record -a");
}

// As perf writes it: with no features, and here with 6.1's number for --per-thread.
TEST_F(Stat, ReadsAPipeThatSaysNothingOfItself) {
  RecordingBuilder pipe({event("cycles", 0, {1})});
  pipe.metadata.features.reset();
  RecordWriter& out = pipe.records;
  out.record(RecordType::thread_map, 0,
             out.body().put(uint64_t{1}, uint64_t{7}).put_text("only-thread").bytes);
  out.record(RecordType::cpu_map, 0, out.body().put(uint64_t{0}).bytes);
  out.record(RecordType::stat_config, 0, out.body().put(uint64_t{1}, uint64_t{0}, uint64_t{5}).bytes);
  out.record(RecordType::stat, 0,
             out.body().put(uint64_t{1}, -1, 0, uint64_t{42}, uint64_t{9}, uint64_t{9}).bytes);
  EXPECT_THAT(output_of({"stat", "-x,", "-i", save("piped", pipe.pipe())}),
              StartsWith("only-thread-7,42,,cycles"));
}

TEST_F(Stat, WarnsIfOnlySomeRunsGiveAnElapsedTime) {
  const std::string busy = save("busy", "60.20,msec,task-clock,60200000,100.00,0.534,CPUs utilized\n");
  const std::string idle = save("idle", "1.25,msec,task-clock,1250000,100.00,0.000,CPUs utilized\n");
  EXPECT_EQ(run({"stat", "-i", busy, "-i", busy}).messages, "");
  EXPECT_THAT(run({"stat", "-i", busy, "-i", idle}).messages, HasSubstr("some runs give no elapsed time"));
}

TEST_F(Stat, SeveralInputsAreRunsWithAMeanAndSpread) {
  const std::string expected = "100,,cs,5.77%,9,100.00,,\n";
  EXPECT_EQ(of_text("90,,cs,9,100.00,,\n",
                    {"-i", save("b", "100,,cs,9,100.00,,\n"), "-i", save("c", "110;;cs;9;100,00;;\n")}),
            expected);
  EXPECT_EQ(of_text("# started on Monday\n90,,cs,9,100.00,,\n# started on "
                    "Tuesday\n100,,cs,9,100.00,,\n110,,cs,9,100.00,,\n"),
            expected);
}

TEST_F(Stat, TextAsPeopleSaveItGivesTheSameResult) {
  const std::string clean =
      "1.50,msec,task-clock,1500000,100.00,0.500,CPUs "
      "utilized\n3000,,cpu/event=0x3c,umask=1/,750000,50.00,2.000,M/sec\n<not "
      "supported>,,cycles,0,100.00,,\n";
  EXPECT_EQ(of_text(clean), clean);
  for (
      const char* saved :
      {"\xef\xbb\xbf# started on Sat\r\n\r\nresult: 1,2,3\r\n1,50;msec;task-clock;1500000;100,00;0,500;CPUs "
       "utilized\r\n3000;;cpu/event=0x3c,umask=1/;750000;50,00;;\r\n"
       ";;;;;0,3;stalled cycles per insn\r\n<not supported>;;cycles;0;100,00;;",
       "1,50,msec,task-clock,3,10%,1500000,100,00,0,500,CPUs "
       "utilized\n3000,,cpu/event=0x3c,umask=1/,0,00%,750000,50,00,,\n<not supported>,,cycles,0,100,00,,\n",
       "1.50 @@ msec @@ task-clock @@ 1500000 @@ 100.00 @@ 0.500 @@ CPUs utilized\n3000 @@  @@ "
       "cpu/event=0x3c,umask=1/ @@ 750000 @@ 50.00 @@  @@ \n<not supported> @@  @@ cycles @@ 0 @@ 100.00 @@  "
       "@@ \n",
       "1.50 msec task-clock 1500000 100.00 0.500 CPUs utilized\n3000  cpu/event=0x3c,umask=1/ 750000 50.00  "
       "\n<not supported>  cycles 0 100.00  \n",
       "1.5,msec,task-clock,1500000,100,0.5,CPUs "
       "utilized\n3000,,\"cpu/event=0x3c,umask=1/\",750000,50,2,M/sec\n<not supported>,,cycles,0,100,,\n",
       R"(done{"counter-value" : "1,500000", "unit" : "msec", "event" : "task-clock [software]", "event-runtime" : 1500000, "pcnt-running" : 100,00, "metric-value" : "0,500000", "metric-unit" : "CPUs utilized"}
              {"counter-value" : "3000.000000", "unit" : "", "event" : "cpu/event=0x3c,umask=1/", "event-runtime" : 750000, "pcnt-running" : 50.00, "metric-value" : 0.0, "metric-unit" : "null"}
              {"counter-value" : "<not supported>", "unit" : "", "event" : "cycles", "event-runtime" : 0, "pcnt-running" : 100.00})"})
    EXPECT_EQ(of_text(saved), clean) << saved;
}

TEST_F(Stat, TextMayRepeatEventsBeASummaryOrHaveTheSeparatorInAName) {
  const std::string two_groups =
      "1,,cs,9,100.00,,\n2,,faults,9,100.00,,\n3,,cs,9,100.00,,\n4,,faults,9,100.00,,\n5,,migrations,9,100."
      "00,,\n";
  EXPECT_EQ(of_text(two_groups), two_groups);
  EXPECT_EQ(of_text("         summary,7,,cs,9,100.00,,\n"), "7,,cs,9,100.00,,\n");
  EXPECT_EQ(of_text("w-1,x-42,7,,cs,9,100.00,,\n"), "w-1_x-42,7,,cs,9,100.00,,\n");
  // perf has cut 1,97 off at its comma.
  EXPECT_EQ(of_text("800,88;msec;task-clock;9;100,00;1;CPUs utilized\n"),
            "800.88,msec,task-clock,9,100.00,,\n");
}

TEST_F(Stat, AppendedRunsWithOtherEventsKeepTheirOwnClocks) {
  const std::string first =
      "10.00,msec,task-clock,10000000,100.00,0.500,CPUs utilized\n100,,cs,10000000,100.00,,\n";
  const std::string clock = "40.00,msec,task-clock,40000000,100.00,0.500,CPUs utilized\n";
  const std::string faults = "800,,faults,40010000,100.00,,\n";
  for (const std::string& second : {clock + faults, faults + clock}) {
    EXPECT_EQ(of_text(first + second), of_text(fmt::format("{}# started on Monday\n{}", first, second)));
    EXPECT_THAT(of_text(first + second), HasSubstr("40010000,100.00,20.000,K/sec"));
  }
}

TEST_F(Stat, AppendedRunsSplitAtTheirStartThoughOnlyOneCgroupsTimeDiffers) {
  const auto counts = [](int db_time) {
    return fmt::format("5,,cs,web,1000,100.00,,\n7,,cs,db,{},100.00,,\n", db_time);
  };
  EXPECT_EQ(of_text(counts(1000) + counts(3000)),
            of_text(counts(1000) + "# started on Monday\n" + counts(3000)));
}

TEST_F(Stat, TimesSplitNeitherARepeatedListNorAMarkedRunNorAnEventThatSeldomRan) {
  const auto counts = [](int cs_time, int faults_time) {
    return fmt::format("5,,cs,{},100.00,,\n7,,faults,{},100.00,,\n", cs_time, faults_time);
  };
  const std::string mark = "# started on Monday\n";
  const std::string drifting = counts(1000, 1000) + counts(985, 975) + counts(970, 970);
  EXPECT_EQ(of_text(drifting),
            of_text(counts(1000, 1000) + mark + counts(985, 975) + mark + counts(970, 970)));
  const std::string with_another_list = of_text(drifting + "9,,cs,500,100.00,,\n");
  EXPECT_EQ(std::ranges::count(with_another_list, '\n'), 2) << with_another_list;

  const std::string twice = counts(1000, 1000) + "6,,cs,950,100.00,,\n";
  EXPECT_EQ(of_text(mark + twice), twice);
  const std::string seldom = "5,,cycles,1249,0.12,,\n7,,faults,1000000,100.00,,\n6,,cycles,751,0.08,,\n";
  EXPECT_EQ(of_text(seldom), seldom);
}

TEST_F(Stat, AppendedRunsPerThreadMayHaveOtherThreadsInAnyOrder) {
  const auto counts = [](int first, int second) {
    return fmt::format(
        "w-{0},30,,cs,9,100.00,,\nw-{1},10,,cs,9,100.00,,\n"
        "w-{1},500,ns,duration_time,500,100.00,,\nw-{0},500,ns,duration_time,500,100.00,,\n",
        first, second);
  };
  EXPECT_EQ(of_text(counts(1, 2) + counts(2, 1) + counts(3, 4), {"--total"}),
            "40,,cs,0.00%,18,100.00,,\n500,ns,duration_time,0.00%,500,100.00,,\n");
}

TEST_F(Stat, TellsAppendedRunsFromLaterIntervalsAndFromASummary) {
  const std::string short_runs =
      "0.200000000,50.00,msec,task-clock,50000000,100.00,0.050,CPUs utilized\n"
      "0.202000000,50.00,msec,task-clock,50000000,100.00,0.050,CPUs utilized\n";
  EXPECT_THAT(of_text(short_runs),
              ::testing::MatchesRegex(" *0.201000000,50.00,[^\n]*,0.249,CPUs utilized\n"));

  const std::string intervals = "1.000000000,5,,cs,100,100.00,,\n2.000000000,7,,cs,200,100.00,,\n";
  EXPECT_EQ(of_text(intervals + "12,,cs,300,100.00,,\n"), of_text(intervals));
  EXPECT_EQ(of_text(intervals + "summary,99,,cs,900,100.00,,\n"), of_text(intervals));
  expect_refusal(run({"stat", "-i", save("mixed", intervals + "99,,cs,900,100.00,,\n")}),
                 "only one has intervals");
}

TEST_F(Stat, AProgramsOutputNeitherHidesACountNorPassesForOne) {
  const std::string counts = "5,,cycles,9,100.00,,\n7,,cs,9,100.00,,\n";
  for (const std::string& unfinished : {std::string("#####"), std::string(20'000, '.')})
    expect_refusal(run({"stat", "-i", save("joined", unfinished + counts)}),
                   "line 1: it names the event cycles");
  EXPECT_EQ(of_text("1,sort,quick,1000,12.5\n100,alice,london,34,72\n1.250,,,5,600\n" + counts), counts);
  for (const char* own : {"memcpy 4096 12.50 cycles", "12:30:45.123::main::start", "1|20|3.25||done",
                          "id1,,alice,30", "8 threads run_1 1000 12.50 cycles"})
    EXPECT_EQ(of_text(own + ('\n' + counts)), counts) << own;
  EXPECT_EQ(of_text("## 1: perf stat -e cs,cycles,faults\n" + counts), counts);
}

TEST_F(Stat, AppendedRunsMayEachHaveTheirOwnForm) {
  const std::string json =
      R"({"counter-value" : "9.000000", "unit" : "", "event" : "r1a", "event-runtime" : 9, "pcnt-running" : 100.00})";
  const std::string as_one_form =
      of_text("3,,r1a,9,100.00,,\n4,,r1a,9,100.00,,\n8,,r1a,9,100.00,,\n9,,r1a,9,100.00,,\n");
  EXPECT_THAT(as_one_form, StartsWith("6,,r1a,"));
  EXPECT_EQ(of_text("3,,r1a,9,100.00,,\n4,,r1a,9,100.00,,\n8;;r1a;9;100.00;;\n" + json), as_one_form);
}

TEST_F(Stat, KnowsTheElapsedTimeOfARecordingWithNoCommandLine) {
  StatBuilder recording({"cycles"}, {});
  recording.count(0, 5);
  recording.end_round(2'000'000'000);
  EXPECT_THAT(output_of({"stat", "-i", save("piped", recording.pipe())}),
              HasSubstr("2.000000000 seconds time elapsed"));
}

TEST_F(Stat, CountsTerabytesInBytes) {
  const std::string text = "20000000000000,Bytes,llc_misses.mem_read,9,100.00,,\n";
  EXPECT_EQ(of_text(text), text);
}

TEST_F(Stat, ACgroupGoesToTheEventsThatItsOptionReached) {
  const auto cgroups = [&](const Words& options) {
    StatBuilder recording({"cs", "faults", "cycles"}, Words{"perf", "stat", "record"} + options);
    for (uint64_t event = 0; event < 3; ++event) recording.count(event, 5);
    recording.end_round(1000);
    const std::string text = output_of({"stat", "-x,", "-i", save(recording)});
    return split(text, ",web,").size() - 1;
  };
  EXPECT_EQ(cgroups({"-e", "cs", "-G", "web"}), 3);
  EXPECT_EQ(cgroups({"-e", "cs", "-G", "web", "-ad"}), 1);
  EXPECT_EQ(cgroups({"--det", "-e", "cs", "--cgr", "web"}), 1);
  EXPECT_EQ(cgroups({"--interval-p", "100", "-e", "cs,faults,cycles", "-G", "web"}), 3);
  EXPECT_EQ(cgroups({"-e", "mem:0x1000/8:w,faults", "-G", "web", "-e", "cycles"}), 2);
}

TEST_F(Stat, AClockThatWasRenamedStillGivesRates) {
  const std::string text =
      "10.00,msec,clk,10000000,100.00,0.500,CPUs utilized\n100,,cs,10000000,100.00,10.000,K/sec\n";
  EXPECT_EQ(of_text(text), text);
}

TEST_F(Stat, AMergeInPlaceKeepsCountsThatCanBeShown) {
  output_of({"merge", save("plain", "5,,cs,9,100.00,,\n"), "-o", path("all.pmill")});
  expect_refusal(run({"merge", path("all.pmill"), save("timed", "1.000000000,5,,cs,9,100.00,,\n"), "-o",
                      path("all.pmill")}),
                 "only one has intervals");
  EXPECT_EQ(output_of({"stat", "-x,", "-i", path("all.pmill")}), "5,,cs,9,100.00,,\n");
}

TEST_F(Stat, RunsMayGiveAClockInMillisecondsOrNanosecondsButNoOtherEventInTwoUnits) {
  const std::string in_msec = save("msec.csv", "1.00,msec,task-clock,9,100.00,,\n");
  const std::string in_ns = save("ns.csv", "3000000,,task-clock,9,100.00,,\n");
  EXPECT_THAT(output_of({"stat", "-x", ",", "-i", in_msec, "-i", in_ns}),
              ::testing::StartsWith("2.00,msec,"));
  EXPECT_THAT(output_of({"stat", "-x", ",", "-i", in_ns, "-i", in_msec}),
              ::testing::StartsWith("2.00,msec,"));
  expect_refusal(run({"stat", "-i", save("a.csv", "1.00,Joules,power/energy-pkg/,9,100.00,,\n"), "-i",
                      save("b.csv", "5,,power/energy-pkg/,9,100.00,,\n")}),
                 "different units");
}

TEST_F(Stat, AMetricRestsOnTheRunsThatHaveBothOfItsCounts) {
  const std::string both = save(
      "both.csv", "1000.00,msec,task-clock,9,100.00,1.000,CPUs utilized\n3000000000,,cycles,9,100.00,,\n");
  const std::string clock =
      save("clock.csv", "100.00,msec,task-clock,9,100.00,,\n<not counted>,,cycles,0,0.00,,\n");
  const std::string other_clock =
      save("other.csv", "500.00,msec,cpu-clock,9,100.00,0.250,CPUs utilized\n750000000,,cycles,9,100.00,,\n");
  EXPECT_THAT(output_of({"stat", "-i", both, "-i", clock}),
              ::testing::AllOf(HasSubstr("3.000 GHz"), HasSubstr("1.000 CPUs")));
  for (const auto& [first, second] : {std::pair(both, other_clock), {other_clock, both}})
    EXPECT_THAT(output_of({"stat", "-i", first, "-i", second}),
                ::testing::AllOf(HasSubstr("2.500 GHz"), HasSubstr("1.000 CPUs"), HasSubstr("0.250 CPUs")));
}

TEST_F(Stat, TakesTimesFromTheRunsThatCountedAndRefusesUnlikeIntervals) {
  EXPECT_THAT(output_of({"stat", "-x", ",", "-i", save("a", "<not counted>,,cs,0,0.00,,\n"), "-i",
                         save("b", "5,,cs,90,100.00,,\n")}),
              HasSubstr(",90,100.00"));
  const auto every = [&](double seconds) {
    return save(fmt::to_string(seconds),
                fmt::format("{:.9f},5,,cs,9,100.00,,\n{:.9f},5,,cs,9,100.00,,\n", seconds, 2 * seconds));
  };
  EXPECT_THAT(output_of({"stat", "-x", ",", "-i", every(0.2), "-i", every(0.21)}),
              HasSubstr("0.205000000,5,"));
  expect_refusal(run({"stat", "-i", every(0.2), "-i", every(0.5)}), "intervals of 500 ms");
  EXPECT_EQ(run({"stat", "-i", save("short", "0.050000000,5,,cs,9,100.00,,\n"), "-i", every(0.2)}).status, 0);
  expect_refusal(run({"stat", "-i", save("long", "0.500000000,5,,cs,9,100.00,,\n"), "-i", every(0.2)}),
                 "intervals of 500 ms");
}

TEST_F(Stat, OfSamplesGivesNoUtilisationForASliceByTheLengthOfTheWhole) {
  const Words example{"stat", "-i", source_path("examples/perf.data")};
  EXPECT_THAT(output_of(example), HasSubstr("CPUs utilized"));
  EXPECT_THAT(output_of(example + Words{"--by", "time"}), Not(HasSubstr("CPUs utilized")));
  expect_refusal(run(example + Words{"--by", "cgroup"}), "perf record --all-cgroups");
  expect_refusal(run({"stat", "-i", save("by.json", output_of(example + Words{"--by", "sym", "-j"}))}),
                 "it is from perfmill stat --by");
}

TEST_F(Stat, OfSamplesKeepsItsUtilisationWhereTimeCutsAnInputOut) {
  const auto recorded = [&](uint64_t second) {
    RecordingBuilder recording({event("cpu-clock")});
    recording.sample(1, second * 1'000'000'000, 0x10, 500'000'000);
    recording.metadata.first_sample = Timestamp{second * 1'000'000'000};
    recording.metadata.last_sample = Timestamp{(second + 1) * 1'000'000'000};
    recording.set(Feature::sample_time);
    return save(recording, fmt::format("{}.data", second));
  };
  const Words inputs{"-i", recorded(1), "-i", recorded(5), "--time", "0,3"};
  EXPECT_THAT(output_of(Words{"stat"} + inputs), HasSubstr("0.500 CPUs utilized"));
  output_of(Words{"merge", "-o", path("cut.pmill")} + inputs);
  EXPECT_THAT(output_of({"stat", "-i", path("cut.pmill")}), HasSubstr("0.500 CPUs utilized"));
}

TEST_F(Stat, OfSamplesLabelsAGroupWhoseKeyHasNoText) {
  RecordingBuilder recording({event("cycles")});
  recording.sample(1, 1, 0x10, 10);
  EXPECT_THAT(output_of({"stat", "-x,", "--by", "srcfile", "-i", save(recording)}),
              StartsWith("[unknown],10,"));
}

TEST_F(Stat, OfSamplesGivesNoMetricForAnEventThatSomeRecordingsLack) {
  RecordingBuilder both({event("cycles", basic_fields, {1}), event("instructions", basic_fields, {2})});
  both.sample(1, 1, 0x10, 10, 0);
  both.sample(1, 1, 0x10, 20, 1);
  RecordingBuilder cycles({event("cycles")});
  cycles.sample(1, 1, 0x10, 10);
  const std::string file = save(both);
  EXPECT_THAT(output_of({"stat", "-i", file, "-i", file}), HasSubstr("2.00  insn per cycle"));
  const Outcome uneven = run({"stat", "-i", file, "-i", save(cycles, "cycles.data")});
  EXPECT_THAT(uneven.out, ::testing::AllOf(HasSubstr(" 20      instructions"), Not(HasSubstr("per cycle"))));
  EXPECT_THAT(uneven.messages, HasSubstr("only 1 of 2 recordings sampled instructions"));
}

TEST_F(Stat, KeepsTheCountsAndTheSamplesOfAMergedProfileApart) {
  RecordingBuilder recording({event("cycles")});
  recording.sample(1, 1, 0x10, 10);
  output_of({"merge", save(recording),
             save("counts.csv", "8,,instructions,9,100.00,,\n4,,cpu/cycles/,9,100.00,,\n"), "-o",
             path("both.pmill")});
  const Outcome counts = run({"stat", "-i", path("both.pmill")});
  EXPECT_THAT(counts.out, HasSubstr("2.00  insn per cycle"));
  EXPECT_THAT(counts.messages, HasSubstr("without the samples"));
  EXPECT_THAT(output_of({"stat", "--by", "comm", "-i", path("both.pmill")}),
              ::testing::AllOf(HasSubstr(" 10      cycles"), Not(HasSubstr("instructions"))));
  output_of({"merge", path("counts.csv"), save(recording), "-o", path("counts-first.pmill")});
  const Words grouped{"report", "--group", "--percent-limit", "5", "-i"};
  EXPECT_EQ(output_of(grouped + Words{path("counts-first.pmill")}),
            output_of(grouped + Words{save(recording)}));
}

TEST_F(Stat, MetricsOfAMergedProfilePairAlikeInAnyOrder) {
  const auto recorded = [&](const std::string& name, bool has_counts, bool only_user) {
    StatBuilder counts({"cycles", "instructions"}, {"perf", "stat"});
    RecordingBuilder samples({event("cycles")});
    for (RecordedEvent& each : counts.metadata.events)
      if (only_user) each.attr.set(AttrFlag::exclude_kernel);
    for (const uint64_t index : {0, 1}) counts.count(index, 100 << index);
    counts.end_round(1000);
    samples.sample(1, 1, 0x10);
    return save(has_counts ? counts : samples, name);
  };
  Words inputs{recorded("a", true, true), recorded("b", false, false), recorded("c", true, false)};
  do {
    output_of({"merge", inputs[0], inputs[1], "-o", path("both.pmill")});
    EXPECT_THAT(output_of({"stat", "-i", path("both.pmill")}), HasSubstr("2.00  insn per cycle"))
        << inputs[0] << inputs[1];
  } while (std::ranges::next_permutation(inputs).found);
}

TEST_F(Stat, AmbiguousTextIsRefusedWithItsLine) {
  expect_refusal(run({"stat", "-i", save("a", "5::cs:9:100.00::\n7::cycles:u:9:100.00::\n")}),
                 "line 2: 'u' may be a cgroup or part of the event");
  expect_refusal(run({"stat", "-i", save("b", "5,,cs,9,100.00,,\n\nworking...7,,cycles,9,100.00,,\n")}),
                 "line 3: it names the event cycles");
  expect_refusal(run({"stat", "-i", save("cut", "5,,cs,9,100.00,,\n65,,sched:sched_switch,489")}),
                 "line 2: it names the event sched:sched_switch");
  expect_refusal(run({"stat", "-i", save("c", " Performance counter stats for 'ls':\n")}),
                 "perf stat's table for people");
  expect_refusal(run({"stat", "--format", "json", "-x,"}),
                 "--format cannot be combined with --field-separator");
}

TEST_F(Stat, OfSamplesGivesEachGroupItsMetricsAndMarksThinOnes) {
  RecordingBuilder recording({event("cycles", basic_fields, {1}), event("instructions", basic_fields, {2})});
  recording.comm(1, "busy");
  recording.comm(2, "rare");
  for (uint64_t time = 1; time <= 101; ++time) {
    recording.sample(time == 101 ? 2 : 1, time, 0x10, 10, 0);
    recording.sample(time == 101 ? 2 : 1, time, 0x10, time == 101 ? 5 : 25, 1);
  }
  const std::string table = output_of({"stat", "--by", "comm", "-i", save(recording)});
  EXPECT_THAT(table,
              ::testing::ContainsRegex(
                  " busy:\n[^\n]*\n +2500 +instructions +# +2.50  insn per cycle +\\(100 samples\\)\n"));
  EXPECT_THAT(table,
              ::testing::ContainsRegex("#~ +0.50  insn per cycle +\\(1 samples; too few for this ratio\\)"));
  EXPECT_THAT(output_of({"stat", "--by", "comm", "--format", "csv", "-i", save(recording)}),
              HasSubstr("\nrare,instructions,counted,5,1,,1,true,0.5,insn per cycle,,,\n"));
}

}  // namespace
}  // namespace perfmill::testing

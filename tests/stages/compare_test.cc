// diff and gate.
#include <nlohmann/json.hpp>

#include "core/base/text.h"
#include "stages/views/jit_names.h"
#include "tests/support/fixture.h"

namespace perfmill::testing {
namespace {

class Comparing : public Fixture {
 protected:
  // Stacks are innermost first, and each has that many samples of period 1.
  std::string profile(const std::string& name, const Sums& stacks, const std::string& event_name = "cycles") {
    RecordingBuilder recording({event(event_name, stack_fields)});
    start_process(recording, 1, "app");
    for (const auto& [stack, samples] : stacks)
      for (uint64_t sample = 0; sample < samples; ++sample) recording.stack(1, 1, functions(stack));
    return save(recording, name);
  }

  Outcome gate(const std::vector<Sums>& old_runs, const std::vector<Sums>& new_runs,
               const Words& options = {}) {
    Words command{"gate", "--old"};
    for (const Sums& stacks : old_runs)
      command.push_back(profile(fmt::format("run{}", command.size()), stacks));
    command.emplace_back("--new");
    for (const Sums& stacks : new_runs)
      command.push_back(profile(fmt::format("run{}", command.size()), stacks));
    return run(command + options + symbols());
  }

  static std::vector<Sums> thrice(const Sums& stacks) { return {stacks, stacks, stacks}; }
  const Sums usual{{"hash parse main", 2000},
                   {"hash print main", 2000},
                   {"sort main", 3000},
                   {"copy main", 3000},
                   {"k_irq", 500}};
};

TEST_F(Comparing, DiffLinksEqualRowsAndAddsEmptyOnes) {
  const Sums shared{{"s1", 1}, {"s2", 1}, {"s3", 1}, {"s4", 1}, {"s5", 1}};
  Sums first{{"a1", 1}, {"a2", 1}, {"a3", 1}, {"a4", 1}, {"a5", 1}};
  Sums second{{"b1", 1}, {"b2", 1}, {"b3", 1}, {"b4", 1}, {"b4 caller", 1}};
  for (Sums* own : {&first, &second}) own->insert(shared.begin(), shared.end());
  const Words command{"diff", profile("first", first), profile("second", second), "--format", "json"};
  const nlohmann::json rows = nlohmann::json::parse(output_of(command + symbols())).at("rows");
  EXPECT_EQ(rows.size(), 14U);
  EXPECT_EQ(std::ranges::count_if(
                rows, [](const auto& row) { return row.at("samples_0") == 1 && row.at("samples_1") == 1; }),
            5);
}

TEST_F(Comparing, DiffGivesNoEventTwoCounterparts) {
  constexpr uint64_t fields = basic_fields | PERF_SAMPLE_IDENTIFIER;
  RecordingBuilder both({event("cycles:k", fields, {1}), event("cycles:u", fields, {2})});
  both.metadata.events[1].attr = both.metadata.events[0].attr;
  both.sample(1, 1, 0x10, 5, 0);
  both.sample(1, 1, 0x10, 7, 1);
  const auto table_against = [&](const std::string& name) {
    RecordingBuilder one({event(name)});
    one.metadata.events[0].attr.config = both.metadata.events[0].attr.config;
    one.sample(1, 1, 0x10, 9);
    Sums periods;
    const Words command{"diff", save(both, "old"), save(one, "new"), "--format", "json"};
    for (const nlohmann::json rows = nlohmann::json::parse(output_of(command)).at("rows");
         const auto& row : rows) {
      periods[row.at("event")] = row.at("period_1");
      EXPECT_EQ(row.at("delta_1").is_null(), row.at("period_1") == 0);
    }
    return periods;
  };
  EXPECT_EQ(table_against("cycles:u"), (Sums{{"cycles:k", 0}, {"cycles:u", 9}}));
  EXPECT_EQ(table_against("cycles:p"), (Sums{{"cycles:k", 9}, {"cycles:u", 0}}));
  expect_refusal(run({"diff", "-q", path("old"), path("new"), "--format", "flamegraph", "-e", "cycles:u"}),
                 "new has no event cycles:u");
}

TEST_F(Comparing, DiffPairsEventsInAnyOrderOfMergingAndSaysWhatItLeavesOut) {
  const Words parts{profile("user", {{"hash", 2}}, "cycles:u"),
                    profile("precise", {{"hash", 3}}, "cycles:p")};
  for (const Words& order : {parts, Words{parts[1], parts[0]}}) {
    output_of(Words{"merge", "-o", path("both")} + order);
    const Outcome outcome = run({"diff", profile("old", {{"hash", 1}}), path("both"), "--format", "json"});
    EXPECT_EQ(nlohmann::json::parse(outcome.out).at("rows").at(0).at("period_1"), 3);
    EXPECT_THAT(outcome.messages,
                AllOf(HasSubstr("cycles:p of " + path("both") + " is compared with cycles\n"),
                      HasSubstr("cycles:u of " + path("both") + " is left out")));
  }
}

TEST_F(Comparing, CsvWithNoRowsKeepsItsHeading) {
  const std::string file = profile("run", {{"main", 1}});
  for (const Words& command : {Words{"diff", file, file}, Words{"stat", "--by", "sym", "-i", file}}) {
    const std::string full = output_of(command + Words{"--format", "csv"});
    EXPECT_THAT(full, HasSubstr("symbol"));
    EXPECT_EQ(output_of(command + Words{"--format", "csv", "--comms", "absent"}),
              full.substr(0, full.find('\n') + 1));
  }
}

TEST_F(Comparing, TheGateTakesSharesOfAllSamplesEvenUnderAFilter) {
  const Outcome outcome = gate(thrice({{"hot", 200}, {"cold", 800}}), thrice({{"hot", 800}, {"cold", 200}}),
                               {"--metric", "share", "-S", "hot", "--format", "json"});
  EXPECT_EQ(outcome.status, 1);
  const nlohmann::json hot = nlohmann::json::parse(outcome.out).at("functions").at(0);
  EXPECT_NEAR(hot.at("old_mean").get<double>(), 20, 1e-9);
  EXPECT_NEAR(hot.at("new_mean").get<double>(), 80, 1e-9);
}

TEST_F(Comparing, DiffComputesAndSortsAsPerfDoes) {
  const Words files{profile("old", {{"grows", 20}, {"shrinks", 70}, {"goes", 10}}),
                    profile("new", {{"grows", 90}, {"shrinks", 80}, {"comes", 30}})};
  const auto diff = [&](const Words& options) {
    return output_of(Words{"diff", "-s", "sym"} + files + options + symbols());
  };
  EXPECT_EQ(diff({}),
            "# Event 'cycles'\n#\n# Baseline  Delta Abs  Symbol     \n# ........  .........  ...........\n#\n"
            "    70.00%    -30.00%  [.] shrinks\n    20.00%    +25.00%  [.] grows\n              +15.00%  "
            "[.] comes\n    10.00%             [.] goes\n");
  EXPECT_EQ(diff({"-q", "-c", "delta", "-b"}),
            "    20.00%  +25.00%  [.] grows\n    70.00%  -30.00%  [.] shrinks\n");
  EXPECT_THAT(diff({"-q", "-c", "ratio"}),
              StartsWith("    20.00%        4.500000  [.] grows\n    70.00%        1.142857  [.] shrinks\n   "
                         "                    N/A  [.] comes\n"));
  EXPECT_THAT(diff({"-q", "-c", "wdiff:2,1", "-o", "0"}),
              StartsWith("    70.00%             -60  [.] shrinks\n"));
  EXPECT_THAT(diff({"-q", "-t", ","}), ::testing::ContainsRegex("^70\\.00 *,-30\\.00%"));
  EXPECT_THAT(diff({"-q", "-t", ",", "-c", "ratio"}), StartsWith("20.00   ,      4.500000,[.] grows\n"));
  EXPECT_THAT(diff({"-q", "-p"}), ::testing::ContainsRegex("\n +0 +\\+15\\.00% +30  \\[\\.\\] comes\n"));
  EXPECT_THAT(diff({"-s", "comm,sym", "-C", "app"}), HasSubstr("# Baseline  Delta Abs  Symbol"));
  EXPECT_THAT(diff({files[0]}), HasSubstr("# Baseline/0  Delta Abs/1  Delta Abs/2  Symbol"));
  EXPECT_THAT(diff({"--format", "csv"}), HasSubstr("\ncycles,20,20,100,90,90,200,25,grows,,user\n"));
  EXPECT_THAT(output_of(Words{"diff", "--format", "flamegraph"} + files + symbols()),
              AllOf(HasSubstr("<title>grows (90 cycles, 45.00%, +25.00 points)</title>"),
                    HasSubstr("too narrow to draw: 10.00% of the baseline, and 0.00% now")));
  expect_refusal(run({"diff", "-q", files[0], profile("other", {{"a", 1}}, "faults")}),
                 "has none of the events");
}

TEST_F(Comparing, DiffTakesMeansPerRecordingInEveryMethodThatUsesPeriods) {
  const Words inputs{profile("first", {{"hash", 20}}), profile("second", {{"hash", 41}})};
  output_of(Words{"merge", "-o", path("both")} + inputs + symbols());
  const Words diff =
      Words{
          "diff", "-q", "-F", "-s", "sym", "--per-recording", path("both"), profile("new", {{"hash", 61}})} +
      symbols();
  EXPECT_THAT(output_of(diff + Words{"-c", "ratio"}),
              AllOf(HasSubstr(" 2.000000 "), HasSubstr(" (61 / 1) / (61 / 2) ")));
  EXPECT_THAT(output_of(diff + Words{"-c", "wdiff:2,3"}),
              AllOf(HasSubstr(" 123 "), HasSubstr(" (61 * 3) - (30 * 2) ")));
  EXPECT_THAT(output_of(diff + Words{"-p"}), HasSubstr("100.00%              30 "));
  EXPECT_THAT(run({"diff", "-c", "ratio", path("both"), path("new")}).messages, HasSubstr("unequal numbers"));
}

TEST_F(Comparing, GateNamesARegressionAndThePathThatGrew) {
  Sums slower = usual;
  slower["hash print main"] += 600;
  const Outcome outcome = gate(thrice(usual), thrice(slower));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out,
              ::testing::ContainsRegex("Regressed:\n  hash  \\+15.0% \\(\\+1[01].[0-9]% to "
                                       "\\+1[89].[0-9]%\\)\n      grew most in: main > print > hash\n"));
  EXPECT_EQ(nlohmann::json::parse(gate(thrice(usual), thrice(slower), {"--format", "json"}).out)
                .at("functions")
                .at(0)
                .at("verdict"),
            "regressed");
  EXPECT_THAT(gate(thrice(usual), thrice(slower), {"--format", "junit"}).out, HasSubstr(R"(failures="1")"));
  EXPECT_THAT(gate(thrice(usual), thrice(slower), {"--format", "markdown"}).out,
              HasSubstr("| <code>hash</code> | **regressed** | +15.0% ("));
  EXPECT_EQ(gate(thrice(usual), thrice(slower), {"--ignore", "^hash$"}).status, 0);
  EXPECT_EQ(gate(thrice(usual), thrice(slower), {"--fail-above", "20"}).status, 0);
}

TEST_F(Comparing, GateJudgesWhatItsOptionsSay) {
  const auto status_with = [&](const std::string& stack, uint64_t samples, const Words& options) {
    Sums before = usual;
    before.insert({{"tiny main", 20}, {"small main", 200}});
    Sums after = before;
    after[stack] = samples;
    return gate(thrice(before), thrice(after), options).status;
  };
  EXPECT_EQ(status_with("k_irq", 2000, {}), 0);
  EXPECT_EQ(status_with("k_irq", 2000, {"--kernel"}), 1);
  EXPECT_EQ(status_with("tiny main", 90, {}), 0);
  EXPECT_EQ(status_with("tiny main", 90, {"--min-samples", "50"}), 1);
  EXPECT_EQ(status_with("small main", 225, {}), 0);
  EXPECT_EQ(status_with("small main", 225, {"--confidence", "0.5"}), 1);
}

TEST_F(Comparing, DiffMatchesAFunctionAcrossBinariesUnlessTheyAreAKey) {
  Words command{"diff", "-q", "-c", "ratio"};
  for (const int pid : {1, 2}) {
    RecordingBuilder recording;
    start_process(recording, pid, "app");
    recording.sample(pid, 1, function("spin"), static_cast<uint64_t>(pid));
    command.push_back(save(recording, fmt::format("build{}", pid)));
  }
  EXPECT_THAT(output_of(command + Words{"-s", "sym"} + symbols({1, 2})), HasSubstr("2.000000  [.] spin"));
  EXPECT_THAT(output_of(command + symbols({1, 2})), HasSubstr("N/A"));
}

TEST_F(Comparing, GatePassesARenameKernelNoiseAndANoisyFunction) {
  Sums changed = usual;
  changed.erase("sort main");
  changed["quick_sort main"] = 3000;
  changed["k_irq"] = 2000;
  std::vector<Sums> runs = thrice(changed);
  runs[0]["copy main"] = 6000;
  const Outcome outcome = gate(thrice(usual), runs);
  EXPECT_EQ(outcome.status, 0) << outcome.out;
  EXPECT_THAT(outcome.out, ::testing::ContainsRegex("Too noisy.*\n  copy  \\+33.3% .*or more would show"));
}

TEST_F(Comparing, GatePassesARenameThatOnlyTheLastOfItsOldRunsHas) {
  Sums renamed = usual;
  renamed["quick_sort main"] = renamed.extract("sort main").mapped();
  std::vector<Sums> old_runs(12, usual);
  old_runs.push_back(renamed);
  EXPECT_EQ(gate(old_runs, thrice(renamed)).status, 0);
  renamed["quick_sort main"] *= 2;
  EXPECT_THAT(gate(old_runs, thrice(renamed)).out, HasSubstr("Regressed:\n  main  +"));
}

TEST_F(Comparing, GateKeepsAFunctionThatComesAndGoesApartFromItsCaller) {
  std::vector<Sums> old_runs = thrice(usual);
  Sums slower = usual;
  slower["sort main"] = slower["sort main"] * 7 / 5;
  std::vector<Sums> new_runs = thrice(slower);
  old_runs[1]["collect sort main"] = new_runs[1]["collect sort main"] = 2000;
  EXPECT_THAT(gate(old_runs, new_runs).out, HasSubstr("Regressed:\n  sort  +40.0%"));
}

TEST_F(Comparing, GateCatchesAUniformSlowdownUnlessItJudgesShares) {
  Sums slower = usual;
  for (auto& [stack, samples] : slower) samples += samples / 8;
  EXPECT_THAT(gate({usual}, {slower}).out,
              HasSubstr("Slower overall: the median function changed by +12.5%"));
  EXPECT_EQ(gate({usual}, {slower}).status, 1);
  EXPECT_EQ(gate({{{"work", 900}, {"helper work", 100}}}, {{{"work", 1080}, {"renamed work", 120}}}).status,
            1);
  EXPECT_EQ(gate(thrice(usual), thrice(slower), {"--metric", "share"}).status, 0);
}

TEST_F(Comparing, GateJudgesSmallFunctionsTogether) {
  Sums before = usual;
  Sums after = usual;
  for (int helper = 0; helper < 20; ++helper) {
    before[fmt::format("helper{} main", helper)] = 30;
    after[fmt::format("helper{} main", helper)] = helper == 7 ? 99 : 87;
  }
  EXPECT_THAT(gate(thrice(before), thrice(after)).out,
              ::testing::ContainsRegex(
                  "Regressed:\n  \\[small functions\\]  \\+192.0% .*\n      grew most in: main > helper7\n"));
  EXPECT_EQ(gate(thrice(before), thrice(after), {"--ignore", "small functions"}).status, 0);
  EXPECT_EQ(gate(thrice(before), thrice(after), {"--ignore", "func"}).status, 1);
}

TEST_F(Comparing, GateIsNotBlindedByOneVerySlowRun) {
  Sums slower = usual;
  slower["sort main"] *= 2;
  std::vector<Sums> runs = thrice(slower);
  runs[1]["sort main"] *= 4;
  const Outcome outcome = gate(thrice(usual), runs);
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, ::testing::ContainsRegex("  sort  \\+100.0% .* without its slowest run"));
  runs[0] = usual;
  EXPECT_THAT(gate(thrice(usual), runs).out, ::testing::ContainsRegex("^PASS.*\nIn doubt"));
  EXPECT_THAT(gate(thrice(usual), runs, {"--format", "junit"}).out,
              HasSubstr(R"(<skipped message="In doubt)"));
}

TEST_F(Comparing, GateIsNotBlindedByOneVerySlowOldRun) {
  const auto with_sort = [&](uint64_t samples) {
    Sums stacks = usual;
    stacks["sort main"] = samples;
    return stacks;
  };
  std::vector<Sums> old_runs(9, usual);
  old_runs[1] = with_sort(6000);
  EXPECT_THAT(gate(old_runs, thrice(with_sort(3900))).out,
              ::testing::ContainsRegex("Regressed:\n  sort  \\+30.0% [^\n]* against 8 of the old runs"));
  EXPECT_EQ(gate(old_runs, thrice(usual)).status, 0);
  // Among few, it may be the other of two speeds.
  EXPECT_EQ(gate({usual, usual, usual, with_sort(3900)}, thrice(with_sort(3900))).status, 0);
}

TEST_F(Comparing, GateNamesTheNewFunctionThatItsCallerAnswersFor) {
  Sums more = usual;
  more["check verify main"] = 700;
  EXPECT_THAT(gate(thrice(usual), thrice(more)).out,
              HasSubstr("  main  from 0 to 700\n      grew most in: main > verify > check\n"));
}

TEST_F(Comparing, GatePassesInliningThatNoStackShowsButNothingBeyondIt) {
  const auto inlined = [](uint64_t middle, uint64_t other) {
    return thrice({{"middle", middle}, {"other", other}});
  };
  const std::vector<Sums> before = thrice({{"leaf", 1000}, {"middle", 1000}, {"other", 1000}});
  EXPECT_THAT(
      gate(before, inlined(2000, 1000)).out,
      ::testing::ContainsRegex("^PASS.*by \\+0.0%.*\nIn doubt.*as with inlining:\n  middle  \\+100.0%"));
  EXPECT_EQ(gate(before, inlined(2500, 1000)).status, 1);
  EXPECT_EQ(gate(before, inlined(2000, 1500)).status, 1);
  EXPECT_EQ(gate(before, thrice({{"leaf", 5}, {"middle", 2000}, {"other", 1000}})).status, 0);
  EXPECT_EQ(gate(before, inlined(1650, 1650), {"--fail-above", "20"}).status, 1);
  // A function excuses no other if it only got faster, was renamed, or had gone from the last old runs.
  std::vector<Sums> nights = before;
  nights.append_range(inlined(1000, 1000));
  EXPECT_EQ(gate(nights, inlined(1300, 1000)).status, 1);
  EXPECT_EQ(gate(before, thrice({{"leaf", 300}, {"middle", 1500}, {"other", 1000}})).status, 1);
  EXPECT_EQ(gate(before, thrice({{"twig", 1000}, {"middle", 1500}, {"other", 1000}})).status, 1);
}

TEST_F(Comparing, GateFailsTheWholeOnlyBeyondTheNoiseOfItsRuns) {
  const auto runs = [](std::initializer_list<uint64_t> paces) {
    std::vector<Sums> made;
    for (const uint64_t pace : paces) made.push_back({{"a", pace}, {"b", pace}, {"c", pace}});
    return made;
  };
  EXPECT_THAT(gate(runs({180, 200, 220}), runs({200, 220, 240})).out,
              ::testing::ContainsRegex("^PASS.*\\+10.0%, which is within the runs' noise\nIn doubt"));
  EXPECT_THAT(gate(runs({198, 200, 202}), runs({218, 220, 222})).out,
              ::testing::ContainsRegex("^FAIL: 0 of 3 .*\nSlower overall"));
  EXPECT_EQ(gate(runs({198, 202}), runs({220})).status, 1);
}

TEST_F(Comparing, GatePassesAFunctionThatWasSplitOffButNoNewWorkBeyondIt) {
  const std::vector<Sums> before = thrice({{"parse", 4000}, {"other", 1000}, {"rare", 4}});
  const auto with = [&](uint64_t parse, const std::string& name, uint64_t samples) {
    Sums stacks{{"parse", parse}, {"other", 1000}, {"rare", 4}};
    stacks[name] += samples;
    return thrice(stacks);
  };
  EXPECT_THAT(gate(before, with(3000, "helper", 1000)).out,
              ::testing::ContainsRegex("^PASS.*by \\+0.0%.*\nIn doubt.*saved elsewhere"));
  EXPECT_EQ(gate(before, with(3000, "helper", 1500)).status, 1);
  EXPECT_EQ(gate(before, with(3000, "helper", 1000), {"--metric", "share"}).status, 1);
  EXPECT_EQ(gate(before, with(3000, "rare", 1000)).status, 1);
  EXPECT_EQ(gate(before, with(3500, "helper", 500)).status, 1);
  EXPECT_THAT(gate(thrice({{"parse", 10'000}, {"other", 1000}}),
                   thrice({{"parse", 5000}, {"helper", 5000}, {"other", 1100}}))
                  .out,
              HasSubstr("Regressed:\n  other  +10.0%"));
}

TEST_F(Comparing, GateDoubtsNumberedRegionsThatChangedPlacesButFailsOneThatGrew) {
  const auto regions = [](uint64_t first, uint64_t second, uint64_t other = 5000) {
    return thrice({{"main._omp_fn.0 main", first}, {"main._omp_fn.1 main", second}, {"other main", other}});
  };
  EXPECT_THAT(gate(regions(5000, 1000), regions(1000, 5000)).out,
              ::testing::ContainsRegex("^PASS.*In doubt"));
  EXPECT_THAT(gate(regions(5000, 1000), regions(5000, 1300, 3000)).out,
              HasSubstr("Regressed:\n  main._omp_fn.1  +30.0%"));
}

TEST_F(Comparing, GateSaysWhenRunsSpendMuchLongerInTheKernel) {
  Sums slower = usual;
  slower["k_irq"] += 300;
  EXPECT_THAT(gate(thrice(usual), thrice(slower)).out, Not(HasSubstr("kernel")));
  slower["k_read main"] = 1800;
  for (const char* format : {"text", "markdown", "junit"}) {
    const Outcome outcome = gate(thrice(usual), thrice(slower), {"--format", format});
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.out,
                ::testing::AllOf(HasSubstr("the kernel added 20.0% to a run"), Not(HasSubstr("doubt"))));
  }
  EXPECT_THAT(gate(thrice(usual), {usual, slower, usual}).out, Not(HasSubstr("kernel")));
}

TEST(JitNames, LastAcrossTiersLinesAndCheckouts) {
  for (const auto& [given, lasting] : std::map<std::string, std::string>{
           {"JS:*'parse /ci/new/app.js:12:15", "JS:parse app.js"},
           {"JS:o*open file:///my work/app.mjs:3:1", "JS:open app.mjs"},
           {"JS:~wrap node:internal/util:1:1", "JS:wrap node:internal/util"},
           {"JS:+ /ci/app.js:3:5", "JS: app.js:3:5"},
           {"JS:^GET /users/list /ci/app.js:9:1", "JS:GET /users/list app.js"},
           {"LazyCompile:^get size /app.js:7", "LazyCompile:get size app.js"},
           {"JS:wasm-function[0]-0-liftoff", "JS:wasm-function[0]-0"},
           {"JS:", "JS:"},
           {"[JIT] block in parse@/ci/old/app.rb:12", "[JIT] block in parse@app.rb:12"},
           {"[JIT] parse@/ci/old/app.rb:12", "[JIT] parse@app.rb"},
           {"TRACE-3${closure}$9", "TRACE${closure}$9"},
           {"TRACE-7$Tree::walk$31", "TRACE$Tree::walk"},
           {"TRACE-2$/ci/old/app.php$3", "TRACE$app.php"},
           {"julia_step_2_131", "julia_step_2"},
           {"py::Tree.walk:/ci/old/tree.py", "py::Tree.walk:tree.py"},
           {"int32 [app] Program::Sum(int32[])[OptimizedTier1]", "int32 [app] Program::Sum(int32[])"},
           {"int[] Sorter.sort(int[])", "int[] Sorter.sort(int[])"}})
    EXPECT_EQ(lasting_jit_name(given), lasting);
}

TEST_F(Comparing, GateFollowsAJitsFunctionToAnotherLine) {
  const std::vector<Sums> before = thrice({{"JS:*parse:1:5", 1000}, {"JS:*print:2:5", 3000}});
  const std::vector<Sums> after =
      thrice({{"JS:*parse:2:5", 1200}, {"JS:^parse:2:5", 300}, {"JS:*print:3:5", 2500}});
  EXPECT_THAT(gate(before, after).out, HasSubstr("Regressed:\n  JS:parse  +50.0%"));
  EXPECT_EQ(gate(before, after, {"--ignore", "parse:[0-9]"}).status, 0);
}

TEST_F(Comparing, GateWarnsOfARunThatIsOnBothSides) {
  const Words first{
      "gate", "--old", source_path("examples/runs/run1.data"), "--symfs", source_path("examples/symfs"),
      "--new"};
  EXPECT_THAT(run(first + Words{first[2]}).messages, HasSubstr("run1.data counts twice"));
  EXPECT_THAT(run(first + Words{source_path("examples/runs/run2.data")}).messages, Not(HasSubstr("twice")));
}

TEST_F(Comparing, GateNeverPassesRunsThatItCannotJudge) {
  expect_refusal(gate({usual}, {{}}), "has no samples");
  expect_refusal(gate({{{"f", 5}}}, {{{"f", 5}}}), "no run has 100 samples");
  expect_refusal(gate({usual}, {usual}, {"-S", "absent"}), "has no samples that the filters keep");
  const std::string old_run = profile("old", usual);
  const std::string cut_run = profile("cut", usual);
  resize_file(Path(cut_run), file_size(Path(cut_run)) / 2);
  const Outcome damaged = run(Words{"gate", "--old", old_run, "--new", cut_run} + symbols());
  EXPECT_EQ(std::pair(damaged.status, damaged.out), std::pair(2, std::string()));
  EXPECT_THAT(damaged.messages, HasSubstr("cut is damaged, so it cannot be judged"));
  expect_refusal(run({"gate", "-q", "--old", old_run, "--new", old_run}), "is unsymbolised");
  expect_refusal(run(Words{"gate", "--old", old_run, "--new", profile("new", usual, "faults")} + symbols()),
                 "runs of different events");
  output_of(Words{"merge", old_run, old_run, "-o", path("both")} + symbols());
  const Words uneven = Words{"gate", "--old", path("both"), old_run, "--new", old_run, old_run} + symbols();
  expect_refusal(run(uneven + Words{"-q"}), "hold 2 and 1 recordings");
  EXPECT_EQ(run(uneven + Words{"--metric", "share"}).status, 0);
  output_of(Words{"merge", old_run, path("new"), "--max-stack", "9", "-o", path("mixed")} + symbols());
  const Words shallow = Words{"--new", path("mixed"), "--max-stack", "9", "-q"} + symbols();
  expect_refusal(run(Words{"gate", "--old", path("both")} + shallow), "hold 2 and 1 recordings");
  EXPECT_EQ(run(Words{"gate", "--old", old_run} + shallow).status, 0);
}

}  // namespace
}  // namespace perfmill::testing

#include <nlohmann/json.hpp>
#include <set>

#include "core/base/error.h"
#include "core/base/hash.h"
#include "core/base/text.h"
#include "stages/views/call_tree.h"
#include "tests/support/fixture.h"

namespace perfmill::testing {
namespace {

class Graphs : public Fixture {
 protected:
  Graphs() { start_process(recording, 1, "app"); }
  void add(const std::string& innermost_first, uint64_t period, int tid = 1) {
    recording.stack(tid, ++time_, functions(innermost_first), period);
  }
  void add_usual_stacks() {
    add("leaf work main", 50);
    add("work main", 20);
    add("k_read other main", 30);
  }
  std::string text(const Words& options) {
    return output_of(Words{"report", "-q", "-i", save(recording)} + options + symbols());
  }

  // Of a report by symbol, with folded graphs that show periods.
  static std::map<std::string, Sums> chains_by_row(std::string_view report) {
    std::map<std::string, Sums> found;
    std::string row;
    for (std::string_view line : split(trim(report), "\n")) {
      if (line.empty()) continue;
      if (line.contains("[.] ")) {
        row = line.substr(line.rfind(' ') + 1);
        continue;
      }
      const uint64_t period = parse_number<uint64_t>(take_until(line, ' ')).value_or(0);
      found[row][std::string(line)] = period;
    }
    return found;
  }

  RecordingBuilder recording{{event("cycles", stack_fields)}};

 private:
  uint64_t time_ = 0;
};

TEST_F(Graphs, StartFromTheCallerInAHierarchyUnlessChildrenAreTurnedOff) {
  add("leaf work main", 50);
  const Words hierarchy{"--hierarchy", "-g", "folded"};
  EXPECT_THAT(text(hierarchy), HasSubstr("100.00% main;work;leaf\n"));
  EXPECT_EQ(text(hierarchy + Words{"--children"}), text(hierarchy));
  EXPECT_THAT(text({"-g", "--no-children"}), HasSubstr("---main"));
  EXPECT_THAT(text({"-G", "-g", "folded,callee", "--no-children"}), HasSubstr("100.00% main;work;leaf\n"));
  EXPECT_THAT(text(hierarchy + Words{"--no-children"}), HasSubstr("100.00% leaf;work;main\n"));
}

TEST_F(Graphs, StartFromTheCallerForMemoryAccessesAndBranchesToo) {
  RecordingBuilder detailed({event("cycles", stack_fields | PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_ADDR |
                                                 PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT)});
  start_process(detailed, 1, "app");
  const std::vector<uint64_t> chain{PERF_CONTEXT_USER, function("leaf"), function("main")};
  const std::vector<uint64_t> branches{function("main"), function("leaf"), 0};
  Sample sample = RecordingBuilder::at(1, 1, function("leaf"));
  sample.callchain = words(chain);
  sample.branches = words(branches);
  detailed.records.sample(sample);
  for (const char* mode : {"--mem-mode", "--branch-stack"}) {
    const Words report = Words{"report", "-q", "-i", save(detailed), mode, "-g", "folded"} + symbols();
    EXPECT_THAT(output_of(report), HasSubstr("100.00% main;leaf\n")) << mode;
    EXPECT_THAT(output_of(report + Words{"--no-children"}), HasSubstr("100.00% leaf;main\n")) << mode;
  }
}

TEST_F(Graphs, CutTheTrunkAtThePrintLimit) {
  add("leaf work main", 50);
  EXPECT_THAT(text({"--no-children", "-g", "graph,0.5,2"}), HasSubstr("---leaf\n               work\n\n"));
}

TEST_F(Graphs, KeepSelfAndChildrenApartAndCountRecursionOnce) {
  add("f f g f main", 3);
  add("g main", 1);
  const std::string file = save(recording);
  EXPECT_EQ(sums(file, "sym", symbols(), "children_period"), (Sums{{"f", 3}, {"g", 4}, {"main", 4}}));
  EXPECT_EQ(sums(file, "sym", symbols()), (Sums{{"f", 3}, {"g", 1}}));
  EXPECT_EQ(sums(file, "time", {}, "children_period"), (Sums{{"0", 4}}));
  EXPECT_EQ(sums(file, "sym", symbols() + Words{"--max-stack", "2"}, "children_period"),
            (Sums{{"f", 3}, {"g", 1}, {"main", 1}}));
}

TEST_F(Graphs, GiveNoChildrenColumnWithoutAddingThemUp) {
  add_usual_stacks();
  expect_refusal(run({"report", "-i", save(recording), "--no-children", "-F", "overhead_children,sym"}),
                 "overhead_children needs Children");
}

TEST_F(Graphs, GiveAnUnresolvedAddressOneRow) {
  recording.map(1, 0x5000, 0x1000, "/missing");
  recording.stack(1, 1, {0x5010, 0, 0x99}, 2);
  EXPECT_EQ(sums(save(recording), "dso,sym", {}, "children_period"),
            (Sums{{"missing 0x10", 2}, {"null 0x0", 2}, {"null 0x99", 2}}));
  EXPECT_THAT(text({"--no-children", "-g", "folded"}), HasSubstr("100.00% 0x5010;0;0x99\n"));
}

TEST_F(Graphs, ALoneVisibleBranchShowsItsShareUnlessItIsTheWholeRow) {
  add("k_intel_idle k_a", 489, 0);
  add("k_intel_idle k_b", 268, 0);
  for (int small = 0; small < 7; ++small) add(fmt::format("k_small{}", small), 34, 0);
  add("busy", 9005);
  EXPECT_EQ(text({"--no-children", "-s", "comm", "--percent-limit", "0.5"}),
            "    90.05%  app    \n"
            "            |\n"
            "            ---busy\n\n"
            "     9.95%  swapper\n"
            "            |          \n"
            "             --7.57%--k_intel_idle\n"
            "                       |          \n"
            "                       |--4.89%--k_a\n"
            "                       |          \n"
            "                        --2.68%--k_b\n\n\n\n");
}

TEST_F(Graphs, FractalSharesUnderATrunkAreOfTheWholeRow) {
  add("work main", 90);
  add("leaf work main", 10);
  EXPECT_THAT(text({"-s", "comm", "-g", "fractal"}), HasSubstr("               |--10.00%--leaf\n"
                                                               "                --90.00%--[...]\n"));
}

TEST_F(Graphs, KeepTheColumnThatNamesTheCallersOfAChosenSymbol) {
  add("leaf main", 90);
  add("other main", 10);
  EXPECT_THAT(text({"-g", "none", "-s", "comm,sym", "--symbols", "leaf"}),
              HasSubstr("90.00%     0.00%  app      [.] main"));
}

TEST_F(Graphs, ComeInEveryStyle) {
  add_usual_stacks();
  const auto style = [&](const std::string& options) {
    return text({"-s", "comm", "-g", options}).substr(30);
  };
  EXPECT_EQ(style("fractal,40"),
            "            |\n"
            "            ---main\n"
            "               |          \n"
            "               |--70.00%--work\n"
            "               |          |          \n"
            "               |           --100.00%--leaf\n"
            "                --30.00%--[...]\n\n\n\n");
  EXPECT_EQ(style("folded,0,callee,period"), "50 leaf;work;main\n30 k_read;other;main\n20 work;main\n\n\n");
  EXPECT_EQ(style("folded,0,2,count"), "1 main;work;leaf\n1 main;other;k_read\n\n\n");
  EXPECT_THAT(style("flat,10"),
              ::testing::EndsWith("           20.00%\n                main\n                work\n\n\n\n"));
  EXPECT_THAT(style("graph,address"), HasSubstr("---main +4\n"));
  EXPECT_EQ(style("none"), "\n\n");
  EXPECT_THAT(
      text({"-s", "comm", "--format", "json", "-g", "graph,60"}),
      HasSubstr(
          R"("call_graph":[{"frames":["main"],"period":100,"samples":3,"children":[{"frames":["work"],"period":70,"samples":2,"children":[]}]}])"));
  expect_refusal(run({"report", "-g", "grpah"}), "bad -g value 'grpah'");
}

TEST_F(Graphs, UnderASymbolDropOnlyTheRowsOwnFrame) {
  add("leaf work main", 1);
  EXPECT_THAT(text({"--no-children", "-s", "sym"}), HasSubstr("---work\n"));
  EXPECT_THAT(text({"--no-children", "-s", "sym", "-G"}), HasSubstr("---main\n"));
  recording.stack(1, 9, {function("leaf") + 1, function("work"), function("main")}, 2);
  const std::string by_offset = text({"--no-children", "-s", "symoff"});
  EXPECT_THAT(by_offset, ::testing::ContainsRegex("leaf\\+0x5[ |\n]*---work\n.*leaf\\+0x4[ |\n]*---work\n"));
  recording.stack(1, 9, {0x42, 0}, 4);
  EXPECT_THAT(text({"--no-children", "-s", "sym", "-G"}), ::testing::ContainsRegex("0042[ |\n]*---0\n"));
}

TEST_F(Graphs, ASymbolFilterKeepsTheWholeChildrenOfItsRows) {
  add_usual_stacks();
  EXPECT_EQ(sums(save(recording), "sym", symbols() + Words{"--symbol-filter", "o"}, "children_period"),
            (Sums{{"work", 70}, {"other", 30}}));
  EXPECT_THAT(text({"main", "-s", "sym", "-g", "none"}), StartsWith("   100.00%     0.00%  [.] main\n\n"));
  EXPECT_THAT(run(Words{"report", "-i", save(recording), "absent"} + symbols()).messages,
              HasSubstr("no row has 'absent'"));
  EXPECT_THAT(text({"work", "-s", "sym", "--percentage", "relative"}), HasSubstr("100.00%  [.] work"));
  EXPECT_THAT(text({"main", "-s", "sym", "--percentage", "relative"}),
              HasSubstr("100.00%     0.00%  [.] main"));
}

TEST_F(Graphs, FollowIgnoreCalleesAndParent) {
  add_usual_stacks();
  const std::string file = save(recording);
  EXPECT_EQ(sums(file, "sym", symbols() + Words{"--ignore-callees", "^wo"}),
            (Sums{{"work", 70}, {"k_read", 30}}));
  EXPECT_EQ(sums(file, "sym", symbols() + Words{"--ignore-callees", "^wo", "-S", "work"}),
            (Sums{{"work", 70}}));
  EXPECT_EQ(sums(file, "sym", symbols() + Words{"--ignore-callees", "^wo", "-p", "leaf", "-x"}),
            (Sums{{"work leaf", 50}}));
  EXPECT_EQ(sums(file, "parent", symbols() + Words{"-p", "other|nothing"}),
            (Sums{{"[other]", 70}, {"other", 30}}));
  EXPECT_EQ(sums(file, "comm", symbols() + Words{"-p", "other", "-x"}), (Sums{{"app other", 30}}));
}

// Many rows, so that trees share subtrees, against the plain definition.
TEST_F(Graphs, OfChildrenHoldEachStackFromTheRowsFirstFrameOnInEitherOrder) {
  std::map<std::string, std::map<std::string, Sums>> expected;  // by order and row
  constexpr uint64_t count = 6000;
  for (uint64_t index = 0; index < count; ++index) {
    Words stack{"main", "run"};
    for (uint64_t dice = hash_combine(7, index); stack.size() < 14 && dice % 8 != 0; dice /= 24)
      stack.emplace_back(1, static_cast<char>('a' + dice / 8 % 3));
    add(fmt::to_string(fmt::join(stack.rbegin(), stack.rend(), " ")), 1);
    for (const std::string& name : std::set(stack.begin(), stack.end())) {
      ++expected["caller"][name][fmt::to_string(fmt::join(
          name == stack.back() ? stack.begin() : std::ranges::find(stack, name), stack.end(), ";"))];
      ++expected["callee"][name]
                [fmt::to_string(fmt::join(std::find(stack.rbegin(), stack.rend(), name), stack.rend(), ";"))];
    }
  }
  for (auto& [order, rows] : expected) {
    for (auto& [name, chains] : rows)
      std::erase_if(chains, [](const auto& chain) { return chain.second < count / 1000; });
    EXPECT_EQ(chains_by_row(text({"-s", "sym", "-g", "folded,0.1,period," + order})), rows) << order;
  }
}

TEST_F(Graphs, ListEveryChainOfARowThatHasVeryMany) {
  std::map<std::string, Sums> expected;
  for (const auto& [leaf, count] : Sums{{"before", 1}, {"wide", 10'000}, {"after", 2}})
    for (uint64_t index = 0; index < count; ++index) {
      const std::string chain = fmt::format("{} f{} g{}", leaf, index % 100, index / 100);
      const uint64_t period = leaf == "before" ? 100'000 : 1 + index % 3;
      add(chain, period);
      expected[leaf][fmt::to_string(fmt::join(split(chain, " "), ";"))] = period;
    }
  EXPECT_EQ(chains_by_row(text({"--no-children", "-s", "sym", "-g", "folded,0,period"})), expected);
}

TEST_F(Graphs, DrawEveryBranchOfARowThatHasVeryMany) {
  constexpr int callers = 100;
  constexpr int outer_callers = 100;
  std::string expected;
  for (int caller = callers; caller > 0; --caller) {
    const std::string margin = caller > 1 ? "               |          " : "                          ";
    append_format(expected, "               |          \n               {}--{}--f{}\n",
                  caller > 1 ? '|' : ' ', caller * outer_callers * (outer_callers + 1) / 2, caller);
    for (int outer = outer_callers; outer > 0; --outer) {
      add(fmt::format("wide f{} g{}", caller, outer), static_cast<uint64_t>(caller) * outer);
      append_format(expected, "{0}|          \n{0}{1}--{2}--g{3}\n", margin, outer > 1 ? '|' : ' ',
                    caller * outer, outer);
    }
  }
  add("after main", 1);
  const std::string drawn = text({"--no-children", "-s", "comm,sym", "-g", "graph,0,period", "-t", ","});
  EXPECT_TRUE(drawn.contains("[.] wide\n            |\n            ---wide\n" + expected + "\n"));
  EXPECT_GT(drawn.find("after"), drawn.rfind("--g1\n"));
}

TEST_F(Graphs, GiveEveryBranchOfARowThatHasVeryManyInJson) {
  const auto node = [](const std::string& name, uint64_t period, uint64_t samples, const Words& children) {
    return fmt::format(R"({{"frames":["{}"],"period":{},"samples":{},"children":[{}]}})", name, period,
                       samples, fmt::join(children, ","));
  };
  Words callers;
  for (uint64_t caller = 100; caller > 0; --caller) {
    Words outer_callers;
    for (uint64_t outer = 100; outer > 0; --outer) {
      add(fmt::format("wide f{} g{}", caller, outer), caller * outer);
      outer_callers.push_back(node(fmt::format("g{}", outer), caller * outer, 1, {}));
    }
    callers.push_back(node(fmt::format("f{}", caller), caller * 5050, 100, outer_callers));
  }
  add("after main", 1);
  const std::string json = output_of(Words{"report", "-i", save(recording), "--no-children", "-s", "sym",
                                           "-g", "graph,0", "--format", "json"} +
                                     symbols());
  EXPECT_TRUE(
      json.contains(R"("call_graph":[)" + node("wide", uint64_t{5050} * 5050, 10'000, callers) + "]},\n{"));
  EXPECT_EQ(nlohmann::json::parse(json)["events"][0]["rows"].size(), 2);
}

TEST_F(Graphs, OfManyEventsEachHaveTheirOwnStacks) {
  constexpr uint32_t count = 40;
  std::vector<RecordedEvent> events;
  for (uint32_t index = 0; index < count; ++index)
    events.push_back(event(fmt::format("e{}", index), stack_fields | PERF_SAMPLE_IDENTIFIER, {index + 1}));
  RecordingBuilder many(events);
  start_process(many, 1, "app");
  std::map<std::string, Sums> expected;
  for (uint32_t index = 0; index < 2 * count; ++index) {
    const std::string caller = fmt::format("f{}", index);
    many.stack(1, 1, functions("leaf " + caller), 100 + index, index % count);
    expected["leaf"]["leaf;" + caller] = 100 + index;
  }
  const std::string report =
      output_of(Words{"report", "-q", "-i", save(many), "--no-children", "-s", "sym", "-g", "folded,period"} +
                symbols());
  EXPECT_EQ(chains_by_row(report), expected);
  EXPECT_THAT(report, HasSubstr("leaf\n179 leaf;f79\n139 leaf;f39\n\n"));
}

// One recursive function, sampled at each depth.
CallNode tree_of_recursion(size_t depth) {
  const std::vector<FrameId> frames(depth);
  const std::vector<uint32_t> classes{0};
  const StackList stacks(
      depth, [&](size_t index) { return StackList::Stack{std::span(frames).first(index + 1), {1, 1}}; },
      StackList::Order::as_given);
  return build_call_tree({stacks.path_of(stacks.run_from(0, 0), Direction::to_callees)},
                         {stacks, Direction::to_callees, classes});
}

TEST(CallTree, MayForkAtEveryLevelUpToItsLimit) {
  const CallNode root = tree_of_recursion(1000);
  uint64_t samples = 1000;
  for (const CallNode* node = &root; !node->children.empty(); --samples) {
    node = node->children.data();
    ASSERT_EQ(node->total.samples, samples);
  }
  EXPECT_EQ(samples, 0U);
  EXPECT_THAT(failure_of([] { tree_of_recursion(max_tree_levels + 1); }).value_or(""),
              HasSubstr("lower --max-stack"));
}

// The caches go by offset, which all these processes share, but an unresolved caller shows its address.
TEST_F(Graphs, ShowEachProcesssOwnAddressesInABinaryThatTheyLoadInDifferentPlaces) {
  const auto base_of = [](int pid) {
    return uint64_t{0x7f00'0000'0000} + static_cast<uint64_t>(pid) * 0x3000;
  };
  for (int pid = 2; pid < 10; ++pid) {
    recording.comm(pid, "app");
    recording.map(pid, base_of(pid), 0x1000, "/missing");
    recording.map(pid, base_of(pid) + 0x1000, 0x1000, "/neighbour");
  }
  Sums chains;
  for (uint64_t time = 1; time <= 4000; ++time) {
    const int pid = 2 + static_cast<int>(hash_combine(3, time) % 8);
    const std::vector<uint64_t> frames{base_of(pid) + 0x10, base_of(pid) + 0x1010, base_of(pid) + time % 50,
                                       base_of(pid) + 0x2010};
    recording.stack(pid, time, frames);
    ++chains[fmt::format("{:#x}", fmt::join(frames, ";"))];
  }
  EXPECT_EQ(chains_by_row(text({"--no-children", "-s", "sym", "-g", "folded,0,period"})),
            (std::map<std::string, Sums>{{"0x0000000000000010", chains}}));
  EXPECT_EQ(folded(save(recording)), (Sums{{"app;[unknown];[missing];[neighbour];[missing]", 4000}}));
}

TEST_F(Graphs, DiscardAChainWithAnUnknownMarkerButKeepItsSample) {
  const std::vector<uint64_t> chain{PERF_CONTEXT_USER, function("f"), PERF_CONTEXT_GUEST, function("g")};
  Sample sample = RecordingBuilder::at(1, 1, function("own"));
  sample.callchain = words(chain);
  recording.records.sample(sample);
  add("a b c", 2);
  EXPECT_EQ(folded(save(recording), symbols()), (Sums{{"app;own", 1}, {"app;c;b;a", 2}}));
}

TEST_F(Graphs, JoinDeferredUserFramesAcrossRounds) {
  RecordedEvent cycles = event("cycles", stack_fields);
  cycles.attr.set(AttrFlag::defer_callchain);
  RecordingBuilder deferred({cycles});
  start_process(deferred, 1, "app");
  uint64_t time = 0;
  for (const uint64_t cookie : {77, 77, 88}) {
    const std::vector<uint64_t> chain{PERF_CONTEXT_KERNEL, function("k_read"), chain_marker_deferred, cookie};
    Sample sample = RecordingBuilder::at(1, ++time, function("k_read"));
    sample.callchain = words(chain);
    deferred.records.sample(sample);
  }
  while (time < 30'000) {
    deferred.stack(1, ++time, {function("spin")}, 0);
    if (time % 5000 == 0) deferred.round();
  }
  deferred.records.kernel_record(
      RecordType::callchain_deferred, 0,
      deferred.records.body().put(uint64_t{77}, uint64_t{2}, function("read"), function("main")), Tid{1},
      Timestamp{++time});
  EXPECT_EQ(folded(save(deferred), symbols()),
            (Sums{{"app;main;read;k_read", 2}, {"app;k_read", 1}, {"app;spin", 0}}));
}

TEST_F(Graphs, TakeUserFramesFromAnLbrCallStack) {
  RecordedEvent cycles = event("cycles", stack_fields | PERF_SAMPLE_BRANCH_STACK);
  cycles.attr.branch_sample_type = PERF_SAMPLE_BRANCH_CALL_STACK;
  RecordingBuilder lbr({cycles});
  start_process(lbr, 1, "app");
  const std::vector<uint64_t> chain{PERF_CONTEXT_KERNEL, function("k_read"), PERF_CONTEXT_USER,
                                    function("junk")};
  const std::vector<uint64_t> branches{function("work"), function("read"), 0,
                                       function("main"), function("work"), 0};
  Sample sample = RecordingBuilder::at(1, 1, function("k_read"));
  sample.callchain = words(chain);
  sample.branches = words(branches);
  lbr.records.sample(sample);
  EXPECT_EQ(folded(save(lbr), symbols()), (Sums{{"app;main;work;read;k_read", 1}}));
}

TEST_F(Graphs, AreExportedForOneEventOrAHybridCpusPairOfThem) {
  RecordingBuilder hybrid({event("dummy", stack_fields, {1}), event("cpu_core/cycles/", stack_fields, {2}),
                           event("faults", stack_fields, {3}), event("cpu_atom/cycles/", stack_fields, {4})});
  start_process(hybrid, 1, "app");
  for (const uint32_t index : {1, 2, 3})
    hybrid.stack(1, 1, functions("leaf main"), uint64_t{10} * index, index);
  const Outcome outcome = run(Words{"export", "-i", save(hybrid), "--format", "folded"} + symbols());
  EXPECT_EQ(outcome.out, "app;main;leaf 40\n");
  EXPECT_THAT(outcome.messages, HasSubstr("exporting cycles; --event picks another: faults"));
  EXPECT_EQ(folded(save(hybrid), symbols() + Words{"--event", "faults", "--reverse"}),
            (Sums{{"leaf;main;app", 20}}));
  EXPECT_EQ(folded(save(hybrid), symbols() + Words{"--weight", "samples"}), (Sums{{"app;main;leaf", 2}}));
  expect_refusal(run({"export", "-q", "-i", save(hybrid), "--event", "cs"}), "there is no event 'cs'");
}

TEST_F(Graphs, AsAFlameGraphStayAFewMegabytes) {
  for (int stack = 0; stack < 1500; ++stack) {
    std::string names = "leaf";
    for (int depth = 0; depth < 30; ++depth) names += fmt::format(" f{}", (stack + depth) % 1500);
    add(names, 1);
  }
  add("heavy main", 1500);
  const std::string svg =
      output_of(Words{"export", "--format", "flamegraph", "-i", save(recording)} + symbols());
  EXPECT_LT(svg.size(), 4'000'000U);
  EXPECT_THAT(svg, HasSubstr("<title>heavy (1500 cycles, 50.00%)</title>"));
}

}  // namespace
}  // namespace perfmill::testing

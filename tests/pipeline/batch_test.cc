#include <nlohmann/json.hpp>

#include "core/base/file_lock.h"
#include "core/base/subprocess.h"
#include "core/base/text.h"
#include "pipeline/cli/command_line.h"
#include "tests/support/fixture.h"

namespace perfmill::testing {
namespace {

class Batch : public Fixture {
 protected:
  Batch() {
    functions("hash sort copy main");
    symbols();
    save("job.toml", job);
  }

  void record_night(const std::string& night, uint64_t hash_samples, uint64_t others = 500) {
    for (const char* name : {"a", "b c", "$(d)'"}) {
      RecordingBuilder recording({event("cycles", stack_fields)});
      recording.metadata.command_line = {night, name};
      recording.set(Feature::command_line);
      start_process(recording, 1, "app");
      for (const auto& [stack, samples] :
           Sums{{"hash main", hash_samples}, {"sort main", others}, {"copy main", others}})
        for (uint64_t sample = 0; sample < samples; ++sample) recording.stack(1, 1, functions(stack));
      save(recording, fmt::format("runs/{}/{}.data", night, name));
    }
  }
  Outcome night(const std::string& name, const Words& more = {}) const {
    return run(Words{"batch", path("job.toml"), "--set", "NIGHT=" + name} + more);
  }
  nlohmann::json json(const std::string& name) const {
    return nlohmann::json::parse(read_file(path("out/" + name)));
  }
  nlohmann::json group() const { return json("manifest.json").at("groups").at(0); }

  // All that a user can see of the results.
  std::map<std::string, std::string> results() const {
    std::map<std::string, std::string> files;
    for (const char* folder : {"out", "history"})
      for (const auto& entry : std::filesystem::recursive_directory_iterator(path(folder)))
        if (entry.is_regular_file() && entry.path().filename() != "timings.json" &&
            entry.path().parent_path().filename() != ".cache")
          files[entry.path()] = read_file(entry);
    return files;
  }
  void remove_results() const {
    for (const char* folder : {"out", "history"}) std::filesystem::remove_all(path(folder));
  }

  const std::string job = R"(output = "out"
history = "history"
night = "${NIGHT}"
symbols = ["root"]
[baseline]
last = 2
[[view]]
file = "all.csv"
command = ["report", "--format", "csv", "-s", "cpu,sym"]
of = "job"
[[group]]
name = "app"
inputs = ["runs/${NIGHT}/**/*.data"]
labels = { night = "${NIGHT}" }
[[group.view]]
file = "change.txt"
command = ["diff"]
)";
};

TEST_F(Batch, GatesEachNightAgainstThoseThatPassedUntilOneIsAccepted) {
  for (const auto& [name, samples] : Sums{{"n1", 500}, {"n2", 500}, {"n3", 800}, {"n4", 800}, {"n5", 800}})
    record_night(name, samples);
  const Outcome first = night("n1");
  EXPECT_EQ(first.status, 0) << first.messages;
  EXPECT_THAT(first.out, HasSubstr("no baseline"));
  EXPECT_THAT(read_file(path("out/all.csv")), HasSubstr("cycles,4500,1500,1500,1500,,hash,"));
  EXPECT_EQ(night("n2").status, 0);
  EXPECT_EQ(night("n3").status, 1);
  EXPECT_THAT(read_file(path("out/junit.xml")), HasSubstr(R"(failures="1")"));
  EXPECT_THAT(read_file(path("out/index.html")),
              ::testing::AllOf(HasSubstr("hash  +60.0%"), HasSubstr("over 3 nights"),
                               HasSubstr("groups/app/flame.svg")));
  EXPECT_THAT(read_file(path("out/groups/app/change.txt")), HasSubstr("+11.11%"));
  EXPECT_EQ(night("n4").status, 1);
  EXPECT_EQ(group().at("baseline"), nlohmann::json({"n1", "n2"}));

  EXPECT_EQ(night("n4", {"--accept", "app"}).status, 0);
  EXPECT_EQ(night("n4").status, 0);
  EXPECT_EQ(night("n5").status, 0);
  EXPECT_EQ(group().at("baseline"), nlohmann::json({"n4"}));

  for (const char* pin : {R"(night = "n1")", R"(files = "runs/n1/*.data")"}) {
    save("job.toml", std::string(job).replace(job.find("last = 2"), 8, pin));
    EXPECT_EQ(night("n5").status, 1) << pin;
  }
}

TEST_F(Batch, DoesNotTakeASpeedUpInItsBaselineForNoise) {
  save("job.toml", std::string(job).replace(job.find("last = 2"), 8, "last = 5"));
  const auto last_of = [&](std::initializer_list<uint64_t> hash_samples) {
    remove_results();
    Outcome outcome;
    for (int number = 0; const uint64_t samples : hash_samples) {
      record_night(fmt::format("n{}", ++number), samples);
      outcome = night(fmt::format("n{}", number));
    }
    return outcome.out;
  };
  EXPECT_THAT(last_of({1600, 1600, 1000, 1000, 1200}),
              ::testing::ContainsRegex(
                  "hash  \\+20.0% [^\n]* against 6 of the old runs[^\n]*\n *grew most in: main > hash"));
  // One night may have been luck.
  EXPECT_THAT(last_of({1600, 1600, 1000, 1920}), HasSubstr("hash  +20.0%"));
  EXPECT_THAT(last_of({1600, 1000, 1600, 1600, 1920}), HasSubstr("hash  +20.0%"));
  EXPECT_EQ(last_of({1600, 1600, 1000, 1600}), "app: passed\n");
  // So may a small step, however long it lasts.
  EXPECT_EQ(last_of({4000, 4000, 3500, 3500, 4000}), "app: passed\n");
}

TEST_F(Batch, AllowsForAHostWhoseSpeedVariesFromNightToNight) {
  save("job.toml", std::string(job).replace(job.find("last = 2"), 8, "last = 5"));
  // The verdict of the last night. Its `hash` has that many samples more.
  const auto last_of = [&](std::initializer_list<uint64_t> paces, uint64_t more = 0) {
    remove_results();
    for (size_t number = 0; const uint64_t pace : paces) {
      const std::string name = fmt::format("n{}", ++number);
      record_night(name, pace + (number == paces.size() ? more : 0), pace);
      night(name);
    }
    return group().at("verdict").get<std::string>();
  };
  EXPECT_EQ(last_of({2000, 2000, 2000, 2000, 2190}), "regressed");
  EXPECT_EQ(last_of({2040, 1940, 2060, 1960, 2190}), "in doubt");
  EXPECT_THAT(read_file(path("out/groups/app/gate.txt")), HasSubstr("hash  +9.5%"));
  EXPECT_EQ(last_of({2000, 1700, 2400}), "regressed");
  EXPECT_EQ(last_of({2040, 1940, 2060, 1960, 2500}), "regressed");
  EXPECT_EQ(last_of({2040, 1940, 2060, 1960, 2190}, 300), "regressed");
  // The usual nights after a lucky one must join the baseline, or it would never leave.
  EXPECT_EQ(last_of({2000, 2000, 1500, 2000}), "passed");
}

TEST_F(Batch, ForgetsAnAcceptanceOnceThePinHasChanged) {
  for (const auto& [name, samples] : Sums{{"n1", 500}, {"n2", 800}, {"n3", 500}, {"n4", 800}})
    record_night(name, samples);
  const auto pin = [&](const char* line) {
    save("job.toml", std::string(job).replace(job.find("last = 2"), 8, line));
  };
  night("n1");
  pin(R"(night = "n1")");
  EXPECT_EQ(night("n2", {"--accept", "app"}).status, 0);
  pin(R"(night = "n2")");
  EXPECT_EQ(night("n3").status, 0);
  pin(R"(night = "n1")");
  EXPECT_EQ(night("n4").status, 1);
}

// Every night of these has its default name, and finds its recordings in one folder.
class OneFolder : public Batch {
 protected:
  OneFolder() {
    save("job.toml", R"(output = "out"
history = "history"
symbols = ["root"]
labels = { build = "${NIGHT}" }
[[group]]
name = "app"
inputs = ["runs/all/*.data"]
)");
  }

  // All with one date, as some stores of artefacts give them.
  void add(const std::string& name, uint64_t hash_samples, const Words& runs = {"a", "b c", "$(d)'"}) {
    record_night(name, hash_samples);
    for (const std::string& run : runs)
      last_write_time(Path(save(fmt::format("runs/all/{} {}.data", name, run),
                                read_file(path(fmt::format("runs/{}/{}.data", name, run))))),
                      std::filesystem::file_time_type{});
  }
};

TEST_F(OneFolder, JudgesEachRecordingInTheNightThatFirstHadIt) {
  add("first", 500);
  EXPECT_THAT(night("1").out, HasSubstr("no baseline"));
  std::filesystem::rename(path("runs/all/first a.data"), path("runs/all/renamed.data"));
  add("slow", 800);
  const Outcome slow = night("2");
  EXPECT_THAT(slow.out, HasSubstr("hash  +60.0%"));
  EXPECT_THAT(slow.messages, HasSubstr("earlier nights had 3 of these recordings"));
  add("mended", 500);
  EXPECT_EQ(night("3").status, 0);
  add("slow again", 800);
  EXPECT_EQ(night("4").status, 1);
  EXPECT_EQ(group().at("gate").at("old_runs"), 6);

  std::filesystem::remove(path("runs/all/renamed.data"));
  const Outcome stale = night("5");
  EXPECT_EQ(stale.status, 1);
  for (const std::string& text :
       {stale.messages, read_file(path("out/index.html")), group().at("warnings").dump()})
    EXPECT_THAT(text, HasSubstr("app has no new recording since night"));
}

TEST_F(Batch, DiffsTheRunsThatItJudgesWithTheLastNightOfTheBaseline) {
  save("job.toml", R"(output = "out"
history = "history"
night = "${NIGHT}"
symbols = ["root"]
view = [{ file = "ratio.csv", command = ["diff", "-c", "ratio", "-s", "sym", "--format", "csv"] }]
group = [{ name = "app", inputs = ["runs/*/*.data"] }])");
  for (const auto& [name, samples] : Sums{{"n1", 500}, {"n2", 500}, {"n3", 1000}}) {
    record_night(name, samples);
    night(name);
  }
  EXPECT_THAT(
      read_file(path("out/groups/app/ratio.csv")),
      ::testing::AllOf(HasSubstr(",1500,1500,4500,3,3000,3000,6000,3,2,hash,"), HasSubstr(",1,sort,")));
  std::filesystem::remove(path("runs/n3/a.data"));
  night("n3");
  EXPECT_THAT(read_file(path("out/groups/app/ratio.csv")),
              HasSubstr(",1500,1500,4500,3,2000,2000,4000,2,2,hash,"));
}

TEST_F(OneFolder, KeepsAnAcceptanceThroughNewLabelsAndLeftOverRecordings) {
  add("first", 500);
  night("1");
  add("slow", 800);
  EXPECT_EQ(night("2", {"--accept", "app"}).status, 0);
  EXPECT_THAT(night("relabelled").out, HasSubstr("app: accepted"));
  add("as slow", 800, {"a"});
  EXPECT_THAT(night("3").out, HasSubstr("app: passed"));
}

TEST_F(OneFolder, ANightInWhichAChangeLandsJoinsNoBaseline) {
  add("first", 500);
  night("1");
  add("before", 500, {"a", "b c"});
  add("after", 2000, {"a"});
  const Outcome mixed = night("2");
  EXPECT_EQ(mixed.status, 0);
  EXPECT_THAT(mixed.out, HasSubstr("app: in doubt"));
  add("slow", 2000);
  EXPECT_EQ(night("3").status, 1);
}

TEST_F(OneFolder, ALateFileDoesNotOverturnANightThatFailed) {
  add("first", 500);
  night("1");
  add("slow", 800);
  night("2");
  add("late", 800, {"a"});
  EXPECT_EQ(night("2").status, 1);
  EXPECT_EQ(group().at("gate").at("new_runs"), 4);
}

TEST_F(OneFolder, NorDoesASecondLateFileOrARerunAfterTheFirst) {
  add("first", 500);
  night("1");
  add("slow", 800);
  night("2");
  for (const auto& [late, runs] : {std::pair("late", 4), {"later", 5}}) {
    add(late, 500, {"a"});
    for (const std::string& name : Words{late, std::string(late) + "-again"}) {
      EXPECT_THAT(night("2", {"--night", name}).out, Not(HasSubstr("app: passed"))) << name;
      EXPECT_EQ(group().at("gate").at("new_runs"), runs) << name;
    }
  }
  add("mended", 500);
  EXPECT_THAT(night("3").out, HasSubstr("app: passed"));
}

TEST_F(OneFolder, AnAcceptanceUnderAnotherNameSettlesANightWithLateFiles) {
  for (const auto& [name, samples] : {std::pair("first", 500U), {"slow", 800U}}) {
    add(name, samples);
    night("1");
  }
  add("late", 800, {"a"});
  EXPECT_EQ(night("1").status, 1);
  night("1", {"--night", "accepted", "--accept", "app"});
  EXPECT_THAT(night("1", {"--night", "idle"}).out, HasSubstr("app: passed"));
  add("next", 800, {"a"});
  EXPECT_THAT(night("1").out, HasSubstr("app: passed"));
  EXPECT_EQ(group().at("gate").at("new_runs"), 1);
}

TEST_F(OneFolder, KeepsOneCopyOfARecordingsBestProfileUnderAnyNightsName) {
  add("caf\xe9", 500);
  night("1", {"--night", "1"});
  std::filesystem::remove(path("root/tmp/perf-1.map"));
  remove_all(Path(path("out")));
  EXPECT_EQ(night("1", {"--night", "2"}).status, 0);
  Words profiles;
  for (const auto& entry : std::filesystem::directory_iterator(path("history/app/2")))
    if (entry.hard_link_count() == 2) profiles.push_back(entry.path());
  EXPECT_EQ(profiles.size(), 3U);
}

TEST_F(OneFolder, NightsWithNothingNewTakeNoPlaceInTheBaseline) {
  for (int number = 0; number < 12; ++number) {
    if (number % 6 == 0) add(fmt::format("week {}", number), 500);
    night(fmt::to_string(number), {"--night", fmt::to_string(number)});
  }
  EXPECT_EQ(group().at("gate").at("old_runs"), 3);
  add("slow", 800);
  EXPECT_EQ(night("last").status, 1);
  EXPECT_EQ(group().at("gate").at("old_runs"), 6);
  EXPECT_EQ(night("6", {"--night", "6"}).status, 0);
}

TEST_F(OneFolder, BuildsUpABaselineOfSharesFromOneRunANight) {
  save("job.toml", "gate = { metric = \"share\" }\n" + read_file(path("job.toml")));
  for (const auto& [name, samples, verdict] :
       {std::tuple("1", 500U, "no baseline"), {"2", 500U, "no baseline"}, {"3", 900U, "regressed"}}) {
    add(name, samples, {"a"});
    EXPECT_THAT(night(name).out, HasSubstr(verdict));
  }
}

TEST_F(Batch, ARerunOnHarmedRecordingsKeepsAndRepairsTheHistory) {
  record_night("n1", 500);
  night("n1");
  const auto history = [&] {
    std::map<std::string, std::string> files;
    for (const auto& entry : std::filesystem::directory_iterator(path("history/app/n1")))
      files[entry.path()] = read_file(entry);
    return files;
  };
  const auto stored = history();
  for (const auto& [file, bytes] : stored)
    if (file.ends_with(".pmill")) std::filesystem::resize_file(file, 100);
  night("n1");
  EXPECT_TRUE(history() == stored);
  std::filesystem::resize_file(path("runs/n1/a.data"), 30'000);
  std::filesystem::resize_file(path("runs/n1/b c.data"), 10);
  EXPECT_EQ(night("n1").status, 3);
  EXPECT_TRUE(history() == stored);
}

TEST_F(Batch, NamesWhatIsWrongWithAHistoryOrPinAndStillWritesItsSummaries) {
  record_night("n1", 500);
  record_night("n2", 500);
  for (const auto& entry : std::filesystem::directory_iterator(path("runs/n1"))) resize_file(entry, 30'000);
  night("n1");
  save("job.toml", std::string(job).replace(job.find("last = 2"), 8, R"(night = "n1")"));
  EXPECT_THAT(night("n2").messages, HasSubstr("its pinned baseline, n1, has no whole run"));
  save("history/app/n1/night.json", "");
  EXPECT_THAT(night("n2").messages, HasSubstr("n1/night.json is damaged"));
  EXPECT_EQ(json("manifest.json").at("exit_status"), 3);
}

TEST_F(Batch, ARegressionIsReportedEvenIfItsNightCannotBeStored) {
  record_night("n1", 500);
  record_night("n2", 900);
  night("n1");
  save("history/app/n2", "in the way");
  const Outcome outcome = night("n2");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.messages, HasSubstr("app: this night is not in the history"));
  EXPECT_EQ(json("manifest.json").at("exit_status"), 1);
}

TEST_F(Batch, CountsARecordingOnceUnderAnyNumberOfNames) {
  record_night("n1", 500);
  night("n1");
  const std::string once = read_file(path("out/all.csv"));
  remove_results();
  std::filesystem::create_symlink("a.data", path("runs/n1/latest.data"));
  save("runs/n1/copy.data", read_file(path("runs/n1/a.data")));
  run_tool({"zstd", "-q", path("runs/n1/a.data"), "-o", path("runs/n1/packed.data")});
  EXPECT_THAT(night("n1").messages, HasSubstr("latest.data is the same recording as runs/n1/a.data"));
  EXPECT_EQ(read_file(path("out/all.csv")), once);
  EXPECT_EQ(nlohmann::json::parse(read_file(path("history/app/n1/night.json"))).at("runs").size(), 3U);
}

TEST_F(Batch, PrefersARecordingToItsArchiveWithTheEndCutOff) {
  record_night("n1", 500);
  const std::string packed = run_tool({"zstd", "-c", path("runs/n1/a.data")});
  save("runs/n1/0.data", packed.substr(0, packed.size() - 2));
  EXPECT_THAT(night("n1").messages, HasSubstr("0.data is the same recording as runs/n1/a.data"));
}

TEST_F(Batch, CountsARecordingOnceWhenItsFirstCopyComesToHarm) {
  record_night("n1", 500);
  save("runs/n1/copy.data", read_file(path("runs/n1/a.data")));
  night("n1");
  resize_file(Path(path("runs/n1/a.data")), 30'000);
  EXPECT_THAT(night("n1").messages, HasSubstr("keep its earlier profile"));
  EXPECT_EQ(nlohmann::json::parse(read_file(path("history/app/n1/night.json"))).at("runs").size(), 3U);
}

TEST_F(Batch, NeverTakesItsOwnResultsForInputs) {
  record_night("n1", 500);
  const std::string narrow = "runs/${NIGHT}/**/*.data";
  save("job.toml", std::string(job).replace(job.find(narrow), narrow.size(),
                                            "**/{*.{data,csv,json,txt,pmill,cbor},groups/*}"));
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(night("n1").status, 0);
    EXPECT_EQ(group().at("inputs").size(), 3U);
  }
}

TEST_F(Batch, TakesRecordingsFromAmongItsResultsAndEqualCountsAsRuns) {
  record_night("n1", 500);
  save("out/groups/app/a.data", read_file(path("runs/n1/a.data")));
  for (const char* name : {"first.csv", "second.csv"}) save(name, "5,,cs,9,100.00,,\n");
  save("job.toml", R"(output = "out"
group = [{ name = "app", inputs = ["out/groups/app/*"] }, { name = "counts", inputs = ["*.csv"] }])");
  for (int round = 0; round < 2; ++round) {
    const Outcome outcome = run({"batch", path("job.toml")});
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.messages, Not(HasSubstr("counts once")));
    EXPECT_EQ(group().at("inputs").size(), 1U);
    EXPECT_EQ(json("manifest.json").at("groups").at(1).at("inputs").size(), 2U);
  }
}

TEST_F(Batch, NewFilesUnderAPinsNamesOutrankAnAcceptance) {
  save("job.toml", std::string(job).replace(job.find("last = 2"), 8, R"(files = "runs/pin/*.data")"));
  for (const auto& [name, samples] : Sums{{"pin", 500}, {"n1", 800}, {"n2", 800}})
    record_night(name, samples);
  night("n1", {"--accept", "app"});
  EXPECT_EQ(night("n2").status, 0);
  record_night("pin", 510);
  EXPECT_EQ(night("n2").status, 1);
}

TEST_F(Batch, AFirstNightThatCannotBeJudgedIsNoBaseline) {
  RecordingBuilder empty;
  empty.comm(1, "app");
  save(empty, "runs/n1/empty.data");
  record_night("n2", 500);
  const Outcome first = night("n1", {"--accept-all"});
  EXPECT_EQ(first.status, 3);
  EXPECT_THAT(first.messages, HasSubstr("runs/n1/empty.data has no samples"));
  EXPECT_THAT(night("n2").out, HasSubstr("no baseline"));
}

TEST_F(Batch, ARerunWithoutTheSymbolsLeavesTheHistoryItsNames) {
  record_night("n1", 500);
  night("n1");
  const std::string stored = read_file(path("history/app/n1/night.json"));
  std::filesystem::remove(path("root/tmp/perf-1.map"));
  std::filesystem::remove_all(path("out/.cache"));
  EXPECT_THAT(night("n1").messages, HasSubstr("runs/n1/a.data gives less than it did"));
  EXPECT_EQ(read_file(path("history/app/n1/night.json")), stored);
  symbols();
  record_night("n2", 800);
  EXPECT_EQ(night("n2").status, 1);
}

TEST_F(Batch, WithNoRecordedBuildIdReadsAnInputAgainOnlyForTheSameBuild) {
  RecordingBuilder recording;
  recording.map(1, 0x1000, 0x1000, "/app");
  recording.sample(1, 1, 0x1010);
  save(recording, "runs/n1/a.data");
  const auto inputs_read_with = [&](const Path& binary) {
    save("root/app", read_file(binary));
    night("n1");
    return json("timings.json").at("inputs_read");
  };
  night("n1");
  const Path whole = source_path("examples/symfs/opt/demo/wordcount");
  run_tool({"objcopy", "-I", "elf64-little", "--strip-all", whole, path("stripped")});
  EXPECT_EQ(inputs_read_with(path("stripped")), 1);
  EXPECT_EQ(inputs_read_with(whole), 1);
  EXPECT_EQ(inputs_read_with(PERFMILL_KILLER), 0);
}

TEST_F(Batch, ARegressionKeepsItsStatusWhenNobodyReadsTheOutput) {
  record_night("n1", 500);
  record_night("n2", 800);
  night("n1");
  const auto status_of = [](const Words& command) {
    return run_process(
               Words{"bash", "-c", R"(exec 3> >(:); wait $!; "$0" "$@" >&3 2>/dev/full)", program_path()} +
               command)
        .status;
  };
  EXPECT_EQ(status_of({"batch", path("job.toml"), "--set", "NIGHT=n2"}), 1);
  EXPECT_EQ(group().at("verdict"), "regressed");
  const auto runs_of = [&](const std::string& name) {
    return Words{path("runs/" + name + "/a.data"), path("runs/" + name + "/b c.data")};
  };
  EXPECT_EQ(status_of(Words{"gate", "--old"} + runs_of("n1") + Words{"--new"} + runs_of("n2") + symbols()),
            1);
}

TEST_F(Batch, SaysWhenNewRunsReplaceThoseOfAnEarlierNight) {
  record_night("n1", 500);
  record_night("n2", 500);
  night("n1");
  night("n2");
  EXPECT_THAT(night("n1").messages, Not(HasSubstr("replace")));
  record_night("n1", 510);
  EXPECT_THAT(night("n1").messages, HasSubstr("app: these runs replace those of the earlier night n1"));
}

TEST_F(Batch, RedoesOnlyWhatChanged) {
  record_night("n1", 500);
  const auto inputs_read = [&] {
    night("n1");
    return json("timings.json").at("inputs_read");
  };
  EXPECT_THAT(night("n1", {"--dry-run"}).out, HasSubstr("3 of 3 inputs to read"));
  EXPECT_FALSE(exists(Path(path("out"))));
  EXPECT_EQ(inputs_read(), 3);
  const auto before = results();
  std::filesystem::remove(path("out/all.csv"));
  EXPECT_EQ(inputs_read(), 0);
  EXPECT_TRUE(results() == before);
  save("runs/n1/a.data", read_file(path("runs/n1/a.data")));
  EXPECT_EQ(inputs_read(), 1);
  save("root/tmp/perf-1.map", "70000000 1000000 renamed\n");
  EXPECT_EQ(inputs_read(), 3);
  EXPECT_THAT(read_file(path("out/all.csv")), HasSubstr("renamed"));
  std::filesystem::remove(path("root/tmp/perf-1.map"));
  EXPECT_EQ(inputs_read(), 0);
  save("job.toml", "keep = [\"time\"]\n" + job);
  EXPECT_EQ(inputs_read(), 3);
}

TEST_F(Batch, RedoesAViewWhenItsListBesideTheJobFileChanges) {
  record_night("n1", 500);
  save("job.toml", job + R"([[group.view]]
file = "listed.txt"
command = ["report", "-q", "-s", "sym", "-F", "sample", "-g", "none", "--no-children", "-S", "file://list"]
)");
  for (const char* name : {"hash", "sort"}) {
    save("list", name);
    EXPECT_EQ(night("n1").status, 0);
    EXPECT_EQ(trim(read_file(path("out/groups/app/listed.txt"))),
              fmt::format("# symbol: {0}\n          1500  [.] {0}", name));
  }
}

TEST_F(Batch, ComparesWithNightsThatKeptLessThanItsNewViewsNeed) {
  record_night("n1", 500);
  record_night("n2", 500);
  night("n1");
  save("job.toml", std::string(job).replace(job.find("cpu,sym"), 7, "srcline"));
  const Outcome outcome = night("n2");
  EXPECT_EQ(outcome.status, 0) << outcome.messages;
  EXPECT_THAT(read_file(path("out/groups/app/change.txt")), HasSubstr("33.33%     +0.00%"));

  std::string pinned = job;
  pinned.replace(job.find("cpu,sym"), 7, "srcline");
  save("job.toml", pinned.replace(job.find("last = 2"), 8, R"(files = "history/app/n1/*.pmill")"));
  const Outcome with_pin = night("n2");
  EXPECT_EQ(with_pin.status, 0) << with_pin.messages;
  EXPECT_THAT(with_pin.out, HasSubstr("app: passed"));
}

TEST_F(Batch, GoesOnPastABadRecordingAndNeverOverwritesOne) {
  record_night("n1", 500);
  save("runs/n1/deeper/bad.data", "PERFILE2 and no more");
  const std::string recording = read_file(path("runs/n1/a.data"));
  save("out/all.csv", recording);
  const Outcome outcome = night("n1");
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.messages, HasSubstr("runs/n1/deeper/bad.data"));
  EXPECT_EQ(group().at("inputs").at(3).at("status"), "failed");
  EXPECT_EQ(group().at("inputs").at(0).at("samples"), 1500);
  EXPECT_EQ(read_file(path("out/all.csv")), recording);
}

TEST_F(Batch, KeepsWhatAViewMustNotReplaceWhetherItFailsOrIsSkipped) {
  record_night("n1", 500);
  const std::string profile = read_file(source_path("tests/data/version1.pmill"));
  const std::string binary = read_file(source_path("examples/symfs/opt/demo/wordcount"));
  const std::string list = "hash\n";
  for (const std::string& kept : {profile, binary, list}) {
    const std::string options = kept == list ? R"("-S", "file://out/all.csv", "-s")" : R"("-s")";
    save("job.toml", std::string(job).replace(job.find(R"("-s")"), 4, options));
    save("out/all.csv", kept);
    save("out/groups/app/change.txt", kept);
    EXPECT_EQ(night("n1").status, 3);
    EXPECT_EQ(read_file(path("out/all.csv")), kept);
    EXPECT_EQ(exists(Path(path("out/groups/app/change.txt"))), kept != list);
  }
}

// Its jobs are done by the time that sbatch returns.
class MockSlurm : public Batch {
 protected:
  MockSlurm() {
    install("scontrol", "echo 'MaxArraySize = 9'; echo 'SchedulerParameters = defer,max_array_tasks=1'");
    install("squeue", R"([ -z "$SQUEUE_STATES" ])");
    install(
        "sbatch",
        R"(case "$*" in *--array=0-0\ *--dependency=afterany:7\ *) echo over the limit >&2; exit 1;; *--array=0-0\ *) ;; *) exit 1;; esac
while [ "${1#--}" != "$1" ]; do shift; done
echo Welcome && { [ -n "$LOSES_TASKS" ] || SLURM_ARRAY_TASK_ID=0 sh "$@"; } && echo 7)");
  }
  void install(const std::string& name, const std::string& script) const {
    permissions(Path(save("bin/" + name, "#!/bin/sh\n" + script)), std::filesystem::perms::owner_all);
  }
  ProcessResult night_on_slurm(const std::string& setting = "SBATCH_CLUSTERS=") const {
    return run_process({"sh", "-c",
                        R"(PATH=$1:$PATH env "$3" "$0" batch "$2" --set NIGHT=n1 --executor slurm)",
                        program_path(), path("bin"), path("job.toml"), setting});
  }
};

TEST_F(MockSlurm, WaitsForEarlierJobsAndSubmitsAgainWhatWasLost) {
  record_night("n1", 500);
  EXPECT_THAT(night_on_slurm("SBATCH_CLUSTERS=far").errors, HasSubstr("SBATCH_CLUSTERS is refused"));
  const ProcessResult lost = night_on_slurm("LOSES_TASKS=1");
  EXPECT_EQ(lost.status, 3);
  EXPECT_THAT(lost.errors, HasSubstr("a.data has no result"));

  save("out/.cache/slurm/task.sh", "");
  install("squeue", R"([ -e "$0.asked" ] || { : >"$0.asked"; echo 6; })");
  const ProcessResult again = night_on_slurm();
  EXPECT_EQ(again.status, 0) << again.errors;
  EXPECT_THAT(again.errors, ::testing::ContainsRegex("waiting for the jobs of an earlier run.*: 3 inputs"));
}

TEST_F(MockSlurm, GivesALocalRunsResultsDespiteBannersLimitsAndUsersDefaults) {
  save("job.toml", job + "[slurm]\nfiles_per_task = 1\n");
  record_night("n1", 500);
  night("n1");
  const auto local = results();
  remove_results();
  const ProcessResult result = night_on_slurm("SQUEUE_STATES=F");
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(result.errors, HasSubstr("over the limit; the other merges will be done here"));
  std::filesystem::remove_all(path("out/.cache"));
  EXPECT_TRUE(results() == local);
}

class ClosedFolders : public Batch {
 protected:
  // Root would read them all the same.
  ProcessResult night_with_closed(const std::string& folder) const {
    const Words as_user =
        geteuid() == 0 ? Words{"setpriv", "--bounding-set=-dac_override,-dac_read_search", "--inh-caps=-all"}
                       : Words{};
    permissions(Path(path(folder)), std::filesystem::perms::none);
    ProcessResult result =
        run_process(as_user + Words{program_path(), "batch", path("job.toml"), "--set", "NIGHT=n1"});
    permissions(Path(path(folder)), std::filesystem::perms::owner_all);
    return result;
  }
};

TEST_F(ClosedFolders, ThatAPatternGoesThroughAreFailedInputs) {
  record_night("n1/open/day", 500);
  record_night("n1/shut/day", 501);
  save("runs/n1/lost+found/file", "");
  save("runs/n1/.Trash-0/file", "");
  for (const char* pattern : {"**/*.data", "*/day/*.data", "{open,shut}/**/a.data"}) {
    save("job.toml", std::string(job).replace(job.find("**/*.data"), 9, pattern));
    const ProcessResult result = night_with_closed("runs/n1/shut");
    EXPECT_EQ(result.status, 3) << pattern;
    EXPECT_THAT(result.errors, HasSubstr("runs/n1/shut: Permission denied")) << pattern;
    EXPECT_EQ(group().at("inputs").at(0).at("samples"), 1500);
    for (const char* folder : {"runs/n1/lost+found", "runs/n1/.Trash-0"})
      EXPECT_EQ(night_with_closed(folder).status, 0) << pattern;
    remove_results();
  }
}

TEST_F(ClosedFolders, OfSymbolsAreNamedAndSearchedOnceTheyAreOpen) {
  record_night("n1", 500);
  night_with_closed("root/tmp/perf-1.map");
  EXPECT_THAT(read_file(path("out/manifest.json")), HasSubstr("perf-1.map: permission denied"));
  EXPECT_EQ(night("n1").status, 0);
  EXPECT_THAT(read_file(path("out/all.csv")), HasSubstr(",hash,"));
}

TEST_F(Batch, TakesAViewWithTheKeysOfBranchModeForOne) {
  record_night("n1", 500);
  save("job.toml", std::string(job).replace(job.find("cpu,sym"), 7, "symbol_from"));
  EXPECT_EQ(night("n1", {"--dry-run"}).status, 0);
}

TEST_F(Batch, KeepsTimesForAMergedViewThatGivesTheirStep) {
  record_night("n1", 500);
  save("job.toml", std::string(job) + R"(
[[view]]
of = "job"
file = "timed.pmill"
command = ["merge", "--time-quantum", "1s"]
)");
  EXPECT_EQ(night("n1").status, 0);
  EXPECT_FALSE(sums(path("out/timed.pmill"), "time", {"--time-quantum", "1s"}).empty());
}

TEST_F(Batch, NamesTheLineOfAFaultBeforeAnyWork) {
  record_night("n1", 500);
  const auto expect_fault = [&](const std::string& from, const std::string& to, const std::string& message) {
    save("job.toml", std::string(job).replace(job.find(from), from.size(), to));
    expect_refusal(night("n1"), "job.toml:" + message);
  };
  expect_fault("last", "lats", "6: unknown key 'lats'");
  expect_fault("2", "\"2\"", "6: 'last' takes a number");
  expect_fault("${NIGHT}", "${PERFMILL_UNSET}", "3: the variable PERFMILL_UNSET is not set");
  expect_fault("*.data", "*.dat", "13: 'runs/n1/**/*.dat' matches no file");
  expect_fault("cpu,sym", "cpu,sim", "9: unknown or unsupported sort key 'sim'");
  expect_fault("\"-s\"", "\"-t\"", "9: --field-separator does not apply");
  expect_fault("\"-s\"", R"("-i", "perf.data", "-s")", "9: the job itself sets a view's inputs");
  expect_fault("all.csv", "groups", "8: the job already writes a file called groups");
  expect_fault("\"diff\"", R"("diff", "--order", "5")", "17: --order 5 names no input");
  expect_fault("\"diff\"", R"("report", "--mem-mode", "-H", "-F", "sym")", "17: --hierarchy cannot be");
  std::filesystem::create_symlink("out", path("link"));
  expect_fault("\"history\"", "\"link\"", "2: 'history' and 'output' must be different");
  expect_fault("\"app\"", "\"../app\"", "12: '../app' must start");
  expect_fault("[baseline]", "[baseline", "5: ");
  expect_fault("[baseline]", "slurm.options = [\"--clusters=far\"]\n[baseline]", "5: perfmill can only wait");
  save("job.toml",
       "output = 'out'\ngate.fail_above = 1\n[[group]]\nname = 'app'\ninputs = 'runs/${NIGHT}/*'");
  expect_refusal(night("n1"), "job.toml:3: this group's gate needs a 'history' folder");
  save("job.toml", job);
  expect_refusal(night("n1", {"--set", "NIHGT=n2"}), "--set NIHGT: ");
  EXPECT_FALSE(exists(Path(path("out"))));
}

TEST_F(Batch, EndsWithTheSameBytesAfterAKillAtAnyPointOrBesideAnotherRun) {
  record_night("n1", 500);
  record_night("n2", 500);
  night("n1");
  night("n2");
  const auto undisturbed = results();
  // The preloaded library sends SIGKILL before the process's nth change to a directory.
  const Words second_night{program_path(), "batch", path("job.toml"), "--set", "NIGHT=n2"};
  int kills = 0;
  int status = 137;
  for (; status == 137; ++kills) {
    remove_results();
    night("n1");
    status = run_process(Words{"env", fmt::format("KILL_AT={}", kills), "LD_PRELOAD=" PERFMILL_KILLER,
                               "ASAN_OPTIONS=verify_asan_link_order=0"} +
                         second_night)
                 .status;
    EXPECT_EQ(night("n2").status, 0);
    ASSERT_TRUE(results() == undisturbed) << "killed at step " << kills;
  }
  EXPECT_EQ(status, 0);
  EXPECT_GT(kills, 30);

  remove_results();
  night("n1");
  run_tool(Words{"bash", "-c", R"("$@" & "$@" && wait $!)", "both"} + second_night);
  EXPECT_TRUE(results() == undisturbed);
}

TEST_F(Batch, WritesNothingWhileAnotherRunHasItsOutputOrHistory) {
  record_night("n1", 500);
  for (const char* lock : {"out/.lock", "history/.lock"}) {
    remove_results();
    const FileLock held(path(lock), [] {});
    EXPECT_EQ(
        run_tool({"bash", "-c", R"(cd "$1"; read -r first < <(exec "$0" batch job.toml --set NIGHT=n1 2>&1)
                                         echo "$first"; ls out; kill $!)",
                  program_path(), path("")}),
        "perfmill: waiting for another run of this job\n");
  }
}

TEST_F(OneFolder, TakesItsInputsAsTheyAreAfterAWait) {
  add("first", 500);
  night("1");
  std::optional<FileLock> held(std::in_place, path("out/.lock"), [] {});
  class Messages : public Output {
   public:
    std::function<void()> on_first;
    void write(Bytes /*bytes*/) override {
      if (on_first) std::exchange(on_first, nullptr)();
    }
  } messages;
  messages.on_first = [&] {
    add("slow", 800);
    held.reset();
  };
  EXPECT_EQ(run_program(Words{"batch", path("job.toml"), "--set", "NIGHT=2"}, {messages, messages}),
            ExitStatus::gate_failed);
}

TEST_F(Batch, KeepsARegressionsStatusAndNoOldSummaryWhenItCannotWrite) {
  record_night("n1", 500);
  record_night("n2", 900);
  night("n1");
  std::filesystem::remove(path("out/index.html"));
  std::filesystem::create_directory(path("out/index.html"));
  std::filesystem::remove_all(path("out/groups/app"));
  save("out/groups/app", "in the way");
  EXPECT_EQ(night("n2").status, 1);
  EXPECT_EQ(json("manifest.json").at("night"), "n2");
  std::filesystem::remove_all(path("out/.cache"));
  save("out/.cache", "in the way");
  EXPECT_EQ(night("n2").status, 2);
  EXPECT_FALSE(std::filesystem::exists(path("out/manifest.json")));
}

TEST_F(Batch, MissesItsPinnedNightInADryRunToo) {
  record_night("n1", 500);
  save("job.toml", std::string(job).replace(job.find("last = 2"), 8, R"(night = "gone")"));
  const Outcome outcome = night("n1", {"--dry-run"});
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.messages, HasSubstr("the pinned night gone is not in"));
}

TEST_F(Batch, TakesItsGateFromTheJobFile) {
  record_night("n1", 500);
  record_night("n2", 800);
  for (const auto& [settings, status] : std::map<std::string, int>{
           {"", 1}, {"enabled = false", 0}, {"fail_above = 80", 0}, {"ignore = ['^hash$']", 0}}) {
    remove_results();
    save("job.toml", job + "[gate]\n" + settings);
    night("n1");
    EXPECT_EQ(night("n2").status, status) << settings;
  }
}

TEST_F(Batch, GivesAGroupTheRestOfTheJobsGateThoughThatIsOff) {
  record_night("n1", 500);
  record_night("n2", 800);
  for (const auto& [settings, verdict] :
       std::map<std::string, std::string>{{"enabled = true", "passed"},
                                          {"fail_above = 1", "not gated"},
                                          {"enabled = true\nfail_above = 1", "regressed"}}) {
    remove_results();
    save("job.toml", job + "[group.gate]\n" + settings + "\n[gate]\nenabled = false\nfail_above = 80\n");
    night("n1");
    EXPECT_THAT(night("n2").out, HasSubstr("app: " + verdict)) << settings;
  }
}

TEST_F(Batch, KeepsTheTrendOfTheEventThatItsGateJudges) {
  RecordingBuilder recording({event("cycles", basic_fields | PERF_SAMPLE_IDENTIFIER, {1}),
                              event("page-faults", basic_fields | PERF_SAMPLE_IDENTIFIER, {2})});
  start_process(recording, 1, "app");
  recording.sample(1, 1, function("hash"), 5, 0);
  recording.sample(1, 2, function("copy"), 7, 1);
  save(recording, "runs/n1/both.data");
  save("job.toml", job + "[gate]\nevent = 'page-faults'\nmin_samples = 1\n");
  night("n1");
  const nlohmann::json stored = nlohmann::json::parse(read_file(path("history/app/n1/night.json")));
  EXPECT_EQ(stored.at("event"), "page-faults");
  EXPECT_EQ(stored.at("functions"), nlohmann::json({{"copy", 7}}));
}

TEST_F(Batch, TakesAVariableFromItsOptionElseTheEnvironmentElseTheFile) {
  record_night("n1", 500);
  save("job.toml", R"(name = "${A} ${B} ${C} $${D}"
variables = { A = "file", B = "file", C = "file" }
)" + job);
  run_tool({"env", "A=environment", "B=environment", program_path(), "batch", path("job.toml"), "--set",
            "NIGHT=n1", "--set", "A=option"});
  EXPECT_THAT(read_file(path("out/index.html")), HasSubstr("<h1>option environment file ${D}</h1>"));
}

TEST_F(Batch, TheShippedFleetJobIsValid) {
  for (const char* file : {"day/frontend/a.data", "day/database/b.data", "symbols/none"}) save(file, "");
  EXPECT_THAT(output_of({"batch", source_path("configs/fleet.toml"), "--dry-run", "--set",
                         "FLEET=" + path(""), "--set", "DAY=day"}),
              HasSubstr("cgroups.txt"));
}

TEST_F(Batch, TheShippedJobRuns) {
  const Outcome outcome = run({"batch", source_path("configs/nightly.toml"), "--set", "OUT=" + path("")});
  EXPECT_EQ(outcome.status, 0) << outcome.messages;
  EXPECT_TRUE(exists(Path(path("report/index.html"))));
}

}  // namespace
}  // namespace perfmill::testing

// What other programs make of perfmill's output: a browser, Google's pprof and perf.
#include <unistd.h>

#include <ranges>

#include "core/base/text.h"
#include "tests/support/fixture.h"

namespace perfmill::testing {
namespace {

class HeavyHandover : public Fixture {
 protected:
  HeavyHandover() {
    RecordingBuilder recording({event("cycles", stack_fields)});
    start_process(recording, 1, "app");
    recording.stack(1, 1, functions("leaf work main"), 50);
    recording.stack(1, 2, functions("leaf leaf other main"), 10);
    recording.stack(1, 3, {function("<img src=x onerror=alert(1)>"), function("other"), function("main")},
                    40);
    input = Words{"-i", save(recording)} + symbols();
  }

  // Opens `page` in a frame, runs `script` on it as `page`, and returns what it passes to say().
  std::string in_browser(const std::string& page, const std::string& script) const {
    const std::string harness =
        save("harness.html",
             fmt::format(R"(<pre id="said"></pre><iframe src="{}" width="1300" height="900"></iframe><script>
      const say = (text) => (said.textContent += text + "\n");
      onload = () => {{
        const page = frames[0].document;
        const fire = (node, type) => node.dispatchEvent(new MouseEvent(type, {{ bubbles: true }}));
        frames[0].alert = () => say("a name ran as code");
        try {{ {} }} catch (error) {{ say(error); }}
      }};</script>)",
                         page, script));
    const std::string dom =
        run_tool(Words{"chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
                       "--disable-background-networking", "--disable-component-update", "--disable-sync",
                       "--allow-file-access-from-files", "--user-data-dir=" + path("browser"), "--dump-dom",
                       "file://" + harness} +
                 (geteuid() == 0 ? Words{"--no-sandbox"} : Words{}));
    const size_t start = dom.find("\"said\">") + 7;
    return dom.substr(start, dom.find("</pre>") - start);
  }

  Words input;
};

TEST_F(HeavyHandover, AFlameGraphZoomsAndSearches) {
  output_of(Words{"export", "--format", "flamegraph", "-o", path("flame.svg")} + input);
  EXPECT_EQ(in_browser("flame.svg", R"(
    const box = (name) => [...page.querySelectorAll(".frames g")].find((node) => node.textContent.startsWith(name + " (")).querySelector("rect");
    const width = (name) => Math.round(box(name).getBoundingClientRect().width);
    say(width("other"));
    fire(box("other"), "click");
    say([width("other"), width("leaf"), width("work"), width("main")]);
    fire(page.querySelector(".reset"), "click");
    say(width("work"));
    fire(box("work"), "mouseover");
    say(page.querySelector(".details").textContent);
    frames[0].prompt = () => "^le";
    fire(page.querySelector(".search"), "click");
    say([page.querySelectorAll(".match").length, page.querySelector(".matched").textContent, page.querySelectorAll("img").length]);)"),
            "590\n1180,236,0,1180\n590\nwork (50 cycles, 50.00%)\n3,Matched: 60.0%,0\n");
}

TEST_F(HeavyHandover, AFlameGraphFindsTheEndOfALongName) {
  RecordingBuilder recording({event("cycles", stack_fields)});
  start_process(recording, 1, "app");
  const std::string type = "map<" + std::string(500, 'T') + ">::";
  recording.stack(1, 1, functions(type + "put main"), 75);
  recording.stack(1, 2, functions(type + "get main"), 25);
  output_of(Words{"export", "--format", "flamegraph", "-o", path("flame.svg"), "-i", save(recording)} +
            symbols());
  EXPECT_EQ(in_browser("flame.svg", R"(
    frames[0].prompt = () => "::get$";
    fire(page.querySelector(".search"), "click");
    fire(page.querySelector(".match rect"), "mouseover");
    say([page.querySelector(".matched").textContent, page.querySelector(".details").textContent.slice(-25)]);)"),
            "Matched: 25.0%,::get (25 cycles, 25.00%)\n");
}

TEST_F(HeavyHandover, AFlameGraphTakesANameInBracketsAsItIsAndOwnsUpToNarrowFrames) {
  RecordingBuilder recording({event("cycles", stack_fields)});
  start_process(recording, 1, "app");
  const std::string type = "map<" + std::string(300, 'T') + ">::";
  recording.stack(1, 1, functions(type + "put main"), 75'000);
  recording.stack(1, 2, functions("[lib] main"), 24'999);
  recording.stack(1, 3, functions("rare main"), 1);
  output_of(Words{"export", "--format", "flamegraph", "-o", path("flame.svg"), "-i", save(recording)} +
            symbols());
  EXPECT_EQ(in_browser("flame.svg", R"(
    frames[0].prompt = () => "[lib]";
    page.querySelector(".search").dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", bubbles: true }));
    say(page.querySelector(".matched").textContent);
    const label = () => page.querySelector("[data-brief] text");
    say(label().textContent);
    fire(label(), "click");
    say(label().textContent);)"),
            "Matched: 25.0%, besides frames too narrow to draw\nmap&lt;&gt;::put\nmap&lt;&gt;::put\n");
}

TEST_F(HeavyHandover, AFilteredReportHasTheSameSharesInItsTableAndItsGraph) {
  output_of(Words{"report", "--format", "html", "-S", "leaf", "-o", path("report.html")} + input);
  EXPECT_THAT(read_file(path("report.html")),
              AllOf(HasSubstr("3 samples of cycles, of which the filters keep 2;"),
                    HasSubstr("<title>work (50 cycles, 50.00%)")));
  EXPECT_EQ(in_browser("report.html", R"(
    say([page.querySelector("#functions td").textContent, page.querySelector(".matched").textContent]);)"),
            "60.00%,Matched: 60.0%\n");
}

TEST_F(HeavyHandover, AnHtmlReportSortsSearchesAndShowsCallers) {
  output_of(Words{"report", "--format", "html", "-o", path("report.html")} + input);
  EXPECT_EQ(
      in_browser("report.html", R"(
    const cells = (selector) => [...page.querySelectorAll(selector)].map((cell) => cell.textContent.slice(0, 6)).join(" ");
    say(cells("#functions td.name"));
    say(cells(".callers td"));
    fire(page.querySelector('th[data-key="total"]'), "click");
    say(cells("#functions td.name"));
    page.getElementById("search").value = "OTH";
    page.getElementById("search").dispatchEvent(new Event("input"));
    fire(page.querySelector("#functions td.name"), "click");
    say([cells("#functions td"), cells(".callees td.number"), page.querySelector(".matched").textContent, page.querySelectorAll("img").length]);)"),
      "leaf &lt;img s main other work\n50.00% work 10.00% leaf 10.00% other\nmain leaf other work &lt;img s\n"
      "0.00% 50.00% 0 other [JIT] ,40.00% 10.00%,Matched: 50.0%,0\n");
}

TEST_F(HeavyHandover, PprofReadsMappingsInlineFramesAndLabels) {
  output_of({"export", "--format", "pprof", "--lines", "--inline", "-i", source_path("examples/perf.data"),
             "--symfs", source_path("examples/symfs"), "-o", path("example.pb.gz")});
  const std::string pprof = program_path().parent_path() / "pprof";
  const std::string raw_text = run_tool({pprof, "-raw", path("example.pb.gz")});
  EXPECT_THAT(raw_text, ::testing::ContainsRegex("/opt/demo/wordcount [0-9a-f]{40} \\[FN\\]"));
  EXPECT_THAT(raw_text, HasSubstr("comm:[wordcount]"));
  EXPECT_THAT(run_tool({pprof, "-top", "-nodefraction=0", path("example.pb.gz")}),
              HasSubstr("next_random (inline)"));

  output_of(Words{"export", "--format", "pprof", "-o", path("small.pb.gz")} + input);
  EXPECT_THAT(run_tool({pprof, "-top", path("small.pb.gz")}),
              ::testing::ContainsRegex("60 +60.00% +60.00% +60 +60.00% +leaf\n"));
  // A newer pprof refuses gaps once it adds functions of its own.
  constexpr uint32_t function = 5;
  const std::vector<uint64_t> ids = pprof_numbers(path("example.pb.gz"), function, 1);
  EXPECT_GT(ids.size(), 5);
  EXPECT_TRUE(std::ranges::equal(ids, std::views::iota(uint64_t{1}, ids.size() + 1)));
}

TEST_F(HeavyHandover, PprofGetsNothingThatWasFilteredOutAndNamesTheBusiestProgram) {
  RecordingBuilder recording;
  for (const auto& [pid, name] : {std::pair(1, "brief"), {2, "busy"}, {3, "secret"}}) {
    recording.comm(pid, name);
    recording.map(pid, 0x1000, 0x1000, path(name));
    for (int sample = 0; sample < pid; ++sample) recording.sample(pid, 1, 0x1004);
  }
  output_of({"export", "--format", "pprof", "--comms", "brief,busy", "-i", save(recording), "-o",
             path("part.pb.gz")});
  EXPECT_THAT(run_tool({"zcat", path("part.pb.gz")}), Not(HasSubstr("secret")));
  EXPECT_THAT(run_tool({program_path().parent_path() / "pprof", "-top", path("part.pb.gz")}),
              HasSubstr("File: busy"));
}

TEST_F(HeavyHandover, PerfReadsASnapshotAndWhatTheWriterWrites) {
  output_of({"snapshot", "-o", path("tasks.data")});
  EXPECT_THAT(run_tool({"perf", "report", "-f", "--tasks", "-i", path("tasks.data")}),
              ::testing::ContainsRegex(fmt::format("{0} +{0} +{1} \\| *perfmill", getpid(), getppid())));
  const Words options{"report", "-f",   "--stdio", "-q",       "-n", "--no-children",
                      "-g",     "none", "-s",      "comm,pid", "-i", input[1]};
  EXPECT_EQ(run_tool(Words{"perf"} + options), output_of(options));
}

}  // namespace
}  // namespace perfmill::testing

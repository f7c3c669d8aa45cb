#include "tests/support/fixture.h"

#include <sys/inotify.h>
#include <unistd.h>

#include <nlohmann/json.hpp>
#include <protozero/pbf_reader.hpp>

#include "core/base/subprocess.h"
#include "pipeline/cli/command_line.h"

namespace perfmill::testing {
namespace {

constexpr uint64_t jit_base = 0x70000000;
constexpr uint64_t function_size = 0x100;

// An unresolved symbol shows as its offset.
std::string key_of(const nlohmann::ordered_json& row) {
  std::string key;
  for (const auto& [name, value] : row.items()) {
    const bool is_number =
        name == "period" || name == "samples" || name.ends_with("_period") || name.starts_with("period_");
    if (is_number || name.starts_with("mode") || name == "call_graph" ||
        (value.is_null() && (name.starts_with("offset") || name.starts_with("symbol"))))
      continue;
    key += (key.empty() ? "" : " ") + (value.is_string() ? value.get<std::string>() : value.dump());
  }
  return key;
}

}  // namespace

Outcome run(const Words& arguments) {
  StringOutput out;
  StringOutput messages;
  const ExitStatus status = run_program(arguments, {out, messages});
  return {raw(status), std::move(out.text), std::move(messages.text)};
}

Words operator+(Words first, const Words& second) {
  first.append_range(second);
  return first;
}

std::string read_file(const Path& path) { return File::open(path).read_rest(); }

std::string run_tool(const Words& words) {
  const ProcessResult result = run_process(words);
  EXPECT_EQ(result.status, 0) << words.front() << ": " << result.errors;
  return result.output;
}

std::vector<uint64_t> pprof_numbers(const Path& file, uint32_t message, uint32_t field) {
  const std::string bytes = run_tool({"zcat", file});
  std::vector<uint64_t> numbers;
  for (protozero::pbf_reader profile(bytes); profile.next(message);)
    for (protozero::pbf_reader part = profile.get_message(); part.next(field);)
      numbers.push_back(part.get_uint64());
  return numbers;
}

size_t count_opens(const Path& file, const std::function<void()>& work) {
  // The kernel drops an event that is like the one before. A second watch, of the folder, makes them
  // alternate.
  const File events(inotify_init1(IN_NONBLOCK), "inotify");
  const int watch = inotify_add_watch(events.descriptor(), file.c_str(), IN_OPEN);
  EXPECT_GE(std::min(watch, inotify_add_watch(events.descriptor(), file.parent_path().c_str(), IN_OPEN)), 0);
  work();
  std::string bytes(1 << 16, '\0');
  bytes.resize(
      static_cast<size_t>(std::max<ssize_t>(read(events.descriptor(), bytes.data(), bytes.size()), 0)));
  size_t count = 0;
  for (Cursor in(bytes); in.remaining() > 0;) {
    count += in.read<int>() == watch ? 1 : 0;
    in.skip(offsetof(inotify_event, len) - sizeof watch);
    in.skip(in.read<uint32_t>());
  }
  return count;
}

Path source_path(const Path& relative) { return Path(PERFMILL_SOURCE_DIR) / relative; }
Path program_path() { return PERFMILL_PROGRAM; }

void expect_refusal(const Outcome& outcome, const std::string& cause) {
  EXPECT_EQ(outcome.status, 2) << cause;
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.messages, HasSubstr(cause));
  EXPECT_EQ(std::ranges::count(outcome.messages, '\n'), 1) << outcome.messages;
}

Fixture::Fixture() {
  std::string pattern = std::filesystem::temp_directory_path() / "perfmill-test-XXXXXX";
  if (!mkdtemp(pattern.data())) fail_with_errno("create", pattern);
  folder_ = pattern;
}

Fixture::~Fixture() {
  std::error_code ignored;
  remove_all(folder_, ignored);
}

std::string Fixture::save(const std::string& name, std::string_view bytes) const {
  create_directories((folder_ / name).parent_path());
  write_file(folder_ / name, bytes);
  return path(name);
}

std::string Fixture::output_of(const Words& arguments, int status) {
  Outcome outcome = run(arguments);
  EXPECT_EQ(outcome.status, status) << outcome.messages;
  return std::move(outcome.out);
}

Sums Fixture::sums(const std::string& file, const std::string& keys, const Words& more,
                   const std::string& field, int status) {
  const Words mode = field == "children_period" ? Words{} : Words{"--no-children"};
  const auto report = nlohmann::ordered_json::parse(
      output_of(Words{"report", "-i", file, "--format", "json", "-s", keys} + mode + more, status));
  Sums sums;
  for (const auto& event : report.at("events"))
    for (const auto& row : event.at("rows"))
      sums[(report.at("events").size() > 1 ? event.at("name").get<std::string>() + ' ' : "") + key_of(row)] +=
          row.at(field).get<uint64_t>();
  return sums;
}

Sums Fixture::folded(const std::string& file, const Words& more) {
  const std::string text = output_of(Words{"export", "-i", file} + more);
  Sums sums;
  for (const std::string_view line : split(trim(text), "\n")) {
    const size_t space = line.rfind(' ');
    EXPECT_TRUE(sums.emplace(line.substr(0, space), std::stoull(std::string(line.substr(space + 1)))).second)
        << line;
  }
  return sums;
}

uint64_t Fixture::function(const std::string& name) {
  const uint64_t address =
      (name.starts_with("k_") ? kernel_base : jit_base) + function_size * (functions_.size() + 1);
  return functions_.emplace(name, address).first->second + 4;
}

std::vector<uint64_t> Fixture::functions(const std::string& innermost_first) {
  std::vector<uint64_t> addresses;
  for (const std::string_view name : split(innermost_first, " "))
    addresses.push_back(function(std::string(name)));
  return addresses;
}

void Fixture::start_process(RecordingBuilder& recording, int pid, const std::string& comm) {
  if (recording.records.bytes().empty()) recording.kernel_map();
  recording.comm(pid, comm);
  recording.map(pid, jit_base, 0x1000000, "//anon");
}

Words Fixture::symbols(const std::vector<int>& pids) const {
  std::string kallsyms = fmt::format("{:x} T _text\n", kernel_base);
  std::string jit_map;
  for (const auto& [name, address] : functions_) {
    if (name.starts_with("k_")) append_format(kallsyms, "{:x} T {}\n", address, name);
    if (!name.starts_with("k_")) append_format(jit_map, "{:x} {:x} {}\n", address, function_size, name);
  }
  for (const int pid : pids) save(fmt::format("root/tmp/perf-{}.map", pid), jit_map);
  return {"--symfs", path("root"), "--kallsyms", save("kallsyms", kallsyms)};
}

}  // namespace perfmill::testing

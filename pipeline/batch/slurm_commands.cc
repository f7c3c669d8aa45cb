#include "pipeline/batch/slurm_commands.h"

#include <unistd.h>

#include <algorithm>
#include <ranges>
#include <thread>
#include <utility>

#include "core/base/error.h"
#include "core/base/subprocess.h"
#include "core/base/text.h"

namespace perfmill {
namespace {

std::string answer_of(const std::vector<std::string>& words) {
  const ProcessResult result = run_process(words);
  if (result.status != 0) fail("{} failed: {}", words.front(), trim(result.errors));
  return result.output;
}

// Of "NAME = 5" on a line of its own, or "NAME=5" in a list.
std::optional<size_t> setting_in(std::string_view config, std::string_view name) {
  config.remove_prefix(std::min(config.find(name), config.size()));
  take_until(config, '=');
  return parse_number<size_t>(trim(config.substr(0, config.find_first_of(",\n"))));
}

// The user's own defaults for squeue could hide the jobs.
std::vector<std::string> squeue_for(const std::string& name) {
  std::vector<std::string> words;
  for (char** variable = environ; *variable; ++variable)
    if (std::string_view setting = *variable; setting.starts_with("SQUEUE_"))
      words.push_back(fmt::format("--unset={}", take_until(setting, '=')));
  if (!words.empty()) words.insert(words.begin(), "env");
  words.insert(words.end(), {"squeue", "--noheader", "--all", "--name=" + name, "--format=%i"});
  return words;
}

}  // namespace

size_t slurm_array_limit() {
  const std::string config = answer_of({"scontrol", "show", "config"});
  const std::optional<size_t> size = setting_in(config, "MaxArraySize");
  if (!size) fail("scontrol show config does not give MaxArraySize");
  return std::max<size_t>(std::min(*size, setting_in(config, "max_array_tasks").value_or(*size)), 1);
}

std::string submit_slurm_job(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {"sbatch", "--parsable"});
  const std::string answer = answer_of(arguments);
  // A site's wrapper may print more than the id, or drop --parsable.
  constexpr std::string_view for_people = "Submitted batch job";
  for (std::string_view line : split(answer, "\n") | std::views::reverse) {
    line.remove_prefix(line.starts_with(for_people) ? for_people.size() : 0);
    if (const std::string_view id = trim(take_until(line, ';')); parse_number<uint32_t>(id))
      return std::string(id);
  }
  fail("sbatch gave no job id: {}", trim(answer));
}

void wait_for_slurm_jobs(const std::string& name, std::function<void()> on_wait) {
  using namespace std::chrono_literals;
  constexpr int most_failures = 30;
  int failures = 0;
  for (auto pause = 100ms;; pause = std::min(pause * 5 / 4, 15'000ms)) {
    const ProcessResult queue = run_process(squeue_for(name));
    if (queue.status == 0 && trim(queue.output).empty()) return;
    if (queue.status == 0 && on_wait) std::exchange(on_wait, nullptr)();
    failures = queue.status == 0 ? 0 : failures + 1;
    if (failures == most_failures) fail("squeue keeps failing: {}", trim(queue.errors));
    std::this_thread::sleep_for(pause);
  }
}

}  // namespace perfmill

#include "stages/views/input_facts.h"

#include <sys/mman.h>

#include <ranges>

#include "core/base/text.h"

namespace perfmill {
namespace {

void append_task(std::string& text, const TaskInfo& task, size_t depth) {
  append_format(text, "  {:8} {:8} {:8} |{:{}}{}\n", raw(task.pid), raw(task.tid), raw(task.parent), "",
                depth, printable(task.comm));
  for (const auto& [map, path] : task.maps) {
    const auto flag = [protection = map.protection](int bit, char set, char clear) {
      return (protection & bit) != 0 ? set : clear;
    };
    append_format(text, "{:{}}{:x}-{:x} {}{}{}{} {:08x} {}\n", "", 32 + depth, raw(map.start), raw(map.end),
                  flag(PROT_READ, 'r', '-'), flag(PROT_WRITE, 'w', '-'), flag(PROT_EXEC, 'x', '-'),
                  flag(Map::shared, 's', 'p'), raw(map.offset), printable(path));
  }
}

}  // namespace

std::string header_text(std::span<const InputInfo> inputs) {
  std::string text;
  for (const InputInfo& input : inputs) {
    text += "# ========\n";
    if (inputs.size() > 1) append_format(text, "# input : {}\n", printable(input.name));
    for (const std::string_view line : split(trim(input.header), "\n"))
      append_format(text, "{}\n", printable(line));
    for (const auto& [key, value] : input.labels)
      append_format(text, "# label : {}={}\n", printable(key), printable(value));
    text += "# ========\n#\n";
  }
  return text;
}

std::string record_stats_text(const Profile& profile, bool skip_empty) {
  std::map<RecordType, uint64_t> counts;
  uint64_t total = 0;
  for (const InputInfo& input : profile.inputs)
    for (const auto& [type, count] : input.record_counts) {
      counts[type] += count;
      total += count;
    }
  std::string text = fmt::format("\nAggregated stats:\n{:>16} events: {:10}\n", "TOTAL", total);
  for (const auto& [type, count] : counts) {
    const std::string name =
        record_name(type).empty() ? fmt::format("UNKNOWN_{}", raw(type)) : std::string(record_name(type));
    append_format(text, "{:>16} events: {:10}  ({:4.1f}%)\n", name, count, percent_of(count, total));
  }
  for (const EventInfo& event : profile.events) {
    if (event.sample_records == 0 && event.lost_samples == 0 && skip_empty) continue;
    append_format(text, "{} stats:\n{:>16} events: {:10}\n", printable(event.name), "SAMPLE",
                  event.sample_records);
    if (event.lost_samples > 0)
      append_format(text, "{:>16} events: {:10}\n", "LOST_SAMPLES", event.lost_samples);
  }
  return text;
}

void write_tasks(const Profile& profile, Output& out) {
  for (const InputInfo& input : profile.inputs) {
    out.write("#      pid      tid     ppid  comm\n");
    std::map<Tid, std::vector<const TaskInfo*>> children;
    std::map<Tid, bool> is_listed;
    for (const TaskInfo& task : input.tasks) {
      children[task.parent].push_back(&task);
      is_listed[task.tid] = false;
    }
    std::vector<std::pair<const TaskInfo*, size_t>> outline;
    const auto list_from = [&](const TaskInfo& root) {
      constexpr size_t deepest_indent = 100;
      for (std::vector<std::pair<const TaskInfo*, size_t>> open{{&root, 0}}; !open.empty();) {
        const auto [task, depth] = open.back();
        open.pop_back();
        if (std::exchange(is_listed[task->tid], true)) continue;
        outline.emplace_back(task, std::min(depth, deepest_indent));
        const std::vector<const TaskInfo*>& below = children[task->tid];
        for (const auto child : std::views::reverse(below)) open.emplace_back(child, depth + 1);
      }
    };
    for (const TaskInfo& task : input.tasks)
      if (!is_listed.contains(task.parent)) list_from(task);
    // Reused tids can make a task its own ancestor.
    for (const TaskInfo& task : input.tasks) list_from(task);
    // A task may have thousands of maps.
    produce_lines_in_order(
        outline.size(), profile.plan.maps ? 4 : 1024,
        [&](size_t line, std::string& text) {
          append_task(text, *outline[line].first, outline[line].second);
        },
        [&](Bytes text) { out.write(text); });
  }
}

}  // namespace perfmill

#include "stages/views/input_facts.h"

#include <sys/mman.h>
#include <ranges>

#include <numeric>

#include "stages/views/call_graph_text.h"
#include "stages/views/data_writer.h"

namespace perfmill {
namespace {

std::string share_text(uint64_t part, uint64_t whole) {
  std::string text;
  append_percent(text, part, whole);
  return text;
}

std::vector<uint64_t> samples_by_dso(const Profile& profile) {
  const size_t count = profile.dictionary->dsos.size();
  PerWorker<std::vector<uint64_t>> locals;
  const std::span<const Row* const> rows = profile.rows();
  for_each_block(rows.size(), 16384, [&](size_t begin, size_t end) {
    std::vector<uint64_t>& samples = locals.local(count);
    for (size_t index = begin; index < end; ++index) {
      if (index + 16 < end) prefetch_line(&rows[index + 16]->event);
      if (index + 8 < end) prefetch_line(&profile.frame(rows[index + 8]->own_frame()).dso);
      add_checked(samples[raw(profile.frame(rows[index]->own_frame()).dso)], rows[index]->samples);
    }
  });
  std::vector<uint64_t> samples(count);
  for (const std::vector<uint64_t>* local : locals.all())
    for (size_t dso = 0; dso < count; ++dso) add_checked(samples[dso], (*local)[dso]);
  return samples;
}

void add_missing_symbols(const Profile& profile, std::vector<std::string>& messages) {
  const DsoTable& dsos = profile.dictionary->dsos;
  const auto has_problem = [&](size_t dso) {
    return dsos[static_cast<DsoId>(dso)].problem != StringId::none;
  };
  if (!profile.plan.names_symbols() ||
      std::ranges::none_of(std::views::iota(size_t{0}, dsos.size()), has_problem))
    return;
  const std::vector<uint64_t> samples = samples_by_dso(profile);
  std::map<std::string, uint64_t> by_reason;
  uint64_t missing = 0;
  for (size_t dso = 0; dso < samples.size(); ++dso) {
    if (samples[dso] == 0 || !has_problem(dso)) continue;
    const DsoInfo& info = dsos[static_cast<DsoId>(dso)];

    by_reason[fmt::format("{}: {}", profile.text(info.path), profile.text(info.problem))] += samples[dso];
    missing += samples[dso];
  }
  if (missing == 0) return;
  std::vector<std::pair<std::string, uint64_t>> worst(by_reason.begin(), by_reason.end());
  std::ranges::stable_sort(worst, std::greater{}, [](const auto& entry) { return entry.second; });
  const uint64_t total = std::accumulate(samples.begin(), samples.end(), uint64_t{0});
  messages.push_back(
      fmt::format("{} of the samples are in {} that gave no symbols:", share_text(missing, total),
                  worst.size() == 1 ? "a binary" : fmt::format("{} binaries", worst.size())));
  constexpr size_t most_listed = 10;
  for (size_t index = 0; index < std::min(worst.size(), most_listed); ++index)
    messages.push_back(
        fmt::format("  {:>7}  {}", share_text(worst[index].second, total), worst[index].first));
  if (worst.size() > most_listed)
    messages.push_back(fmt::format("  and {} more", worst.size() - most_listed));
}

void add_unwinding(const Profile& profile, std::vector<std::string>& messages) {
  std::array<uint64_t, unwind_end_count> ends{};
  for (const InputInfo& input : profile.inputs)
    std::ranges::transform(ends, input.unwind_ends, ends.begin(), std::plus{});
  const uint64_t total = std::accumulate(ends.begin(), ends.end(), uint64_t{0});
  uint64_t early = 0;
  std::vector<std::string> reasons;
  const auto add = [&](UnwindEnd end, std::string_view reason) {
    early += ends[raw(end)];
    if (ends[raw(end)] > 0)
      reasons.push_back(fmt::format("{} {}", share_text(ends[raw(end)], total), reason));
  };
  add(UnwindEnd::dump_too_small,
      "because the stack dump was too small (record with --call-graph dwarf,65528)");
  add(UnwindEnd::missing_binary, "because a binary was missing");
  add(UnwindEnd::no_rule, "where no unwind rule or frame pointer led further");
  add(UnwindEnd::unsupported,
      "because only x86-64 and arm64 programs can be unwound (kernel frames are kept)");
  if (early > 0 && profile.plan.stacks)
    messages.push_back(
        fmt::format("{} of the stacks ended early: {}", share_text(early, total), fmt::join(reasons, "; ")));
}

void add_losses(const Profile& profile, std::vector<std::string>& messages) {
  uint64_t chunks = 0;
  uint64_t records = 0;
  for (const InputInfo& input : profile.inputs) {
    if (input.record_counts.contains(RecordType::lost)) chunks += input.record_counts.at(RecordType::lost);
    records += input.lost_records;
  }
  std::vector<std::string> losses;
  if (const uint64_t samples = lost_samples(profile)) losses.push_back(fmt::format("{} samples", samples));
  if (chunks > 0) losses.push_back(fmt::format("{} chunks ({} records)", chunks, records));
  if (!losses.empty())
    messages.push_back(
        fmt::format("lost while recording: {}; a larger perf record -m helps", fmt::join(losses, " and ")));
}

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

std::string inputs_json(const Profile& profile) {
  std::string text = "[";
  for (const InputInfo& input : profile.inputs) {
    std::string labels = "{";
    for (const auto& [key, value] : input.labels) {
      append_json(labels += labels.size() > 1 ? "," : "", key);
      append_json(labels += ':', value);
    }
    append_data_row(text, DataFormat::json, &input == profile.inputs.data(), [&](DataRow& row) {
      row.text("name", input.name);
      row.text("host", input.hostname);
      row.text("cpu_model", input.cpu_model);
      row.integer("date", input.date);
      row.number("labels", labels + '}');
      row.number("damage", json_array(input.damage));
    });
  }
  return text + ']';
}

uint64_t lost_samples(const Profile& profile) {
  uint64_t lost = 0;
  for (const EventInfo& event : profile.events) add_checked(lost, event.lost_samples);
  return lost;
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
    append_format(text, "{:>16} events: {:10}  ({:4.1f}%)\n", name, count,
                  100.0 * static_cast<double>(count) / static_cast<double>(total));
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
    const auto list_from = [&](const TaskInfo& root) {
      constexpr size_t deepest_indent = 100;
      for (std::vector<std::pair<const TaskInfo*, size_t>> open{{&root, 0}}; !open.empty();) {
        const auto [task, depth] = open.back();
        open.pop_back();
        if (std::exchange(is_listed[task->tid], true)) continue;
        std::string text;
        append_task(text, *task, std::min(depth, deepest_indent));
        out.write(text);
        const std::vector<const TaskInfo*>& below = children[task->tid];
        for (const auto child : std::views::reverse(below)) open.emplace_back(child, depth + 1);
      }
    };
    for (const TaskInfo& task : input.tasks)
      if (!is_listed.contains(task.parent)) list_from(task);
    // Reused tids can make a task its own ancestor.
    for (const TaskInfo& task : input.tasks) list_from(task);
  }
}

std::vector<std::string> damage_messages(const Profile& profile) {
  std::vector<std::string> messages;
  for (const InputInfo& input : profile.inputs)
    for (const std::string& damage : input.damage)
      messages.push_back(fmt::format("{} is damaged: {}", input.name, damage));
  return messages;
}

std::vector<std::string> warning_messages(const Profile& profile) {
  std::vector<std::string> messages;
  for (const InputInfo& input : profile.inputs)
    for (const std::string& warning : input.warnings)
      messages.push_back(fmt::format("{}: {}", input.name, warning));
  add_losses(profile, messages);
  add_missing_symbols(profile, messages);
  add_unwinding(profile, messages);
  return messages;
}

}  // namespace perfmill

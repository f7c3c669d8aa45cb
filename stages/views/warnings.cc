#include "stages/views/warnings.h"

#include <ranges>

#include "core/base/text.h"

namespace perfmill {
namespace {

std::string share_text(uint64_t part, uint64_t whole) {
  std::string text;
  append_percent(text, part, whole);
  return text;
}

struct SampleCounts {
  explicit SampleCounts(size_t dsos) : unnamed_by_dso(dsos) {}
  std::vector<uint64_t> unnamed_by_dso;
  uint64_t unmapped = 0;  // in user code
  uint64_t total = 0;
};

SampleCounts count_samples(const Profile& profile) {
  const size_t count = profile.dictionary->dsos.size();
  PerWorker<SampleCounts> locals;
  const std::span<const Row* const> rows = profile.rows();
  for_each_block(rows.size(), 16384, [&](size_t begin, size_t end) {
    SampleCounts& local = locals.local(count);
    for (size_t index = begin; index < end; ++index) {
      if (index + 16 < end) prefetch_line(&rows[index + 16]->event);
      if (index + 8 < end) prefetch_line(&profile.frame(rows[index + 8]->own_frame()).dso);
      const Frame& frame = profile.frame(rows[index]->own_frame());
      add_checked(local.total, rows[index]->samples);
      if (!frame.is_resolved()) add_checked(local.unnamed_by_dso[raw(frame.dso)], rows[index]->samples);
      if (frame.dso == DsoId::none && frame.mode == CpuMode::user) local.unmapped += rows[index]->samples;
    }
  });
  SampleCounts all(count);
  for (const SampleCounts* local : locals.all()) {
    add_checked(all.total, local->total);
    all.unmapped += local->unmapped;
    for (size_t dso = 0; dso < count; ++dso) add_checked(all.unnamed_by_dso[dso], local->unnamed_by_dso[dso]);
  }
  return all;
}

void add_unmapped(const SampleCounts& counts, std::vector<std::string>& messages) {
  // A process that starts or ends at the edge of a recording leaves a few.
  if (counts.unmapped > counts.total / 20)
    messages.push_back(
        fmt::format("{} of the samples are in no mapping, since the records of their maps were lost, "
                    "overwritten or left out (for --synth=no, see --tasks-from)",
                    share_text(counts.unmapped, counts.total)));
}

void add_missing_symbols(const Profile& profile, const SampleCounts& counts,
                         std::vector<std::string>& messages) {
  const DsoTable& dsos = profile.dictionary->dsos;
  const auto has_problem = [&](size_t dso) {
    const StringId problem = dsos[static_cast<DsoId>(dso)].problem;
    // Rows without their symbol do not tell which samples lie outside the exports.
    return problem != StringId::none && (profile.plan.own_frame.has(FrameDetail::symbols) ||
                                         profile.text(problem) != only_exports_problem);
  };
  const auto& [samples, unmapped, total] = counts;
  std::map<std::string, uint64_t> by_reason;
  uint64_t missing = 0;
  for (size_t dso = 0; dso < samples.size(); ++dso) {
    if (samples[dso] == 0 || !has_problem(dso)) continue;
    const DsoInfo& info = dsos[static_cast<DsoId>(dso)];
    // Nearly every recording has a few samples in a distribution's stripped programs.
    if (profile.text(info.problem) == only_exports_problem && samples[dso] < total / 100) continue;
    by_reason[fmt::format("{}: {}", profile.text(info.path), profile.text(info.problem))] += samples[dso];
    missing += samples[dso];
  }
  if (missing == 0) return;
  std::vector<std::pair<std::string, uint64_t>> worst(by_reason.begin(), by_reason.end());
  std::ranges::stable_sort(worst, std::greater{}, [](const auto& entry) { return entry.second; });
  messages.push_back(
      fmt::format("{} of the samples are in {} that gave no symbols for them:", share_text(missing, total),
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
  const uint64_t total = std::ranges::fold_left(ends, uint64_t{0}, std::plus{});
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
  const uint64_t samples = lost_samples(profile);
  if (samples == 0 && chunks == 0) return;
  std::string loss = fmt::format("{} records in {} chunk{}", records, chunks, chunks == 1 ? "" : "s");
  // A newer perf reports one loss in both ways, so the two must not seem to add up.
  if (samples > 0)
    loss = fmt::format("{} samples{}", samples, chunks > 0 ? " (the kernel noted " + loss + ')' : "");
  messages.push_back(fmt::format("lost while recording: {}; a larger perf record -m helps", loss));
}

// A header has the recording's date and event ids, and a warning names any part that --time cut from it. The
// text of perf stat has no header, but times to the nanosecond.
auto fingerprint_of(const InputInfo& input) {
  std::pair<uint64_t, uint64_t> sums;
  for (const CountRow& row : input.shadow_stats.counts)
    sums = {sums.first + row.count.value, sums.second + row.count.running};
  return std::tuple(std::string_view(input.header), input.warnings, input.record_counts,
                    input.shadow_stats.interval_ends, sums);
}

}  // namespace

uint64_t lost_samples(const Profile& profile) {
  uint64_t lost = 0;
  for (const EventInfo& event : profile.events) add_checked(lost, event.lost_samples);
  return lost;
}

std::vector<std::string> damage_messages(std::span<const InputInfo> inputs) {
  std::vector<std::string> messages;
  for (const InputInfo& input : inputs)
    for (const std::string& damage : input.damage)
      messages.push_back(fmt::format("{} is damaged: {}", input.name, damage));
  return messages;
}

std::optional<std::string> hidden_guests_message(const Selection& rows) {
  if (rows.hidden_guest_samples == 0) return std::nullopt;
  Totals all;
  for (const Totals& event : rows.counted) all.add(event);
  return fmt::format("{} of the samples are of guests, and hidden without --guest",
                     share_text(rows.hidden_guest_samples, all.samples));
}

std::optional<std::string> repeated_input_message(const Profile& profile, std::span<const size_t> files) {
  std::map<decltype(fingerprint_of({})), size_t> firsts;
  std::vector<std::pair<std::string_view, std::string_view>> repeats;
  for (size_t index = 0; index < profile.inputs.size(); ++index) {
    const InputInfo& input = profile.inputs[index];
    if (input.header.empty() && !input.has_counts()) continue;
    const size_t first = firsts.try_emplace(fingerprint_of(input), index).first->second;
    if (files.empty() ? first != index : files[first] != files[index])
      repeats.emplace_back(input.name, profile.inputs[first].name);
  }
  if (repeats.empty()) return std::nullopt;
  const auto [name, first_name] = repeats.front();
  return fmt::format("{} counts twice: an earlier input{} seems to be the same recording{}", name,
                     first_name == name ? "" : fmt::format(", {},", first_name),
                     repeats.size() > 1 ? fmt::format("; so it is with {} more", repeats.size() - 1) : "");
}

std::optional<std::string> no_samples_message(const Selection& rows) {
  const Profile& profile = rows.profile();
  if (rows.size() > 0) return std::nullopt;
  if (!profile.rows().empty())
    return rows.hidden_guest_samples > 0 ? "there are no other samples to show"
                                         : "there are no samples that the filters keep";
  if (const TimeFilter& times = profile.plan.time_filter;
      times.is_set() && std::ranges::any_of(profile.events, &EventInfo::sample_records))
    return fmt::format(
        "there are no samples in --time {}; report --header-only shows the first and the last one's time",
        times.text());
  const bool has_counts = std::ranges::any_of(profile.inputs, &InputInfo::has_counts);
  return fmt::format("there are no samples{}", has_counts ? "; perfmill stat shows the counts" : "");
}

std::vector<std::string> warning_messages(const Profile& profile) {
  std::vector<std::string> messages;
  for (const InputInfo& input : profile.inputs)
    for (const std::string& warning : input.warnings)
      messages.push_back(fmt::format("{}: {}", input.name, warning));
  add_losses(profile, messages);
  if (profile.plan.names_symbols()) {
    const SampleCounts counts = count_samples(profile);
    add_unmapped(counts, messages);
    add_missing_symbols(profile, counts, messages);
  }
  add_unwinding(profile, messages);
  return messages;
}

}  // namespace perfmill

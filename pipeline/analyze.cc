#include "pipeline/analyze.h"

#include <oneapi/tbb/global_control.h>

#include "pipeline/flow.h"
#include "stages/merge.h"
#include "stages/profile_merger.h"
#include "stages/stat_text.h"

namespace perfmill {
namespace {

Profile read_input(Input& input, const Plan& plan, Session& session,
                   const std::shared_ptr<Dictionary>& dictionary) {
  Input::Content& content = input.content();
  if (auto* recording = std::get_if<Recording>(&content)) {
    if (recording->metadata.has(Feature::stat) && !plan.counts && plan.samples)
      fail("it is from perf stat record, and has no samples; use perfmill stat");
    recording->name = input.name();
    return read_recording(*recording, plan, session, dictionary);
  }
  const StageTimer timer(session.timings, Stage::decode);
  if (const auto* stored = std::get_if<StoredProfile>(&content)) {
    auto [profile, parts] = stored->load(plan, dictionary, session.dsos.options().demangle);
    profile.store = merge_rows(std::move(parts));
    if (plan.samples && !plan.counts) drop_counts(profile);
    return std::move(profile);
  }
  const TextInput& text = std::get<TextInput>(content);
  if (!plan.counts || !could_be_stat_text(text.file->bytes()))
    fail(
        "it is neither a perf.data recording nor a stored profile (only gzip and zstd are unpacked, and no "
        "tar; perfmill stat reads the text of perf stat, in UTF-8)");
  Profile profile = read_stat_text(text.file->bytes(), plan, dictionary);
  for (InputInfo& run : profile.inputs) {
    run.name = input.name();
    run.date = text.modified / 1'000'000'000;
  }
  return profile;
}

// By the rows, since the events of a merged profile do not tell.
void check_required_fields(const Profile& profile, FieldSet required, std::string_view name) {
  const auto check = [&](Field field, uint32_t unrecorded, std::string_view what, std::string_view option) {
    for_each_index(required.has(field) ? profile.rows().size() : 0, 16384, [&](size_t index) {
      if (static_cast<uint32_t>(profile.field(*profile.rows()[index], field)) == unrecorded)
        fail("{} does not say which {} each sample was taken in; that needs perf record {}", name, what,
             option);
    });
  };
  check(Field::cpu, UINT32_MAX, "CPU", "--sample-cpu");
  check(Field::cgroup, raw(StringId::none), "cgroup", "--all-cgroups");
}

// A profile with stacks seldom outgrows its recording, but a file may be compressed, so a small
// one gets a margin. A large one keeps every core busy by itself.
uint64_t memory_estimate(const Input& input) {
  constexpr uint64_t caches = uint64_t{32} << 20;
  constexpr uint64_t margin_limit = uint64_t{512} << 20;
  return caches + input.size() + std::min(8 * input.size(), margin_limit);
}

}  // namespace

Profile analyze(Input& input, const Plan& plan, Session& session,
                const std::shared_ptr<Dictionary>& dictionary) {
  Profile profile;
  input.content();
  input.naming_errors(
      [&] { profile = read_input(input, plan, session, dictionary ? dictionary : session.dictionary); });
  input.close();
  check_required_fields(profile, plan.required, input.name());
  return profile;
}

void keep_apart(size_t index, Profile& profile) {
  for (EventInfo& event : profile.events) event.side = static_cast<uint32_t>(index);
}

void for_each_input(std::span<Input> inputs, const Session& session, absl::FunctionRef<void(size_t)> read,
                    absl::FunctionRef<void(size_t)> use) {
  std::vector<std::exception_ptr> failures(inputs.size());
  // Consecutive inputs form a wave in which any `width` of them fit the budget together.
  for (size_t begin = 0, end = 0; begin < inputs.size(); begin = end) {
    const auto width_for = [&](size_t index) {
      return std::clamp<uint64_t>(session.memory_budget / memory_estimate(inputs[index]), 1,
                                  2 * worker_count());
    };
    const size_t width = std::bit_floor(width_for(begin));
    for (end = begin + 1; end < inputs.size() && std::bit_floor(width_for(end)) == width;) ++end;

    // oneTBB wakes every thread for any task, and those that can get none would spin on the others' CPUs.
    const tbb::global_control threads(
        tbb::global_control::max_allowed_parallelism,
        std::min(worker_count(), std::min(width, end - begin) * session.tuning.useful_threads()));
    // Isolated, so that a thread that waits for its own input does not start another on top.
    const auto read_one = [&](size_t place) {
      try {
        isolated([&] { read(begin + place); });
      } catch (const Error&) {
        failures[begin + place] = std::current_exception();
      }
    };
    const auto use_one = [&](size_t place) {
      if (failures[begin + place]) std::rethrow_exception(failures[begin + place]);
      isolated([&] { use(begin + place); });
    };
    make_and_use_in_order(end - begin, width, read_one, use_one);
  }
}

InputTraits traits_of(std::span<Input> inputs, const Session& session,
                      const std::function<void(Input&)>& inspect) {
  InputTraits all{.only_tracepoints = true};
  uint64_t held = 0;
  for_each_input(
      inputs, session, [&](size_t index) { inputs[index].content(); },
      [&](size_t index) {
        Input& input = inputs[index];
        const InputTraits traits = input.traits();
        all.has_stacks |= traits.has_stacks;
        all.has_branches |= traits.has_branches;
        all.lacks_branches |= traits.lacks_branches;
        all.has_memory_accesses |= traits.has_memory_accesses;
        all.has_counts |= traits.has_counts;
        all.only_tracepoints &= traits.only_tracepoints;
        if (inspect) inspect(input);
        // An archive that stays open keeps its unpacked copy, and one that does not is unpacked twice.
        if (held > session.memory_budget && input.can_be_reopened()) input.close();
        held += memory_estimate(input);
      });
  return all;
}

Profile analyze(std::span<Input> inputs, const Plan& plan, Session& session,
                const std::function<void(size_t, Profile&)>& adjust,
                const std::shared_ptr<Dictionary>& dictionary) {
  if (const size_t count = plan.time_filter_by_input.size(); count != 0 && count != inputs.size())
    fail("--time gives {} ranges for {} inputs", count, inputs.size());
  std::vector<Profile> parts(inputs.size());
  std::atomic<size_t> stored_count = 0;
  ProfileMerger merger;
  for_each_input(
      inputs, session,
      [&](size_t index) {
        Plan own = plan;
        if (!plan.time_filter_by_input.empty()) own.time_filter = plan.time_filter_by_input[index];
        if (session.snapshot && std::holds_alternative<StoredProfile>(inputs[index].content()) &&
            ++stored_count == inputs.size())
          fail("--tasks-from needs a recording, not a stored profile");
        parts[index] = analyze(inputs[index], own, session, dictionary);
        if (inputs.size() > 1) parts[index].history.reset();
      },
      [&](size_t index) {
        const StageTimer timer(session.timings, Stage::merge);
        if (adjust) adjust(index, parts[index]);
        merger.add(std::move(parts[index]));
      });
  const StageTimer timer(session.timings, Stage::merge);
  return std::move(merger).finish();
}

}  // namespace perfmill

#include "core/profile/stored_plan.h"

#include "core/base/text.h"

namespace perfmill {
namespace {

constexpr uint8_t exact_frames = FrameDetail::offsets | FrameDetail::addresses;

// The word of --keep that would give the detail that `kept` lacks.
std::optional<std::string_view> missing_detail(FrameDetail kept, FrameDetail wanted) {
  if (kept.has(wanted.bits)) return std::nullopt;
  return wanted.has(FrameDetail::lines) && !kept.has(FrameDetail::lines) ? "srcline" : "address";
}

std::optional<std::string_view> missing_word(const Plan& kept, const Plan& wanted) {
  if (wanted.unit == SampleUnit::branch && kept.unit != SampleUnit::sample_and_branch) return "branch";
  if (wanted.unit == SampleUnit::memory_access && !kept.fields.has(Field::weight)) return "mem";
  for (const Field field : wanted.fields.list())
    if (!kept.fields.has(field) && field != Field::unwound) return info_of(field).keep_name;
  if (wanted.stacks && wanted.inlines > kept.inlines) return "inline";
  if (const auto word = missing_detail(kept.own_frame, wanted.own_frame)) return word;
  if (const auto word = missing_detail(kept.field_frames, wanted.field_frames)) return word;
  return wanted.stacks ? missing_detail(kept.stack_frames, wanted.stack_frames) : std::nullopt;
}

// `word` is one of keep_words().
Plan also_keeping(std::string_view word, Plan plan) {
  Plan more{.stacks = true,
            .inlines = word == "inline" ? Inlines::all_stacks : Inlines::none,
            .max_stack = 0,
            .time_quantum = plan.time_quantum};
  for (const FieldInfo& info : field_infos) {
    if (info.keep_name == word) more.unit = info.unit;
    if (info.keep_name == word || (info.keep_name == "weight" && word == "mem"))
      more.fields.add({info.field});
  }
  if (word == "address") more.own_frame = more.stack_frames = more.field_frames = {exact_frames};
  if (word == "srcline")
    more.own_frame = more.stack_frames = more.field_frames = {FrameDetail::offsets | FrameDetail::lines};
  if (word == "mem") more.field_frames = {exact_frames};
  plan.cover(more);
  return plan;
}

}  // namespace

Plan default_stored_plan() {
  return {.fields = {Field::comm, Field::tid, Field::thread_name, Field::pid, Field::process_name,
                     Field::cgroup, Field::unwound},
          .own_frame = {FrameDetail::functions},
          .field_frames = {FrameDetail::functions},
          .stacks = true,
          .stack_frames = {FrameDetail::functions | FrameDetail::unresolved_addresses},
          .stand_ins = true,
          .counts = true,
          .aggregation = Aggregation::finest};
}

std::set<std::string_view> keep_words() {
  std::set<std::string_view> words{"address", "inline", "srcline"};
  for (const FieldInfo& field : field_infos) words.insert(field.keep_name);
  return words;
}

void keep_more(std::string_view word, Plan& plan) {
  const std::set<std::string_view> words = keep_words();
  if (!words.contains(word))
    fail("unknown field '{}' for --keep; the valid ones are {}", word, fmt::join(words, ", "));
  plan = also_keeping(word, plan);
}

std::vector<std::string> lost_options(const Plan& kept, const Plan& next) {
  const auto keeps = [](const Plan& plan, std::string_view word) {
    return !missing_word(plan, also_keeping(word, plan));
  };
  std::vector<std::string> lost;
  for (const std::string_view word : keep_words())
    if (keeps(kept, word) && !keeps(next, word)) lost.push_back(fmt::format("--keep {}", word));
  if (keeps(kept, "time") && keeps(next, "time") && next.time_quantum != kept.time_quantum)
    lost.push_back(fmt::format("--time-quantum {}ns (for {}ns)", kept.time_quantum, next.time_quantum));
  if (next.max_stack < kept.max_stack)
    lost.push_back(fmt::format("--max-stack {} (for {})", kept.max_stack, next.max_stack));
  if (next.inlines == Inlines::none && kept.inlines != Inlines::none) lost.emplace_back("inline frames");
  return lost;
}

void check_stored_plan(const Plan& kept, const Plan& wanted) {
  if (wanted.tasks) fail("a stored profile keeps no list of tasks or maps");
  if (!wanted.samples) return;
  if (wanted.time_filter.is_set())
    fail("a stored profile keeps no sample times for --time; give it to perfmill merge with the recording");
  if (wanted.stacks && wanted.inlines == Inlines::unwound_stacks && kept.inlines == Inlines::none)
    fail("it was stored with --no-inline, and can only be read so");
  if (const auto word = missing_word(kept, wanted))
    fail("this needs '{0}', which it did not keep; store the recordings with perfmill merge --keep {0}",
         *word);
  if (wanted.fields.has(Field::time) && wanted.time_quantum % kept.time_quantum != 0)
    fail("it keeps time in steps of {} ns, so --time-quantum must be a multiple of that", kept.time_quantum);
  if (wanted.stacks && wanted.max_stack > kept.max_stack)
    fail("it keeps stacks only to --max-stack {}", kept.max_stack);
}

}  // namespace perfmill

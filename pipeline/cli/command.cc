#include "pipeline/cli/command.h"

#include "pipeline/cli/progress_bar.h"
#include "stages/views/warnings.h"

namespace perfmill {

ExitStatus worse_of(ExitStatus first, ExitStatus second) {
  for (const ExitStatus status : {ExitStatus::refused, ExitStatus::gate_failed, ExitStatus::partly_damaged})
    if (first == status || second == status) return status;
  return ExitStatus::done;
}

std::vector<Input> Run::inputs(const std::vector<Path>& paths) const {
  if (std::ranges::count(paths, "-") > 1) fail("standard input can be read only once");
  std::vector<Input> inputs;
  for (const Path& path : paths)
    inputs.push_back(input_names_.contains(path) ? Input(path, input_names_.at(path)) : Input(path));
  return inputs;
}

InputTraits Run::traits_of(std::span<Input> inputs, const std::function<void(Input&)>& inspect) const {
  const StageTimer timer(session.timings, Stage::open);
  return perfmill::traits_of(inputs, session, inspect);
}

Profile& Run::analyze(std::span<Input> inputs, const Plan& plan,
                      const std::function<void(size_t, Profile&)>& adjust) {
  view_timer_.reset();
  std::vector<std::string> damage;
  std::vector<std::string> old_damage;
  const auto take_part = [&](size_t index, Profile& part) {
    // A job that adds to a profile must be able to tell a new fault from those of earlier nights.
    const bool is_replaced = is_same_file(inputs[index].path(), common.output);
    (is_replaced ? old_damage : damage).append_range(damage_messages(part.inputs));
    if (adjust) adjust(index, part);
  };
  {
    const ProgressBar bar(inputs, session, messages_.is_terminal() && !common.quiet ? &messages_ : nullptr);
    profile_ = perfmill::analyze(inputs, plan, session, take_part);
  }
  view_timer_.emplace(session.timings, Stage::view);
  for (const std::string& message : damage) report_damage(message);
  for (const std::string& message : old_damage)
    warn(fmt::format("already in {}: {}", common.output.native(), message));
  if (!common.quiet)
    for (const std::string& message : warning_messages(*profile_)) say(message);
  return *profile_;
}

void Run::say(std::string_view message) {
  messages_.write(fmt::format("{}{}\n", message.starts_with(' ') ? "" : "perfmill: ", printable(message)));
}

void Run::report_damage(std::string_view message) {
  say(message);
  note(ExitStatus::partly_damaged);
}

void Run::explain(const Selection& rows) {
  for (const std::optional<std::string>& message : {hidden_guests_message(rows), no_samples_message(rows)})
    if (message) warn(*message);
}

void Run::warn(std::string_view message) {
  if (!common.quiet) say(message);
}

}  // namespace perfmill

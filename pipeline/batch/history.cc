#include "pipeline/batch/history.h"

#include <unistd.h>

#include <set>

#include "core/base/output.h"

namespace perfmill {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StoredFile, digest, name)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Night::Run, file, recording, named_samples, is_damaged)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Night, sequence, passed, accepted, pin, runs, event, period, functions)

namespace {

Path path_in(const Path& night, const StoredFile& run) { return night / (run.digest + ".pmill"); }

Night read_night(const Path& path) {
  try {
    const Json json = Json::parse(File::open(path).read_rest());
    if (json.at("version") > Night::format_version)
      fail("{} is from a newer perfmill; upgrade this one", path.native());
    auto night = json.get<Night>();
    night.name = path.parent_path().filename();
    for (Night::Run& run : night.runs) {
      if (!is_plain_name(run.file.digest))
        fail("{} is damaged: it names a run outside its folder", path.native());
      run.file.path = path_in(path.parent_path(), run.file);
    }
    return night;
  } catch (const Json::exception& error) {
    fail("{} is damaged, so mend it or delete its folder: {}", path.native(), error.what());
  }
}

Night with_baseline_runs(Night night, const std::set<std::string>& left_out = {}) {
  std::erase_if(night.runs, [&](const Night::Run& run) {
    return run.is_damaged || run.named_samples == 0 || left_out.contains(run.recording);
  });
  return night;
}

}  // namespace

std::set<std::string> Night::recordings() const {
  return runs | std::views::transform(&Run::recording) | std::ranges::to<std::set>();
}

History::History(Path folder) : folder_(std::move(folder)) {
  if (!is_kept() || !exists(folder_)) return;
  for (const auto& entry : std::filesystem::directory_iterator(folder_))
    if (entry.is_directory() && std::filesystem::exists(entry.path() / Night::file_name))
      nights_.push_back(read_night(entry.path() / Night::file_name));
  std::ranges::sort(nights_, {}, [](const Night& night) { return std::tie(night.sequence, night.name); });
  for (size_t index = 0; index < nights_.size(); ++index)
    for (const Night::Run& run : nights_[index].runs) first_nights_.try_emplace(run.recording, index);
  for (const Night& night : nights_)
    for (const Night::Run& run : night.whole_runs())
      if (Night::Run& best = best_profiles_[run.recording]; run.named_samples >= best.named_samples)
        best = run;
}

const Night::Run* History::best_profile_of(const Night::Run& run) const {
  const auto best = best_profiles_.find(run.recording);
  return best == best_profiles_.end() ? nullptr : &best->second;
}

bool History::has_acceptance_between(uint64_t first, uint64_t end) const {
  return std::ranges::any_of(nights_, [&](const Night& night) {
    return night.accepted && first <= night.sequence && night.sequence < end;
  });
}

const Night* History::first_with(const Night::Run& run) const {
  const auto first = first_nights_.find(run.recording);
  return first == first_nights_.end() ? nullptr : &nights_[first->second];
}

Night History::night_called(const std::string& name) const {
  const auto stored = std::ranges::find(nights_, name, &Night::name);
  return stored != nights_.end() ? *stored : Night{name, nights_.empty() ? 1 : nights_.back().sequence + 1};
}

std::span<const Night> History::before(const Night& tonight) const {
  return {nights_.begin(), std::ranges::find(nights_, tonight.name, &Night::name)};
}

std::vector<Night> History::trend_to(const Night& tonight) const {
  constexpr size_t most_nights = 60;
  auto nights = before(tonight) | std::views::reverse |
                std::views::filter([&](const Night& night) { return night.event == tonight.event; }) |
                std::views::take(most_nights - 1) | std::ranges::to<std::vector>();
  std::ranges::reverse(nights);
  nights.push_back(tonight);
  return nights;
}

std::vector<Night> History::baseline_for(const Night& tonight, const Baseline& baseline) const {
  if (baseline.is_pinned()) return pinned_baseline(tonight, baseline);
  // Recordings that are judged again stand in their own baseline only if nothing else does.
  std::vector<Night> others = last_that_passed(tonight, baseline.last, tonight.recordings());
  return others.empty() ? last_that_passed(tonight, baseline.last, {}) : others;
}

std::vector<Night> History::last_that_passed(const Night& tonight, size_t count,
                                             std::set<std::string> known) const {
  std::vector<Night> chosen;
  for (const Night& earlier : before(tonight) | std::views::reverse) {
    if (!earlier.passed) continue;
    Night night = with_baseline_runs(earlier, known);
    known.merge(night.recordings());
    if (!night.runs.empty()) chosen.insert(chosen.begin(), std::move(night));
    if (earlier.accepted || chosen.size() == count) break;
  }
  return chosen;
}

std::vector<Night> History::pinned_baseline(const Night& tonight, const Baseline& baseline) const {
  for (const Night& night : before(tonight) | std::views::reverse) {
    if (night.pin != tonight.pin) break;
    if (night.accepted) return {with_baseline_runs(night)};
  }
  if (baseline.pinned_night.empty() || baseline.pinned_night == tonight.name) return {};
  const auto pinned = std::ranges::find(nights_, baseline.pinned_night, &Night::name);
  if (pinned == nights_.end())
    fail("the pinned night {} is not in {}", baseline.pinned_night, folder_.native());
  return {with_baseline_runs(*pinned)};
}

void History::store(const Night& night) const {
  if (!is_kept()) return;
  const Path folder = folder_ / night.name;
  create_directories(folder);
  for_each_index(night.runs.size(), 1, [&](size_t index) {
    const StoredFile& run = night.runs[index].file;
    const Path path = path_in(folder, run);
    if (is_intact({path, run.digest})) return;
    // A group with nothing new has a night whenever another group has.
    const Night::Run* stored = best_profile_of(night.runs[index]);
    if (stored && stored->file.digest == run.digest && is_intact(stored->file) &&
        link(stored->file.path.c_str(), path.c_str()) == 0)
      return;
    write_file(path, MappedFile(File::open(run.path)).bytes(), AtomicFile::Durability::synced);
  });
  Json json = night;
  json["version"] = Night::format_version;
  write_if_changed(folder / Night::file_name, json_text(json), AtomicFile::Durability::synced);
  tidy_folder(folder, night.runs | std::views::transform([](const Night::Run& run) {
                        return run.file.digest;
                      }) | std::ranges::to<std::set>());
}

}  // namespace perfmill

#include "pipeline/batch/history.h"

#include <ranges>
#include <set>

#include "core/base/output.h"

namespace perfmill {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StoredFile, digest, name)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Night::Run, file, recording, named_samples, is_damaged)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Night, sequence, passed, accepted, pin, runs, event, period, functions)

namespace {

constexpr std::string_view night_file = "night.json";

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

}  // namespace

History::History(Path folder) : folder_(std::move(folder)) {
  if (!exists() || !std::filesystem::exists(folder_)) return;
  for (const auto& entry : std::filesystem::directory_iterator(folder_))
    if (entry.is_directory() && std::filesystem::exists(entry.path() / night_file))
      nights_.push_back(read_night(entry.path() / night_file));
  std::ranges::sort(nights_, {}, [](const Night& night) { return std::tie(night.sequence, night.name); });
  for (size_t index = 0; index < nights_.size(); ++index)
    for (const Night::Run& run : nights_[index].runs) first_nights_.try_emplace(run.recording, index);
}

const Night* History::first_with(const Night::Run& run) const {
  const auto first = first_nights_.find(run.recording);
  return first == first_nights_.end() ? nullptr : &nights_[first->second];
}

Night History::night_called(const std::string& name) const {
  const auto stored = std::ranges::find(nights_, name, &Night::name);
  return stored != nights_.end() ? *stored : Night{name, nights_.empty() ? 1 : nights_.back().sequence + 1};
}

std::vector<Night> History::before(const Night& tonight) const {
  return {nights_.begin(), std::ranges::find(nights_, tonight.name, &Night::name)};
}

std::vector<Night> History::baseline_for(const Night& tonight, const Baseline& baseline) const {
  std::vector<Night> chosen;
  const std::vector<Night> earlier = before(tonight);
  for (const Night& night : std::views::reverse(earlier)) {
    if (baseline.is_pinned() && night.pin != tonight.pin) break;
    if (!night.passed || std::ranges::none_of(night.runs, &Night::Run::can_be_baseline)) continue;
    if (baseline.is_pinned() && night.accepted) return {night};
    if (baseline.is_pinned()) continue;
    chosen.insert(chosen.begin(), night);
    if (night.accepted || chosen.size() == baseline.last) break;
  }
  if (baseline.pinned_night.empty() || baseline.pinned_night == tonight.name) return chosen;
  const auto pinned = std::ranges::find(nights_, baseline.pinned_night, &Night::name);
  if (pinned == nights_.end())
    fail("the pinned night {} is not in {}", baseline.pinned_night, folder_.native());
  return {*pinned};
}

void History::store(const Night& night) const {
  if (!exists()) return;
  const Path folder = folder_ / night.name;
  create_directories(folder);
  for_each_index(night.runs.size(), 1, [&](size_t index) {
    const StoredFile& run = night.runs[index].file;
    if (const Path path = path_in(folder, run); !is_intact({path, run.digest}))
      write_file(path, MappedFile(File::open(run.path)).bytes(), AtomicFile::Durability::synced);
  });
  Json json = night;
  json["version"] = Night::format_version;
  const std::string text = json_text(json);
  if (digest_of_file(folder / night_file) != digest_of(Bytes(text)))
    write_file(folder / night_file, text, AtomicFile::Durability::synced);
  tidy_folder(folder, night.runs | std::views::transform([](const Night::Run& run) {
                        return run.file.digest;
                      }) | std::ranges::to<std::set>());
}

}  // namespace perfmill

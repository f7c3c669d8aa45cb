#include "pipeline/batch/history.h"

#include <ranges>
#include <set>

#include "core/base/output.h"

namespace perfmill {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Night::Source, run, named_samples)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Night, sequence, passed, accepted, pin, runs, damaged, sources, event,
                                   period, functions)

namespace {

constexpr std::string_view night_file = "night.json";

Night read_night(const Path& path) {
  try {
    Json json = Json::parse(File::open(path).read_rest());
    if (json.at("version") > Night::format_version)
      fail("{} is from a newer perfmill; upgrade this one", path.native());
    json.emplace("sources", Json::object());
    auto night = json.get<Night>();
    night.name = path.parent_path().filename();
    if (!std::ranges::all_of(night.runs, is_plain_name))
      fail("{} is damaged: it names a run outside its folder", path.native());
    return night;
  } catch (const Json::exception& error) {
    fail("{} is damaged: {}", path.native(), error.what());
  }
}

}  // namespace

History::History(Path folder) : folder_(std::move(folder)) {
  if (folder_.empty() || !exists(folder_)) return;
  for (const auto& entry : std::filesystem::directory_iterator(folder_))
    if (entry.is_directory() && exists(entry.path() / night_file))
      nights_.push_back(read_night(entry.path() / night_file));
  std::ranges::sort(nights_, {}, [](const Night& night) { return std::tie(night.sequence, night.name); });
}

Night History::night_called(const std::string& name) const {
  const auto stored = std::ranges::find(nights_, name, &Night::name);
  return stored != nights_.end() ? *stored : Night{name, nights_.empty() ? 1 : nights_.back().sequence + 1};
}

std::vector<Night> History::before(const Night& tonight) const {
  return {nights_.begin(), std::ranges::find(nights_, tonight.name, &Night::name)};
}

std::vector<Night> History::baseline_for(const Night& tonight, const Baseline& baseline,
                                         bool skips_overlap) const {
  std::vector<Night> chosen;
  const std::vector<Night> earlier = before(tonight);
  std::set<std::string_view> later_runs(tonight.runs.begin(), tonight.runs.end());
  for (const Night& night : std::views::reverse(earlier)) {
    if (baseline.is_pinned() && night.pin != tonight.pin) break;
    if (baseline.is_pinned() && night.accepted) return {night};
    const bool overlaps = skips_overlap && std::ranges::any_of(night.runs, [&](std::string_view run) {
                            return later_runs.contains(run);
                          });
    later_runs.insert(night.runs.begin(), night.runs.end());
    if (baseline.is_pinned() || !night.passed || overlaps) continue;
    chosen.insert(chosen.begin(), night);
    if (night.accepted || chosen.size() == baseline.last) break;
  }
  if (baseline.pinned_night.empty() || baseline.pinned_night == tonight.name) return chosen;
  const auto pinned = std::ranges::find(nights_, baseline.pinned_night, &Night::name);
  if (pinned == nights_.end())
    fail("the pinned night {} is not in {}", baseline.pinned_night, folder_.native());
  return {*pinned};
}

std::vector<StoredFile> History::runs_of(const Night& night) const {
  std::vector<StoredFile> runs;
  for (const std::string& digest : night.runs)
    if (!std::ranges::contains(night.damaged, digest))
      runs.push_back({path_of(night, digest), digest, "a run of the baseline's night " + night.name});
  return runs;
}

void History::store(const Night& night, std::span<const StoredFile> runs) const {
  if (folder_.empty()) return;
  const Path folder = folder_ / night.name;
  create_directories(folder);
  for_each_index(runs.size(), 1, [&](size_t index) {
    const Path path = path_of(night, runs[index].digest);
    if (!exists(path))
      write_file(path, MappedFile(File::open(runs[index].path)).bytes(), AtomicFile::Durability::synced);
  });
  Json json = night;
  json["version"] = Night::format_version;
  const std::string text = json_text(json);
  if (digest_of_file(folder / night_file) != digest_of(Bytes(text)))
    write_file(folder / night_file, text, AtomicFile::Durability::synced);
  tidy_folder(folder, {night.runs.begin(), night.runs.end()});
}

}  // namespace perfmill

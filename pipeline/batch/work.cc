#include "pipeline/batch/work.h"

#include <absl/container/flat_hash_set.h>

#include <ranges>

#include "core/base/text.h"
#include "core/symbols/find_binary.h"
#include "pipeline/analyze.h"
#include "stages/views/warnings.h"

namespace perfmill {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ItemResult, error, digest, recording, damage, warnings, samples,
                                   named_samples, lost_samples, lost_records, recorded, duration, has_counts)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FieldSet, bits)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FrameDetail, bits)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Plan, unit, fields, own_frame, field_frames, stack_frames, inlines,
                                   max_stack, time_quantum)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WorkItem, name, path, labels, plan, key)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SymbolOptions, symfs, build_id_cache, kallsyms, vmlinux)

namespace {

// Null if it is missing or unreadable. The change time also moves when a file is replaced with its dates
// kept.
Json state_of(const Path& path, bool with_change_time) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || is_denied(path)) return {};
  Json state{status.st_size, modification_time(status)};
  if (with_change_time) state.push_back({status.st_ctim.tv_sec, status.st_ctim.tv_nsec});
  return state;
}

Json input_state(const Path& path) {
  std::error_code error;
  Json state{{"", state_of(path, true)}};
  if (is_directory(path, error))
    for (const auto& entry : std::filesystem::directory_iterator(path, error))
      state[entry.path().filename().native()] = state_of(entry, true);
  return state;
}

// The cache is not synced, so a power cut may leave a file that has its name but not its bytes.
bool is_intact_profile(const Path& path) {
  try {
    return std::holds_alternative<StoredProfile>(Input(path).content());
  } catch (const Error&) {
    return false;
  }
}

// Of its size and of blocks from all over it, since all of a large one would have to be read again.
std::string fingerprint_of(Input& input) {
  constexpr size_t block_size = 64 << 10;
  constexpr size_t blocks = 128;
  const Bytes bytes = input.bytes();
  if (bytes.empty()) return "";
  std::string parts = fmt::to_string(is_directory(input.path()) ? input.size() : bytes.size());
  for (size_t offset = 0; offset < bytes.size(); offset += std::max(block_size, bytes.size() / blocks))
    parts += digest_of(bytes.substr(offset, block_size));
  return digest_of(Bytes(parts));
}

// Returns the file's digest.
std::string store_profile(Profile profile, const Path& path) {
  AtomicFile file(path);
  write_stored_profile(std::move(profile), true, file);
  file.commit(AtomicFile::Durability::cached);
  return digest_of_file(path);
}

}  // namespace

size_t WorkList::add(std::span<const JobInput> inputs, const Labels& labels, const Plan& plan) {
  for (const auto& [name, path] : inputs)
    items.push_back(
        {name, path, labels, plan, digest_of(Json{name, path, input_state(path), labels, plan, symbols})});
  return items.size() - inputs.size();
}

Json WorkList::to_json() const {
  return {{"cache", cache},
          {"symbols", symbols},
          {"merge_plan", merge_plan},
          {"fan_in", fan_in},
          {"items", items}};
}

WorkList WorkList::from_json(const Json& json) {
  WorkList list{json.at("cache").get<Path>(), json.at("symbols"), default_stored_plan(), json.at("fan_in")};
  json.at("merge_plan").get_to(list.merge_plan);
  for (const Json& item : json.at("items"))
    item.get_to(list.items.emplace_back(WorkItem{.plan = default_stored_plan()}));
  return list;
}

std::optional<ItemResult> Work::finished(size_t item, bool checks_symbols) {
  if (const auto known = results_.find(item); known != results_.end()) return known->second;
  const Json entry = cache_.load(list_.items[item].key);
  if (entry.is_null() || (checks_symbols && has_new_symbols(entry.at("symbol_files")))) return std::nullopt;
  const auto result = entry.at("result").get<ItemResult>();
  if (result.error.empty() && !is_intact({profile_path(item), result.digest})) return std::nullopt;
  return results_[item] = result;
}

// A failure may have been the machine's, such as a full disk, so it is tried again.
std::vector<size_t> Work::unfinished() {
  std::vector<size_t> items;
  std::set<std::string> keys;
  for (size_t item = 0; item < list_.items.size(); ++item) {
    const std::optional<ItemResult> result = finished(item, true);
    if (result && result->error.empty()) continue;
    results_.erase(item);
    if (keys.insert(list_.items[item].key).second) items.push_back(item);
  }
  return items;
}

void Work::forget(std::span<const size_t> items) {
  for (const size_t item : items) remove(cache_.path(list_.items[item].key, ".cbor"));
}

ItemResult Work::result(size_t item) {
  return finished(item, false)
      .value_or(ItemResult{.error = list_.items[item].name +
                                    " has no result: its task was lost or killed; see the logs in " +
                                    list_.task_folder().native()});
}

// A file that has gone, or is now another build, cannot improve on what was stored.
bool Work::has_new_symbols(const Json& symbol_files) {
  return std::ranges::any_of(symbol_files, [&](const Json& file) {
    const std::string path = file.at(0);
    const auto [state, is_new] = file_states_.try_emplace(path);
    if (is_new) state->second = state_of(path, false);
    if (state->second.is_null() || state->second == file.at(1)) return false;
    const std::string build_id = file.at(2);
    const std::shared_ptr<ElfFile> elf = ElfFile::open_unpacking(path);
    // Without a build id, a binary that has been replaced must be taken for another build.
    return !elf || (build_id.empty() ? file.at(1).is_null() : build_ids_match(build_id, elf->build_id()));
  });
}

Json Work::symbol_files_of(const Profile& profile) const {
  const FrameTable& frames = profile.dictionary->frames;
  absl::flat_hash_set<DsoId> used;
  for (size_t frame = 0; frame < frames.size(); ++frame) used.insert(frames[static_cast<FrameId>(frame)].dso);
  std::set<std::pair<Path, std::string>> consulted;
  for (const DsoId dso : used)
    for (const auto [build_id, paths] = session_.dsos.search_for(dso); const Path& path : paths)
      consulted.emplace(path, build_id);
  Json files = Json::array();
  for (const auto& [path, build_id] : consulted) {
    if (path.native().starts_with("/proc/")) continue;
    // With no recorded id, the file was taken for the right build.
    const std::shared_ptr<ElfFile> taken = build_id.empty() ? ElfFile::open(path) : nullptr;
    files.push_back({path, state_of(path, false), taken ? taken->build_id() : build_id});
  }
  return files;
}

Json Work::convert_one(const WorkItem& item) {
  ItemResult result;
  Json symbol_files = Json::array();
  const auto failure = failure_of([&] {
    Input input(item.path, item.name);
    result.recording = fingerprint_of(input);
    Profile profile =
        analyze(input, item.plan, session_, std::make_shared<Dictionary>(session_.dictionary->names));
    const StageTimer timer(session_.timings, Stage::view);
    for (InputInfo& each : profile.inputs) {
      for (const auto& [key, value] : item.labels) each.labels[key] = value;
      result.lost_records += each.lost_records;
      result.recorded = std::max(result.recorded, each.date);
      result.duration += each.duration;
      result.has_counts |= each.has_counts();
    }
    for (const Row* row : profile.rows()) {
      add_checked(result.samples, row->samples);
      if (profile.frame(row->own_frame()).is_resolved()) result.named_samples += row->samples;
    }
    result.lost_samples = lost_samples(profile);
    result.damage = damage_messages(profile.inputs);
    result.warnings = warning_messages(profile);
    symbol_files = symbol_files_of(profile);
    result.digest = store_profile(std::move(profile), cache_.path(item.key, ".pmill"));
    if (result.recording.empty()) result.recording = result.digest;
  });
  if (failure) result = {.error = *failure};
  return {{"result", result}, {"symbol_files", symbol_files}};
}

void Work::convert(std::span<const size_t> items) {
  std::vector<Input> inputs;
  for (const size_t item : items) inputs.emplace_back(list_.items[item].path);
  for_each_input(
      inputs, session_,
      [&](size_t index) {
        const WorkItem& item = list_.items[items[index]];
        const Json entry = convert_one(item);
        // A task that runs twice may have failed only once.
        if (entry.at("result").get<ItemResult>().error.empty() || cache_.load(item.key).is_null())
          cache_.store(item.key, entry);
      },
      [](size_t) {});
}

std::vector<ItemRange> Work::parts_of(ItemRange range) const {
  size_t step = 1;
  while (step * list_.fan_in < range.end - range.begin) step *= list_.fan_in;
  std::vector<ItemRange> parts;
  for (size_t begin = range.begin; step > 1 && begin < range.end; begin += step)
    parts.push_back({begin, std::min(begin + step, range.end)});
  return parts;
}

void Work::mark_repeats(ItemRange range) {
  std::map<std::pair<std::string, Path>, size_t> firsts;
  auto items = std::views::iota(range.begin, range.end) | std::ranges::to<std::vector>();
  // An archive that is cut off at its very end still holds the recording.
  std::ranges::stable_partition(items, [&](size_t item) { return result(item).damage.empty(); });
  for (const size_t item : items) {
    const ItemResult read = result(item);
    if (!read.error.empty()) continue;
    // Separate runs may count the same, so only the file tells.
    std::error_code ignored;
    const Path file = read.has_counts ? canonical(Path(list_.items[item].path), ignored) : Path();
    if (const auto [first, is_new] = firsts.try_emplace({read.recording, file}, item); !is_new)
      results_.at(item).repeats = name(first->second);
  }
}

std::vector<StoredFile> Work::files_of(ItemRange range) {
  std::vector<StoredFile> files;
  for (size_t item = range.begin; item < range.end; ++item)
    if (result(item).error.empty() && result(item).repeats.empty()) files.push_back(file_of(item));
  return files;
}

// Merging is associative, so what went in names the result, whatever the tree.
StoredFile Work::name_merge(std::span<const StoredFile> files, const Plan& plan) {
  if (files.size() == 1) return files.front();
  Json digests{plan};
  for (const StoredFile& file : files) digests.push_back(file.digest);
  const std::string key = digest_of(digests);
  return {cache_.path(key, ".pmill"), key};
}

void Work::add_merge_inputs(ItemRange range, std::vector<StoredFile>& inputs) {
  const std::vector<StoredFile> files = files_of(range);
  const std::vector<ItemRange> parts = parts_of(range);
  if (const StoredFile whole = name_merge(files, list_.merge_plan);
      !files.empty() && is_intact_profile(whole.path))
    return inputs.push_back(whole);
  if (parts.empty()) inputs.append_range(files);
  for (const ItemRange& part : parts) add_merge_inputs(part, inputs);
}

std::optional<StoredFile> Work::merged(ItemRange range) {
  std::vector<StoredFile> inputs;
  add_merge_inputs(range, inputs);
  if (inputs.empty()) return std::nullopt;
  StoredFile whole = name_merge(files_of(range), list_.merge_plan);
  if (inputs.front().path != whole.path) write_merge(inputs, list_.merge_plan, whole.path);
  return whole;
}

StoredFile Work::merged(std::span<const StoredFile> files, const Plan& plan) {
  StoredFile whole = name_merge(files, plan);
  if (!is_intact_profile(whole.path)) write_merge(files, plan, whole.path);
  return whole;
}

void Work::write_merge(std::span<const StoredFile> files, const Plan& plan, const Path& path) {
  std::vector<Input> inputs;
  for (const StoredFile& file : files) inputs.emplace_back(file.path);
  Profile profile =
      analyze(inputs, plan, session_, {}, std::make_shared<Dictionary>(session_.dictionary->names));
  const StageTimer timer(session_.timings, Stage::view);
  store_profile(std::move(profile), path);
}

}  // namespace perfmill

// The heavy part of a job: each input becomes a stored profile, and those are merged. It needs
// only the cache, so any machine that sees the file system can do any part of it.
#pragma once

#include "pipeline/batch/cache.h"
#include "pipeline/batch/job.h"
#include "pipeline/session.h"

namespace perfmill {

struct WorkItem {
  std::string name;
  std::string path;
  Labels labels;
  Plan plan;
  std::string key;  // of the input as it is now, and of the options
};

struct WorkList {
  Path cache;
  SymbolOptions symbols;
  Plan merge_plan;
  size_t fan_in = 2;
  std::vector<WorkItem> items;

  // With the scripts and logs of Slurm's tasks.
  Path task_folder() const { return cache / "slurm"; }
  // Returns where its inputs begin.
  size_t add(std::span<const JobInput> inputs, const Labels& labels, const Plan& plan);
  Json to_json() const;
  static WorkList from_json(const Json& json);
};

// What became of an input.
struct ItemResult {
  std::string error;      // if it could not be read at all
  std::string digest;     // of its stored profile
  std::string recording;  // tells it from others by its content, whatever its name, date or labels
  std::vector<std::string> damage;
  std::vector<std::string> warnings;
  uint64_t samples = 0;
  uint64_t named_samples = 0;
  uint64_t lost_samples = 0;
  uint64_t lost_records = 0;
  int64_t recorded = 0;
  uint64_t duration = 0;
  bool has_counts = false;
  std::string repeats;  // the name of another input of its group that is the same recording; never cached
};

struct ItemRange {
  size_t begin = 0;
  size_t end = 0;
};

struct StoredFile {
  Path path;
  std::string digest;
  std::string name;  // for messages about a run

  bool operator==(const StoredFile&) const = default;
};

inline bool is_intact(const StoredFile& file) { return digest_of_file(file.path) == file.digest; }

class Work {
 public:
  Work(const WorkList& list, Cache& cache, Session& session)
      : list_(list), cache_(cache), session_(session) {}

  // The items with no result that still holds, for the symbol files as they are now.
  std::vector<size_t> unfinished();
  // Removes their old results, so that a task that is lost cannot pass for done.
  void forget(std::span<const size_t> items);
  // An input that fails gets a result that says so, and does not stop the others.
  void convert(std::span<const size_t> items);
  // Counts the item as failed in this run, unless it has a result.
  ItemResult result(size_t item);
  const std::string& name(size_t item) const { return list_.items[item].name; }
  StoredFile file_of(size_t item) { return {profile_path(item), result(item).digest, name(item)}; }
  // Sets `repeats` in the range's results. From then on, files_of() and merged() leave those items out.
  void mark_repeats(ItemRange range);
  // Of the items that could be read.
  std::vector<StoredFile> files_of(ItemRange range);

  // The range's parts in the tree of merges. None if the items themselves are few enough.
  std::vector<ItemRange> parts_of(ItemRange range) const;
  // Uses the merges of parts where they exist. Nothing if no item succeeded.
  std::optional<StoredFile> merged(ItemRange range);
  StoredFile merged(std::span<const StoredFile> files, const Plan& plan);

 private:
  Path profile_path(size_t item) { return cache_.path(list_.items[item].key, ".pmill"); }
  std::optional<ItemResult> finished(size_t item, bool checks_symbols);
  Json convert_one(const WorkItem& item);
  Json symbol_files_of(const Profile& profile) const;
  bool has_new_symbols(const Json& symbol_files);
  StoredFile name_merge(std::span<const StoredFile> files, const Plan& plan);
  void add_merge_inputs(ItemRange range, std::vector<StoredFile>& inputs);
  void write_merge(std::span<const StoredFile> files, const Plan& plan, const Path& path);

  const WorkList& list_;
  Cache& cache_;
  Session& session_;
  std::map<size_t, ItemResult> results_;
  std::map<std::string, Json> file_states_;
};

}  // namespace perfmill

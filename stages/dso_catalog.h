#pragma once

#include <absl/container/flat_hash_map.h>

#include "core/machine/address_space.h"
#include "stages/context.h"

namespace perfmill {

// Decides which binary a recording's mapping means, by perf's naming rules and its build ids.
class DsoCatalog {
 public:
  explicit DsoCatalog(StageContext& context);

  // Applies to the mappings that are looked up afterwards.
  void add_build_id(const BuildIdRecord& entry);

  Map user_map(const side_band::Mapping& mapping);
  // Nothing for a kernel mapping that perf ignores.
  std::optional<Map> kernel_map(const side_band::Mapping& mapping, std::optional<Pid> guest);
  Map ksymbol_map(const side_band::KernelSymbol& symbol);

  // About a --vmlinux of another build, and paths that held several files in turn.
  std::vector<std::string> warnings() const;

 private:
  struct FilesAtPath {
    absl::flat_hash_map<uint64_t, uint32_t> generations;  // by inode
    bool are_several = false;
    bool are_all_checked = true;

    void add(const MappedFileKey& file, bool is_checked);
  };

  DsoSpec user_spec(const MappedFileKey& file, Pid process);
  // Nothing unless the process still runs here, and its file is as it was.
  std::optional<std::string> live_build_id(const MappedFileKey& file, const Path& path, Pid process) const;
  DsoSpec kernel_based_spec(DsoKind kind, std::optional<Pid> guest) const;
  std::string build_id_of(const MappedFileKey& file, const std::string& path, std::optional<Pid> guest) const;
  // Nothing unless the recording's paths mean this machine's files.
  std::optional<LocalFile> local_file(const MappedFileKey& file) const;
  bool has_changed(const MappedFileKey& file, const Path& path) const;
  // Adds what tells the file at `spec.path` from other builds, besides its id.
  void add_search_hints(DsoSpec& spec, const MappedFileKey& file) const;

  StageContext& context_;
  bool is_from_this_host_;
  std::map<std::pair<std::optional<Pid>, std::string>, std::string> build_ids_;  // by guest and path
  std::string vmlinux_path_;
  bool has_wrong_vmlinux_ = false;
  std::string kernel_build_id_;
  std::string reference_symbol_;
  Address reference_address_{};
  std::vector<Dso*> user_dsos_;                       // by MappedFileId
  std::map<std::string, FilesAtPath> files_by_path_;  // that go by its one build id
};

}  // namespace perfmill

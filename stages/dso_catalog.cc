#include "stages/dso_catalog.h"

#include "core/base/text.h"
#include "core/base/this_machine.h"
#include "core/symbols/find_binary.h"
#include "core/symbols/live_processes.h"
#include "stages/machines.h"

namespace perfmill {
namespace {

constexpr std::string_view kernel_name = "[kernel.kallsyms]";

// A recorder that was killed left no host name, and such files are mostly read where they lie.
bool is_from(std::string_view host, const Metadata& metadata) {
  return metadata.hostname.empty() ? !metadata.damage.empty() : metadata.hostname == host;
}

// "/lib/modules/6.1/my-mod.ko.xz" is "[my_mod]". Empty for a path that is no module's.
std::string module_name(std::string_view path) {
  std::string_view name = base_name(path);
  if (name.starts_with('['))
    return name.starts_with("[kernel.") || name.starts_with("[guest.") ? "" : std::string(name);
  for (const std::string_view suffix : {".gz", ".xz", ".zst"})
    if (name.ends_with(suffix)) name.remove_suffix(suffix.size());
  if (!name.ends_with(".ko")) return "";
  std::string bracketed = fmt::format("[{}]", name.substr(0, name.size() - 3));
  std::ranges::replace(bracketed, '-', '_');
  return bracketed;
}

}  // namespace

DsoCatalog::DsoCatalog(StageContext& context)
    : context_(context), is_from_this_host_(is_from(this_machine().nodename, context.metadata)) {
  for (const BuildIdRecord& entry : context.metadata.build_ids) add_build_id(entry);
}

void DsoCatalog::add_build_id(const BuildIdRecord& entry) {
  if (entry.build_id.find_first_not_of('\0') == std::string::npos) return;
  build_ids_[{is_guest(entry.mode) ? std::optional(entry.machine) : std::nullopt, entry.path}] =
      entry.build_id;
  if (entry.mode == CpuMode::kernel && module_name(entry.path).empty() && !entry.path.starts_with("bpf_")) {
    kernel_build_id_ = entry.build_id;
    if (entry.path.starts_with('/')) vmlinux_path_ = entry.path;
  }
  user_dsos_.clear();
}

std::string DsoCatalog::build_id_of(const MappedFileKey& file, const std::string& path,
                                    std::optional<Pid> guest) const {
  if (file.build_id != StringId::none) return std::string(context_.dictionary.strings[file.build_id]);
  const auto found = build_ids_.find({guest, path});
  return found == build_ids_.end() ? "" : found->second;
}

std::optional<LocalFile> DsoCatalog::local_file(const MappedFileKey& file) const {
  if (!is_from_this_host_ || !context_.dsos.options().uses_own_root()) return std::nullopt;
  return LocalFile{file.device, file.generation, file.inode, context_.metadata.modified};
}

bool DsoCatalog::has_changed(const MappedFileKey& file, const Path& path) const {
  if (const std::optional<LocalFile> local = local_file(file)) return local->differs_from(path);
  const SymbolOptions& options = context_.dsos.options();
  return !options.files_shared_with.empty() && options.uses_own_root() &&
         is_from(options.files_shared_with, context_.metadata) &&
         LocalFile{.recorded = context_.metadata.modified}.differs_from(path);
}

void DsoCatalog::add_search_hints(DsoSpec& spec, const MappedFileKey& file) const {
  if (spec.kind != DsoKind::file && spec.kind != DsoKind::module) return;
  spec.has_changed = spec.build_id.empty() && has_changed(file, spec.path);
  const std::optional<LocalFile> local = local_file(file);
  if (!local || spec.kind == DsoKind::module) return;
  // No more than the search needs, or each recording would load the same binary again.
  if (std::error_code ignored; !spec.build_id.empty())
    spec.local = LocalFile{};
  else if (file.inode != 0 && (spec.has_changed || !exists(Path(spec.path), ignored)))
    spec.local = local;
}

DsoSpec DsoCatalog::kernel_based_spec(DsoKind kind, std::optional<Pid> guest) const {
  if (guest) return {.kind = kind, .guest = guest};
  const std::string& release = context_.metadata.os_release;
  return {.kind = kind,
          .kernel_release = release.empty() && is_from_this_host_ ? this_machine().release : release,
          .kernel_build_id = kernel_build_id_,
          .recorded_kallsyms = context_.metadata.kallsyms_path};
}

DsoSpec DsoCatalog::user_spec(const MappedFileKey& file, Pid process) {
  std::string path(context_.dictionary.strings[file.path]);
  if (file.is_jit != 0) {
    const std::optional<LocalFile> local = local_file(file);
    return {.kind = DsoKind::jit,
            .name = fmt::format("[JIT] tid {}", raw(file.jit_process)),
            .path = fmt::format("/tmp/perf-{}.map", raw(file.jit_process)),
            // Found here, so that recordings of one process share its map whatever their dates.
            .live_jit_map = local ? live_jit_map(file.jit_process, local->recorded) : Path()};
  }
  DsoSpec spec;
  if (path == "[vdso]") {
    spec = kernel_based_spec(DsoKind::vdso, std::nullopt);
    if (file.is_low != 0 && build_ids_.contains({std::nullopt, "[vdso32]"})) path = "[vdso32]";
  } else if (file.is_anonymous == 0 && !path.starts_with('[')) {
    spec.kind = DsoKind::file;
  }
  spec.name = base_name(path);
  spec.path = std::move(path);
  spec.build_id = build_id_of(file, spec.path, std::nullopt);
  if (spec.kind == DsoKind::file && file.build_id == StringId::none && !spec.build_id.empty()) {
    // perf records one id for each path, but every container has its own file there.
    const std::optional<std::string> live = live_build_id(file, spec.path, process);
    if (live && !build_ids_match(spec.build_id, *live)) spec.build_id = *live;
    files_by_path_[spec.path].add(file, live.has_value());
  }
  add_search_hints(spec, file);
  return spec;
}

std::optional<std::string> DsoCatalog::live_build_id(const MappedFileKey& file, const Path& path,
                                                     Pid process) const {
  const std::optional<LocalFile> local = local_file(file);
  const Path live = local ? unchanged_file_of(process, path, local->recorded) : Path();
  const std::shared_ptr<ElfFile> mapped = local && local->is_at(live) ? ElfFile::open(live) : nullptr;
  return mapped ? std::optional(mapped->build_id()) : std::nullopt;
}

void DsoCatalog::FilesAtPath::add(const MappedFileKey& file, bool is_checked) {
  are_all_checked &= is_checked;
  // Maps that perf read from /proc have no generation.
  uint32_t& generation = generations[file.inode];
  are_several |=
      generations.size() > 1 || (generation != 0 && file.generation != 0 && generation != file.generation);
  generation = std::max(generation, file.generation);
}

Map DsoCatalog::user_map(const side_band::Mapping& mapping) {
  if (raw(mapping.file) >= user_dsos_.size()) user_dsos_.resize(2 * size_t{raw(mapping.file)} + 1);
  const MappedFileKey& file = context_.mapped_files[mapping.file];
  Dso*& dso = user_dsos_[raw(mapping.file)];
  if (!dso) dso = &context_.dsos.get(user_spec(file, mapping.pid));
  Map map{mapping.start, end_of(mapping.start, mapping.length), mapping.offset, dso, mapping.protection};
  if (file.is_anonymous != 0) map.offset = FileOffset{raw(mapping.start)};
  if (dso->spec().kind == DsoKind::vdso) map.offset = {};
  return map;
}

std::optional<Map> DsoCatalog::kernel_map(const side_band::Mapping& mapping, std::optional<Pid> guest) {
  const MappedFileKey& file = context_.mapped_files[mapping.file];
  const std::string path(context_.dictionary.strings[file.path]);
  Map map{.start = mapping.start, .end = end_of(mapping.start, mapping.length)};
  DsoSpec spec;
  if (path.starts_with("[kernel.kallsyms") || path.starts_with("[guest.kernel.kallsyms")) {
    if (!guest && file.build_id != StringId::none) kernel_build_id_ = build_id_of(file, path, guest);
    spec = kernel_based_spec(DsoKind::kernel, guest);
    spec.name = guest ? guest_kernel_name(*guest)
                      : std::string(vmlinux_path_.empty() ? kernel_name : "[kernel.vmlinux]");
    spec.path = guest || vmlinux_path_.empty() ? spec.name : vmlinux_path_;
    spec.build_id = spec.kernel_build_id = guest ? build_id_of(file, spec.name, guest) : kernel_build_id_;
    spec.reference_symbol = path.substr(path.find(']') + 1);
    spec.reference_address = Address{raw(mapping.offset)};
    if (!guest)
      std::tie(reference_symbol_, reference_address_) =
          std::tie(spec.reference_symbol, spec.reference_address);
    if (const Path& given = context_.dsos.options().vmlinux; !guest && !given.empty())
      has_wrong_vmlinux_ = !open_vmlinux(given, spec.build_id);
    if (map.end == Address{}) map.end = Address{UINT64_MAX};
    map.offset = FileOffset{raw(map.start)};
  } else if (path.starts_with('/') || path.starts_with('[')) {
    spec = kernel_based_spec(DsoKind::module, guest);
    spec.name = module_name(path).empty() ? std::string(base_name(path)) : module_name(path);
    spec.path = path;
    spec.build_id = build_id_of(file, path, guest);
    add_search_hints(spec, file);
    spec.start = mapping.start;
    if (!guest)
      std::tie(spec.reference_symbol, spec.reference_address) =
          std::tie(reference_symbol_, reference_address_);
  } else {
    return std::nullopt;
  }
  map.dso = &context_.dsos.get(spec);
  return map;
}

std::vector<std::string> DsoCatalog::warnings() const {
  std::vector<std::string> warnings;
  if (has_wrong_vmlinux_)
    warnings.push_back(fmt::format("{} is not used, since its build id is not that of the recorded kernel",
                                   context_.dsos.options().vmlinux.native()));
  std::vector<std::string_view> doubtful;
  for (const auto& [path, files] : files_by_path_)
    if (files.are_several && !files.are_all_checked) doubtful.emplace_back(path);
  if (!doubtful.empty())
    warnings.push_back(fmt::format(
        "{} was replaced during the recording, or is another file in a container{}. Unless those are one "
        "build, their names may be wrong; perf record --buildid-mmap tells the files apart",
        doubtful.front(),
        doubtful.size() > 1 ? fmt::format(", and so it is with {} more paths", doubtful.size() - 1) : ""));
  return warnings;
}

Map DsoCatalog::ksymbol_map(const side_band::KernelSymbol& symbol) {
  const std::string name(context_.dictionary.strings[symbol.name]);
  return {.start = symbol.start,
          .end = end_of(symbol.start, symbol.length),
          .dso = &context_.dsos.get(
              {.kind = DsoKind::ksymbol, .name = name, .path = name, .size = symbol.length})};
}

}  // namespace perfmill

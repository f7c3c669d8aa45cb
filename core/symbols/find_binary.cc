#include "core/symbols/find_binary.h"

#include "core/base/text.h"
#include "core/symbols/running_kernel.h"

namespace perfmill {
namespace {

// "ab/cdef...", with the zeros that an old recording added to a 16- or 8-byte id removed as well.
std::vector<std::string> build_id_names(Bytes build_id) {
  std::vector<std::string> names;
  for (const size_t size : {build_id.size(), size_t{16}, size_t{8}})
    if (!build_id.empty() && (names.empty() || size < build_id.size()) &&
        build_ids_match(build_id, build_id.substr(0, size)))
      names.push_back(to_hex(build_id.substr(0, size)).insert(2, "/"));
  return names;
}

std::vector<Path> debug_files_by_id(Bytes build_id) {
  std::vector<Path> paths;
  for (const std::string& name : build_id_names(build_id))
    paths.emplace_back("/usr/lib/debug/.build-id/" + name + ".debug");
  return paths;
}

// The same build may have been installed again, which only its id can show.
DsoSpec without_deleted_mark(DsoSpec spec) {
  constexpr std::string_view mark = " (deleted)";
  for (std::string* name : {&spec.path, &spec.name})
    if (!spec.build_id.empty() && name->ends_with(mark)) name->resize(name->size() - mark.size());
  return spec;
}

// Both are empty if there is no such section.
struct SupplementLink {
  Path path;
  Bytes id;
};

// DWARF 5's form, which the supplement has too: a version, a flag, the path, and the id after its length.
SupplementLink standard_link_in(const ElfFile& file) {
  Bytes rest = file.section(".debug_sup").bytes();
  rest.remove_prefix(std::min<size_t>(3, rest.size()));
  const Path path = take_until(rest, '\0');
  return {path, rest.substr(std::min<size_t>(1, rest.size()))};
}

SupplementLink gnu_link_in(const ElfFile& file) {
  Bytes rest = file.section(".gnu_debugaltlink").bytes();
  const Path path = take_until(rest, '\0');
  return {path, rest};
}

class BinarySearch {
 public:
  BinarySearch(const DsoSpec& spec, const SymbolOptions& options)
      : spec_(without_deleted_mark(spec)), options_(options), build_id_(spec.build_id) {}

  BinaryFiles run(const ListRoots& containers) && {
    if (spec_.kind == DsoKind::vdso) {
      if (!build_id_.empty() || (spec_.name == "[vdso]" && is_running_kernel(spec_))) consider(own_vdso());
    } else {
      for (const Path& path : under_roots(options_, spec_.path))
        if (!spec_.has_changed || path != spec_.path) try_path(path);
      // A folder of symbols may hold its files loose. Only a build id shows that one is the right one.
      for (const Path& root : spec_.build_id.empty() ? std::vector<Path>() : options_.symfs)
        for (const char* suffix : {"", ".debug"}) try_path(root / (spec_.name + suffix));
    }
    for (const Path& directory : cache_directories(options_, build_id_)) {
      try_path(directory);
      for (const char* name : {"elf", "vdso", "debug"}) try_path(directory / name);
    }
    if (!files_.runtime && spec_.local) try_containers(containers(), *spec_.local);
    if (files_.runtime || !build_id_.empty()) try_debug_files();

    files_.has_only_debug_file = !files_.runtime && files_.symbols;
    if (!files_.runtime) files_.runtime = files_.symbols;
    if (!files_.runtime) files_.problem = why_not_found();
    return std::move(files_);
  }

 private:
  std::string_view why_not_found() const {
    if (spec_.has_changed) return changed_problem;
    if (std::ranges::any_of(files_.consulted, [&](const Path& path) { return is_withheld(path); }))
      return denied_problem;
    if (saw_other_build_) return other_build_problem;
    const auto has_other_format = [](const Path& path) {
      return File::open_if_regular(path) && !ElfFile::open(path);
    };
    return spec_.kind == DsoKind::file &&
                   std::ranges::any_of(under_roots(options_, spec_.path), has_other_format)
               ? "not in ELF format"
               : "not found";
  }

  // A closed cache may well not have the binary, but a closed folder on its own path does.
  bool is_withheld(const Path& path) const {
    std::error_code ignored;
    return is_denied(path) &&
           (exists(path, ignored) || std::ranges::contains(under_roots(options_, spec_.path), path));
  }

  void try_containers(std::span<const Path> roots, const LocalFile& recorded) {
    for (const Path& root : roots) {
      const Path path = root / Path(spec_.path).relative_path();
      if (!spec_.build_id.empty() || recorded.is_at(path)) consider(ElfFile::open(path));
      if (files_.runtime) return;
    }
  }

  void try_debug_files() {
    // With no build id, only this tells the binary's debug file from an older build's.
    if (build_id_.empty()) checksum_ = files_.runtime->debug_link().checksum;
    Path file(spec_.path);
    // A compressed module's debug file is not compressed.
    if (file.stem().extension() == ".ko") file.replace_extension();
    const Path directory = file.parent_path();
    const Path debug_root = "/usr/lib/debug";
    std::vector<Path> paths = debug_files_by_id(build_id_);
    if (const Path link = Path(files_.runtime ? files_.runtime->debug_link().name : "").filename();
        !link.empty())
      for (const Path& place : {directory, directory / ".debug", debug_root / directory.relative_path()})
        paths.push_back(place / link);
    paths.emplace_back((debug_root / file.relative_path()).native() + ".debug");
    paths.push_back(debug_root / file.relative_path());
    paths.push_back(directory / ".debug" / file.filename());
    if (spec_.path.starts_with("/usr/lib/")) paths.push_back(debug_root / spec_.path.substr(5));
    for (const Path& path : paths)
      for (const Path& rooted : under_roots(options_, path)) try_path(rooted);
  }

  void try_path(const Path& path) {
    files_.consulted.push_back(path);
    consider(spec_.kind == DsoKind::module ? ElfFile::open_unpacking(path) : ElfFile::open(path));
  }

  void consider(const std::shared_ptr<ElfFile>& file) {
    if (!file) return;
    const std::string id = file->build_id();
    // With no recorded id, the file itself says which debug files are its own.
    if (build_id_.empty() && !files_.runtime) build_id_ = id;
    if (!build_ids_match(build_id_, id) || (checksum_ && *checksum_ != file->checksum())) {
      saw_other_build_ = true;
      return;
    }
    files_.offer(file);
    // strip -x and -K leave a part of the table. A fuller one must surely be of the same build.
    const auto table_size = [](const ElfFile& each) { return each.section(".symtab").header.sh_size; };
    if ((!id.empty() || checksum_) && files_.symbols && table_size(*file) > table_size(*files_.symbols))
      files_.symbols = file;
  }

  const DsoSpec spec_;
  const SymbolOptions& options_;
  std::string build_id_;
  std::optional<uint32_t> checksum_;
  BinaryFiles files_;
  bool saw_other_build_ = false;
};

}  // namespace

void BinaryFiles::offer(const std::shared_ptr<ElfFile>& file) {
  if (!runtime && (file->section(".dynsym") || file->section(".text") || !file->section_at(1)))
    runtime = file;
  if (!symbols && file->section(".symtab")) symbols = file;
  if (!dwarf && file->debug_section("info")) dwarf = file;
  if (!debug_frame && file->debug_section("frame")) debug_frame = file;
}

std::vector<Path> cache_directories(const SymbolOptions& options, Bytes build_id) {
  std::vector<Path> caches;
  for (const Path& root : options.symfs) caches.push_back(root / ".debug");
  if (!options.build_id_cache.empty()) caches.push_back(options.build_id_cache);
  std::vector<Path> directories;
  for (const Path& cache : caches)
    for (const std::string& name : build_id_names(build_id))
      directories.push_back(cache / ".build-id" / name);
  return directories;
}

std::vector<Path> under_roots(const SymbolOptions& options, const Path& path) {
  if (options.symfs.empty()) return {path};
  std::vector<Path> paths;
  for (const Path& root : options.symfs) paths.push_back(root / path.relative_path());
  return paths;
}

BinaryFiles find_binary(const DsoSpec& spec, const SymbolOptions& options, const ListRoots& containers) {
  return BinarySearch(spec, options).run(containers);
}

std::shared_ptr<ElfFile> open_vmlinux(const Path& path, Bytes build_id) {
  const std::shared_ptr<ElfFile> file = ElfFile::open(path);
  const bool is_usable =
      file && file->section(".symtab") && (build_id.empty() || build_ids_match(build_id, file->build_id()));
  return is_usable ? file : nullptr;
}

std::shared_ptr<ElfFile> find_dwarf_supplement(const ElfFile& debug_file, const SymbolOptions& options) {
  const bool is_standard = static_cast<bool>(debug_file.section(".debug_sup"));
  const auto [link, id] = is_standard ? standard_link_in(debug_file) : gnu_link_in(debug_file);
  if (link.empty()) return nullptr;
  std::error_code ignored;
  std::vector<Path> paths = link.is_absolute()
                                ? under_roots(options, link)
                                : std::vector{canonical(debug_file.path(), ignored).parent_path() / link};
  for (const Path& path : debug_files_by_id(id)) paths.append_range(under_roots(options, path));
  for (const Path& path : paths)
    if (std::shared_ptr<ElfFile> file = ElfFile::open(path);
        file && (is_standard ? standard_link_in(*file).id == id : file->build_id() == id))
      return file;
  return nullptr;
}

}  // namespace perfmill

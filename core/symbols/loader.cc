#include "core/symbols/loader.h"

#include <ranges>

#include "core/base/text.h"
#include "core/format/cursor.h"
#include "core/symbols/elf_symbols.h"
#include "core/symbols/live_processes.h"
#include "core/symbols/plt.h"
#include "core/symbols/running_kernel.h"

namespace perfmill {
namespace {

// The kernel lays a module's code sections out in their order, and those for start-up elsewhere.
std::map<const Elf_Scn*, uint64_t> module_code_offsets(const ElfFile& module) {
  std::map<const Elf_Scn*, uint64_t> offsets;
  uint64_t end = 0;
  for (const auto& [handle, header, name] : module.sections()) {
    if ((~header.sh_flags & (SHF_ALLOC | SHF_EXECINSTR)) != 0 || name.starts_with(".init")) continue;
    // Its size is set only on loading.
    if (name == ".plt") break;
    const uint64_t alignment = std::max<uint64_t>(header.sh_addralign, 1);
    end = (offsets[handle] = (end + alignment - 1) / alignment * alignment) + header.sh_size;
  }
  return offsets;
}

}  // namespace

uint64_t relocation(const DsoSpec& spec, std::optional<Address> listed_reference) {
  return spec.reference_address != Address{} && listed_reference
             ? raw(spec.reference_address) - raw(*listed_reference)
             : 0;
}

size_t LoadedDso::rough_size() const {
  constexpr size_t for_each_symbol = 128;
  constexpr size_t for_each_file = 16 << 10;
  return sizeof *this + for_each_symbol * symbols.size() + text.size() + (files.runtime ? for_each_file : 0);
}

std::unique_ptr<LoadedDso> SymbolLoader::load(const DsoSpec& spec) {
  auto dso = std::make_unique<LoadedDso>();
  switch (spec.kind) {
    case DsoKind::anonymous: break;
    case DsoKind::file:
    case DsoKind::vdso: load_elf(spec, *dso); break;
    case DsoKind::jit: load_jit_map(spec, *dso); break;
    case DsoKind::kernel: load_kernel(spec, *dso); break;
    case DsoKind::module: load_module(spec, *dso); break;
    case DsoKind::ksymbol:
      if (!spec.name.empty())
        dso->symbols = SymbolTable({{.size = spec.size, .name = spec.name}}, SymbolTable::Names::listed);
  }
  if (!dso->symbols.empty()) dso->problem = dso->has_only_exports ? only_exports_problem : "";
  dso->consulted.append_range(dso->files.consulted | std::views::as_rvalue);
  return dso;
}

SymbolTable::Names SymbolLoader::elf_names() const {
  return options_.demangle ? SymbolTable::Names::demangled : SymbolTable::Names::mangled;
}

void SymbolLoader::load_elf(const DsoSpec& spec, LoadedDso& dso) {
  dso.files = find_binary(spec, options_, [&]() -> std::span<const Path> {
    std::call_once(has_listed_containers_, [&] { container_roots_ = container_roots(); });
    return container_roots_;
  });
  dso.problem = dso.files.problem;
  if (!dso.files.runtime) return;
  const ElfFile& runtime = *dso.files.runtime;
  dso.problem = fmt::format("{}, and no debug file found", runtime.is_cut_short() ? "cut short" : "stripped");
  const Cursor descriptors(runtime.section(".opd").bytes(), runtime.order());
  // A debug file's own offsets mean nothing, so all go by the segments of the file that ran.
  const auto place = [&](ElfAddress address, const ElfSection& section) {
    // On big-endian ppc64, a function's symbol is of a descriptor, which starts with where its code is.
    if (section.name == ".opd") {
      const auto code = descriptors.peek<ElfAddress>(raw(address) - section.header.sh_addr);
      return code != ElfAddress{} ? runtime.offset_of(code) : std::nullopt;
    }
    return std::optional(runtime.offset_of(address).value_or(
        FileOffset{raw(address) - section.header.sh_addr + section.header.sh_offset}));
  };
  if (!dso.files.symbols) dso.mini_debug_info = runtime.mini_debug_info();
  Buffer<ListedSymbol> symbols;
  const ElfFile* full = dso.files.symbols ? dso.files.symbols.get() : dso.mini_debug_info.get();
  if (full) list_elf_symbols(*full, full->section(".symtab"), place, symbols);
  dso.has_only_exports = spec.kind == DsoKind::file && symbols.empty();
  list_elf_symbols(runtime, runtime.section(".dynsym"), place, symbols);
  list_plt_symbols(runtime, full ? *full : runtime, plt_names_, symbols);
  dso.symbols = SymbolTable(std::move(symbols), elf_names());
}

void SymbolLoader::load_jit_map(const DsoSpec& spec, LoadedDso& dso) const {
  dso.problem = "not found; have the runtime write it, or use perf inject --jit if it wrote a jitdump";
  std::vector<Path> paths = under_roots(options_, spec.path);
  if (!options_.uses_own_root()) paths.emplace_back(spec.path);
  if (!spec.live_jit_map.empty()) paths.insert(paths.begin(), spec.live_jit_map);
  for (const Path& path : paths) {
    const std::optional<File> file = File::open_if_regular(dso.consulted.emplace_back(path));
    if (!file && path != spec.live_jit_map && is_denied(path)) dso.problem = denied_problem;
    if (!file) continue;
    dso.problem = "lists no code";
    // Read, not mapped: the JIT may still be rewriting it.
    dso.text = file->read_rest();
    dso.symbols = SymbolTable(parse_jit_map(dso.text), SymbolTable::Names::listed);
    return;
  }
}

Path SymbolLoader::given_kallsyms(const DsoSpec& spec) const {
  if (!spec.guest) return options_.kallsyms;
  if (options_.guest_mount.empty() || spec.guest == Pid{0}) return options_.guest_kallsyms;
  return options_.guest_mount / std::to_string(raw(*spec.guest)) / "proc/kallsyms";
}

std::vector<Path> SymbolLoader::vmlinux_paths(const DsoSpec& spec) const {
  if (const Path& given = spec.guest ? options_.guest_vmlinux : options_.vmlinux; !given.empty())
    return {given};
  std::vector<Path> paths;
  if (options_.ignore_vmlinux || spec.build_id.empty()) return paths;
  for (const Path& directory : cache_directories(options_, spec.build_id)) paths.push_back(directory / "elf");
  const std::string& release = spec.kernel_release;
  for (const std::string& path :
       {spec.path, std::string("vmlinux"), std::string("/boot/vmlinux"), "/boot/vmlinux-" + release,
        "/usr/lib/debug/boot/vmlinux-" + release, "/lib/modules/" + release + "/build/vmlinux",
        "/usr/lib/debug/lib/modules/" + release + "/vmlinux",
        "/usr/lib/debug/boot/vmlinux-" + release + ".debug"})
    paths.append_range(under_roots(options_, path));
  return paths;
}

// The cached copy comes first: it says the same, and the kernel takes ten times longer to print it.
std::vector<Path> SymbolLoader::kallsyms_paths(const DsoSpec& spec) const {
  if (Path given = given_kallsyms(spec); !given.empty()) return {given};
  const bool is_running = options_.uses_own_root() && is_running_kernel(spec);
  std::vector<Path> paths;
  if (!spec.recorded_kallsyms.empty()) paths.push_back(spec.recorded_kallsyms);
  for (const Path& directory :
       cache_directories(options_, is_running ? running_kernel_build_id() : spec.kernel_build_id)) {
    paths.push_back(directory / "kallsyms");
    paths.push_back(directory);
  }
  if (is_running) paths.emplace_back("/proc/kallsyms");
  return paths;
}

KallsymsFile::KallsymsFile(const Path& path) {
  const std::optional<File> file = File::open_if_regular(path);
  if (!file) return;
  mapped = std::make_unique<MappedFile>(*file);
  // Files in /proc have no size.
  if (mapped->bytes().empty()) text = file->read_rest();
  list.emplace(text.empty() ? mapped->bytes() : text);
}

// Under a plain lock: a Once inside the binary's own would hide its loops from the threads that wait for
// that.
const Kallsyms* SymbolLoader::kallsyms(const Path& path, LoadedDso& user) {
  user.consulted.push_back(path);
  const std::lock_guard lock(mutex_);
  std::shared_ptr<const KallsymsFile>& known = user.kallsyms.emplace_back(kallsyms_[path].lock());
  if (!known) kallsyms_[path] = known = std::make_shared<KallsymsFile>(path);
  return known->list ? &*known->list : nullptr;
}

bool SymbolLoader::load_vmlinux(const DsoSpec& spec, const Path& path, LoadedDso& dso) const {
  const std::shared_ptr<ElfFile> file = open_vmlinux(dso.consulted.emplace_back(path), spec.build_id);
  if (!file) return false;
  dso.listed_reference = find_elf_symbol(*file, spec.reference_symbol).transform([](ElfAddress address) {
    return Address{raw(address)};
  });
  Buffer<ListedSymbol> symbols;
  list_elf_symbols(
      *file, file->section(".symtab"),
      [](ElfAddress address, const ElfSection&) { return std::optional(FileOffset{raw(address)}); }, symbols);
  dso.symbols = SymbolTable(std::move(symbols), SymbolTable::Names::mangled);
  dso.files.offer(file);
  return true;
}

void SymbolLoader::load_kernel(const DsoSpec& spec, LoadedDso& dso) {
  const char* hint = spec.guest ? "(see --guestkallsyms)" : "(see --kallsyms)";
  dso.problem = fmt::format("no vmlinux or kallsyms of that kernel's build {}", hint);
  if (given_kallsyms(spec).empty())
    for (const Path& path : vmlinux_paths(spec))
      if (load_vmlinux(spec, path, dso)) return;
  for (const Path& path : kallsyms_paths(spec)) {
    const Kallsyms* list = kallsyms(path, dso);
    if (!list) continue;
    dso.listed_reference = list->address_of(spec.reference_symbol);
    Buffer<ListedSymbol> symbols = list->symbols("", 0);
    if (symbols.empty()) {
      dso.problem = fmt::format("{} is no kallsyms, or kernel.kptr_restrict has hidden its addresses {}",
                                path.native(), hint);
    } else if (!dso.listed_reference && !spec.reference_symbol.empty()) {
      dso.problem = fmt::format("{} lacks {}, which tells where that boot put the kernel {}", path.native(),
                                spec.reference_symbol, hint);
    } else {
      dso.symbols = SymbolTable(std::move(symbols), SymbolTable::Names::listed);
      return;
    }
  }
}

void SymbolLoader::load_module(const DsoSpec& spec, LoadedDso& dso) {
  // Modules move from boot to boot, so a list counts only if it has the module where it was.
  for (const Path& path : kallsyms_paths(spec)) {
    const Kallsyms* list = kallsyms(path, dso);
    Buffer<ListedSymbol> symbols = list ? list->symbols(spec.name, -raw(spec.start)) : Buffer<ListedSymbol>();
    const auto has_symbol_in_page = [&](int64_t page) {
      return std::ranges::contains(
          symbols, page, [](const ListedSymbol& each) { return static_cast<int64_t>(each.start) >> 12; });
    };
    const bool is_in_place = has_symbol_in_page(0) && !has_symbol_in_page(-1) &&
                             relocation(spec, list->address_of(spec.reference_symbol)) == 0;
    if (!is_in_place) continue;
    dso.symbols = SymbolTable(std::move(symbols), SymbolTable::Names::listed);
    return;
  }
  dso.problem = "not in a kallsyms of that boot, and no file of that build was found";
  // A guest's path would name the host's file.
  if (spec.guest && spec.build_id.empty()) return;
  dso.files = find_binary(spec, options_);
  dso.files.dwarf = dso.files.debug_frame = nullptr;  // a module's DWARF is not relocated
  if (!dso.files.symbols) return;
  Buffer<ListedSymbol> symbols;
  const auto place = [offsets = module_code_offsets(*dso.files.symbols)](ElfAddress address,
                                                                         const ElfSection& section) {
    const auto found = offsets.find(section.handle);
    return found != offsets.end() ? std::optional(FileOffset{found->second + raw(address)}) : std::nullopt;
  };
  list_elf_symbols(*dso.files.symbols, dso.files.symbols->section(".symtab"), place, symbols);
  dso.symbols = SymbolTable(std::move(symbols), SymbolTable::Names::mangled);
}

}  // namespace perfmill

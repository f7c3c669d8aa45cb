// How a recording names a binary, and how the user says to look for it.
#pragma once

#include <algorithm>
#include <string>

#include "core/base/interner.h"
#include "core/symbols/local_file.h"

namespace perfmill {

enum class DsoKind : uint32_t {
  anonymous,  // memory with no file, so no symbols
  file,
  vdso,
  jit,
  kernel,
  module,
  ksymbol,  // one BPF program or trampoline
};

// Everything that decides which symbols a binary gets. Equal specs share one load.
struct DsoSpec {
  DsoKind kind = DsoKind::anonymous;
  std::string name;  // as reports show it
  std::string path;
  std::string build_id;
  // Set if the file is worth looking for in the containers that still run here.
  std::optional<LocalFile> local;
  Path live_jit_map;
  bool has_changed = false;  // since it was recorded; judged only when there is no build id

  // For the kernel and what is loaded into it.
  std::string kernel_release;
  std::string kernel_build_id;
  Path recorded_kallsyms;  // from perf record --kcore
  std::string reference_symbol;
  Address reference_address{};
  Address start{};
  uint64_t size = 0;
  std::optional<Pid> guest;

  auto operator<=>(const DsoSpec&) const = default;
};

struct SymbolOptions {
  std::vector<Path> symfs;  // roots to look under, in order; none means the real one
  Path build_id_cache;
  Path kallsyms;
  Path vmlinux;
  bool ignore_vmlinux = false;
  bool demangle = true;
  Path guest_kallsyms;
  Path guest_modules;
  Path guest_vmlinux;
  Path guest_mount;
  std::string files_shared_with;  // another host, whose binaries have the same dates here

  bool operator==(const SymbolOptions&) const = default;
  bool uses_own_root() const { return symfs.empty() || std::ranges::contains(symfs, "/"); }
  bool wants_guests() const {
    return !guest_kallsyms.empty() || !guest_modules.empty() || !guest_vmlinux.empty() ||
           !guest_mount.empty();
  }
};

// The one problem of a binary that still gives some symbols.
inline constexpr std::string_view only_exports_problem = "stripped to its exports, and no debug file found";
// Another file is at its path.
inline constexpr std::string_view other_build_problem = "the file's build id differs";
inline constexpr std::string_view changed_problem =
    "changed since the recording, which has no build id for it";

// What a profile keeps of a binary.
struct DsoInfo {
  DsoKind kind = DsoKind::anonymous;
  StringId name = StringId::none;
  StringId path = StringId::none;
  StringId build_id = StringId::none;  // in hex
  StringId problem = StringId::none;   // why it lacks symbols

  bool operator==(const DsoInfo&) const = default;
};

using DsoTable = Interner<DsoInfo, DsoId>;

}  // namespace perfmill

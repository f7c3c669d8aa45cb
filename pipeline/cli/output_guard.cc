#include "pipeline/cli/output_guard.h"

#include <ranges>

#include "core/format/archive.h"
#include "core/format/header.h"
#include "core/symbols/elf_file.h"

namespace perfmill {
namespace {

bool holds_stored_profile(const Path& path) {
  const std::optional<File> file = File::open_if_regular(path);
  if (!file) return false;
  const MappedFile mapped(*file);
  return is_archive(mapped.bytes()) ? std::holds_alternative<StoredProfile>(Input(path).content())
                                    : StoredProfile::is_one(mapped.bytes());
}

}  // namespace

bool holds_samples(const Path& path) {
  const std::optional<File> file = File::open_if_regular(path);
  if (!file) return false;
  const MappedFile mapped(*file);
  try {
    if (is_archive(mapped.bytes())) return std::holds_alternative<Recording>(Input(path).content());
    if (!is_recording(mapped.bytes())) return false;
    return is_pipe_recording(mapped.bytes()) ||
           read_file_header(mapped.bytes()).perf_version != snapshot_writer;
  } catch (const Error&) {
    return true;
  }
}

void refuse_to_replace_recording(const Path& path) {
  // The data.N files of a directory have no header to tell them by.
  const bool is_part = path.filename().native().starts_with("data.") &&
                       parse_number<uint32_t>(path.extension().native().substr(1)) &&
                       holds_samples(path.parent_path() / "data");
  if (is_part || absolute(path).parent_path().filename() == "kcore_dir" || holds_samples(path))
    fail("{} is a recording, and perfmill never overwrites one", path.native());
}

void check_output(const Command& command, const Options& options, const CommonOptions& common) {
  refuse_to_replace_recording(common.output);
  if (ElfFile::open(common.output))
    fail("{} is a binary, and perfmill never overwrites one", common.output.native());
  if (command.help().name != "merge" && holds_stored_profile(common.output))
    fail("{} is a stored profile, which only perfmill merge overwrites", common.output.native());
  std::vector<Path> read = command.input_paths();
  // Adding to a stored profile in place is safe, since the new one replaces it only when complete.
  if (command.stores_result())
    std::erase_if(read, [&](const Path& input) {
      return is_same_file(input, common.output) &&
             std::holds_alternative<StoredProfile>(Input(input).content());
    });
  const SymbolOptions& symbols = common.symbols;
  read.append_range(std::array{common.tasks_from, symbols.kallsyms, symbols.vmlinux, symbols.guest_kallsyms,
                               symbols.guest_modules, symbols.guest_vmlinux});
  read.append_range(options.lists_read() | std::views::keys);
  if (std::ranges::any_of(read, [&](const Path& path) { return is_same_file(path, common.output); }))
    fail("{} is an input, so it cannot be the output", common.output.native());
}

}  // namespace perfmill

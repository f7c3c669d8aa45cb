#include "pipeline/cli/output_guard.h"

#include <ranges>

#include "core/symbols/elf_file.h"

namespace perfmill {
namespace {

bool names_a_descriptor(const Path& input) {
  std::error_code missing;
  return input == "-" || input == "/dev/stdin" || equivalent(input.parent_path(), "/dev/fd", missing);
}

}  // namespace

void check_replaceable(const Path& path, Command::Result result) {
  const FileKind kind = kind_of(path);
  // The data.N files of a directory have no header to tell them by.
  const bool is_part = path.filename().native().starts_with("data.") &&
                       parse_number<uint32_t>(path.extension().native().substr(1)) &&
                       kind_of(path.parent_path() / "data") == FileKind::recording;
  if (is_part || absolute(path).parent_path().filename() == "kcore_dir" || kind == FileKind::recording)
    fail("{} is a recording, and perfmill never overwrites one", path.native());
  if (ElfFile::open(path)) fail("{} is a binary, and perfmill never overwrites one", path.native());
  if (kind == FileKind::stored_profile && result != Command::Result::stored_profile)
    fail("{} is a stored profile, which only perfmill merge overwrites", path.native());
}

void check_output(const Command& command, const Options& options, const CommonOptions& common) {
  check_replaceable(common.output, command.result());
  std::vector<Path> read = command.input_paths();
  // Adding to a stored profile in place is safe, since the new one replaces it only when complete.
  if (kind_of(common.output) == FileKind::stored_profile) {
    const auto is_output = [&](const Path& input) { return is_same_file(input, common.output); };
    // The shell opened it before any lock was taken, so another merge's samples could be lost.
    if (std::ranges::any_of(read | std::views::filter(names_a_descriptor), is_output))
      fail("to add to {}, name it as an input, and do not redirect it", common.output.native());
    std::erase_if(read, is_output);
  }
  const SymbolOptions& symbols = common.symbols;
  read.append_range(std::array{common.tasks_from, symbols.kallsyms, symbols.vmlinux, symbols.guest_kallsyms,
                               symbols.guest_modules, symbols.guest_vmlinux});
  read.append_range(options.lists_read() | std::views::keys);
  if (std::ranges::any_of(read, [&](const Path& path) { return is_same_file(path, common.output); }))
    fail("{} is an input, so it cannot be the output", common.output.native());
}

void check_standard_output(const Command& command) {
  const Path output = "/dev/stdout";
  if (std::error_code ignored; !is_regular_file(output, ignored)) return;
  for (const Path& input : command.input_paths())
    if (is_same_file(input, output))
      fail("{} is an input, so the output cannot be redirected to it", input.native());
}

}  // namespace perfmill

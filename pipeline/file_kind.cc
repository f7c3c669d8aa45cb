#include "pipeline/file_kind.h"

#include "core/format/archive.h"
#include "core/profile/stored_profile.h"

namespace perfmill {
namespace {

FileKind kind_by_magic(Bytes start) {
  if (is_recording(start)) return FileKind::recording;
  return StoredProfile::is_one(start) ? FileKind::stored_profile : FileKind::other;
}

// A broken header may be a recording's.
bool is_snapshot(Bytes file) {
  try {
    return is_recording(file) && !is_pipe_recording(file) && read_file_header(file).is_snapshot();
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

FileKind kind_by_start(const File& file) {
  const auto mapped = std::make_shared<const MappedFile>(file);
  if (!is_archive(mapped->bytes())) return kind_by_magic(mapped->bytes());
  ByteSource source(mapped, mapped->bytes());
  const File start = File::temporary();
  const bool is_readable = unpack_archive(source, start, magic_size) || start.status().st_size > 0;
  return is_readable ? kind_by_magic(MappedFile(start).bytes()) : FileKind::recording;
}

FileKind kind_of(const Path& path) {
  const std::optional<File> file = File::open_if_regular(path);
  return file && !is_snapshot(MappedFile(*file).bytes()) ? kind_by_start(*file) : FileKind::other;
}

bool is_same_file(const Path& input, const Path& other) {
  std::error_code missing;
  if (input == "-") return equivalent(Path("/dev/stdin"), other, missing);
  // By name too, since another process may replace the file between two looks at it.
  const Path name = canonical(input, missing);
  return (!name.empty() && name == canonical(other, missing)) || equivalent(input, other, missing);
}

}  // namespace perfmill

#include "stages/recording.h"

#include "core/base/text.h"

#include "core/format/header.h"

namespace perfmill {

InputTraits traits_of(std::span<const Attr> attrs) {
  InputTraits traits;
  bool has_other_events = false;
  for (const Attr& attr : attrs) {
    traits.has_stacks |= attr.has_stacks();
    traits.has_branches |= attr.has_branches();
    traits.has_memory_accesses |= attr.samples(PERF_SAMPLE_DATA_SRC);
    traits.only_tracepoints |= attr.type == PERF_TYPE_TRACEPOINT;
    has_other_events |= attr.type != PERF_TYPE_TRACEPOINT && !attr.is_dummy();
  }
  traits.only_tracepoints &= !has_other_events;
  return traits;
}

Recording open_mapped_recording(const std::shared_ptr<const MappedFile>& file, int64_t modified) {
  Recording recording;
  Metadata& metadata = recording.metadata;
  if (is_pipe_recording(file->bytes())) {
    ByteSource source(file, file->bytes());
    metadata = read_pipe_header(source);
    metadata.data_size = file->bytes().size() - metadata.data_offset;
  } else {
    metadata = read_file_header(file->bytes());
  }
  metadata.modified = modified;
  recording.streams.push_back(
      {.file = file, .bytes = file->bytes().substr(metadata.data_offset, metadata.data_size)});
  return recording;
}

Recording open_piped_recording(std::unique_ptr<ByteSource> pipe, int64_t now) {
  Recording recording{.metadata = read_pipe_header(*pipe)};
  recording.metadata.modified = now;
  recording.streams.push_back({.pipe = std::move(pipe)});
  return recording;
}

std::string describe_missing_parts(uint64_t begin, uint64_t end) {
  return end == begin + 1 ? fmt::format("data.{} is missing", begin)
                          : fmt::format("data.{} to data.{} are missing", begin, end - 1);
}

void add_directory_streams(Recording& recording, const Path& directory) {
  std::map<uint16_t, Path> parts;
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with("data.")) continue;
    if (const auto number = parse_number<uint16_t>(name.substr(5))) parts[*number] = entry.path();
  }
  std::vector<std::string>& damage = recording.metadata.damage;
  for (const auto& [number, path] : parts) {
    if (number > recording.parts) damage.push_back(describe_missing_parts(recording.parts, number));
    recording.parts = number + 1U;
    const std::optional<File> file = File::open_if_regular(path);
    if (!file) {
      damage.push_back(fmt::format("data.{} cannot be read", number));
      continue;
    }
    const auto mapped = std::make_shared<const MappedFile>(*file);
    recording.streams.push_back({path.filename(), mapped, mapped->bytes()});
  }
}

}  // namespace perfmill

#include "pipeline/input.h"

#include <chrono>
#include <ranges>

#include "core/format/archive.h"
#include "core/format/header.h"

namespace perfmill {
namespace {

int64_t now() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

// A link to a directory's header may lie anywhere, but so may what a directory of links leads to. Empty for a
// pipe.
Path place_of_header(const Path& input) {
  std::error_code no_name;
  return input.filename() == "data" ? absolute(input)
                                    : canonical(input == "-" ? "/dev/stdin" : input, no_name);
}

}  // namespace

uint64_t Input::size() const {
  std::error_code error;
  uint64_t total = 0;
  const auto add = [&](const Path& path) {
    if (const uint64_t size = file_size(path, error); !error) total += size;
  };
  add(path_);
  if (is_directory(path_, error))
    for (const auto& entry : std::filesystem::directory_iterator(path_, error)) add(entry);
  return total;
}

void Input::naming_errors(absl::FunctionRef<void()> work) const {
  try {
    work();
  } catch (const FileError&) {
    throw;
  } catch (const Error& error) {
    throw FileError("use", name(), error.what());
  }
}

Input::Content& Input::content() {
  if (content_) return *content_;
  naming_errors([&] {
    std::error_code error;
    const bool is_folder = is_directory(path_, error);
    if (is_folder && !exists(path_ / "data", error))
      fail("{}", is_denied(path_, R_OK | X_OK)
                     ? "Permission denied"
                     : "it is a directory, and not one from perf record --threads or --kcore");
    is_unpacked_ = false;
    content_ = open(path_ == "-" ? File::standard_input() : File::open(is_folder ? path_ / "data" : path_));
    auto* recording = std::get_if<Recording>(&*content_);
    if (!recording) return;
    const Path header = place_of_header(is_folder ? path_ / "data" : path_);
    if (!header.empty() && recording->metadata.has(Feature::directory))
      add_directory_streams(*recording, header.parent_path());
    if (const Path copy = header.parent_path() / "kcore_dir/kallsyms";
        header.filename() == "data" && exists(copy, error))
      recording->metadata.kallsyms_path = copy;
  });
  return content_.value();
}

Bytes Input::bytes() {
  content();
  return mapped_ ? mapped_->bytes() : Bytes();
}

void Input::close() {
  content_.reset();
  mapped_.reset();
}

Input::Content Input::open(File file) {
  const struct stat status = file.status();
  if (S_ISREG(status.st_mode)) return open_mapped(file, modification_time(status));
  if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode))
    fail("it is a terminal or a device, not a file or a pipe");

  auto pipe = std::make_unique<ByteSource>(std::move(file));
  if (is_pipe_recording(pipe->peek(magic_size))) return open_piped_recording(std::move(pipe), now());
  if (is_archive(pipe->peek(magic_size))) return open_archive(*pipe, now());
  // Other formats keep what is needed first at their end.
  const File copy = File::temporary();
  for (Bytes bytes; !(bytes = pipe->peek(1)).empty(); pipe->skip(bytes.size())) copy.write(bytes);
  return open_mapped(copy, now());
}

Input::Content Input::open_mapped(const File& file, int64_t modified) {
  const auto mapped = std::make_shared<const MappedFile>(file);
  mapped_ = mapped;
  const Bytes bytes = mapped->bytes();
  if (bytes.empty()) fail("it is empty");
  if (is_recording(bytes)) return open_mapped_recording(mapped, modified);
  if (StoredProfile::is_one(bytes)) return StoredProfile(mapped);
  if (!is_archive(bytes) || is_unpacked_) return TextInput{mapped, modified};
  ByteSource source(mapped, bytes);
  return open_archive(source, modified);
}

Input::Content Input::open_archive(ByteSource& source, int64_t modified) {
  const File unpacked = File::temporary();
  const bool is_whole = unpack_archive(source, unpacked);
  const std::string problem = fmt::format("its compression is cut off or broken at byte {}", source.offset());
  if (!is_whole && unpacked.status().st_size == 0) fail("{}", problem);
  is_unpacked_ = true;
  Content content = open_mapped(unpacked, modified);
  auto* recording = std::get_if<Recording>(&content);
  if (!is_whole && !recording) fail("{}", problem);
  if (!is_whole) recording->metadata.damage.push_back(problem);
  return content;
}

bool Input::can_be_reopened() const {
  return path_ != "-" && (is_regular_file(path_) || is_directory(path_));
}

InputTraits Input::traits() {
  const auto traits_of_events = [](auto&& events) {
    return traits_of(events | std::views::transform([](const auto& event) { return event.attr; }) |
                     std::ranges::to<std::vector>());
  };
  InputTraits traits{.has_counts = true};
  if (const auto* recording = std::get_if<Recording>(&content())) {
    traits = traits_of_events(recording->metadata.events);
    traits.has_counts = recording->metadata.has(Feature::stat);
    traits.lacks_branches = !traits.has_branches;
  } else if (const auto* stored = std::get_if<StoredProfile>(&content())) {
    traits = traits_of_events(stored->events() | std::views::filter(&EventInfo::is_sampled));
    traits.has_counts = stored->has_counts();
    traits.has_branches = std::ranges::any_of(stored->inputs(), &InputInfo::has_branches);
    // A report's defaults must not need what was not kept.
    traits.only_tracepoints &= stored->plan().fields.has(Field::trace);
    const auto is_sampled_without = [](const InputInfo& input) {
      return !input.has_branches && !input.has_counts();
    };
    traits.lacks_branches = stored->has_rows() && (stored->plan().unit != SampleUnit::sample_and_branch ||
                                                   std::ranges::any_of(stored->inputs(), is_sampled_without));
  }
  return traits;
}

std::optional<Input::StoredPlan> Input::stored_plan() {
  const std::optional<File> file = path_ == "-" ? std::nullopt : File::open_if_regular(path_);
  if (file ? kind_by_start(*file) != FileKind::stored_profile : is_directory(path_)) return std::nullopt;
  const auto* stored = std::get_if<StoredProfile>(&content());
  std::optional<StoredPlan> plan =
      stored ? std::optional(StoredPlan{stored->plan(), stored->has_rows()}) : std::nullopt;
  if (file) close();
  return plan;
}

std::vector<std::string> names_of(std::span<const Input> inputs) {
  return inputs | std::views::transform(&Input::name) | std::ranges::to<std::vector>();
}

}  // namespace perfmill

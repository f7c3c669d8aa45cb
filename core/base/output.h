// Places to write results.
#pragma once

#include <string>

#include "core/base/file.h"

namespace perfmill {

class Output {
 public:
  Output() = default;
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  virtual ~Output() = default;

  virtual void write(Bytes bytes) = 0;
  virtual bool is_terminal() const { return false; }
};

class StringOutput final : public Output {
 public:
  void write(Bytes bytes) override { text += bytes; }

  std::string text;
};

class StreamOutput final : public Output {
 public:
  explicit StreamOutput(File file) : file_(std::move(file)) {}
  void write(Bytes bytes) override { file_.write(bytes); }
  bool is_terminal() const override;

 private:
  File file_;
};

// For text that is not the result: the work goes on if its reader has gone or its disk is full.
class Commentary final : public Output {
 public:
  explicit Commentary(Output& target) : target_(target) {}
  void write(Bytes bytes) override;
  bool is_terminal() const override { return target_.is_terminal(); }

 private:
  Output& target_;
};

// A file that appears whole or not at all. Until commit() it has no name, so even SIGKILL leaves
// nothing behind; on file systems that cannot do that, it has a hidden temporary name.
// A path that names a device, a pipe, or the file of stdout or stderr is simply written to.
class AtomicFile final : public Output {
 public:
  explicit AtomicFile(const Path& path);
  ~AtomicFile() override;

  void write(Bytes bytes) override { file_.write(bytes); }

  void make_private() const;

  enum class Durability : uint8_t { cached, synced };
  void commit(Durability durability);

 private:
  enum class State : uint8_t { direct, unnamed, temporary_name, committed };

  Path path_;
  Path temporary_path_;
  File file_{-1, ""};
  State state_ = State::direct;
};

void write_file(const Path& path, Bytes bytes,
                AtomicFile::Durability durability = AtomicFile::Durability::cached);
void write_if_changed(const Path& path, Bytes bytes,
                      AtomicFile::Durability durability = AtomicFile::Durability::cached);

}  // namespace perfmill

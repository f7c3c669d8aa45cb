#pragma once

#include "pipeline/cli/command.h"

namespace perfmill {

// The inputs of a command.
class InputList {
 public:
  void add(const Path& path) { paths_.push_back(path); }
  void add_option(Options& options);

  // perf.data, if none was given.
  std::vector<Path> paths() const { return paths_.empty() ? std::vector<Path>{"perf.data"} : paths_; }
  std::vector<Input> inputs(Run& run) const;

 private:
  std::vector<Path> paths_;
};

}  // namespace perfmill

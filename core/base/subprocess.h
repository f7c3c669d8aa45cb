#pragma once

#include <string>
#include <vector>

namespace perfmill {

struct ProcessResult {
  int status = 0;  // 128 plus the signal, if one ended it
  std::string output;
  std::string errors;
};

// Runs a program from PATH, with no shell and no input, and waits for it.
ProcessResult run_process(const std::vector<std::string>& words);

}  // namespace perfmill

// perf's replay, done the plain way: a queue, mutable threads, and a copy of the maps at each fork.
// It shares no code with the pipeline, which must agree with it.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace perfmill::testing {

struct Step {
  enum class Kind : uint8_t { sample, comm, exec, fork, exit, map, round };

  Kind kind = Kind::sample;
  uint64_t time = 0;
  int pid = 0;
  int tid = 0;
  int parent_pid = 0;
  int parent_tid = 0;
  uint64_t address = 0;
  uint64_t size = 0;  // a map's length, or a sample's period
  std::string name;
};

// Periods by "comm tid dso offset".
std::map<std::string, uint64_t> replay(const std::vector<Step>& steps, bool is_timed);

}  // namespace perfmill::testing

// Runs perfmill in this process, on files in a folder of the test's own.
#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "core/base/file.h"
#include "tests/support/recording_builder.h"

namespace perfmill::testing {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

using Words = std::vector<std::string>;
// Values by their rows' keys, which are joined with spaces.
using Sums = std::map<std::string, uint64_t>;

struct Outcome {
  int status = 0;
  std::string out;
  std::string messages;
};

Outcome run(const Words& arguments);
Words operator+(Words first, const Words& second);

std::string read_file(const Path& path);
// Fails the test unless the program succeeds.
std::string run_tool(const Words& words);
// That field of each such message in a pprof file.
std::vector<uint64_t> pprof_numbers(const Path& file, uint32_t message, uint32_t field);
size_t count_opens(const Path& file, const std::function<void()>& work);
Path source_path(const Path& relative);
Path program_path();

// The result must be a refusal: status 2, nothing on stdout, and one line that has `cause`.
void expect_refusal(const Outcome& outcome, const std::string& cause);

class Fixture : public ::testing::Test {
 protected:
  Fixture();
  ~Fixture() override;

  std::string path(const std::string& name) const { return folder_ / name; }
  std::string save(const std::string& name, std::string_view bytes) const;
  std::string save(RecordingBuilder& recording, const std::string& name = "perf.data") const {
    return save(name, recording.file());
  }

  // The output of a command that must succeed.
  static std::string output_of(const Words& arguments, int status = 0);
  // A JSON report's `field` by the given keys. With several events, the event's name comes first.
  static Sums sums(const std::string& file, const std::string& keys, const Words& more = {},
                   const std::string& field = "period", int status = 0);
  static Sums folded(const std::string& file, const Words& more = {});

  // The address of a made-up function: in the kernel if its name starts with "k_", else in a JIT.
  // The tests' processes have both once they call start_process().
  uint64_t function(const std::string& name);
  std::vector<uint64_t> functions(const std::string& innermost_first);
  static void start_process(RecordingBuilder& recording, int pid, const std::string& comm);
  // The options that give those functions their names, in the processes listed.
  Words symbols(const std::vector<int>& pids = {1}) const;

 private:
  Path folder_;
  std::map<std::string, uint64_t> functions_;
};

}  // namespace perfmill::testing

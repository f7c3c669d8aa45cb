#pragma once

#include <span>
#include <string>

namespace perfmill {

struct JunitCase {
  enum class Outcome : uint8_t { passed, failure, error, skipped };

  std::string group;
  std::string name;
  Outcome outcome = Outcome::passed;
  std::string message;
};

// The XML that CI servers read as test results.
std::string junit_xml(std::string_view suite_name, std::span<const JunitCase> cases);

}  // namespace perfmill

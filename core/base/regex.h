#pragma once

#include <regex.h>

#include <string>

#include "core/base/error.h"

namespace perfmill {

// A POSIX extended regular expression, the dialect of perf's options.
class Regex {
 public:
  explicit Regex(const std::string& pattern) {
    if (const int error = regcomp(&compiled_, pattern.c_str(), REG_EXTENDED | REG_NOSUB)) {
      std::string reason(200, '\0');
      regerror(error, &compiled_, reason.data(), reason.size());
      fail("bad regular expression '{}': {}", pattern, reason.c_str());
    }
  }
  Regex(const Regex&) = delete;
  Regex& operator=(const Regex&) = delete;
  ~Regex() { regfree(&compiled_); }

  bool found_in(std::string_view text) const {
    return regexec(&compiled_, std::string(text).c_str(), 0, nullptr, 0) == 0;
  }

 private:
  regex_t compiled_{};
};

}  // namespace perfmill

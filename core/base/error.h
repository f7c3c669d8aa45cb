#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string>
#include <system_error>

namespace perfmill {

// A failure that the user can act on. Its text is one line that names the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// One that names its file already.
class FileError : public Error {
 public:
  FileError(std::string_view action, std::string_view path, std::string_view reason)
      : Error(fmt::format("cannot {} {}: {}", action, path, reason)) {}
};

template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

[[noreturn]] inline void fail_with_errno(std::string_view action, std::string_view path) {
  throw FileError(action, path, std::generic_category().message(errno));
}

inline std::string message_of(const std::filesystem::filesystem_error& error) {
  return FileError("use", error.path1().native(), error.code().message()).what();
}

// For work whose failure should not end the rest.
template <class Work>
std::optional<std::string> failure_of(const Work& work) {
  try {
    work();
    return std::nullopt;
  } catch (const Error& error) {
    return error.what();
  } catch (const std::filesystem::filesystem_error& error) {
    return message_of(error);
  }
}

inline void add_checked(uint64_t& sum, uint64_t amount) {
  if (__builtin_add_overflow(sum, amount, &sum)) [[unlikely]]
    fail("a sum of periods or counts does not fit in 64 bits");
}

}  // namespace perfmill

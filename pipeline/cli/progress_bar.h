#pragma once

#include "core/base/output.h"
#include "pipeline/analyze.h"

namespace perfmill {

// Shows how much of the inputs a session has read, for as long as it lives.
class ProgressBar {
 public:
  // Does nothing without a terminal.
  ProgressBar(std::span<const Input> inputs, Session& session, Output* terminal);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

 private:
  void advance(uint64_t bytes);
  void draw(std::string_view text) noexcept;

  Session& session_;
  Output* terminal_;
  std::mutex mutex_;
  uint64_t total_ = 0;
  uint64_t done_ = 0;
  std::chrono::steady_clock::time_point next_draw_;
  bool is_drawn_ = false;
};

}  // namespace perfmill

#pragma once

#include <functional>

#include "pipeline/input.h"
#include "stages/context.h"

namespace perfmill {

// What all the inputs of one run share, so that each binary is loaded once.
struct Session {
  explicit Session(SymbolOptions symbols) : dsos(std::move(symbols), dictionary->strings, dictionary->dsos) {}

  std::shared_ptr<Dictionary> dictionary = std::make_shared<Dictionary>();
  DsoStore dsos;
  Tuning tuning;
  uint64_t memory_budget = uint64_t{4} << 30;  // for inputs that are read side by side
  std::optional<Input> snapshot;               // of --tasks-from. It is opened once, since it may be a pipe

  Timings* timings = nullptr;
  // Told how many more bytes have been read. Called from any thread.
  std::function<void(uint64_t)> on_progress;
  // Called before every step of a stage, from any thread. Tests use it to upset the timing.
  std::function<void(Stage)> before_step;
};

}  // namespace perfmill

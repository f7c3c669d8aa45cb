// The records of `perf stat record`.
#pragma once

#include <string>
#include <vector>

#include "core/format/cursor.h"

namespace perfmill {

// Running totals since the start.
struct Reading {
  uint64_t value = 0;
  uint64_t enabled = 0;
  uint64_t running = 0;
};

struct StatRecord {
  uint64_t id = 0;
  int32_t cpu = -1;
  uint32_t thread = 0;  // an index into the thread map
  Reading reading;

  static StatRecord parse(Cursor& in) {
    return {in.read<uint64_t>(),
            in.read<int32_t>(),
            in.read<uint32_t>(),
            {in.read<uint64_t>(), in.read<uint64_t>(), in.read<uint64_t>()}};
  }
};

struct StatConfig {
  uint64_t aggregation = 1;  // its meaning depends on the writer's version
  uint64_t interval_milliseconds = 0;
  bool scales = true;

  static StatConfig parse(Cursor in) {
    StatConfig config;
    for (auto count = in.read<uint64_t>(); count > 0 && in.remaining() > 0; --count) {
      const auto tag = in.read<uint64_t>();
      const auto value = in.read<uint64_t>();
      if (tag == 0) config.aggregation = value;
      if (tag == 1) config.interval_milliseconds = value;
      if (tag == 2) config.scales = value != 0;
    }
    return config;
  }
};

struct StatThread {
  Tid tid{};
  std::string comm;
};

inline std::vector<StatThread> parse_thread_map(Cursor in) {
  std::vector<StatThread> threads;
  for (auto count = in.read<uint64_t>(); count > 0 && in.remaining() > 0; --count)
    threads.push_back({static_cast<Tid>(in.read<uint64_t>()), std::string(in.take_text(16))});
  return threads;
}

}  // namespace perfmill

// What a generated recording's samples carry besides their stacks.
#pragma once

#include <random>
#include <span>

#include "core/format/writer.h"

namespace perfmill::bench {

enum class Extras : uint8_t { none, branches, lbr, memory, tracepoint, group, guest, mounted_guest };

// The recording's binary and first threads.
struct Setting {
  std::span<const uint64_t> functions;  // file offsets
  std::span<const uint64_t> variables;
  std::span<const std::pair<Pid, Tid>> threads;
};

void describe_extras(Extras extras, const Setting& setting, Metadata& metadata);
void write_extra_records(Extras extras, const Setting& setting, RecordWriter& out);

// Fills in one buffer's samples. What it gives a sample lasts until the next.
class SampleExtras {
 public:
  SampleExtras(Extras extras, const Setting& setting, std::mt19937_64& random)
      : extras_(extras), setting_(setting), random_(random) {}

  // `base` is where the process has the binary.
  void fill(Sample& sample, uint64_t base);

 private:
  uint64_t below(uint64_t limit) { return random_() % limit; }
  Cursor words() const {
    return Cursor({reinterpret_cast<const char*>(words_.data()), words_.size() * sizeof(uint64_t)});
  }
  void add_branches(Sample& sample, uint64_t base);
  void add_memory_access(Sample& sample, uint64_t base);
  void move_into_guest(Sample& sample);

  Extras extras_;
  Setting setting_;
  std::mt19937_64& random_;
  std::vector<uint64_t> words_;
  std::string payload_;
};

}  // namespace perfmill::bench

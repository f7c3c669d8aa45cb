// perf's words for the bit fields that CPUs put in samples.
#pragma once

#include <cstdint>
#include <string>

namespace perfmill {

std::string transaction_text(uint64_t transaction);
std::string page_size_text(uint64_t size);

// One aspect of perf_mem_data_src.
struct DataSourcePart {
  uint64_t mask;
  std::string (*text)(uint64_t);
};

extern const DataSourcePart memory_level, memory_snoop, memory_tlb, memory_lock, memory_block;

}  // namespace perfmill

#include "core/format/record.h"

#include <array>

namespace perfmill {

std::string_view record_name(RecordType type) {
  static constexpr auto kernel_names = std::to_array<std::string_view>({"",
                                                                        "MMAP",
                                                                        "LOST",
                                                                        "COMM",
                                                                        "EXIT",
                                                                        "THROTTLE",
                                                                        "UNTHROTTLE",
                                                                        "FORK",
                                                                        "READ",
                                                                        "SAMPLE",
                                                                        "MMAP2",
                                                                        "AUX",
                                                                        "ITRACE_START",
                                                                        "LOST_SAMPLES",
                                                                        "SWITCH",
                                                                        "SWITCH_CPU_WIDE",
                                                                        "NAMESPACES",
                                                                        "KSYMBOL",
                                                                        "BPF_EVENT",
                                                                        "CGROUP",
                                                                        "TEXT_POKE",
                                                                        "AUX_OUTPUT_HW_ID",
                                                                        "CALLCHAIN_DEFERRED"});
  static constexpr auto tool_names = std::to_array<std::string_view>(
      {"ATTR",          "EVENT_TYPE",  "TRACING_DATA",   "BUILD_ID",   "FINISHED_ROUND", "ID_INDEX",
       "AUXTRACE_INFO", "AUXTRACE",    "AUXTRACE_ERROR", "THREAD_MAP", "CPU_MAP",        "STAT_CONFIG",
       "STAT",          "STAT_ROUND",  "EVENT_UPDATE",   "TIME_CONV",  "FEATURE",        "COMPRESSED",
       "FINISHED_INIT", "COMPRESSED2", "BPF_METADATA"});
  if (raw(type) < kernel_names.size()) return kernel_names[raw(type)];
  const uint32_t index = raw(type) - raw(RecordType::attr);
  return index < tool_names.size() ? tool_names[index] : "";
}

}  // namespace perfmill

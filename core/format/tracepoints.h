#pragma once

#include <absl/functional/function_ref.h>

#include <memory>
#include <optional>
#include <string>

#include "core/format/metadata.h"

struct tep_handle;

namespace perfmill {

// The tracepoint formats of a recording. One object serves one thread.
class Tracepoints {
 public:
  explicit Tracepoints(const Metadata& metadata);

  // "sched:sched_switch", or empty if the recording does not describe the tracepoint.
  std::string name(uint64_t id) const;

  struct Function {
    std::string name;
    Address start;
  };
  using FindFunction = absl::FunctionRef<std::optional<Function>(Address)>;

  // A sample's raw payload, as the tracepoint's own format prints it. That may name the kernel's functions.
  std::string print(uint64_t id, Bytes payload, FindFunction find_function) const;

  // Equal for payloads that print alike, also where they come from different threads.
  uint64_t hash_of_text(uint64_t id, Bytes payload) const;

 private:
  void read_formats(Bytes tracing_data);

  std::unique_ptr<tep_handle, void (*)(tep_handle*)> formats_;
  bool prints_common_fields_;
};

// The tracing data of a little-endian machine that has one tracepoint.
std::string tracing_data_of(std::string_view system, std::string_view format);

}  // namespace perfmill

#include "core/stat/stat_setup.h"

#include "core/base/text.h"

namespace perfmill {

Aggregation recorded_aggregation(const StatSetup& setup, const Metadata& metadata) {
  using enum Aggregation;
  const StatConfig& config = setup.config;
  // A pipe has neither the topology nor the version that gives the higher numbers their meaning.
  if (metadata.cpus.empty() && config.aggregation > 1)
    return std::ranges::any_of(setup.threads, [](const StatThread& each) { return raw(each.tid) >= 0; })
               ? thread
               : cpu;
  std::string_view text = metadata.perf_version;
  const int major = parse_number<int>(take_until(text, '.')).value_or(INT32_MAX);
  const std::pair version(major, parse_number<int>(take_until(text, '.')).value_or(0));
  std::vector<Aggregation> meanings{cpu, global, socket, die, core, thread, global, node};
  // Modes were inserted over time: die in 5.3, cache in 6.5 and cluster in 6.9. We have no
  // topology for the last two, and show them by die.
  if (version < std::pair(5, 3)) meanings.erase(meanings.begin() + 3);
  if (version >= std::pair(6, 5)) meanings.insert(meanings.begin() + 4, die);
  if (version >= std::pair(6, 9)) meanings.insert(meanings.begin() + 4, die);
  return config.aggregation < meanings.size() ? meanings[config.aggregation] : global;
}

}  // namespace perfmill

#include <unistd.h>

#include "bench/generator.h"
#include "pipeline/cli/option_values.h"
#include "pipeline/cli/options.h"

int main(int argc, char** argv) try {
  using namespace perfmill;
  bench::RecordingShape shape;
  Options options("generate");
  bool wants_help = isatty(STDOUT_FILENO) != 0;
  options.number<uint64_t>("--samples", "how many (default: 1000000)", shape.samples, 1, UINT64_MAX);
  options.number<uint32_t>("--cpus", "each has a buffer in every round (default: 16)", shape.cpus, 1, 8192);
  options.number<uint32_t>("--threads", "that run throughout, 20 to a process (default: 200)", shape.threads,
                           1, 900'000);
  options.number<uint32_t>("--depth", "of the average stack; 0 for no call chains (default: 20)", shape.depth,
                           0, 4000);
  options.number<double>("--distinct", "stacks, as a share of the samples (default: 0.05)", shape.distinct, 0,
                         1);
  options.number<double>("--fork-rate", "short-lived processes for each sample (default: 0)", shape.fork_rate,
                         0, 1);
  options.number<double>("--skew", "0 spreads samples evenly over threads and stacks (default: 1)",
                         shape.skew, 0, 100);
  options.number<uint32_t>("--maps", "added to one process over the run (default: 0)", shape.maps, 0,
                           UINT32_MAX);
  options.value("--round", "SIZE", "of all CPUs' buffers together (default: 8M)",
                [&](const std::string& size) { shape.round_bytes = parse_size(size); });
  options.choice("--extras",
                 {"none", "branches", "lbr", "memory", "tracepoint", "group", "guest", "mounted-guest"},
                 "what else the samples carry", shape.extras);
  options.flag("--no-rounds", "write no round markers", [&] { shape.has_rounds = false; });
  options.flag("--pipe", "write pipe mode, which stdout need not be a file for", shape.is_pipe);
  options.number<uint64_t>("--seed", "the same seed and binary give the same bytes (default: 1)", shape.seed,
                           0, UINT64_MAX);
  options.text("--binary", "FILE", "whose functions the stacks are made of (default: this program)",
               shape.binary);
  options.flag("-h,--help", "show this help", wants_help);
  options.parse(std::vector<std::string>(argv + 1, argv + argc));
  if (!wants_help) {
    bench::generate_recording(shape, File(STDOUT_FILENO, "standard output"));
    return 0;
  }
  fmt::print("Usage: perfmill-generate [OPTIONS] >FILE\n\n");
  for (const Options::Listed& option : options.listed())
    fmt::print("  {:<16}  {}\n", option.names + ' ' + option.value, option.help);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "perfmill-generate: %s\n", error.what());
  return 2;
}

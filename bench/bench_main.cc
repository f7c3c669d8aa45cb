#include <benchmark/benchmark.h>
#include <oneapi/tbb/version.h>

#include "bench/merge_bench.h"
#include "pipeline/cli/process_setup.h"

int main(int argc, char** argv) {
  perfmill::set_up_process();
  perfmill::bench::register_merge_benchmarks();
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  benchmark::AddCustomContext("oneTBB", TBB_runtime_version());
  benchmark::RunSpecifiedBenchmarks();
  return 0;
}

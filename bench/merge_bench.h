#pragma once

namespace perfmill::bench {

void register_merge_benchmarks();

}  // namespace perfmill::bench

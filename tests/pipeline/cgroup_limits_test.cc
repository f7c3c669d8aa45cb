#include "pipeline/cgroup_limits.h"

#include "tests/support/fixture.h"

namespace perfmill::testing {
namespace {

using CgroupLimits = Fixture;

TEST_F(CgroupLimits, AreTheLowestOfTheCgroupAndThoseAboveIt) {
  EXPECT_EQ(cgroup_cpu_limit(path("")), UINT64_MAX);
  save("proc/self/cgroup", "0::/pod/box\n");
  save("sys/fs/cgroup/pod/cpu.max", "250000 100000\n");
  save("sys/fs/cgroup/pod/box/cpu.max", "max 100000\n");
  save("sys/fs/cgroup/other/cpu.max", "100000 100000\n");
  save("sys/fs/cgroup/pod/memory.max", "max\n");
  save("sys/fs/cgroup/pod/box/memory.max", "4096\n");
  EXPECT_EQ(cgroup_cpu_limit(path("")), 3U);
  EXPECT_EQ(cgroup_memory_limit(path("")), 4096U);
}

TEST_F(CgroupLimits, OfVersion1ComeFromEachControllersOwnTree) {
  save("proc/self/cgroup", "5:cpuset:/small\n4:cpu,cpuacct:/job\n3:memory:/docker/abc\n");
  for (const auto& [cgroup, quota] : {std::pair("", "-1"), {"job/", "800000"}, {"small/", "100000"}}) {
    save(fmt::format("sys/fs/cgroup/cpu/{}cpu.cfs_quota_us", cgroup), quota);
    save(fmt::format("sys/fs/cgroup/cpu/{}cpu.cfs_period_us", cgroup), "100000");
  }
  // A container has its own cgroup mounted as the top one.
  save("sys/fs/cgroup/memory/memory.limit_in_bytes", "8192\n");
  EXPECT_EQ(cgroup_cpu_limit(path("")), 8U);
  EXPECT_EQ(cgroup_memory_limit(path("")), 8192U);
}

}  // namespace
}  // namespace perfmill::testing

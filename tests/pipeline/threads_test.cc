// Threads, comms and maps, as the sample's time finds them.
#include "core/base/this_machine.h"
#include "tests/support/fixture.h"

namespace perfmill::testing {
namespace {

class Threads : public Fixture {
 protected:
  RecordingBuilder recording;
};

TEST_F(Threads, ARecycledTidGivesEachLifeItsOwnSamples) {
  recording.comm(1, "shell");
  recording.sample(7, 50, 0x1000, 4);  // stored before the records that explain it
  recording.fork(7, 7, 1, 1, 10);
  recording.exec(7, "first", 11);
  recording.map(7, 0x1000, 0x100, "/a", 12);
  recording.sample(7, 13, 0x1000, 1);
  recording.records.exit({Pid{7}, Tid{7}}, Timestamp{20});
  recording.sample(7, 21, 0x1000, 2);
  recording.fork(7, 7, 1, 1, 30);
  recording.sample(7, 31, 0x1000, 8);
  recording.exec(7, "second", 40);
  recording.map(7, 0x1000, 0x100, "/b", 41);
  EXPECT_EQ(sums(save(recording), "comm,dso"), (Sums{{"first a", 3}, {"second b", 4}, {"shell null", 8}}));
  EXPECT_EQ(sums(save(recording), "pid"), (Sums{{"7 first", 15}}));
}

TEST_F(Threads, AFirstNameReachesBackAndALaterOneDoesNot) {
  recording.sample(5, 1, 0x10, 1);
  recording.comm(5, "early", 2);
  recording.comm(5, "late", 4);
  recording.sample(5, 5, 0x10, 2);
  recording.sample(6, 5, 0x10, 4);
  recording.sample(0, 5, 0x10, 8);
  EXPECT_EQ(sums(save(recording), "comm"), (Sums{{"early", 1}, {"late", 2}, {":6", 4}, {"swapper", 8}}));
}

TEST_F(Threads, ThreadsShareLaterMapsAndAForkedProcessDoesNot) {
  recording.comm(1, "init");
  recording.map(1, 0x1000, 0x100, "/init");
  recording.comm(2, "server");
  recording.map(2, 0x1000, 0x100, "/before");
  recording.fork(2, 3, 1, 1, 5);  // as old kernels wrote it: the parent is the process's parent
  recording.fork(4, 4, 2, 2, 5);
  recording.map(2, 0x1000, 0x100, "/after", 6);
  for (const int tid : {3, 4}) recording.sample(tid, 7, 0x1000);
  EXPECT_EQ(sums(save(recording), "tid,tgid,dso"),
            (Sums{{"3 init 2 server after", 1}, {"4 server 4 server before", 1}}));
}

TEST_F(Threads, AnOverlappedMapKeepsItsRemaindersAndTheirOffsets) {
  recording.map(1, 0x1000, 0x3000, "/wide", 1, 0x500);
  recording.map(1, 0x2000, 0x1000, "/narrow", 2);
  for (const uint64_t address : {0x1fff, 0x2000, 0x3000, 0x4000}) recording.sample(1, 3, address);
  EXPECT_EQ(sums(save(recording), "dso,sym"),
            (Sums{{"wide 0x14ff", 1}, {"narrow 0x0", 1}, {"wide 0x2500", 1}, {"null 0x4000", 1}}));
}

TEST_F(Threads, AfterExecOnlyKernelModeSamplesSeeTheOldProgram) {
  RecordingBuilder stacks({event("cycles", stack_fields)});
  start_process(stacks, 1, "old");
  stacks.exec(1, "new", 5);
  stacks.stack(1, 6, functions("k_execve spawn"), 1);
  stacks.stack(1, 7, functions("spawn"), 2);
  EXPECT_EQ(folded(save(stacks), symbols()), (Sums{{"new;spawn;k_execve", 1}, {"new;[unknown]", 2}}));
}

TEST_F(Threads, AnExecInAnOverwrittenBufferLeavesTheMapsThatPerfReadAfterwards) {
  RecordedEvent backward = event("cycles");
  backward.attr.set(AttrFlag::write_backward);
  RecordingBuilder ring({backward});
  ring.sample(1, 9, 0x1000);
  ring.exec(1, "app", 5);
  ring.map(1, 0x1000, 0x100, "/app");
  EXPECT_EQ(sums(save(ring), "comm,dso"), (Sums{{"app app", 1}}));
}

TEST_F(Threads, TasksAndMapsAreListedUnderTheirParents) {
  recording.comm(1, "shell");
  recording.map(1, 0x1000, 0x1000, "/bin/shell", 0, 0x2000);
  recording.fork(2, 2, 1, 1, 5);
  recording.exec(2, "child", 6);
  EXPECT_EQ(output_of({"report", "--mmaps", "-i", save(recording)}),
            "#      pid      tid     ppid  comm\n"
            "         0        0       -1 |swapper\n"
            "         1        1       -1 |shell\n"
            "                                1000-2000 r-xp 00002000 /bin/shell\n"
            "         2        2        1 | child\n");
}

TEST_F(Threads, GuestsAreMachinesOfTheirOwn) {
  start_process(recording, 1, "qemu");
  recording.sample(1, 1, function("k_host"), 1);
  Sample in_guest = RecordingBuilder::at(1, 2, function("k_host"), 3);
  in_guest.mode = CpuMode::guest_kernel;
  recording.records.sample(in_guest);
  in_guest.ip = Address{0xffffffffc0000010};
  recording.records.sample(in_guest);
  const std::string kallsyms =
      "ffffffff81000000 T guest_idle\nffffffff81001000 T other\nffffffffc0000000 t net_poll\t[virtio_net]\n";
  const std::string modules = "virtio_net 4096 0 - Live 0xffffffffc0000000\n";

  EXPECT_THAT(output_of(Words{"report", "-i", save(recording)} + symbols()),
              HasSubstr("14.29%  qemu     [kernel.kallsyms]  [k] k_host\n\n"));
  EXPECT_EQ(sums(save(recording), "comm,dso,sym",
                 symbols() + Words{"--guestkallsyms", save("guest", kallsyms), "--guestmodules",
                                   save("modules", modules)}),
            (Sums{{"qemu [kernel.kallsyms] k_host", 1},
                  {":1 [guest.kernel.kallsyms] guest_idle", 3},
                  {":1 [virtio_net] net_poll", 3}}));
  const std::string file = save(recording);
  for (const char* command : {"report", "export"})
    EXPECT_THAT(run({command, "-i", file}).messages, HasSubstr("66.67% of the samples are of guests"));
  EXPECT_THAT(output_of({"stat", "-x", ",", "-i", file}), StartsWith("7,"));
  EXPECT_THAT(output_of({"stat", "-x", ",", "--no-guest", "--guestkallsyms", path("guest"), "-i", file}),
              StartsWith("1,"));
  EXPECT_THAT(output_of({"diff", "-q", "-s", "comm", "--guest", "--no-host", file, file}),
              StartsWith("    85.71%"));
  expect_refusal(run({"merge", file, "--no-host", "-o", path("guest.pmill")}), "--no-host");
  save("guests/1/proc/kallsyms", kallsyms);
  save("guests/1/proc/modules", modules);
  EXPECT_EQ(
      sums(save(recording), "comm,dso,sym", {"--guestmount", path("guests"), "--no-host"}),
      (Sums{{"[guest/1] [guest.kernel.kallsyms.1] guest_idle", 3}, {"[guest/1] [virtio_net] net_poll", 3}}));
}

TEST_F(Threads, ASnapshotIsTheStartingStateOfARecordingWithNoSyntheticRecords) {
  save("proc/90/status", "Name:\tparent\nPPid:\t0\n");
  save("proc/90/maps", "");
  save("proc/10/status", "Name:\tmy server\nPid:\t10\nPPid:\t90\n");
  save("proc/10/maps",
       "1000-2000 r-xp 00003000 08:01 77    /opt/my server\n3000-4000 rw-p 00000000 00:00 0 \n");
  save("proc/10/task/10/comm", "my server\n");
  save("proc/10/task/11/comm", "worker\n");
  save("proc/10/task/12/gone", "");
  save("proc/20/gone", "");
  const Outcome snapshot = run({"snapshot", "--proc", path("proc"), "-o", path("tasks.data")});
  EXPECT_THAT(snapshot.messages, HasSubstr("3 threads of 2 processes; skipped 2"));
  EXPECT_THAT(output_of({"report", "--tasks", "-i", path("tasks.data")}),
              HasSubstr("        90       90        0 | parent\n        10       10       90 |  my server\n  "
                        "      10       11       10 |   worker\n"));
  EXPECT_THAT(output_of({"report", "--stats", "-i", path("tasks.data")}),
              HasSubstr("MMAP2 events:          1 "));

  recording.sample(11, 5, 0x1010);
  EXPECT_EQ(sums(save(recording), "comm,dso,sym", {"--tasks-from", path("tasks.data")}),
            (Sums{{"worker my server 0x3010", 1}}));
  EXPECT_THAT(run_tool({"bash", "-c", R"(cat "$2" | "$0" report -n -s comm -i "$1" -i "$1" --tasks-from -)",
                        program_path(), save(recording), path("tasks.data")}),
              HasSubstr(" 2  worker"));
  expect_refusal(run({"report", "-i", save(recording), "--tasks-from", save(recording)}),
                 "not a file from perfmill snapshot");

  recording.sample(12, 6, 0x1010);
  EXPECT_THAT(run({"report", "-i", save(recording), "--tasks-from", path("tasks.data")}).messages,
              HasSubstr("50.00% of the samples are in no mapping"));
  recording.metadata.hostname = "far.away";
  recording.set(Feature::hostname);
  EXPECT_THAT(run({"report", "-i", save(recording), "--tasks-from", path("tasks.data")}).messages,
              HasSubstr("it is from far.away, but"));
}

TEST_F(Threads, ASnapshotHasTheMapsOfAProcessWhoseMainThreadHasExited) {
  save("proc/10/status", "Name:\tapp\nPPid:\t0\n");
  save("proc/10/maps", "");
  save("proc/10/task/11/comm", "worker\n");
  save("proc/10/task/11/maps", "1000-2000 r-xp 00000000 08:01 77 /app \n");
  output_of({"snapshot", "--proc", path("proc"), "-o", path("tasks.data")});
  recording.sample(11, 5, 0x1010);
  EXPECT_EQ(sums(save(recording), "comm,dso", {"--tasks-from", path("tasks.data")}),
            (Sums{{"worker app ", 1}}));
}

TEST_F(Threads, ASnapshotKnowsABinaryByItsBuildId) {
  const std::string binary =
      save("proc/10/root/app", read_file(source_path("examples/symfs/opt/demo/wordcount")));
  save("proc/10/status", "Name:\tapp\nPPid:\t0\n");
  save("proc/10/maps",
       fmt::format("1000-2000 r-xp 00001000 08:01 {} /app\n", File::open(binary).status().st_ino));
  output_of({"snapshot", "--proc", path("proc"), "-o", path("tasks.data")});
  save("rebuilt/app", read_file(PERFMILL_KILLER));
  recording.metadata.hostname = this_machine().nodename;
  recording.sample(10, 5, 0x1010);
  const auto messages_with = [&](const std::string& root) {
    return run({"report", "-i", save(recording), "--tasks-from", path("tasks.data"), "--symfs", path(root)})
        .messages;
  };
  EXPECT_EQ(messages_with("proc/10/root"), "");
  EXPECT_THAT(messages_with("rebuilt"), HasSubstr("/app: the file's build id differs"));
}

}  // namespace
}  // namespace perfmill::testing

#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>

#include <array>
#include <deque>

#include "core/format/side_band.h"
#include "core/machine/partition.h"
#include "core/machine/pending_maps.h"

namespace perfmill {

inline size_t shard_of(Tid tid, size_t shard_count) {
  return static_cast<uint32_t>(static_cast<uint32_t>(tid) * 0x9e3779b1U) * uint64_t{shard_count} >> 32;
}

// Numbers map versions across all the machines that share a cache.
class VersionCounter {
 public:
  uint32_t next();

 private:
  uint32_t last_ = 0;
};

// The history of one host's or guest's threads and mappings. One thread writes it, in replay
// order; shards read the part that is complete.
class Machine {
 public:
  Machine(size_t partition_count, VersionCounter& versions)
      : partitions_(partition_count), versions_(versions) {}

  ThreadView view(Pid pid, Tid tid, Moment moment) const;
  const AddressSpace& kernel() const { return kernel_; }

  void fork(const ForkRecord& record, const Moment& moment);
  void rename(Pid pid, Tid tid, StringId comm, bool is_exec, const Moment& moment);
  void set_cgroup_namespace(Pid pid, Tid tid, StringId name, Moment moment);
  // A moment that came in registers would be copied by way of the stack, which stalls.
  void add_map(Pid pid, Tid tid, const Map& map, const Moment& moment);
  void add_kernel_map(const Map& map, Moment moment) { kernel_.add(map, moment, versions_.next()); }

  // Shows readers the lives and maps since the last call, in parallel. Frees the lives whose tid was reused
  // before `oldest_wanted`: no sample may ask for an earlier time.
  void publish(Timestamp oldest_wanted = {});

  // What outlasts a life. Read it when the writer is done.
  struct Biography {
    Tid tid{};
    Pid pid{};
    Tid parent{-1};
    StringId first_comm = StringId::none;
    StringId last_comm = StringId::none;
  };
  Biography biography(LifeId life) const;
  // The last life of every tid, with its maps.
  std::vector<std::pair<Biography, const MapVersion*>> last_lives() const;

 private:
  Partition& partition(Tid tid) { return partitions_[shard_of(tid, partitions_.size())]; }
  const Partition& partition(Tid tid) const { return partitions_[shard_of(tid, partitions_.size())]; }
  Thread*& recent_slot(Tid tid) { return recent_[static_cast<uint32_t>(tid) % recent_.size()]; }
  Biography& writable_biography(LifeId life);
  Thread& find_or_create(Pid pid, Tid tid, Moment moment);
  Thread& find_or_restart(Pid pid, Tid tid, Moment moment);
  Thread& create(LifeId life, Pid pid, const ThreadState& state, AddressSpace* forked_from);
  LifeId next_life(Tid tid);

  std::vector<Partition> partitions_;
  VersionCounter& versions_;
  AddressSpace kernel_;
  PendingMaps pending_maps_;
  absl::btree_map<Tid, Thread*> newest_;
  decltype(newest_)::iterator after_youngest_ = newest_.end();  // where the next tid probably goes
  std::array<Thread*, 1024> recent_{};  // some of `newest_`: most records are a young thread's
  absl::flat_hash_map<Tid, Biography> first_lives_;
  std::deque<Biography> later_lives_;  // by serial, from 1
};

}  // namespace perfmill

#pragma once

#include <absl/container/inlined_vector.h>

#include <memory>
#include <string>

#include "core/machine/address_space.h"

namespace perfmill {

// One life of a tid. Serial 0 is the life that was under way when the recording began, whether or
// not any record mentions it, so a shard can name it without inserting anything.
struct LifeId {
  Tid tid{};
  uint32_t serial = 0;

  uint64_t packed() const { return uint64_t{serial} << 32 | static_cast<uint32_t>(tid); }
  static LifeId unpack(uint64_t word) { return {static_cast<Tid>(word), static_cast<uint32_t>(word >> 32)}; }
};

// What perf calls a thread that no record names.
inline std::string placeholder_name(Tid tid) { return ':' + std::to_string(raw(tid)); }

// What can change during a life.
struct ThreadState {
  Moment since;
  StringId comm = StringId::none;
  StringId cgroup_namespace = StringId::none;
};

// Once a thread is published, only `states` and `revision` change, and only under its partition's lock.
struct Thread {
  LifeId life;
  LifeId leader;
  Timestamp forked_at{};  // as recorded, also if it was replayed late
  Pid pid{};
  bool is_published = false;
  std::atomic<uint32_t> revision{0};  // counts new states, and the reuse of its tid
  std::shared_ptr<AddressSpace> maps;
  absl::InlinedVector<ThreadState, 2> states;

  Moment birth() const { return states.front().since; }
};

// A thread as it was at one moment. The reference keeps its maps alive.
struct ThreadView {
  std::shared_ptr<const Thread> thread;
  LifeId life;
  LifeId leader;
  Pid pid{};
  ThreadState state;
  Validity validity;
  uint32_t revision = 0;

  // Whether history has added nothing that could cut `validity` short. It takes no lock, and writes nothing
  // that other cores read.
  bool is_up_to_date() const {
    return thread && thread->life.tid == life.tid &&
           thread->revision.load(std::memory_order_relaxed) == revision;
  }

  bool was_born_between(Timestamp before, Timestamp now) const {
    return life.serial != 0 && before < thread->forked_at && thread->forked_at <= now;
  }

  // Narrows `span` to where the answer holds.
  const MapVersion* maps_as_of(Moment moment, Validity& span) const {
    return thread ? thread->maps->as_of(moment, span) : nullptr;
  }
};

}  // namespace perfmill

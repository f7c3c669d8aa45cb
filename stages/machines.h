#pragma once

#include <map>

#include "core/machine/machine.h"
#include "core/symbols/dso_store.h"

namespace perfmill {

// The host and its guests. Which guests there are is fixed before any record is read.
class Machines {
 public:
  Machines(size_t partition_count, DsoLease& dsos, StringTable& strings);

  Machine host;

  // The host kernel's recorded map ends with its text, but its start-up code and data lie just beyond.
  void add_kernel_tail(const Map& kernel, Moment moment);
  void remove_kernel_symbol(Address start, Moment moment);

  // The guest that runs in process `pid`, or else the default one, with its id. Null if neither.
  std::pair<const Pid, Machine>* guest(Pid pid);
  const std::pair<const Pid, Machine>* guest(Pid pid) const {
    return const_cast<Machines*>(this)->guest(pid);
  }

  absl::flat_hash_map<uint64_t, StringId> cgroup_paths;

 private:
  void add_guest(Pid pid, const Path& modules, size_t partition_count, DsoLease& dsos, StringTable& strings);

  VersionCounter versions_;
  std::map<Pid, Machine> guests_;
};

// "[guest.kernel.kallsyms]", with the pid for all but the default guest.
std::string guest_kernel_name(Pid guest);

}  // namespace perfmill

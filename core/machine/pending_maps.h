#pragma once

#include <vector>

#include "core/base/parallel.h"
#include "core/machine/address_space.h"

namespace perfmill {

// Maps and execs that a machine's writer has only noted. Most task records are maps, and making their
// versions is work for each address space by itself, so it need not be done by the one writer.
class PendingMaps {
 public:
  // Without a map, an exec. `space` must live until it is settled.
  void add(AddressSpace& space, const Map* map, const Moment& since, uint32_t serial);
  // Brings one address space up to date, or all of them side by side.
  void settle(AddressSpace& space);
  void settle_all();

 private:
  static constexpr uint32_t none = UINT32_MAX;
  struct Change {
    Map map;
    Moment since;
    uint32_t serial;
    uint32_t next;
    bool is_exec;
  };
  struct Queue {
    AddressSpace* space;
    uint32_t first;
    uint32_t last;
    uint32_t size;
  };

  void apply(Queue& queue) const;

  Buffer<Change> changes_;
  std::vector<Queue> queues_;
};

}  // namespace perfmill

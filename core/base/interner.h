#pragma once

#include <oneapi/tbb/concurrent_vector.h>
#include <oneapi/tbb/spin_mutex.h>

#include <array>
#include <cstring>
#include <memory_resource>

#include "core/base/buffer.h"
#include "core/base/error.h"
#include "core/base/hash.h"
#include "core/base/prefetch.h"

namespace perfmill {

// Gives equal values one id, from any thread. Id 0 is the default value, as are the few ids below
// size() that were never given out. Ids depend on timing, so no output may depend on their order.
// Only a new value takes a lock.
template <class Value, class Id>
class Interner {
 public:
  // Ids that one thread has reserved. Values that it meets together then lie together.
  class IdBlock {
    friend Interner;
    size_t next_ = 0;
    size_t end_ = 0;
    size_t taken_ = 0;
  };

  Interner() { intern(Value{}); }

  static uint64_t hash_of(const Value& value) {
    if constexpr (holds_text) {
      return hash_bytes(value);
    } else {
      return hash_object(value);
    }
  }

  Id intern(const Value& value) { return intern(value, hash_of(value), nullptr); }

  Id intern(const Value& value, uint64_t hash, IdBlock* ids) {
    const Table* table = tables_[stripe_of(hash)].load(std::memory_order_acquire);
    const uint64_t entry = table ? find(*table, value, hash).entry : 0;
    return entry != 0 ? id_in(entry) : add(value, hash, ids);
  }

  // The two steps of an intern(), for a caller that has many to make.
  void prefetch_slot(uint64_t hash) const {
    if (const Table* table = tables_[stripe_of(hash)].load(std::memory_order_acquire))
      prefetch_line(&table->slots[hash & table->mask]);
  }
  void prefetch_value(uint64_t hash) const {
    const Table* table = tables_[stripe_of(hash)].load(std::memory_order_acquire);
    const uint64_t entry = table ? table->slots[hash & table->mask].load(std::memory_order_acquire) : 0;
    prefetch_ends(&(*this)[id_in(entry)]);
  }

  const Value& operator[](Id id) const { return values_[raw(id)]; }
  size_t size() const { return values_.size(); }

 private:
  static constexpr bool holds_text = std::is_same_v<Value, std::string_view>;
  static constexpr int stripe_bits = 7;
  static constexpr size_t max_values = size_t{1} << 31;

  // An entry is a tag from the hash above an id, and never zero.
  struct Table {
    explicit Table(size_t size) : slots(size), mask(size - 1) {}
    std::vector<std::atomic<uint64_t>> slots;
    size_t mask;
    std::unique_ptr<Table> older;  // which other threads may still be reading
  };
  struct Place {
    size_t slot;
    uint64_t entry;
  };

  struct alignas(cache_line) Stripe {
    tbb::spin_mutex mutex;
    size_t count = 0;
    std::unique_ptr<Table> table;
    IdBlock ids;
    std::pmr::monotonic_buffer_resource text{256};
  };

  static size_t stripe_of(uint64_t hash) { return hash >> (64 - stripe_bits); }
  static uint64_t tag_of(uint64_t hash) { return static_cast<uint32_t>(hash) | 1U << 31; }
  static Id id_in(uint64_t entry) { return static_cast<Id>(static_cast<uint32_t>(entry)); }

  Place find(const Table& table, const Value& value, uint64_t hash) const {
    for (size_t slot = hash & table.mask;; slot = (slot + 1) & table.mask) {
      const uint64_t entry = table.slots[slot].load(std::memory_order_acquire);
      if (entry == 0 || (entry >> 32 == tag_of(hash) && (*this)[id_in(entry)] == value)) return {slot, entry};
    }
  }

  [[gnu::noinline]] Id add(Value value, uint64_t hash, IdBlock* ids) {
    Stripe& stripe = stripes_[stripe_of(hash)];
    const tbb::spin_mutex::scoped_lock lock(stripe.mutex);
    if (!stripe.table || 2 * stripe.count > stripe.table->mask) {
      stripe.table = grown(std::move(stripe.table));
      tables_[stripe_of(hash)].store(stripe.table.get(), std::memory_order_release);
    }
    const auto [slot, entry] = find(*stripe.table, value, hash);
    if (entry != 0) return id_in(entry);
    if constexpr (holds_text) {
      char* copy = static_cast<char*>(stripe.text.allocate(value.size() + 1, 1));
      copy[value.copy(copy, value.size())] = '\0';
      value = {copy, value.size()};
    }
    const size_t id = take_id(ids ? *ids : stripe.ids);
    values_[id] = value;
    stripe.table->slots[slot].store(tag_of(hash) << 32 | id, std::memory_order_release);
    ++stripe.count;
    return static_cast<Id>(id);
  }

  static std::unique_ptr<Table> grown(std::unique_ptr<Table> old) {
    if (!old) return std::make_unique<Table>(16);
    // Quickly at first, where growing costs more than room does.
    auto table = std::make_unique<Table>(old->slots.size() * (old->slots.size() < 16384 ? 4 : 2));
    for (const std::atomic<uint64_t>& each : old->slots) {
      const uint64_t entry = each.load(std::memory_order_relaxed);
      size_t slot = entry >> 32 & table->mask;
      while (entry != 0 && table->slots[slot].load(std::memory_order_relaxed) != 0)
        slot = (slot + 1) & table->mask;
      if (entry != 0) table->slots[slot].store(entry, std::memory_order_relaxed);
    }
    table->older = std::move(old);
    return table;
  }

  size_t take_id(IdBlock& ids) {
    if (ids.next_ == ids.end_) {
      const size_t count = std::min<size_t>(ids.taken_ / 16 + 1, 512);
      const auto added = values_.grow_by(count);
      ids.next_ = static_cast<size_t>(added - values_.begin());
      ids.end_ = ids.next_ + count;
      if (ids.end_ > max_values) fail("more than {} distinct names or frames", max_values);
    }
    ++ids.taken_;
    return ids.next_++;
  }

  std::array<Stripe, size_t{1} << stripe_bits> stripes_;
  std::array<std::atomic<const Table*>, size_t{1} << stripe_bits> tables_{};
  alignas(cache_line) tbb::concurrent_vector<Value, LargePageAllocator<Value>> values_;
};

// Its strings end in a NUL, for the C libraries that want one.
using StringTable = Interner<std::string_view, StringId>;

}  // namespace perfmill

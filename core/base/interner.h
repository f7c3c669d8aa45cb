#pragma once

#include <oneapi/tbb/concurrent_vector.h>
#include <oneapi/tbb/spin_mutex.h>

#include <array>
#include <cstring>
#include <memory_resource>

#include "core/base/error.h"
#include "core/base/hash.h"
#include "core/base/hash_index.h"

namespace perfmill {

// Gives equal values one id, from any thread. Id 0 is the default value, as are the few ids below
// size() that were never given out. Ids depend on timing, so no output may depend on their order.
template <class Value, class Id>
class Interner {
 public:
  Interner() { intern(Value{}); }

  Id intern(const Value& value) { return intern(value, hash_of(value)); }

  Id intern(const Value& value, uint64_t hash) {
    Stripe& stripe = stripes_[hash >> (64 - stripe_bits)];
    const tbb::spin_mutex::scoped_lock lock(stripe.mutex);
    const Id id = stripe.index.find_or_add(
        hash, [&](Id known) { return (*this)[known] == value; }, [&] { return add(value, stripe); });
    std::atomic<uint64_t>& hint = hints_[hash >> (64 - stripe_bits)];
    if (hint.load(std::memory_order_relaxed) != stripe.index.hint())
      hint.store(stripe.index.hint(), std::memory_order_relaxed);
    return id;
  }

  void prefetch(uint64_t hash) const {
    prefetch_line(&stripes_[hash >> (64 - stripe_bits)]);
    HashIndex<Id>::prefetch(hints_[hash >> (64 - stripe_bits)].load(std::memory_order_relaxed), hash);
  }

  const Value& operator[](Id id) const { return values_[raw(id)]; }
  size_t size() const { return values_.size(); }

 private:
  static constexpr bool holds_text = std::is_same_v<Value, std::string_view>;
  static constexpr int stripe_bits = 7;
  static constexpr size_t max_values = size_t{1} << 31;

  struct alignas(64) Stripe {
    tbb::spin_mutex mutex;
    HashIndex<Id> index;
    size_t count = 0;
    size_t next_id = 0;  // up to end_id, reserved so that threads seldom meet at the shared counter
    size_t end_id = 0;
    std::pmr::monotonic_buffer_resource text;
  };

  static uint64_t hash_of(const Value& value) {
    if constexpr (holds_text) {
      return hash_bytes(value);
    } else {
      return hash_object(value);
    }
  }

  Id add(Value value, Stripe& stripe) {
    if constexpr (holds_text) {
      char* copy = static_cast<char*>(stripe.text.allocate(value.size() + 1, 1));
      copy[value.copy(copy, value.size())] = '\0';
      value = {copy, value.size()};
    }
    if (stripe.next_id == stripe.end_id) {
      const size_t block = std::min<size_t>(stripe.count / 8 + 1, 32);
      const auto added = values_.grow_by(block);
      stripe.next_id = static_cast<size_t>(added - values_.begin());
      stripe.end_id = stripe.next_id + block;
      if (stripe.end_id > max_values) fail("more than {} distinct names or frames", max_values);
    }
    ++stripe.count;
    values_[stripe.next_id] = value;
    return static_cast<Id>(stripe.next_id++);
  }

  std::array<Stripe, size_t{1} << stripe_bits> stripes_;
  std::array<std::atomic<uint64_t>, size_t{1} << stripe_bits> hints_{};
  tbb::concurrent_vector<Value, std::allocator<Value>> values_;
};

// Its strings end in a NUL, for the C libraries that want one.
using StringTable = Interner<std::string_view, StringId>;

}  // namespace perfmill

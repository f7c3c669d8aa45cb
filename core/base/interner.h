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

// Gives equal values one dense id, from any thread. Id 0 is the default value.
// Ids depend on timing, so no output may depend on their order.
template <class Value, class Id>
class Interner {
 public:
  Interner() { intern(Value{}); }

  Id intern(const Value& value) {
    const uint64_t hash = hash_of(value);
    Stripe& stripe = stripes_[hash >> (64 - stripe_bits)];
    const tbb::spin_mutex::scoped_lock lock(stripe.mutex);
    return stripe.index.find_or_add(
        hash, [&](Id id) { return (*this)[id] == value; }, [&] { return add(value, stripe); });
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
    const auto added = values_.push_back(value);
    const auto id = static_cast<size_t>(added - values_.begin());
    if (id >= max_values) fail("more than {} distinct names or frames", max_values);
    return static_cast<Id>(id);
  }

  std::array<Stripe, size_t{1} << stripe_bits> stripes_;
  tbb::concurrent_vector<Value, std::allocator<Value>> values_;
};

// Its strings end in a NUL, for the C libraries that want one.
using StringTable = Interner<std::string_view, StringId>;

}  // namespace perfmill

// Hashes that are the same in every run, so they may be stored.
#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cstdint>
#include <type_traits>

#include "core/base/ids.h"

namespace perfmill {

inline uint64_t hash_bytes(const void* data, size_t size) { return XXH3_64bits(data, size); }
inline uint64_t hash_bytes(Bytes bytes) { return hash_bytes(bytes.data(), bytes.size()); }

// Wide enough to stand for the bytes, which then need not be kept or compared.
struct Digest {
  uint64_t low = 0;
  uint64_t high = 0;
};
inline Digest digest_bytes(const void* data, size_t size) {
  const XXH128_hash_t hash = XXH3_128bits(data, size);
  return {hash.low64, hash.high64};
}

template <class Value>
  requires std::has_unique_object_representations_v<Value>
uint64_t hash_object(const Value& value) {
  return hash_bytes(&value, sizeof value);
}

inline uint64_t hash_combine(uint64_t hash, uint64_t word) {
  const __uint128_t product = __uint128_t{hash ^ word ^ 0x2d358dccaa6c78a5} * 0x9e3779b97f4a7c15;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64) ^ (hash << 1);
}

}  // namespace perfmill

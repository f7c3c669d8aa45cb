// Numbers that are easy to confuse, each with a type of its own.
#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <limits>
#include <string_view>
#include <type_traits>
#include <utility>

namespace perfmill {

using Bytes = std::string_view;

enum class Address : uint64_t {};     // in a running process or kernel
enum class FileOffset : uint64_t {};  // in a mapped binary
enum class ElfAddress : uint64_t {};  // as a binary's own symbols and DWARF count
enum class Pid : int32_t {};
enum class Tid : int32_t {};
enum class Timestamp : uint64_t {};       // nanoseconds; 0 is "from the start"
enum class StreamPosition : uint64_t {};  // of a record, after decompression

enum class StringId : uint32_t { none };
enum class DsoId : uint32_t { none };
enum class FrameId : uint32_t { none, cut_off };

template <class Enum>
constexpr std::underlying_type_t<Enum> raw(Enum value) {
  return std::to_underlying(value);
}

constexpr Tid main_thread_of(Pid pid) { return Tid{raw(pid)}; }

// A record's place in replay order: by time, and by position among equal times.
struct Moment {
  Timestamp time{};
  StreamPosition position{};

  // As one number, so that comparing takes no branch.
  constexpr __uint128_t packed() const { return __uint128_t{raw(time)} << 64 | raw(position); }
  constexpr auto operator<=>(const Moment& other) const { return packed() <=> other.packed(); }
  bool operator==(const Moment&) const = default;
};

inline constexpr Timestamp end_of_time{std::numeric_limits<uint64_t>::max()};
inline constexpr Moment never{end_of_time, StreamPosition{std::numeric_limits<uint64_t>::max()}};

// The half-open span of moments in which an answer from history holds.
struct Validity {
  Moment since{};
  Moment until = never;

  bool contains(Moment moment) const {
    return since.packed() <= moment.packed() && moment.packed() < until.packed();
  }
  void start_by(Moment moment) { since = since < moment ? moment : since; }
  void end_by(Moment moment) { until = moment < until ? moment : until; }
};

// The privilege level of a sample or frame, numbered as in a record header.
enum class CpuMode : uint8_t { unknown, kernel, user, hypervisor, guest_kernel, guest_user };

constexpr bool is_guest(CpuMode mode) { return mode == CpuMode::guest_kernel || mode == CpuMode::guest_user; }
constexpr bool is_kernel(CpuMode mode) { return mode == CpuMode::kernel || mode == CpuMode::guest_kernel; }

// Of a range of addresses or offsets, which stops at the highest there is.
template <class Place>
constexpr Place end_of(Place start, uint64_t length) {
  return Place{raw(start) + std::min(length, UINT64_MAX - raw(start))};
}

}  // namespace perfmill

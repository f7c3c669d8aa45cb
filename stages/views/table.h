// Entries of several events, side by side and in order.
#pragma once

#include "stages/views/grouping.h"

namespace perfmill {

class Table {
 public:
  // The match-and-link step, for event groups and for diff: pairs the equal entries of `events` into lines.
  Table(const Grouping& grouping, std::vector<uint32_t> events);

  const Grouping& grouping() const { return grouping_; }
  const std::vector<uint32_t>& events() const { return events_; }
  size_t size() const { return lines_.size(); }

  // An entry for each of the table's events, empty where it has none.
  class Line {
   public:
    Line(std::span<const Entry* const> entries, std::span<const uint32_t> events)
        : entries_(entries), events_(events) {}

    size_t size() const { return events_.size(); }
    // Null if it is empty.
    const Entry* find(size_t member) const {
      if (events_.size() == 1 && entries_.size() == 1) return entries_.front();
      const auto found = entries_with_event(entries_, events_[member]);
      return found.empty() ? nullptr : found.front();
    }
    bool has(size_t member) const { return find(member) != nullptr; }
    const Entry& operator[](size_t member) const {
      const Entry* entry = find(member);
      return entry ? *entry : empty;
    }
    // Those that are not empty, by event.
    std::span<const Entry* const> entries() const { return entries_; }
    // For the keys.
    const Entry& any() const { return *entries_.front(); }

   private:
    static constexpr Entry empty{};
    std::span<const Entry* const> entries_;
    std::span<const uint32_t> events_;
  };
  Line operator[](size_t line) const {
    return {std::span(entries_).subspan(lines_[line].first, lines_[line].count), events_};
  }

  // For loops in the table's order, which jump about in memory.
  void prefetch_after(size_t line) const;

  void keep_if(absl::FunctionRef<bool(const Line&)> wanted);

  // A key sorts as it defines; a number sorts from high to low.
  struct Order {
    const SortKey* key = nullptr;
    std::function<uint64_t(const Line&)> number;
  };
  void sort(std::span<const Order> orders);

 private:
  struct Range {
    uint32_t first;
    uint32_t count;
  };

  const Grouping& grouping_;
  std::vector<uint32_t> events_;
  Buffer<const Entry*> entries_;  // each line's together; with many events, most have few
  Buffer<Range> lines_;
};

}  // namespace perfmill

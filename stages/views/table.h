// Entries of several events, side by side and in order.
#pragma once

#include "stages/views/grouping.h"

namespace perfmill {

class Table {
 public:
  using EntryTest = std::function<bool(const Entry&)>;

  // The match-and-link step, for event groups and for diff: pairs the equal entries of `events`
  // into lines, with an empty entry where an event has none. With a test, a line needs an entry that passes
  // it.
  Table(const Grouping& grouping, std::vector<uint32_t> events, const EntryTest& keeps_its_line = {});

  const Grouping& grouping() const { return grouping_; }
  const std::vector<uint32_t>& events() const { return events_; }
  size_t size() const { return order_.size(); }

  // A line's entries, one for each event.
  class Line {
   public:
    explicit Line(std::span<const Entry* const> cells) : cells_(cells) {}
    size_t size() const { return cells_.size(); }
    bool has(size_t member) const { return cells_[member] != nullptr; }
    const Entry& operator[](size_t member) const { return has(member) ? *cells_[member] : empty; }
    // The first that is not empty, for the keys.
    const Entry& any() const {
      return **std::ranges::find_if(cells_, [](const Entry* cell) { return cell != nullptr; });
    }

   private:
    static constexpr Entry empty{};
    std::span<const Entry* const> cells_;
  };
  Line operator[](size_t line) const {
    return Line(std::span(cells_).subspan(order_[line] * events_.size(), events_.size()));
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
  const Grouping& grouping_;
  std::vector<uint32_t> events_;
  Buffer<const Entry*> cells_;
  Buffer<uint32_t> order_;
};

}  // namespace perfmill

#include "stages/views/table.h"

#include "core/base/group_equal.h"
#include "core/profile/numbering.h"

namespace perfmill {

Table::Table(const Grouping& grouping, std::vector<uint32_t> events, const EntryTest& keeps_its_line)
    : grouping_(grouping), events_(std::move(events)) {
  const size_t width = events_.size();
  Buffer<const Entry*> entries;
  for (const uint32_t event : events_) entries.append_range(grouping.entries_of(event));
  if (width == 1 && !keeps_its_line) {
    order_ = tabulate<uint32_t>(entries.size(), std::identity{});
    cells_ = std::move(entries);
    return;
  }

  const auto key = [&](size_t index) {
    return uint64_t{entries[index]->context} << 32 | entries[index]->frame_class;
  };
  const Buffer<uint32_t> firsts = classify(
      entries.size(), [&](size_t index) { return hash_combine(0, key(index)); },
      [&](size_t left, size_t right) { return key(left) == key(right); });
  // Before the cells are made, since most of them are empty where there are many events.
  std::vector<bool> is_kept(entries.size(), !keeps_its_line);
  for (size_t index = 0; keeps_its_line && index < entries.size(); ++index)
    if (keeps_its_line(*entries[index])) is_kept[firsts[index]] = true;
  const Buffer<uint32_t> leaders = gather<uint32_t>(
      entries.size(), [&](size_t index) { return firsts[index] == index && is_kept[index]; },
      std::identity{});
  order_ = tabulate<uint32_t>(leaders.size(), std::identity{});
  cells_ = tabulate<const Entry*>(leaders.size() * width, [](size_t) { return nullptr; });
  for (size_t member = 0, first = 0; member < width; ++member) {
    const size_t count = grouping.entries_of(events_[member]).size();
    for_each_index(count, 4096, [&](size_t offset) {
      const uint32_t leader = firsts[first + offset];
      const auto line = static_cast<size_t>(std::ranges::lower_bound(leaders, leader) - leaders.begin());
      if (is_kept[leader]) cells_[line * width + member] = entries[first + offset];
    });
    first += count;
  }
}

void Table::prefetch_after(size_t line) const {
  constexpr size_t step = 6;
  if (line + 3 * step >= size()) return;
  const auto cell = [&](size_t ahead) { return &cells_[order_[line + ahead] * events_.size()]; };
  prefetch_line(cell(3 * step));
  prefetch_line(*cell(2 * step));
  if (const Entry* entry = *cell(step)) {
    prefetch_line(entry->source + 1);
    const Frame& frame = grouping_.rows().profile().frame(entry->frame);
    prefetch_line(&frame);
    prefetch_line(&frame.mode);
  }
}

void Table::keep_if(absl::FunctionRef<bool(const Line&)> wanted) {
  order_ = gather<uint32_t>(
      size(), [&](size_t line) { return wanted((*this)[line]); }, [&](size_t line) { return order_[line]; });
}

// Every line gets a run of words that sorts as the line should, so comparing needs no lookups.
void Table::sort(std::span<const Order> orders) {
  size_t width = 0;
  for (const Order& order : orders) width += order.key ? 2 : 1;
  Buffer<uint64_t> words(size() * width);
  const StringTable& strings = grouping_.rows().profile().dictionary->strings;
  Numbering<StringId> texts(strings.size());
  const auto use = [&](StringId id) {
    texts.use(id);
    return uint64_t{raw(id)};
  };
  for_each_index(size(), 512, [&](size_t index) {
    prefetch_after(index);
    const Line line = (*this)[index];
    uint64_t* word = &words[index * width];
    for (const Order& order : orders) {
      const KeyValue value =
          order.key ? order.key->value(grouping_.input(line.any())) : KeyValue{.number = ~order.number(line)};
      if (order.key) *word++ = use(value.text) << 32 | use(value.scope);
      *word++ = value.number;
    }
  });
  texts.sort_by([&](StringId id) { return TextKey{strings[id]}; });
  // None has number 0, and so comes last.
  const auto rank = [&](uint64_t id) { return uint64_t{texts.number(static_cast<StringId>(id)) - 1}; };
  for_each_index(size(), 4096, [&](size_t index) {
    uint64_t* word = &words[index * width];
    for (const Order& order : orders) {
      if (order.key) *word = rank(*word >> 32) << 32 | rank(*word);
      word += order.key ? 2 : 1;
    }
  });

  const auto key_of = [&](size_t line) { return std::span<const uint64_t>(&words[line * width], width); };
  order_ = in_order(order_, order_by_words(size(), key_of, [&](size_t line, size_t place) {
                      prefetch_line(key_of(line).data() + place);
                    }));
}

}  // namespace perfmill

#include "stages/views/table.h"

#include "core/base/word_sort.h"
#include "core/profile/numbering.h"

namespace perfmill {

Table::Table(const Grouping& grouping, std::vector<uint32_t> events)
    : grouping_(grouping), events_(std::move(events)) {
  for (const uint32_t event : events_) entries_.append_range(grouping.entries_of(event));
  const auto line_of = [](const Entry* entry) { return uint64_t{entry->frame_class} << 32 | entry->context; };
  if (events_.size() > 1)
    sort_by_words(
        entries_, [&](const Entry* entry) { return std::array<uint64_t, 2>{line_of(entry), entry->event}; },
        [](const Entry* entry, size_t) { prefetch_line(entry); });
  const auto starts_line = [&](size_t index) {
    return events_.size() == 1 || index == 0 || index == entries_.size() ||
           line_of(entries_[index]) != line_of(entries_[index - 1]);
  };
  lines_ = gather<Range>(entries_.size(), starts_line, [&](size_t first) {
    Range line{static_cast<uint32_t>(first), 1};
    while (!starts_line(first + line.count)) ++line.count;
    return line;
  });
}

void Table::prefetch_after(size_t line) const {
  constexpr size_t step = 6;
  if (line + 3 * step >= size()) return;
  const auto first_entry = [&](size_t ahead) { return &entries_[lines_[line + ahead].first]; };
  prefetch_line(first_entry(3 * step));
  prefetch_line(*first_entry(2 * step));
  const Entry& entry = **first_entry(step);
  prefetch_line(entry.source + 1);
  const Frame& frame = grouping_.rows().profile().frame(entry.frame);
  prefetch_line(&frame);
  prefetch_line(&frame.mode);
}

void Table::keep_if(absl::FunctionRef<bool(const Line&)> wanted) {
  lines_ = gather<Range>(
      size(), [&](size_t line) { return wanted((*this)[line]); }, [&](size_t line) { return lines_[line]; });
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
  lines_ = in_order(lines_, order_by_words(size(), key_of, [&](size_t line, size_t place) {
                      prefetch_line(key_of(line).data() + place);
                    }));
}

}  // namespace perfmill

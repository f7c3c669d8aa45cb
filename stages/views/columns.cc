#include "stages/views/columns.h"

#include "core/base/text.h"

namespace perfmill {
namespace {

using Shown = Measure::Shown;

template <CpuMode Mode>
uint64_t period_in(const Entry& entry) {
  const RareSums* rare = rare_sums_of(entry);
  return rare ? rare->period_by_mode[raw(Mode)] : 0;
}

// In tenths.
template <size_t Slot>
uint64_t average_weight(const Entry& entry) {
  const RareSums* rare = rare_sums_of(entry);
  if (!rare || entry.samples == 0) return 0;
  return static_cast<uint64_t>((__uint128_t{rare->weights[Slot]} * 10 + entry.samples / 2) / entry.samples);
}

constexpr auto measures = std::to_array<Measure>({
    {"overhead", "Overhead", 8, Shown::percent, [](const Entry& entry) { return entry.period; }},
    {"overhead_children", "Children", 8, Shown::percent, [](const Entry& entry) { return entry.children; }},
    {"overhead_sys", "sys", 8, Shown::percent, period_in<CpuMode::kernel>, "period_sys"},
    {"overhead_us", "usr", 8, Shown::percent, period_in<CpuMode::user>, "period_us"},
    {"overhead_guest_sys", "guest sys", 9, Shown::percent, period_in<CpuMode::guest_kernel>,
     "period_guest_sys"},
    {"overhead_guest_us", "guest usr", 9, Shown::percent, period_in<CpuMode::guest_user>, "period_guest_us"},
    {"sample", "Samples", 12, Shown::integer, [](const Entry& entry) { return entry.samples; }},
    {"period", "Period", 12, Shown::integer, [](const Entry& entry) { return entry.period; }},
    {"weight1", "Weight1", 8, Shown::average, average_weight<0>, "weight1", {Field::weight}},
    {"weight2", "Weight2", 8, Shown::average, average_weight<1>, "weight2", {Field::instruction_latency}},
    {"weight3", "Weight3", 8, Shown::average, average_weight<2>, "weight3", {Field::pipeline_cycles}},
});

[[noreturn]] void refuse_column(std::string_view name) {
  fail("unknown or unsupported sort key '{}'; the valid keys are {}", name, fmt::join(column_names(), ", "));
}

// Pads what was appended since `start` on the left.
void align_right(std::string& out, size_t start, size_t width) {
  if (const size_t length = out.size() - start; length < width) out.insert(start, width - length, ' ');
}

void append_printable_key(std::string& out, const SortKey& key, const KeyInput& input) {
  const size_t start = out.size();
  key.text(input, out);
  if (!is_plain_text(std::string_view(out).substr(start)))
    out.replace(start, std::string::npos, printable(std::string_view(out).substr(start)));
}

}  // namespace

const std::string* only_value_of(const SortKey& key, const Filters& filters) {
  for (const auto& [name, values] :
       {std::pair("comm", &filters.comms), {"dso", &filters.dsos}, {"symbol", &filters.symbols}})
    if (key.name == name && values->size() == 1) return values->data();
  return nullptr;
}

std::vector<const SortKey*> telling_keys(const std::vector<const SortKey*>& keys, const Filters& filters) {
  std::vector<const SortKey*> telling = keys;
  std::erase_if(telling, [&](const SortKey* key) { return only_value_of(*key, filters) != nullptr; });
  return telling.empty() ? keys : telling;
}

std::vector<std::string_view> column_names() {
  std::vector<std::string_view> names;
  for (const SortKey& key : all_sort_keys()) names.push_back(key.name);
  for (const Measure& measure : measures) names.push_back(measure.name);
  return names;
}

const Measure* find_measure(std::string_view name) {
  const auto* measure = std::ranges::find(measures, name, &Measure::name);
  return measure == measures.end() ? nullptr : measure;
}

std::vector<Column> parse_columns(std::string list) {
  std::ranges::replace(list, ' ', ',');
  std::vector<Column> columns;
  for (const std::string_view name : split(list, ",")) {
    if (name.empty()) continue;
    const Column column{find_sort_key(name), find_measure(name)};
    if (column == Column{}) refuse_column(name);
    if (!std::ranges::contains(columns, column)) columns.push_back(column);
  }
  if (columns.empty()) fail("the list of keys is empty");
  return columns;
}

void ColumnLayout::add(Cell cell) {
  if (const size_t place = next_width_++; place < style_.widths.size() && style_.widths[place] != 0) {
    cell.width = style_.widths[place];
    cell.is_cut = true;
  }
  cells_.push_back(std::move(cell));
}

void ColumnLayout::add_number(std::string heading, size_t width, NumberText text) {
  add({std::move(heading), width, nullptr, std::move(text)});
}

void ColumnLayout::add_measure(const Measure& measure, std::string heading, const Table& table,
                               std::span<const Totals> totals) {
  std::vector<uint64_t> wholes;
  for (const uint32_t event : table.events()) wholes.push_back(totals[event].period);
  const bool is_aligned = style_.separator.empty();
  const size_t width = measure.width * wholes.size();
  add_number(std::move(heading), width,
             [&measure, wholes, is_aligned](const Table::Line& line, std::string& out) {
               for (size_t member = 0; member < line.size(); ++member) {
                 const size_t start = out.append(is_aligned && member == 0 ? 0 : 1, ' ').size();
                 const uint64_t value = measure.value(line[member]);
                 switch (measure.shown) {
                   case Shown::percent: append_percent(out, value, wholes[member]); break;
                   case Shown::integer: append_number(out, value); break;
                   case Shown::average: out += average_text(value); break;
                 }
                 if (is_aligned && member > 0) align_right(out, start, measure.width - 1);
               }
             });
}

void ColumnLayout::add_key(const SortKey& key) {
  add({key.heading, std::max(key.min_width, key.heading.size()), &key});
}

// A column of a block at a time, so that its texts are checked together. Checking each just after it was
// written would stall.
void ColumnLayout::fit(const Table& table) {
  struct Fit {
    size_t width = 0;
    bool is_plain = true;
  };
  PerWorker<std::vector<Fit>> fits;
  for_each_block(table.size(), 128, [&](size_t begin, size_t end) {
    std::vector<KeyInput> inputs;
    inputs.reserve(end - begin);
    for (size_t line = begin; line < end; ++line) {
      table.prefetch_after(line);
      inputs.push_back(table.grouping().input(table[line].any()));
    }
    std::string text;
    for (size_t index = 0; index < cells_.size(); ++index) {
      if (!cells_[index].is_fitted()) continue;
      const SortKey& key = *cells_[index].key;
      const auto longest = [&](const auto& append) {
        size_t width = 0;
        text.clear();
        for (const KeyInput& input : inputs) {
          const size_t start = text.size();
          append(input);
          width = std::max(width, text.size() - start);
        }
        return width;
      };
      size_t width = longest([&](const KeyInput& input) { key.text(input, text); });
      const bool is_plain = is_plain_text(text);
      if (!is_plain) width = longest([&](const KeyInput& input) { append_printable_key(text, key, input); });
      Fit& fit = fits.local(cells_.size())[index];
      fit = {std::max(fit.width, width), fit.is_plain && is_plain};
    }
  });
  for (size_t index = 0; index < cells_.size(); ++index) {
    Cell& cell = cells_[index];
    cell.is_known_plain = cell.is_fitted();
    for (const std::vector<Fit>* each : fits.all()) {
      cell.width = std::max(cell.width, (*each)[index].width);
      cell.is_known_plain &= (*each)[index].is_plain;
    }
  }
}

size_t ColumnLayout::width(size_t gap_width) const {
  size_t sum = 0;
  for (const Cell& cell : cells_) sum += cell.width + (&cell == cells_.data() ? 0 : gap_width);
  return sum;
}

std::string ColumnLayout::names() const {
  std::vector<std::string> names;
  for (const Cell& cell : cells_)
    names.push_back(cell.key ? fmt::format("{:<{}.{}}", cell.heading, cell.width, cell.width)
                             : fmt::format("{:>{}}", cell.heading, cell.width));
  return fmt::to_string(fmt::join(names, gap()));
}

std::string ColumnLayout::dots() const {
  std::vector<std::string> dots;
  for (const Cell& cell : cells_) dots.emplace_back(cell.width, '.');
  return fmt::to_string(fmt::join(dots, gap()));
}

std::vector<std::string> ColumnLayout::headings() const {
  return style_.separator.empty() ? std::vector{names(), dots()} : std::vector{names()};
}

void ColumnLayout::append_line(std::string& out, const Table& table, const Table::Line& line) const {
  const KeyInput input = table.grouping().input(line.any());
  for (const Cell& cell : cells_) {
    const bool is_last = &cell == &cells_.back();
    if (&cell != cells_.data() || style_.separator.empty()) out += gap();
    const size_t start = out.size();
    if (cell.key) {
      append_key(out, cell, input);
    } else {
      cell.number(line, out);
    }
    const bool pads_right = cell.key ? cell.key->align != SortKey::Align::right : !style_.separator.empty();
    if (!pads_right) {
      align_right(out, start, cell.width);
    } else if (!is_last || (cell.key && cell.key->align == SortKey::Align::left)) {
      out.resize(std::max(out.size(), start + cell.width), ' ');
    }
  }
  out += '\n';
}

void ColumnLayout::append_key(std::string& out, const Cell& cell, const KeyInput& input) const {
  const size_t start = out.size();
  cell.is_known_plain ? cell.key->text(input, out) : append_printable_key(out, *cell.key, input);
  if (cell.is_cut && out.size() > start + cell.width)
    out.resize(start + character_boundary(std::string_view(out).substr(start), cell.width));
  if (!style_.separator.empty())
    std::replace(out.begin() + static_cast<ptrdiff_t>(start), out.end(), style_.separator.front(),
                 style_.separator.front() == '.' ? '_' : '.');
}

}  // namespace perfmill

// The stat table of a sampled recording, with a group for each value of the keys.
#include "stages/views/event_choice.h"
#include "stages/views/stat_table.h"

namespace perfmill {
namespace {

class SampledTable final : public StatTable {
 public:
  SampledTable(const Selection& rows, const std::vector<const SortKey*>& keys, double percent_limit)
      : keys_(keys), grouping_(rows, keys, {}) {
    const Profile& profile = rows.profile();
    events = profile.events;
    choose_events(profile);
    is_sampled = true;
    title =
        profile.inputs.front().command.empty() ? profile.inputs.front().name : profile.inputs.front().command;
    for (const InputInfo& input : profile.inputs) elapsed_ += static_cast<double>(input.duration);
    const auto has_unknown_length = [](const InputInfo& input) {
      return input.duration == 0 && !input.is_cut_out && !input.has_counts();
    };
    if (std::ranges::any_of(profile.inputs, has_unknown_length)) elapsed_ = 0;

    Table& table = table_.emplace(grouping_, shown_events);
    const auto reaches_limit = [&](const Entry* entry) {
      return 100 * static_cast<double>(entry->period) >=
             percent_limit * static_cast<double>(rows.counted[entry->event].period);
    };
    table.keep_if(
        [&](const Table::Line& line) { return std::ranges::any_of(line.entries(), reaches_limit); });
    std::vector<Table::Order> orders;
    for (size_t member = 0; member < shown_events.size(); ++member)
      orders.push_back({.number = [member](const Table::Line& line) { return line[member].period; }});
    for (const SortKey* key : keys) orders.push_back({key});
    table.sort(orders);
    part_count = std::max<size_t>((table.size() + lines_per_part - 1) / lines_per_part, 1);
  }

  StatPart part(size_t index) const override {
    const Table& table = table_.value();
    // A slice of time is not as long as the whole.
    const bool is_sliced = grouping_.rows().profile().plan.fields.has(Field::time);
    StatPart result{.elapsed = elapsed_};
    for (size_t place = index * lines_per_part; place < std::min(table.size(), (index + 1) * lines_per_part);
         ++place) {
      const Table::Line line = table[place];
      const KeyInput input = grouping_.input(line.any());
      StatGroup& group = result.groups.emplace_back();
      for (const SortKey* key : keys_) {
        std::string text;
        key->text(input, text);
        group.label.append(group.label.empty() ? "" : " ")
            .append(key->name == "cpu" ? "CPU" : "")
            .append(trim(text).empty() ? "[unknown]" : trim(text));
      }
      group.add_fields = [this, input](DataSink& sink) { add_key_fields(sink, keys_, input); };
      group.elapsed_by_run = {is_sliced ? 0 : elapsed_};
      group.cells.resize(events.size());
      for (size_t member = 0; member < line.size(); ++member) {
        StatCell& cell = group.cells[shown_events[member]];
        cell = {.state = StatCell::State::counted,
                .count = static_cast<long double>(line[member].period),
                .samples = line[member].samples};
        if (is_in_every_recording(events[shown_events[member]]))
          cell.by_run.set(0, static_cast<double>(cell.count));
      }
    }
    return result;
  }

  void add_blank_fields(DataSink& sink) const override {
    with_blank_row(grouping_.rows().profile(),
                   [&](const KeyInput& blank) { add_key_fields(sink, keys_, blank); });
  }

 private:
  static constexpr size_t lines_per_part = 512;

  // A merged profile may hold counts too, and events that only some of its recordings sampled.
  void choose_events(const Profile& profile) {
    recordings_ = static_cast<uint64_t>(
        std::ranges::count_if(profile.inputs, [](const InputInfo& input) { return !input.has_counts(); }));
    for (uint32_t index = 0; index < events.size(); ++index) {
      const EventInfo& event = events[index];
      if (event.attr.is_dummy() || !event.is_sampled()) continue;
      shown_events.push_back(index);
      if (!is_in_every_recording(event))
        warnings.push_back(fmt::format("only {} of {} recordings sampled {}, so no shadow stat rests on it",
                                       event.recordings, recordings_, event.name));
    }
  }

  // A stored profile need not say.
  bool is_in_every_recording(const EventInfo& event) const {
    return event.recordings == 0 || event.recordings >= recordings_;
  }

  std::vector<const SortKey*> keys_;
  Grouping grouping_;
  std::optional<Table> table_;
  double elapsed_ = 0;
  uint64_t recordings_ = 0;
};

}  // namespace

std::unique_ptr<StatTable> sampled_stat_table(const Selection& rows, const std::vector<const SortKey*>& keys,
                                              double percent_limit) {
  return std::make_unique<SampledTable>(rows, keys, percent_limit);
}

}  // namespace perfmill

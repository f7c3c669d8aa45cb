#include "stages/views/named_stacks.h"

#include "core/base/group_equal.h"
#include "core/base/text.h"

namespace perfmill {

namespace {

std::string without_core_type(std::string_view event_name) {
  for (const std::string_view pmu :
       {"cpu_core/", "cpu_atom/", "cpu_lowpower/", "armv8_", "armv9_", "apple_"}) {
    if (!event_name.starts_with(pmu) || !event_name.contains('/')) continue;
    take_until(event_name, '/');
    const std::string_view event = take_until(event_name, '/');
    return event_name.empty() ? std::string(event) : fmt::format("{}:{}", event, event_name);
  }
  return std::string(event_name);
}

}  // namespace

std::string family_of(const EventInfo& event) {
  return without_core_type(event.name) + (event.repeat == 0 ? "" : fmt::format("#{}", event.repeat + 1));
}

ChosenEvent choose_event(std::span<const EventInfo> events, std::span<const Totals> totals,
                         const std::string& name) {
  std::vector<std::string> families;
  for (const EventInfo& event : events) families.push_back(family_of(event));
  const auto first_where = [&](const auto& test) {
    size_t event = 0;
    while (event < events.size() && !test(event)) ++event;
    return event;
  };
  size_t first = first_where([&](size_t event) {
    return name.empty() ? totals[event].samples > 0 : families[event] == name || events[event].name == name;
  });
  // "cycles" may stand for "cycles:ppp" or "cycles/period=1/".
  if (first == events.size())
    first = first_where([&](size_t event) {
      return name.empty() || families[event].starts_with(name + ':') ||
             families[event].starts_with(name + '/');
    });
  if (first == events.size())
    fail("there is no event '{}'; the events are {}", name, fmt::join(families, ", "));

  Totals all;
  const bool is_one_core_type = name == events[first].name && name != families[first];
  ChosenEvent chosen{is_one_core_type ? name : families[first]};
  for (size_t event = 0; event < events.size(); ++event) {
    const bool is_included = (is_one_core_type ? events[event].name : families[event]) == chosen.name &&
                             events[event].repeat == events[first].repeat;
    chosen.includes.push_back(is_included);
    // Views add these up without further checks.
    if (is_included) all.add(totals[event]);
    if (!is_included && totals[event].samples > 0 && !std::ranges::contains(chosen.others, families[event]))
      chosen.others.push_back(families[event]);
  }
  return chosen;
}

void NamedStacks::add_needs(Plan& plan) {
  plan.fields.add({Field::comm});
  plan.stacks = true;
  plan.own_frame.add({FrameDetail::symbols});
  plan.stack_frames.add({FrameDetail::symbols});
}

NamedStacks::NamedStacks(const Selection& rows, const std::vector<bool>& events) : rows_(rows) {
  const bool wants_all = !std::ranges::contains(events, false);
  indices_ = gather<uint32_t>(
      rows.size(), [&](size_t index) { return wants_all || events[rows[index].event]; }, std::identity{});
  Dictionary& dictionary = *profile().dictionary;
  names_ = tabulate<StringId>(dictionary.frames.size(), [&](size_t index) {
    const Frame& frame = dictionary.frames[static_cast<FrameId>(index)];
    const std::string_view text =
        frame.is_resolved() ? dictionary.strings[frame.symbol] : dictionary.dso_name(frame);
    if (frame.is_resolved() && is_plain_text(text)) return frame.symbol;
    // The pid in "[JIT] tid 123" would split what is one place to a reader.
    if (!frame.is_resolved() && text.starts_with('['))
      return dictionary.strings.intern(printable(text.substr(0, text.find(" tid "))));
    return dictionary.strings.intern(frame.is_resolved() ? printable(text) : '[' + printable(text) + ']');
  });
  const auto identity = [&](size_t index) {
    return uint64_t{raw(names_[index])} << 8 | raw(kind(static_cast<FrameId>(index)));
  };
  classes_ = classify(
      names_.size(), [&](size_t index) { return hash_combine(0, identity(index)); },
      [&](size_t left, size_t right) { return identity(left) == identity(right); });
}

FrameKind NamedStacks::kind(FrameId id) const {
  const Frame& frame = profile().frame(id);
  if (is_kernel(frame.mode)) return FrameKind::kernel;
  if (profile().dictionary->dsos[frame.dso].kind == DsoKind::jit ||
      profile().dictionary->dso_name(frame).starts_with("jitted-"))
    return FrameKind::jit;
  if (!frame.is_resolved()) return FrameKind::unresolved;
  return frame.is_inlined ? FrameKind::inlined : FrameKind::user;
}

}  // namespace perfmill

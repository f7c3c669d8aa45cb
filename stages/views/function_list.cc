#include "stages/views/function_list.h"

#include <absl/container/flat_hash_map.h>

#include "core/symbols/demangle.h"
#include "stages/views/data_writer.h"
#include "stages/views/grouping.h"

namespace perfmill {
namespace {

// They keep the page quick for any recording.
constexpr size_t most_functions = 5000;
constexpr size_t most_neighbours = 25;

constexpr size_t longest_in_full = 48;  // of the names in the table

class FunctionList {
 public:
  FunctionList(const Selection& rows, const NamedStacks& stacks, const std::vector<bool>& events)
      : stacks_(stacks), key_(name_key(stacks)), grouping_(rows, {&key_}, {.children = true}) {
    absl::flat_hash_map<uint32_t, Entry> sums;
    for (const Entry* each : grouping_.entries()) {
      const Entry& entry = *each;
      if (!events[entry.event]) continue;
      Entry& sum =
          sums.try_emplace(entry.frame_class, Entry{.frame = entry.frame, .frame_class = entry.frame_class})
              .first->second;
      sum.period += entry.period;
      sum.samples += entry.samples;
      sum.children += entry.children;
    }
    for (const auto& [frame_class, sum] : sums) functions_.push_back(sum);
    std::ranges::sort(functions_, {}, [&](const Entry& entry) {
      return std::tuple(~entry.children, ~entry.period, name_of(entry), dso_of(entry));
    });
    omitted_ = functions_.size() - std::min(functions_.size(), most_functions);
    functions_.resize(functions_.size() - omitted_);
  }

  std::string json() const {
    const auto calls = count_calls();
    std::vector<std::array<std::vector<std::pair<uint64_t, uint32_t>>, 2>> neighbours(functions_.size());
    for (const auto& [call, period] : calls) {
      neighbours[call.second][0].emplace_back(period, call.first);
      neighbours[call.first][1].emplace_back(period, call.second);
    }
    std::string text = fmt::format(R"("omitted":{},"functions":[)", omitted_);
    for (size_t index = 0; index < functions_.size(); ++index)
      append_data_row(text, DataFormat::json, index == 0, [&](DataRow& row) {
        const Entry& function = functions_[index];
        row.text("name", name_of(function));
        if (name_of(function).size() > longest_in_full)
          row.text("brief", without_template_arguments(name_of(function)));
        row.text("dso", printable(dso_of(function)));
        row.integer("self", function.period);
        row.integer("samples", function.samples);
        row.integer("total", function.children);
        row.json("callers", heaviest(neighbours[index][0]));
        row.json("callees", heaviest(neighbours[index][1]));
      });
    return text + ']';
  }

 private:
  using Calls = absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint64_t>;  // by caller and callee

  static SortKey name_key(const NamedStacks& stacks) {
    return {.of_frame = true, .value = [&stacks](const KeyInput& input) {
              return KeyValue{stacks.name(input.frame),
                              input.profile.dictionary->dsos[input.profile.frame(input.frame).dso].name};
            }};
  }

  std::string_view name_of(const Entry& entry) const {
    return stacks_.profile().text(stacks_.name(entry.frame));
  }
  std::string_view dso_of(const Entry& entry) const {
    return stacks_.profile().dictionary->dso_name(stacks_.profile().frame(entry.frame));
  }

  static std::string heaviest(std::vector<std::pair<uint64_t, uint32_t>>& list) {
    std::ranges::sort(list, {}, [](const auto& each) { return std::pair(~each.first, each.second); });
    std::string text = "[";
    for (size_t index = 0; index < std::min(list.size(), most_neighbours); ++index)
      append_format(text, "{}[{},{}]", index == 0 ? "" : ",", list[index].second, list[index].first);
    return text + ']';
  }

  // A call that recursion repeats counts once for each sample.
  Calls count_calls() const {
    std::vector<uint32_t> place_of_class(grouping_.class_limit(), UINT32_MAX);
    for (uint32_t place = 0; place < functions_.size(); ++place)
      place_of_class[functions_[place].frame_class] = place;
    const auto places = tabulate<uint32_t>(place_of_class.size(), [&](size_t frame) {
      return place_of_class[grouping_.class_of(static_cast<FrameId>(frame))];
    });
    struct Sum {
      uint64_t period = 0;
      const Row* last_row = nullptr;
    };
    PerWorker<absl::flat_hash_map<uint64_t, Sum>> locals;
    for_each_block(stacks_.size(), 2048, [&](size_t begin, size_t end) {
      auto& sums = locals.local();
      for (size_t index = begin; index < end; ++index) {
        const Row& row = stacks_[index];
        const std::span<const FrameId> stack = NamedStacks::stack_of(row);
        for (size_t depth = 1; depth < stack.size(); ++depth) {
          const uint32_t caller = places[raw(stack[depth])];
          const uint32_t callee = places[raw(stack[depth - 1])];
          if (caller == UINT32_MAX || callee == UINT32_MAX) continue;
          if (Sum& sum = sums[uint64_t{caller} << 32 | callee]; std::exchange(sum.last_row, &row) != &row)
            sum.period += row.period;
        }
      }
    });
    Calls calls;
    for (const auto* sums : locals.all())
      for (const auto& [call, sum] : *sums)
        calls[{static_cast<uint32_t>(call >> 32), static_cast<uint32_t>(call)}] += sum.period;
    return calls;
  }

  const NamedStacks& stacks_;
  SortKey key_;
  Grouping grouping_;
  std::vector<Entry> functions_;
  size_t omitted_ = 0;
};

}  // namespace

std::string function_list_json(const Selection& rows, const NamedStacks& stacks,
                               const std::vector<bool>& events) {
  return FunctionList(rows, stacks, events).json();
}

}  // namespace perfmill

#include "stages/views/flame_boxes.h"

#include <cmath>

#include "core/profile/numbering.h"
#include "stages/views/call_tree.h"

namespace perfmill {
namespace {

// A tree sums two numbers, and keeps its nodes by the first.
Weight for_tree(FlameWeight weight) { return {weight.width, weight.baseline}; }
FlameWeight from_tree(Weight weight) { return {weight.period, weight.samples}; }

struct CommandTree {
  StringId comm = StringId::none;
  CallNode root;
};

// By the name of the command.
std::vector<CommandTree> command_trees(const Profile& profile, const TreeRules& rules) {
  const StackList& list = rules.stacks;
  Numbering<StringId> comms(profile.dictionary->strings.size());
  const auto comm_of = [&](size_t index) { return static_cast<StringId>(list.family(index)); };
  const Buffer<uint32_t> firsts =
      gather<uint32_t>(list.size(), [&](size_t index) { return list.shared(index) == 0; }, std::identity{});
  for_each_index(firsts.size(), 16384, [&](size_t run) { comms.use(comm_of(firsts[run])); });
  comms.sort_by([&](StringId comm) { return TextKey{profile.text(comm)}; });
  Buckets<CallPath> paths = deal<CallPath>(
      firsts.size(), comms.size(), [&](size_t run) { return comms.number(comm_of(firsts[run])); },
      [&](size_t run) { return list.path_of(list.run_from(firsts[run], 0), rules.direction); });
  std::vector<CommandTree> trees(comms.size());
  for_each_index(trees.size(), 1, [&](size_t comm) {
    trees[comm] = {comms[comm], build_call_tree({paths[comm].begin(), paths[comm].end()}, rules)};
  });
  return trees;
}

void add_boxes_above(std::vector<FlameBox>& boxes, const NamedStacks& stacks, CallNode& node, size_t depth,
                     uint64_t start) {
  const auto name_of = [&](FrameId frame) { return stacks.profile().text(stacks.name(frame)); };
  std::ranges::sort(node.children, {}, [&](const CallNode& child) {
    return std::pair(name_of(child.frames.front()), stacks.kind(child.frames.front()));
  });
  for (CallNode& child : node.children) {
    size_t level = depth;
    for (const FrameId frame : child.frames)
      boxes.push_back({name_of(frame), stacks.kind(frame), level++, start, from_tree(child.total)});
    boxes.back().own = from_tree(child.own);
    add_boxes_above(boxes, stacks, child, level, start);
    start += child.total.period;
  }
}

}  // namespace

std::vector<FlameBox> flame_boxes(const NamedStacks& stacks, const FlameOptions& options,
                                  double least_share) {
  const auto stack_at = [&](size_t index) {
    const uint64_t weight = weight_of(stacks[index], options.weight);
    const bool is_baseline = options.is_differential() && options.is_baseline[stacks[index].event];
    return StackList::Stack{
        NamedStacks::stack_of(stacks[index]),
        for_tree(is_baseline ? FlameWeight{.baseline = weight} : FlameWeight{.width = weight}),
        raw(options.reverse ? StringId::none : stacks.comm_of(stacks[index]))};
  };
  const StackList list(stacks.size(), stack_at,
                       options.reverse ? StackList::Order::apart : StackList::Order::as_given);
  const Weight total = list.weight_of({.last = static_cast<uint32_t>(list.size())});
  const auto least = static_cast<uint64_t>(std::ceil(static_cast<double>(total.period) * least_share));
  const TreeRules rules{list, options.reverse ? Direction::to_callers : Direction::to_callees,
                        stacks.classes(), std::max<uint64_t>(least, 1)};

  std::vector<FlameBox> boxes{{.name = "all", .weight = from_tree(total)}};
  uint64_t start = 0;
  for (auto& [comm, root] : command_trees(stacks.profile(), rules)) {
    if (root.total.period < rules.least_period) continue;
    if (!options.reverse)
      boxes.push_back({stacks.profile().text(comm), FrameKind::command, 1, start, from_tree(root.total)});
    add_boxes_above(boxes, stacks, root, options.reverse ? 1 : 2, start);
    start += root.total.period;
  }
  return boxes;
}

}  // namespace perfmill

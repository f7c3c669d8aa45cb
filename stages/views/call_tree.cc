#include "stages/views/call_tree.h"

#include <atomic>
#include <cmath>

#include "core/base/error.h"
#include "core/base/hash.h"
#include "core/base/hash_index.h"

namespace perfmill {
namespace {

class TreeBuilder {
 public:
  explicit TreeBuilder(const TreeRules& rules) : rules_(rules), stacks_(rules.stacks) {}

  void build(Buffer<CallPath> paths, CallNode& root) {
    std::vector<Subtree> open;
    open.push_back({std::move(paths), &root});
    for (size_t level = 0; !open.empty(); level += levels_at_once, open = std::exchange(put_off_, {})) {
      if (level >= max_tree_levels)
        fail("a call graph forks more than {} levels deep; lower --max-stack", max_tree_levels);
      for_each_index(open.size(), 1, [&](size_t index) {
        branch(std::move(open[index].paths), *open[index].node, levels_at_once);
      });
    }
  }

 private:
  static constexpr uint32_t ended = UINT32_MAX;
  // This bounds the recursion, and how often the memo copies a node.
  static constexpr size_t levels_at_once = 128;

  struct Subtree {
    Buffer<CallPath> paths;
    CallNode* node;
  };

  struct Group {
    uint32_t frame;
    uint32_t stack_count = 0;  // less those taken back
    size_t path_count = 0;
    Weight weight;
    uint64_t hash = 0;
    bool is_kept = false;
    bool continues_node = false;
    const CallNode* known = nullptr;
    Buffer<CallPath> paths;

    SubtreeMemo::Fingerprint fingerprint() const {
      return {hash, uint64_t{frame} << 32 | stack_count, weight.period, weight.samples};
    }
  };

  // Splits the paths by their next frame, and goes on with the heavy enough groups. False if any is put off.
  bool branch(Buffer<CallPath> paths, CallNode& node, size_t levels) {
    if (levels == 0) {
      const std::lock_guard lock(mutex_);
      put_off_.push_back({std::move(paths), &node});
      return false;
    }
    const size_t path_count = paths.size();
    std::vector<Group> groups = split(std::move(paths), node);
    while (groups.size() == 1 && groups[0].continues_node) {
      node.frames.push_back(FrameId{groups[0].frame});
      skip_common_frames(groups[0].paths, node);
      groups = split(std::move(groups[0].paths), node);
    }
    node.children.resize(groups.size());
    constexpr size_t worth_sharing = 4096;
    std::atomic<bool> is_whole{true};
    for_each_index(groups.size(), path_count < worth_sharing ? groups.size() : 1, [&](size_t index) {
      Group& group = groups[index];
      CallNode& child = node.children[index] =
          group.known ? *group.known : CallNode{.frames = {FrameId{group.frame}}, .total = group.weight};
      if (group.known) return;
      if (!branch(std::move(group.paths), child, levels - 1)) {
        is_whole = false;
      } else if (remembers(group)) {
        rules_.memo->keep(group.fingerprint(), child);
      }
    });
    return is_whole;
  }

  bool remembers(const Group& group) const { return rules_.memo && group.path_count >= 128; }

  uint32_t class_at(const CallPath& path, ptrdiff_t ahead) const {
    return rules_.classes[raw(path.next[ahead * raw(rules_.direction)])];
  }

  CallPath advanced(CallPath path, uint16_t count) const {
    path.next += ptrdiff_t{count} * raw(rules_.direction);
    path.depth += count;
    return path;
  }

  // A run whose stacks part here becomes the runs that go on together. Towards its callers, none parts.
  void open_runs(Buffer<CallPath>& paths) const {
    if (rules_.direction == Direction::to_callers) return;
    const auto path_from = [&](uint32_t first, uint16_t depth) {
      return stacks_.path_of(stacks_.run_from(first, depth), Direction::to_callees);
    };
    for (size_t place = 0, count = paths.size(); place < count; ++place) {
      const CallPath run = paths[place];
      if (run.depth < run.agreed || run.last <= run.first + 1) continue;
      paths[place] = path_from(run.first, run.depth);
      for (uint32_t next = paths[place].last; next < run.last; next = paths.back().last)
        paths.push_back(path_from(next, run.depth));
    }
  }

  // Returns the groups that are kept, with their paths one frame further on.
  [[gnu::flatten]] std::vector<Group> split(Buffer<CallPath> paths, CallNode& node) const {
    constexpr size_t lookahead = 16;
    open_runs(paths);
    std::vector<Group> groups;
    HashIndex<uint32_t> index;
    Buffer<uint32_t> group_of(paths.size());
    Group ending{ended};
    for (size_t place = 0; place < paths.size(); ++place) {
      if (place + lookahead < paths.size()) stacks_.prefetch(paths[place + lookahead]);
      const CallPath& path = paths[place];
      group_of[place] = path.depth == path.agreed ? ended : group_for(class_at(path, 0), groups, index);
      Group& group = group_of[place] == ended ? ending : groups[group_of[place]];
      ++group.path_count;
      group.stack_count += path.last - path.first;
      group.weight.add(stacks_.weight_of(path));
      group.hash +=
          hash_combine(reinterpret_cast<uintptr_t>(path.next), uint64_t{path.last} << 32 | path.first);
    }
    choose(groups, ending, node);
    for (size_t place = 0; place < paths.size(); ++place)
      if (const uint32_t group = group_of[place];
          group != ended && groups[group].is_kept && !groups[group].known)
        groups[group].paths.push_back(advanced(paths[place], 1));
    std::erase_if(groups, [](const Group& group) { return !group.is_kept; });
    return groups;
  }

  static uint32_t group_for(uint32_t frame, std::vector<Group>& groups, HashIndex<uint32_t>& index) {
    // Multiplying by an odd number is one-to-one, and the rotation brings its best bits down.
    return index.find_or_add(
        std::rotl(frame * 0x9e3779b1U, 16), [&](uint32_t group) { return groups[group].frame == frame; },
        [&] {
          groups.push_back({frame});
          return static_cast<uint32_t>(groups.size() - 1);
        });
  }

  void choose(std::vector<Group>& groups, const Group& ending, CallNode& node) const {
    node.total = node.own = ending.weight;
    uint32_t stack_count = ending.stack_count;
    for (const Group& group : groups) {
      node.total.add(group.weight);
      stack_count += group.stack_count;
    }
    const auto onward = static_cast<double>(node.total.period - node.own.period);
    const uint64_t least = std::max(
        rules_.least_period, static_cast<uint64_t>(std::min(std::ceil(onward * rules_.least_share), 0x1p63)));
    for (Group& group : groups) {
      group.continues_node = group.stack_count == stack_count && !node.frames.empty();
      group.is_kept = group.continues_node || (group.stack_count != 0 && group.weight.period >= least);
      if (group.is_kept && !group.continues_node && remembers(group))
        group.known = rules_.memo->find(group.fingerprint());
      if (group.is_kept && !group.known) group.paths.reserve(group.path_count);
    }
  }

  // Paths that agree on one frame often agree on many more.
  void skip_common_frames(std::span<CallPath> paths, CallNode& node) const {
    const CallPath& first = paths.front();
    int common = first.agreed - first.depth;
    for (size_t place = 1; place < paths.size() && common > 0; ++place) {
      if (place + 16 < paths.size()) prefetch_line(paths[place + 16].next);
      const int limit = std::min(common, paths[place].agreed - paths[place].depth);
      for (common = 0; common < limit && class_at(paths[place], common) == class_at(first, common);) ++common;
    }
    if (common == 0) return;
    for (int ahead = 0; ahead < common; ++ahead) node.frames.push_back(FrameId{class_at(first, ahead)});
    for (CallPath& path : paths) path = advanced(path, static_cast<uint16_t>(common));
  }

  const TreeRules& rules_;
  const StackList& stacks_;
  std::mutex mutex_;
  std::vector<Subtree> put_off_;
};

}  // namespace

const CallNode* SubtreeMemo::find(const Fingerprint& fingerprint) {
  const std::lock_guard lock(mutex_);
  const auto found = subtrees_.find(fingerprint);
  return found == subtrees_.end() ? nullptr : &found->second;
}

void SubtreeMemo::keep(const Fingerprint& fingerprint, const CallNode& node) {
  CallNode copy = node;
  const std::lock_guard lock(mutex_);
  subtrees_.emplace(fingerprint, std::move(copy));
}

CallNode build_call_tree(Buffer<CallPath> paths, const TreeRules& rules) {
  CallNode root;
  TreeBuilder(rules).build(std::move(paths), root);
  return root;
}

}  // namespace perfmill

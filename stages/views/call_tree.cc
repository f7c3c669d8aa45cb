#include "stages/views/call_tree.h"

#include <cmath>

namespace perfmill {
namespace {

constexpr uint32_t ended = UINT32_MAX;

class TreeBuilder {
 public:
  explicit TreeBuilder(const TreeRules& rules) : rules_(rules) {}

  // Splits the paths by their next frame, and goes on with the heavy enough groups.
  void branch(std::span<CallPath> paths, CallNode& node) {
    std::vector<Group> groups = count_groups(paths, node);
    while (groups.size() == 1 && groups[0].size == paths.size() && !node.frames.empty()) {
      skip_common_frames(paths, node);
      groups = count_groups(paths, node);
    }
    if (node.frames.empty()) {
      node.total = node.own;
      for (const Group& group : groups) node.total.add(group.weight);
    }
    const std::vector<Part> parts = separate(paths, groups, node);
    const auto build = [&](TreeBuilder& builder, const Part& part) {
      builder.branch(part.paths, node.children[part.child]);
      if (remembers(part.paths.size())) rules_.memo->keep(part.fingerprint, node.children[part.child]);
    };
    constexpr size_t worth_sharing = 8192;
    if (paths.size() < worth_sharing) {
      for (const Part& part : parts) build(*this, part);
    } else {
      group_of_ = Buffer<uint32_t>();
      moved_ = Buffer<CallPath>();
      for_each_index(parts.size(), 1, [&](size_t index) {
        TreeBuilder builder(rules_);
        build(builder, parts[index]);
      });
    }
  }

 private:
  struct Group {
    uint32_t frame;
    size_t size = 0;
    Weight weight;
    uint64_t fingerprint = 0;
    size_t place = ended;
  };
  struct Part {
    std::span<CallPath> paths;
    size_t child;
    uint64_t fingerprint;
  };

  bool remembers(size_t path_count) const { return rules_.memo && path_count >= 256; }

  uint32_t class_at(const CallPath& path, size_t ahead) const {
    return rules_.classes[raw(path.next[static_cast<ptrdiff_t>(ahead) * rules_.step])];
  }

  void advance(CallPath& path, uint32_t count) const {
    path.remaining -= count;
    if (path.remaining > 0) path.next += count * rules_.step;
  }

  void prefetch_after(std::span<const CallPath> paths, size_t index) const {
    constexpr size_t lookahead = 24;
    if (index + lookahead >= paths.size()) return;
    __builtin_prefetch(paths[index + lookahead].next);
    __builtin_prefetch(&rules_.weights[paths[index + lookahead].weight]);
  }

  std::vector<Group> count_groups(std::span<const CallPath> paths, CallNode& node) {
    std::vector<Group> groups;
    HashIndex<uint32_t> index;
    group_of_.resize(paths.size());
    node.own = {};
    for (size_t place = 0; place < paths.size(); ++place) {
      prefetch_after(paths, place);
      const CallPath& path = paths[place];
      if (path.remaining == 0) {
        group_of_[place] = ended;
        node.own.add(rules_.weights[path.weight]);
        continue;
      }
      const uint32_t frame = class_at(path, 0);
      // Multiplying by an odd number is one-to-one, and the rotation brings its best bits down.
      group_of_[place] = index.find_or_add(
          std::rotl(frame * 0x9e3779b1U, 16), [&](uint32_t group) { return groups[group].frame == frame; },
          [&] {
            groups.push_back({frame});
            return static_cast<uint32_t>(groups.size() - 1);
          });
      Group& group = groups[group_of_[place]];
      ++group.size;
      group.fingerprint += hash_combine(reinterpret_cast<uintptr_t>(path.next), uint64_t{path.remaining} << 48);
      group.weight.add(rules_.weights[path.weight]);
    }
    return groups;
  }

  // All paths agree on the next frame, and often on many more.
  void skip_common_frames(std::span<CallPath> paths, CallNode& node) const {
    const CallPath& first = paths.front();
    uint32_t common = first.remaining;
    for (size_t place = 1; place < paths.size() && common > 1; ++place) {
      prefetch_after(paths, place);
      const uint32_t limit = std::min(common, paths[place].remaining);
      for (common = 1; common < limit && class_at(paths[place], common) == class_at(first, common);) ++common;
    }
    for (uint32_t ahead = 0; ahead < common; ++ahead) node.frames.push_back(FrameId{class_at(first, ahead)});
    for (CallPath& path : paths) advance(path, common);
  }

  std::vector<Part> separate(std::span<CallPath> paths, std::vector<Group>& groups,
                                            CallNode& node) {
    const auto onward = static_cast<double>(node.total.period - node.own.period);
    const uint64_t least = std::max(
        rules_.least_period, static_cast<uint64_t>(std::min(std::ceil(onward * rules_.least_share), 0x1p63)));
    std::vector<Part> parts;
    size_t kept = 0;
    for (Group& group : groups) {
      if (group.weight.period < least) continue;
      if (const CallNode* known = remembers(group.size) ? rules_.memo->find(group.fingerprint) : nullptr) {
        node.children.push_back(*known);
        continue;
      }
      parts.push_back({paths.subspan(kept, group.size), node.children.size(), group.fingerprint});
      node.children.push_back({.frames = {FrameId{group.frame}}, .total = group.weight});
      group.place = std::exchange(kept, kept + group.size);
    }
    if (kept == 0) return parts;
    moved_.resize(kept);
    for (size_t place = 0; place < paths.size(); ++place) {
      if (group_of_[place] == ended || groups[group_of_[place]].place == ended) continue;
      advance(moved_[groups[group_of_[place]].place++] = paths[place], 1);
    }
    std::ranges::copy(moved_, paths.begin());
    return parts;
  }

  const TreeRules& rules_;
  Buffer<uint32_t> group_of_;
  Buffer<CallPath> moved_;
};

}  // namespace

const CallNode* SubtreeMemo::find(uint64_t fingerprint) {
  const std::lock_guard lock(mutex_);
  const auto found = subtrees_.find(fingerprint);
  return found == subtrees_.end() ? nullptr : &found->second;
}

void SubtreeMemo::keep(uint64_t fingerprint, const CallNode& node) {
  CallNode copy = node;
  const std::lock_guard lock(mutex_);
  subtrees_.emplace(fingerprint, std::move(copy));
}

CallNode build_call_tree(std::span<CallPath> paths, const TreeRules& rules) {
  CallNode root;
  TreeBuilder(rules).branch(paths, root);
  return root;
}

}  // namespace perfmill

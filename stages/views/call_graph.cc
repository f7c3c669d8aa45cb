#include "stages/views/call_graph.h"

#include "core/base/group_equal.h"

namespace perfmill {
namespace {

using Key = CallGraphOptions::Key;

// What makes two frames the same branch of a tree.
Frame branch_identity(const Dictionary& dictionary, const Frame& frame, Key key) {
  Frame identity{.dso = static_cast<DsoId>(dictionary.dsos[frame.dso].name),
                 .symbol = frame.symbol,
                 .overload = frame.overload,
                 .is_inlined = frame.is_inlined};
  if (key == Key::address || !frame.is_resolved()) identity.address = frame.address;
  // A row's own frame may lack its address, and is still not the caller at address 0.
  if (!frame.is_resolved() && frame.address == Address{}) identity.offset = frame.offset;
  if (key != Key::function)
    std::tie(identity.source_file, identity.source_line) = std::tie(frame.source_file, frame.source_line);
  if (key == Key::address) identity.symbol_offset = frame.symbol_offset;
  return identity;
}

uint64_t stack_family(uint32_t event, uint32_t context) { return uint64_t{event} << 32 | context; }

// A run that cancels out would still be followed to its end.
void withdraw(const StackRun& run, Buffer<StackRun>& runs) {
  if (!runs.empty() && runs.back() == run) return runs.pop_back();
  runs.push_back(run.withdrawn());
}

}  // namespace

CallGraphs::CallGraphs(const Grouping& grouping, const CallGraphOptions& options,
                       std::span<const Totals> totals, KeyStyle style)
    : grouping_(grouping),
      profile_(grouping.rows().profile()),
      options_(options),
      totals_(totals),
      style_(style),
      direction_(options.caller_first.value_or(true) ? Direction::to_callees : Direction::to_callers) {}

uint64_t CallGraphs::least_period(uint32_t event) const {
  if (options_.style == CallGraphOptions::Style::fractal) return 0;
  return static_cast<uint64_t>(
      std::min(static_cast<double>(totals_[event].period) * (options_.threshold / 100), 0x1p63));
}

bool CallGraphs::has_tree(const Entry* entry) const {
  return entry && options_.style != CallGraphOptions::Style::none &&
         whole_period(*entry) >= least_period(entry->event);
}

const CallNode* CallGraphs::tree(size_t index) const {
  if (index > last_tree_) return nullptr;
  const auto found = trees_.find(index);
  return found == trees_.end() || found->second.children.empty() ? nullptr : &found->second;
}

bool CallGraphs::is_long(const Entry& entry) const {
  constexpr uint64_t many_branches = 8192;
  return entry.row_count > many_branches && whole_period(entry) / many_branches >= least_period(entry.event);
}

void CallGraphs::list_stacks(uint64_t piece_count) {
  const Dictionary& dictionary = *profile_.dictionary;
  const auto identity = [&](size_t frame) {
    return branch_identity(dictionary, dictionary.frames[static_cast<FrameId>(frame)], options_.key);
  };
  classes_ = classify(
      dictionary.frames.size(), [&](size_t frame) { return hash_object(identity(frame)); },
      [&](size_t left, size_t right) { return identity(left) == identity(right); });
  const Selection& rows = grouping_.rows();
  const bool lists_chains = options_.lists_chains();
  const auto stack_at = [&](size_t index) {
    if (index + 16 < rows.size()) prefetch_lines(&rows[index + 16], 2);
    const Row& row = rows[index];
    return StackList::Stack{lists_chains ? row.real_stack() : row.stack(),
                            {row.period, row.samples},
                            stack_family(row.event, grouping_.context_of(index)),
                            row.own_frame()};
  };
  // Sorting costs about as much as this many pieces for each stack.
  constexpr uint64_t cost_of_sorting = 6;
  using enum StackList::Order;
  // It also spares each event a pass over the stacks of the others.
  const bool has_many_events = std::ranges::count_if(totals_, &Totals::samples) > 32;
  const auto order = piece_count > cost_of_sorting * rows.size() || has_many_events
                         ? sorted
                         : (grouping_.has_children() ? as_given : apart);
  const StackList& stacks = stacks_.emplace(rows.size(), stack_at, order);
  std::atomic<uint64_t> frames{1};
  std::atomic<uint64_t> shared{0};
  for_each_block(stacks.size(), 65536, [&](size_t begin, size_t end) {
    std::pair<uint64_t, uint64_t> sums;
    for (size_t index = begin; index < end; ++index)
      sums = {sums.first + stacks.length(index), sums.second + stacks.shared(index)};
    frames += sums.first;
    shared += sums.second;
  });
  unshared_part_ = 1 - static_cast<double>(shared) / static_cast<double>(frames);
}

// Says which of a batch's trees a frame belongs to.
class CallGraphs::TreeFinder {
 public:
  static constexpr uint32_t none = UINT32_MAX;

  TreeFinder(const Grouping& grouping, std::span<const Entry* const> entries) : grouping_(grouping) {
    Buffer<uint32_t> of_class = tabulate<uint32_t>(grouping.class_limit(), [](size_t) { return none; });
    for (uint32_t slot = 0; slot < entries.size(); ++slot) {
      const Entry& entry = *entries[slot];
      slots_[uint64_t{contexts_.emplace_back(entry.context)} << 32 | entry.frame_class] = slot;
      of_class[entry.frame_class] = of_class[entry.frame_class] == none ? slot : in_several;
    }
    of_frame_ = tabulate<uint32_t>(grouping.class_limit(), [&](size_t frame) {
      return of_class[grouping.class_of(static_cast<FrameId>(frame))];
    });
    may_have_tree_ =
        tabulate<uint8_t>(of_frame_.size(), [&](size_t frame) { return of_frame_[frame] != none; });
  }

  // By frame: 0 or 1.
  const uint8_t* may_have_tree() const { return may_have_tree_.data(); }

  uint32_t slot_of(uint32_t context, FrameId frame) const {
    if (may_have_tree_[raw(frame)] == 0) return none;
    if (const uint32_t only = of_frame_[raw(frame)]; only != in_several)
      return contexts_[only] == context ? only : none;
    const auto found = slots_.find(uint64_t{context} << 32 | grouping_.class_of(frame));
    return found == slots_.end() ? none : found->second;
  }

 private:
  // Most functions have a tree in one context at most, and those need no hashing.
  static constexpr uint32_t in_several = none - 1;

  const Grouping& grouping_;
  absl::flat_hash_map<uint64_t, uint32_t> slots_;
  std::vector<uint32_t> contexts_;
  Buffer<uint32_t> of_frame_;
  Buffer<uint8_t> may_have_tree_;
};

void CallGraphs::in_batches(std::span<const Entry* const> entries,
                            absl::FunctionRef<void(size_t, size_t)> use) {
  const Buffer<size_t> wanted = gather<size_t>(
      entries.size(),
      [&](size_t index) {
        if (index + 16 < entries.size()) prefetch_lines(entries[index + 16], 2);
        return has_tree(entries[index]);
      },
      std::identity{});
  if (wanted.empty()) return use(0, entries.size());
  last_tree_ = wanted.back();
  uint64_t all_pieces = 0;
  for (const size_t index : wanted) all_pieces += entries[index]->row_count;
  if (!stacks_) list_stacks(all_pieces);

  // Each batch reads every stack, so there are only a few. With no threshold most of each piece
  // stays as a tree, which is larger.
  const bool keeps_all = least_period(entries[wanted[0]]->event) == 0;
  const uint64_t budget = keeps_all
                              ? std::max<uint64_t>(all_pieces / 24, 1 << 19)
                              : std::max(all_pieces / 4, static_cast<uint64_t>(0x1p23 / unshared_part_));
  // Only small trees are worth copying.
  SubtreeMemo memo;
  const bool has_small_trees =
      options_.threshold >= 0.05 && options_.style != CallGraphOptions::Style::fractal;
  for (size_t first = 0, last = 0; first < wanted.size(); first = last) {
    std::vector<const Entry*> batch;
    for (uint64_t pieces = 0; last < wanted.size() && pieces <= budget; pieces += batch.back()->row_count)
      batch.push_back(entries[wanted[last++]]);
    PerWorker<Pieces> collected;
    const TreeFinder finder(grouping_, batch);
    const uint32_t event = batch.front()->event;
    const auto [from, to] = stacks_->range_with(stack_family(event, 0), stack_family(event, UINT32_MAX));
    for_each_block(to - from, 1024, [&](size_t begin, size_t end) {
      collect_pieces(finder, event, from + begin, from + end, collected.local(batch.size()));
    });
    const std::vector<Pieces*> pieces = collected.all();
    for (size_t index = first; index < last; ++index) trees_[wanted[index]];
    for_each_index(batch.size(), 1, [&](size_t index) {
      trees_.at(wanted[first + index]) =
          build(*batch[index], index, pieces, has_small_trees ? &memo : nullptr);
    });
    use(first == 0 ? 0 : wanted[first], last == wanted.size() ? entries.size() : wanted[last]);
    clear_trees(trees_);
  }
  memo.clear();
}

// A sample gives its own entry the whole stack, and any other the part from that entry's first
// frame onwards, in the order of display. What a stack shares with the one before is not read again.
[[gnu::flatten]] void CallGraphs::collect_pieces(const TreeFinder& trees, uint32_t event, size_t begin,
                                                 size_t end, Pieces& found) const {
  constexpr uint16_t absent = Row::max_frames;
  const StackList& stacks = *stacks_;
  struct Present {
    uint32_t slot;
    uint16_t outer;  // where its tree started before this frame
  };
  std::vector<uint16_t> starts(found.size(), absent);  // by tree: its first frame in the current stack
  std::vector<Present> present;
  Buffer<uint16_t> depths(Row::max_frames);
  for (auto index = static_cast<uint32_t>(begin); index < end; ++index) {
    if (index + 8 < end && grouping_.has_children())
      stacks.prefetch_frames(index + 8, stacks.shared(index + 8));
    if (stacks.family(index) >> 32 != event) continue;
    const auto context = static_cast<uint32_t>(stacks.family(index));
    const size_t known = index == begin ? 0 : stacks.shared(index);
    for (; !present.empty() && starts[present.back().slot] >= known; present.pop_back())
      starts[present.back().slot] = present.back().outer;

    // Without a branch, since which frames are wanted cannot be predicted.
    size_t count = 0;
    const uint8_t* const may_have_tree = trees.may_have_tree();
    const FrameId* frame = stacks.frame_at(index, known);
    for (size_t depth = known, length = grouping_.has_children() ? stacks.length(index) : 0; depth < length;
         ++depth, --frame) {
      depths[count] = static_cast<uint16_t>(depth);
      count += may_have_tree[raw(*frame)];
    }
    for (const uint16_t depth : std::span(depths).first(count)) {
      const uint32_t slot = trees.slot_of(context, *stacks.frame_at(index, depth));
      if (slot == TreeFinder::none || (starts[slot] != absent && direction_ == Direction::to_callees))
        continue;
      const uint16_t outer = std::exchange(starts[slot], depth);
      present.push_back({slot, outer});
      if (depth < stacks.shared(index)) continue;
      const StackRun run = stacks.run_from(index, depth);
      // Towards the callers, a recursive function's innermost frame is its first.
      if (outer != absent) withdraw(run.starting_at(outer, direction_), found[slot]);
      found[slot].push_back(run.starting_at(depth, direction_));
    }
    const uint32_t own = trees.slot_of(context, stacks.own(index));
    if (own == TreeFinder::none) continue;
    const StackRun whole = stacks.whole(index);
    if (starts[own] != absent) withdraw(whole.starting_at(starts[own], direction_), found[own]);
    found[own].push_back(whole);
  }
}

CallNode CallGraphs::build(const Entry& entry, size_t slot, std::span<Pieces* const> pieces,
                           SubtreeMemo* memo) const {
  const StackList& stacks = *stacks_;
  Buffer<CallPath> paths;
  size_t count = 0;
  for (const Pieces* found : pieces) count += (*found)[slot].size();
  paths.reserve(count + count / 2);
  for (Pieces* found : pieces) {
    const Buffer<StackRun> list = std::move((*found)[slot]);
    for (size_t place = 0; place < list.size(); ++place) {
      if (place + 16 < list.size())
        stacks.prefetch_item(std::min(list[place + 16].first, list[place + 16].last));
      paths.push_back(stacks.path_of(list[place], direction_));
    }
  }
  const bool is_fractal = options_.style == CallGraphOptions::Style::fractal;
  CallNode root = build_call_tree(std::move(paths), {stacks, direction_, classes_, least_period(entry.event),
                                                     is_fractal ? options_.threshold / 100 : 0, memo});
  sort_children(root);
  return root;
}

void CallGraphs::sort_children(CallNode& node) const {
  const auto identity = [&](const CallNode& child) {
    const Frame& frame = profile_.frame(child.frames.front());
    const Frame branch = branch_identity(*profile_.dictionary, frame, options_.key);
    return std::tuple(!frame.is_resolved(), profile_.text(frame.symbol), branch.address,
                      profile_.dictionary->dso_name(frame), branch.overload, branch.is_inlined,
                      profile_.text(branch.source_file), branch.source_line, branch.symbol_offset);
  };
  std::ranges::sort(node.children, [&](const CallNode& left, const CallNode& right) {
    return left.total.period != right.total.period ? left.total.period > right.total.period
                                                   : identity(left) < identity(right);
  });
  for (CallNode& child : node.children) sort_children(child);
}

// Which frame stands for a branch depends on timing, so it cannot answer for the others.
bool CallGraphs::stands_for(FrameId id, const Entry& entry) const {
  using Classes = std::pair<uint32_t, uint32_t>;
  const auto class_of = [&](size_t frame) { return grouping_.class_of(static_cast<FrameId>(frame)); };
  const uint32_t branch = classes_[raw(id)];
  if (class_of(branch) == entry.frame_class) return true;
  const Buffer<Classes>& further = further_classes_.get([&] {
    auto found = std::make_unique<Buffer<Classes>>(gather<Classes>(
        classes_.size(), [&](size_t frame) { return class_of(frame) != class_of(classes_[frame]); },
        [&](size_t frame) { return Classes{classes_[frame], class_of(frame)}; }));
    std::ranges::sort(*found);
    return found;
  });
  return std::ranges::binary_search(further, Classes{branch, entry.frame_class});
}

void CallGraphs::append_name(std::string& out, FrameId id,
                             void (&append_text)(std::string&, std::string_view)) const {
  const Frame& frame = profile_.frame(id);
  if (!frame.is_resolved()) {
    std::array<char, 18> digits{};
    out.append(digits.data(), frame.address == Address{}
                                  ? std::fill_n(digits.data(), 1, '0')
                                  : fmt::format_to(digits.data(), FMT_COMPILE("{:#x}"), raw(frame.address)));
    return;
  }
  append_text(out, profile_.text(frame.symbol));
  if (options_.key != Key::function && frame.source_file != StringId::none) {
    append_text(out += ' ', source_line_text(*profile_.dictionary, frame, style_.full_source_path));
  } else if (options_.key == Key::address) {
    append_format(out, " +{}", frame.symbol_offset);
  }
  if (frame.is_inlined) out += " (inlined)";
}

}  // namespace perfmill

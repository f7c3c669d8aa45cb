#include "stages/views/call_graph.h"

#include "core/base/group_equal.h"
#include "core/base/text.h"

namespace perfmill {
namespace {

using Key = CallGraphOptions::Key;

template <class Enum>
bool choose(std::string_view word, std::initializer_list<std::string_view> names, Enum& choice) {
  const auto* name = std::ranges::find(names, word);
  if (name != names.end()) choice = static_cast<Enum>(name - names.begin());
  return name != names.end();
}

// What makes two frames the same branch of a tree.
Frame branch_identity(const Dictionary& dictionary, const Frame& frame, Key key) {
  Frame identity{.dso = static_cast<DsoId>(dictionary.dsos[frame.dso].name),
                 .symbol = frame.symbol,
                 .overload = frame.overload,
                 .is_inlined = frame.is_inlined};
  if (key == Key::address || !frame.is_resolved()) identity.address = frame.address;
  if (key != Key::function)
    std::tie(identity.source_file, identity.source_line) = std::tie(frame.source_file, frame.source_line);
  if (key == Key::address) identity.symbol_offset = frame.symbol_offset;
  return identity;
}

}  // namespace

void CallGraphOptions::parse(std::string_view text) {
  size_t numbers = 0;
  for (const std::string_view word : split(text, ",")) {
    if (choose(word, {"none", "graph", "fractal", "flat", "folded"}, style) ||
        choose(word, {"function", "address", "srcline"}, key) ||
        choose(word, {"percent", "period", "count"}, value))
      continue;
    const std::optional<double> number = parse_number<double>(word);
    if (word == "caller" || word == "callee") {
      caller_first = word == "caller";
    } else if (number && *number >= 0 && *number <= 100 && numbers == 0) {
      threshold = *number;
      ++numbers;
    } else if (const auto limit = parse_number<uint32_t>(word); limit && numbers++ == 1) {
      print_limit = *limit;
    } else {
      fail(
          "bad -g value '{}': use none, graph, fractal, flat or folded; a threshold from 0 to 100 and a "
          "print limit; "
          "caller or callee; function, address or srcline; percent, period or count",
          word);
    }
  }
}

FrameDetail CallGraphOptions::detail() const {
  FrameDetail detail{FrameDetail::symbols | FrameDetail::unresolved_addresses};
  if (key != Key::function) detail.add({FrameDetail::lines});
  if (key == Key::address) detail.add({FrameDetail::addresses | FrameDetail::offsets});
  return detail;
}

CallGraphs::CallGraphs(const Grouping& grouping, const CallGraphOptions& options,
                       std::span<const Totals> totals, KeyStyle style)
    : grouping_(grouping),
      profile_(grouping.rows().profile()),
      options_(options),
      totals_(totals),
      style_(style),
      step_(options.caller_first.value_or(grouping.has_children()) ? -1 : 1) {}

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
  const auto found = trees_.find(index);
  return found == trees_.end() || found->second.children.empty() ? nullptr : &found->second;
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
  const bool lists_chains = options_.style >= CallGraphOptions::Style::flat;
  const auto stack_at = [&](size_t index) {
    if (index + 16 < rows.size()) prefetch_line(&rows[index + 16]);
    const Row& row = rows[index];
    const bool drops_last = lists_chains && row.frame_count > 1 && row.frames().back() == FrameId::cut_off;
    return StackList::Stack{row.stack().first(row.stack().size() - (drops_last ? 1 : 0)),
                            {row.period, row.samples},
                            uint64_t{row.event} << 32 | grouping_.context_of(index)};
  };
  // Sorting costs about as much as this many pieces for each stack.
  constexpr uint64_t cost_of_sorting = 6;
  const StackList& stacks =
      stacks_.emplace(rows.size(), stack_at, step_, piece_count > cost_of_sorting * rows.size());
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

void CallGraphs::in_batches(std::span<const Entry* const> entries,
                            absl::FunctionRef<void(size_t, size_t)> use) {
  const Buffer<size_t> wanted =
      gather<size_t>(entries.size(), [&](size_t index) { return has_tree(entries[index]); }, std::identity{});
  if (wanted.empty()) return use(0, entries.size());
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
    collect_pieces(batch, collected);
    const std::vector<Pieces*> pieces = collected.all();
    trees_.clear();
    for (size_t index = first; index < last; ++index) trees_[wanted[index]];
    // In order, so that the heaviest trees fill the memo for the rest.
    std::atomic<size_t> next{0};
    for_each_index(batch.size(), 1, [&](size_t /*any*/) {
      const size_t index = next++;
      trees_.at(wanted[first + index]) =
          build(*batch[index], index, pieces, has_small_trees ? &memo : nullptr);
    });
    use(first == 0 ? 0 : wanted[first], last == wanted.size() ? entries.size() : wanted[last]);
  }
}

// A sample gives its own entry the whole stack, and any other the part from that entry's first
// frame onwards, in the order of display.
void CallGraphs::collect_pieces(std::span<const Entry* const> entries, PerWorker<Pieces>& pieces) const {
  struct Local {
    explicit Local(size_t count) : last_rows(count, UINT32_MAX) {}
    std::vector<uint32_t> last_rows;

    Buffer<uint16_t> depths = Buffer<uint16_t>(Row::max_frames);
  };
  // Most functions have a tree in one context at most, and those need no hashing.
  constexpr uint32_t in_several = UINT32_MAX;
  absl::flat_hash_map<uint64_t, uint32_t> slots;
  Buffer<uint32_t> of_class = tabulate<uint32_t>(grouping_.class_limit(), [](size_t) { return 0; });
  std::vector<uint32_t> contexts;

  for (uint32_t slot = 0; slot < entries.size(); ++slot) {
    const Entry& entry = *entries[slot];
    slots[uint64_t{contexts.emplace_back(entry.context)} << 32 | entry.frame_class] = slot;
    of_class[entry.frame_class] = of_class[entry.frame_class] == 0 ? slot + 1 : in_several;
  }
  const auto of_frame = tabulate<uint32_t>(grouping_.class_limit(), [&](size_t frame) {
    return of_class[grouping_.class_of(static_cast<FrameId>(frame))];
  });
  const auto is_wanted =
      tabulate<uint8_t>(of_frame.size(), [&](size_t frame) { return of_frame[frame] != 0; });
  const auto slot_of = [&](uint32_t context, FrameId frame) -> std::optional<uint32_t> {
    if (is_wanted[raw(frame)] == 0) return std::nullopt;
    if (const uint32_t only = of_frame[raw(frame)]; only != in_several)
      return contexts[only - 1] == context ? std::optional(only - 1) : std::nullopt;
    const auto found = slots.find(uint64_t{context} << 32 | grouping_.class_of(frame));
    return found == slots.end() ? std::nullopt : std::optional(found->second);
  };

  const Selection& rows = grouping_.rows();
  const StackList& stacks = *stacks_;
  const uint32_t event = entries.front()->event;
  PerWorker<Local> locals;
  for_each_block(stacks.size(), 2048, [&](size_t begin, size_t end) {
    Local& local = locals.local(entries.size());
    Pieces& found = pieces.local(entries.size());
    for (auto index = static_cast<uint32_t>(begin); index < end; ++index) {
      if (index + 16 < end) rows.prefetch_index(stacks.source(index + 16));
      if (index + 8 < end) rows.prefetch_row(stacks.source(index + 8));
      const Row& row = rows[stacks.source(index)];
      if (row.event != event) continue;
      const uint32_t context = grouping_.context_of(stacks.source(index));
      if (const std::optional<uint32_t> own = slot_of(context, row.own_frame()))
        found[*own].push_back({index, 0, Piece::Kind::single});
      if (!grouping_.has_children()) continue;

      // Without a branch, since which frames are wanted cannot be predicted.
      uint16_t* const depths = local.depths.data();
      const FrameId* const start = stacks.frame_at(index, 0);
      size_t count = 0;
      for (ptrdiff_t depth = 0, length = static_cast<ptrdiff_t>(stacks.length(index)), step = step_;
           depth < length; ++depth) {
        depths[count] = static_cast<uint16_t>(depth);
        count += is_wanted[raw(start[depth * step])];
      }
      for (const uint16_t depth : std::span(depths, count)) {
        const std::optional<uint32_t> slot = slot_of(context, start[depth * step_]);
        if (!slot || std::exchange(local.last_rows[*slot], index) == index) continue;
        if (slot == slot_of(context, row.own_frame()))
          found[*slot].push_back({index, depth, Piece::Kind::withdrawn});
        if (depth >= stacks.shared(index)) found[*slot].push_back({index, depth, Piece::Kind::run});
      }
    }
  });
}

CallNode CallGraphs::build(const Entry& entry, size_t slot, std::span<Pieces* const> pieces,
                           SubtreeMemo* memo) const {
  const StackList& stacks = *stacks_;
  Buffer<CallPath> paths;
  size_t count = 0;
  for (const Pieces* found : pieces) count += (*found)[slot].size();
  paths.reserve(count + count / 2);
  for (Pieces* found : pieces) {
    const Buffer<Piece> list = std::move((*found)[slot]);
    for (size_t place = 0; place < list.size(); ++place) {
      if (place + 16 < list.size()) stacks.prefetch_item(list[place + 16].stack);
      const auto [stack, depth, kind] = list[place];
      paths.push_back(
          kind == Piece::Kind::run
              ? stacks.run_from(stack, depth)
              : (kind == Piece::Kind::single ? stacks.single(stack, depth) : stacks.withdrawn(stack, depth)));
    }
  }
  const bool is_fractal = options_.style == CallGraphOptions::Style::fractal;
  CallNode root = build_call_tree(std::move(paths), {stacks, classes_, least_period(entry.event),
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

void CallGraphs::append_name(std::string& out, FrameId id) const {
  const Frame& frame = profile_.frame(id);
  if (!frame.is_resolved()) {
    std::array<char, 18> digits{};
    out.append(digits.data(), frame.address == Address{}
                                  ? std::fill_n(digits.data(), 1, '0')
                                  : fmt::format_to(digits.data(), FMT_COMPILE("{:#x}"), raw(frame.address)));
    return;
  }
  append_printable(out, profile_.text(frame.symbol));
  if (options_.key != Key::function && frame.source_file != StringId::none) {
    append_printable(out += ' ', source_line_text(*profile_.dictionary, frame, style_.full_source_path));
  } else if (options_.key == Key::address) {
    append_format(out, " +{}", frame.symbol_offset);
  }
  if (frame.is_inlined) out += " (inlined)";
}

}  // namespace perfmill

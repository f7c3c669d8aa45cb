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

void CallGraphs::classify_frames() {
  const Dictionary& dictionary = *profile_.dictionary;
  const auto identity = [&](size_t frame) {
    return branch_identity(dictionary, dictionary.frames[static_cast<FrameId>(frame)], options_.key);
  };
  classes_ = classify(
      dictionary.frames.size(), [&](size_t frame) { return hash_object(identity(frame)); },
      [&](size_t left, size_t right) { return identity(left) == identity(right); });
  const Selection& rows = grouping_.rows();
  stacks_.resize(rows.size());
  weights_ = tabulate<Weight>(rows.size(), [&](size_t index) {
    if (index + 16 < rows.size()) __builtin_prefetch(&rows[index + 16]);
    stacks_[index] = rows[index].stack().data();
    return Weight{rows[index].period, rows[index].samples};
  });
}

void CallGraphs::in_batches(std::span<const Entry* const> entries,
                            absl::FunctionRef<void(size_t, size_t)> use) {
  const Buffer<size_t> wanted =
      gather<size_t>(entries.size(), [&](size_t index) { return has_tree(entries[index]); }, std::identity{});
  if (wanted.empty()) return use(0, entries.size());
  if (classes_.empty()) classify_frames();

  // Each batch reads every stack, so there are only a few. Small thresholds keep most of each
  // piece as a tree, which is larger.
  uint64_t all_pieces = 0;
  for (const size_t index : wanted) all_pieces += entries[index]->row_count;
  const uint64_t budget = least_period(entries[wanted[0]]->event) == 0
                              ? std::max<uint64_t>(all_pieces / 24, 1 << 19)
                              : std::max<uint64_t>(all_pieces / 4, 1 << 22);
  // Only small trees are worth copying.
  SubtreeMemo memo;
  const bool has_small_trees = options_.threshold >= 0.05 && options_.style != CallGraphOptions::Style::fractal;
  for (size_t first = 0, last = 0; first < wanted.size(); first = last) {
    std::vector<const Entry*> batch;
    for (uint64_t pieces = 0; last < wanted.size() && pieces <= budget; pieces += batch.back()->row_count)
      batch.push_back(entries[wanted[last++]]);
    std::vector<Buffer<Piece>> pieces = collect_pieces(batch);
    trees_.clear();
    for (size_t index = first; index < last; ++index) trees_[wanted[index]];
    // In order, so that the heaviest trees fill the memo for the rest.
    std::atomic<size_t> next{0};
    for_each_index(batch.size(), 1, [&](size_t /*any*/) {
      const size_t index = next++;
      trees_.at(wanted[first + index]) = build(*batch[index], std::exchange(pieces[index], {}), has_small_trees ? &memo : nullptr);
    });
    use(first == 0 ? 0 : wanted[first], last == wanted.size() ? entries.size() : wanted[last]);
  }
}

// A sample gives its own entry the whole stack, and any other the part from that entry's first
// frame onwards, in the order of display.
std::vector<Buffer<CallGraphs::Piece>> CallGraphs::collect_pieces(
    std::span<const Entry* const> entries) const {
  struct Local {
    explicit Local(size_t count) : last_rows(count, UINT32_MAX), pending(count) {}
    std::vector<uint32_t> last_rows;
    std::vector<Buffer<Piece>> pending;
    Buffer<uint16_t> depths = Buffer<uint16_t>(Row::max_frames);
  };
  // Most functions have a tree in one context at most, and those need no hashing.
  constexpr uint32_t in_several = UINT32_MAX;
  absl::flat_hash_map<uint64_t, uint32_t> slots;
  Buffer<uint32_t> of_class = tabulate<uint32_t>(grouping_.class_limit(), [](size_t) { return 0; });
  std::vector<uint32_t> contexts;
  std::vector<Buffer<Piece>> pieces(entries.size());
  for (uint32_t slot = 0; slot < entries.size(); ++slot) {
    const Entry& entry = *entries[slot];
    slots[uint64_t{contexts.emplace_back(entry.context)} << 32 | entry.frame_class] = slot;
    of_class[entry.frame_class] = of_class[entry.frame_class] == 0 ? slot + 1 : in_several;
    pieces[slot].resize(entry.row_count);
  }
  const auto of_frame = tabulate<uint32_t>(grouping_.class_limit(), [&](size_t frame) { return of_class[grouping_.class_of(static_cast<FrameId>(frame))]; });
  const auto is_wanted = tabulate<uint8_t>(of_frame.size(), [&](size_t frame) { return of_frame[frame] != 0; });
  const auto slot_of = [&](uint32_t context, FrameId frame) -> std::optional<uint32_t> {
    if (const uint32_t only = of_frame[raw(frame)]; only != in_several) return contexts[only - 1] == context ? std::optional(only - 1) : std::nullopt;
    const auto found = slots.find(uint64_t{context} << 32 | grouping_.class_of(frame));
    return found == slots.end() ? std::nullopt : std::optional(found->second);
  };

  // Pieces go to their shared list a handful at a time, so that workers rarely meet.
  std::vector<std::atomic<uint32_t>> filled(entries.size());
  const auto flush = [&](Buffer<Piece>& pending, size_t slot) {
    std::ranges::copy(pending,
                      pieces[slot].begin() + filled[slot].fetch_add(static_cast<uint32_t>(pending.size())));
    pending.clear();
  };
  const Selection& rows = grouping_.rows();
  const uint32_t event = entries.front()->event;
  PerWorker<Local> locals;
  for_each_block(rows.size(), 2048, [&](size_t begin, size_t end) {
    Local& local = locals.local(entries.size());
    for (auto index = static_cast<uint32_t>(begin); index < end; ++index) {
      rows.prefetch_after(index);
      const Row& row = rows[index];
      if (row.event != event) continue;
      const auto visit = [&](FrameId frame, size_t from, size_t to) {
        const std::optional<uint32_t> slot = slot_of(grouping_.context_of(index), frame);
        if (!slot || std::exchange(local.last_rows[*slot], index) == index) return;
        Buffer<Piece>& pending = local.pending[*slot];
        pending.push_back({index, static_cast<uint16_t>(from), static_cast<uint16_t>(to)});
        if (pending.size() == 64) flush(pending, *slot);
      };
      const std::span<const FrameId> stack = row.stack();
      if (is_wanted[raw(row.own_frame())] != 0) visit(row.own_frame(), 0, stack.size());
      if (!grouping_.has_children()) continue;
      // Without a branch, since which frames are wanted cannot be predicted.
      uint16_t* const depths = local.depths.data();
      size_t count = 0;
      for (size_t depth = 0; depth < stack.size(); ++depth) {
        depths[count] = static_cast<uint16_t>(depth);
        count += is_wanted[raw(stack[depth])];
      }
      for (size_t hit = 0; hit < count; ++hit) {
        const size_t depth = depths[step_ > 0 ? hit : count - 1 - hit];
        visit(stack[depth], step_ > 0 ? depth : 0, step_ > 0 ? stack.size() : depth + 1);
      }
    }
  });
  const std::vector<Local*> all = locals.all();
  for_each_index(entries.size(), 256, [&](size_t slot) {
    for (Local* local : all) flush(local->pending[slot], slot);
  });
  return pieces;
}

CallNode CallGraphs::build(const Entry& entry, std::span<const Piece> pieces, SubtreeMemo* memo) const {
  Buffer<CallPath> paths(pieces.size());
  for (size_t index = 0; index < pieces.size(); ++index) {
    const Piece& piece = pieces[index];
    paths[index] =
        path_through({stacks_[piece.row] + piece.begin, stacks_[piece.row] + piece.end}, step_, piece.row);
  }
  const bool is_fractal = options_.style == CallGraphOptions::Style::fractal;
  CallNode root = build_call_tree(paths, {weights_, classes_, step_, least_period(entry.event),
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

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
  for (size_t first = 0, last = 0; first < wanted.size(); first = last) {
    std::vector<const Entry*> batch;
    for (uint64_t pieces = 0; last < wanted.size() && pieces <= budget; pieces += batch.back()->row_count)
      batch.push_back(entries[wanted[last++]]);
    std::vector<Buffer<Piece>> pieces = collect_pieces(batch);
    trees_.clear();
    for (size_t index = first; index < last; ++index) trees_[wanted[index]];
    for_each_index(batch.size(), 1, [&](size_t index) {
      trees_.at(wanted[first + index]) = build(*batch[index], std::exchange(pieces[index], {}));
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
  };
  absl::flat_hash_map<uint64_t, uint32_t> slots;
  Buffer<uint8_t> is_wanted_class = tabulate<uint8_t>(grouping_.class_limit(), [](size_t) { return 0; });
  std::vector<Buffer<Piece>> pieces(entries.size());
  for (uint32_t slot = 0; slot < entries.size(); ++slot) {
    slots[uint64_t{entries[slot]->context} << 32 | entries[slot]->frame_class] = slot;
    is_wanted_class[entries[slot]->frame_class] = 1;
    pieces[slot].resize(entries[slot]->row_count);
  }
  const auto is_wanted = tabulate<uint8_t>(grouping_.class_limit(), [&](size_t frame) {
    return is_wanted_class[grouping_.class_of(static_cast<FrameId>(frame))];
  });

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
      const uint64_t context = uint64_t{grouping_.context_of(index)} << 32;
      const auto visit = [&](FrameId frame, size_t from, size_t to) {
        if (is_wanted[raw(frame)] == 0) return;
        const auto slot = slots.find(context | grouping_.class_of(frame));
        if (slot == slots.end() || std::exchange(local.last_rows[slot->second], index) == index) return;
        Buffer<Piece>& pending = local.pending[slot->second];
        pending.push_back({index, static_cast<uint16_t>(from), static_cast<uint16_t>(to)});
        if (pending.size() == 64) flush(pending, slot->second);
      };
      const std::span<const FrameId> stack = row.stack();
      visit(row.own_frame(), 0, stack.size());
      if (!grouping_.has_children()) continue;
      for (size_t depth = 0; depth < stack.size(); ++depth)
        step_ > 0 ? visit(stack[depth], depth, stack.size())
                  : visit(stack[stack.size() - 1 - depth], 0, stack.size() - depth);
    }
  });
  const std::vector<Local*> all = locals.all();
  for_each_index(entries.size(), 256, [&](size_t slot) {
    for (Local* local : all) flush(local->pending[slot], slot);
  });
  return pieces;
}

CallNode CallGraphs::build(const Entry& entry, std::span<const Piece> pieces) const {
  Buffer<CallPath> paths(pieces.size());
  for (size_t index = 0; index < pieces.size(); ++index) {
    const Piece& piece = pieces[index];
    paths[index] =
        path_through({stacks_[piece.row] + piece.begin, stacks_[piece.row] + piece.end}, step_, piece.row);
  }
  const bool is_fractal = options_.style == CallGraphOptions::Style::fractal;
  CallNode root = build_call_tree(paths, {weights_, classes_, step_, least_period(entry.event),
                                          is_fractal ? options_.threshold / 100 : 0});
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

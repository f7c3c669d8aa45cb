#include "stages/views/call_graph_text.h"

#include "core/base/text.h"

namespace perfmill {
namespace {

using Style = CallGraphOptions::Style;

constexpr std::string_view graph_margin = "            ";
constexpr std::string_view open_level = "|          ";
constexpr std::string_view closed_level = "           ";

// Small branches make most of a long graph's text, so all threads draw them, and it is written in pieces.
class SmallBranches {
 public:
  using Draw = std::move_only_function<void(std::string&)>;

  // There are none without `direct`.
  SmallBranches(Output* direct, const Entry& entry, const CallNode& root)
      : direct_(direct), most_samples_(stacks_in_each * (root.total.samples / entry.row_count + 1)) {}
  SmallBranches() = default;

  bool include(const CallNode& node) const { return direct_ && node.total.samples <= most_samples_; }

  // Takes the text that comes before the branch.
  void put_off(std::string& text, Draw draw) {
    constexpr size_t most_waiting = 8192;
    waiting_.emplace_back(std::exchange(text, {}), std::move(draw));
    if (waiting_.size() == most_waiting) write_waiting();
  }

  void write_waiting() {
    if (waiting_.empty()) return;
    produce_lines_in_order(
        waiting_.size(), 32,
        [&](size_t index, std::string& text) {
          auto& [before, draw] = waiting_[index];
          draw(text += before);
        },
        [&](Bytes text) { direct_->write(text); });
    waiting_.clear();
  }

 private:
  static constexpr uint64_t stacks_in_each = 64;

  Output* direct_ = nullptr;
  uint64_t most_samples_ = 0;
  std::vector<std::pair<std::string, Draw>> waiting_;
};

class GraphPrinter {
 public:
  GraphPrinter(std::string& out, const CallGraphs& graphs, const GraphPlace& place)
      : out_(out), graphs_(graphs), options_(graphs.options()), place_(place) {}

  void print_tree(const CallNode& root, const Entry& entry) {
    small_branches_ = SmallBranches(place_.direct, entry, root);
    const size_t start = out_.size();
    prefix_ = graph_margin;
    const uint64_t row_period = graphs_.whole_period(entry);
    const CallNode& first = root.children.front();
    if (root.children.size() == 1 && first.total.period == row_period) {
      print_trunk(first);
      if (out_.size() == start && first.children.empty()) return;
      print_branches(first, {row_period, onward(first).samples});
    } else {
      print_branches(root, {row_period, root.total.samples});
    }
    small_branches_.write_waiting();
    out_ += '\n';
  }

  void print_chains(const CallNode& root, uint64_t least_period) {
    std::deque<Chain> chains;
    list_chains(root, nullptr, least_period, chains);
    std::vector<const Chain*> order;
    for (const Chain& chain : chains)
      if (chain.is_shown) order.push_back(&chain);
    std::ranges::stable_sort(order, std::greater{},
                             [](const Chain* chain) { return chain->node->own.period; });
    if (options_.print_limit != 0 && order.size() > options_.print_limit) order.resize(options_.print_limit);
    if (!place_.direct) {
      for (const Chain* chain : order) print_listed(*chain);
      return;
    }
    place_.direct->write(std::exchange(out_, {}));
    produce_lines_in_order(
        order.size(), 256,
        [&](size_t index, std::string& text) {
          GraphPrinter(text, graphs_, place_).print_listed(*order[index]);
        },
        [&](Bytes text) { place_.direct->write(text); });
  }

 private:
  struct Chain {
    const CallNode* node;
    const Chain* parent;
    bool is_shown;
  };

  struct Branch {
    const CallNode* node;
    bool is_last;
    uint64_t whole_period;
  };

  static Weight onward(const CallNode& node) { return node.total.minus(node.own); }

  void print_value(const Weight& weight, uint64_t whole) {
    if (options_.value == CallGraphOptions::Value::percent) return append_percent(out_, weight.period, whole);
    append_number(out_, options_.value == CallGraphOptions::Value::period ? weight.period : weight.samples);
  }

  void print_name_line(FrameId frame) {
    graphs_.append_name(out_, frame);
    out_ += '\n';
  }

  void print_trunk(const CallNode& node) {
    std::span<const FrameId> frames = node.frames;
    if (place_.is_row_itself && place_.is_row_itself(frames.front())) frames = frames.subspan(1);
    if (options_.print_limit != 0) frames = frames.first(std::min(frames.size(), options_.print_limit));
    if (frames.empty()) return;
    out_.append(prefix_).append("|\n").append(prefix_).append("---");
    print_name_line(frames.front());
    prefix_ += "   ";
    for (const FrameId frame : frames.subspan(1)) {
      out_ += prefix_;
      print_name_line(frame);
    }
  }

  void print_branches(const CallNode& node, Weight whole) {
    const bool is_fractal = options_.style == Style::fractal;
    Weight rest = whole;
    const size_t count = options_.print_limit == 0 ? node.children.size()
                                                   : std::min(node.children.size(), options_.print_limit);
    for (size_t index = 0; index < count; ++index) {
      const CallNode& child = node.children[index];
      rest = rest.minus(child.total);
      const bool is_last = index + 1 == node.children.size() && !(is_fractal && rest.period != 0);
      const Branch branch{&child, is_last, is_fractal ? whole.period : place_.event_period};
      if (small_branches_.include(child)) {
        put_off(branch);
      } else {
        print_branch(branch);
      }
    }
    const bool is_count = options_.value == CallGraphOptions::Value::count;
    if (!is_fractal || count == 0 || (is_count ? rest.samples : rest.period) == 0) return;
    print_label(true, rest, whole.period);
    out_ += "[...]\n";
  }

  void print_branch(const Branch& branch) {
    const CallNode& node = *branch.node;
    out_.append(prefix_).append(open_level).append("\n");
    print_label(branch.is_last, node.total, branch.whole_period);
    print_name_line(node.frames.front());
    prefix_ += branch.is_last ? closed_level : open_level;
    for (const FrameId frame : std::span(node.frames).subspan(1)) {
      out_ += prefix_;
      print_name_line(frame);
    }
    print_branches(node, onward(node));
    prefix_.resize(prefix_.size() - open_level.size());
  }

  void put_off(const Branch& branch) {
    small_branches_.put_off(out_, [this, branch, prefix = prefix_](std::string& text) mutable {
      GraphPrinter printer(text, graphs_, place_);
      printer.prefix_ = std::move(prefix);
      printer.print_branch(branch);
    });
  }

  void print_label(bool is_last, const Weight& weight, uint64_t whole) {
    out_.append(prefix_).append(is_last ? " --" : "|--");
    print_value(weight, whole);
    out_ += "--";
  }

  static void list_chains(const CallNode& node, const Chain* parent, uint64_t least_period,
                          std::deque<Chain>& chains) {
    for (const CallNode& child : node.children) {
      const bool is_shown = child.own.samples > 0 && child.own.period >= least_period;
      list_chains(child, &chains.emplace_back(Chain{&child, parent, is_shown}), least_period, chains);
    }
  }

  void print_listed(const Chain& chain) {
    const bool is_flat = options_.style == Style::flat;
    if (is_flat) out_ += closed_level;
    print_value(chain.node->own, place_.event_period);
    print_chain(chain, is_flat ? "\n                " : " ",
                is_flat ? "\n                " : place_.separator);
    out_ += is_flat ? "\n\n" : "\n";
  }

  void print_chain(const Chain& chain, std::string_view before_first, std::string_view between) {
    if (chain.parent) print_chain(*chain.parent, before_first, between);
    std::string_view separator = chain.parent ? between : before_first;
    for (const FrameId frame : chain.node->frames) {
      const auto start = static_cast<ptrdiff_t>(out_.append(std::exchange(separator, between)).size());
      graphs_.append_name(out_, frame);
      if (options_.style == Style::folded)
        std::replace(out_.begin() + start, out_.end(), place_.separator.front(),
                     place_.separator.front() == ':' ? '.' : ':');
    }
  }

  std::string& out_;
  const CallGraphs& graphs_;
  const CallGraphOptions& options_;
  const GraphPlace& place_;
  std::string prefix_;
  SmallBranches small_branches_;
};

void append_as_it_is(std::string& out, std::string_view text) { out += text; }

void append_json_children(std::string& out, const CallGraphs& graphs, const CallNode& parent,
                          SmallBranches& small_branches);

void append_json_node(std::string& out, const CallGraphs& graphs, const CallNode& node,
                      SmallBranches& small_branches) {
  out += R"({"frames":[)";
  std::string name;
  for (const FrameId frame : node.frames) {
    name.clear();
    graphs.append_name(name, frame, append_as_it_is);
    append_json(out, name);
    out += ',';
  }
  out.pop_back();
  append_format(out, R"(],"period":{},"samples":{},"children":)", node.total.period, node.total.samples);
  append_json_children(out, graphs, node, small_branches);
  out += '}';
}

void append_json_children(std::string& out, const CallGraphs& graphs, const CallNode& parent,
                          SmallBranches& small_branches) {
  out += '[';
  for (const CallNode& node : parent.children) {
    if (&node != parent.children.data()) out += ',';
    if (small_branches.include(node)) {
      small_branches.put_off(out, [&](std::string& text) {
        SmallBranches none;
        append_json_node(text, graphs, node, none);
      });
    } else {
      append_json_node(out, graphs, node, small_branches);
    }
  }
  out += ']';
}

}  // namespace

void append_call_graph(std::string& out, const CallGraphs& graphs, const Entry& entry, const CallNode& root,
                       const GraphPlace& place) {
  GraphPrinter printer(out, graphs, place);
  if (graphs.options().lists_chains()) return printer.print_chains(root, graphs.least_period(entry.event));
  printer.print_tree(root, entry);
}

void append_call_graph_json(std::string& out, const CallGraphs& graphs, const Entry& entry,
                            const CallNode& root, Output* direct) {
  SmallBranches small_branches(direct, entry, root);
  append_json_children(out, graphs, root, small_branches);
  small_branches.write_waiting();
}

}  // namespace perfmill

#include "stages/views/flame_graph.h"

#include <cmath>
#include <map>
#include <set>

#include "core/base/text.h"
#include "core/profile/numbering.h"
#include "stages/views/call_tree.h"

namespace perfmill {
namespace {

constexpr double page_width = 1200;
constexpr double side_margin = 10;
constexpr double top_margin = 56;
constexpr double bottom_margin = 30;
constexpr double row_height = 16;
constexpr double letter_width = 6.65;
constexpr double graph_width = page_width - 2 * side_margin;

constexpr double narrowest_pixels = 0.1;
constexpr size_t byte_budget = size_t{3} << 20;
constexpr size_t longest_title = 400;
constexpr size_t longest_name = 32768;
constexpr size_t bytes_per_box = 130;

constexpr std::string_view flame_script =
#include "stages/views/assets/flame_graph.js.inc"
    ;

// In the tree's weights, `period` is the width and `samples` is the baseline's.
struct Box {
  std::string_view name;
  FrameKind kind;
  size_t depth;
  uint64_t start;
  Weight weight;
};

std::string colour_of(FrameKind kind, std::string_view name) {
  struct Palette {
    int hue, hue_range, saturation, lightness;
  };
  static constexpr auto palettes = std::to_array<Palette>({{2, 12, 80, 68},
                                                           {28, 14, 92, 60},
                                                           {100, 40, 55, 60},
                                                           {180, 20, 50, 66},
                                                           {0, 0, 0, 74},
                                                           {215, 10, 25, 78}});
  const Palette& palette = palettes[raw(kind)];
  const uint64_t hash = hash_bytes(name);
  return fmt::format("hsl({},{}%,{}%)",
                     palette.hue + static_cast<int>(hash % static_cast<uint64_t>(palette.hue_range + 1)),
                     palette.saturation, palette.lightness + static_cast<int>(hash >> 32 & 7));
}

class FlameDrawing {
 public:
  FlameDrawing(const NamedStacks& stacks, const FlameOptions& options)
      : stacks_(stacks), options_(options), profile_(stacks.profile()) {
    const auto stack_at = [&](size_t index) {
      const uint64_t weight = weight_of(stacks[index], options.weight);
      const bool is_baseline = is_differential() && options.is_baseline[stacks[index].event];
      return StackList::Stack{NamedStacks::stack_of(stacks[index]),
                              is_baseline ? Weight{0, weight} : Weight{weight, 0},
                              raw(options.reverse ? StringId::none : stacks.comm_of(stacks[index]))};
    };
    const StackList list(stacks.size(), stack_at,
                         options.reverse ? StackList::Order::apart : StackList::Order::as_given);
    total_ = list.weight_of({.last = static_cast<uint32_t>(list.size())});
    boxes_.push_back({"all", FrameKind::command, 0, 0, total_});
    add_stacks(list);
    keep_within_budget();
    for (const Box& box : boxes_)
      if (box.name.size() > longest_title) long_names_.try_emplace(box.name, long_names_.size());
  }

  std::string draw() const {
    const size_t depth = std::ranges::max(boxes_, {}, &Box::depth).depth;
    const double height = top_margin + bottom_margin + row_height * static_cast<double>(depth + 1);
    std::string svg = fmt::format(
        R"(<svg xmlns="http://www.w3.org/2000/svg" class="flame" viewBox="0 0 {0} {1}" width="{0}" height="{1}">
<style>.flame text{{font:11px "DejaVu Sans Mono",Menlo,Consolas,monospace;fill:#111}}.flame .frames text{{pointer-events:none}}
.flame .frames g,.flame .button{{cursor:pointer}}.flame .frames g:hover rect{{stroke:#000;stroke-width:.6}}.flame .button{{fill:#1a56b0}}
.flame .above{{opacity:.55}}.flame .hidden{{display:none}}.flame .match rect{{fill:#e040e0}}.flame .title{{font-size:15px}}</style>
<rect width="100%" height="100%" fill="#fdfdfb"/>
<text class="title" x="{2}" y="22" text-anchor="middle">{3}</text>
<text class="button reset hidden" x="{4}" y="22">Reset zoom</text><text class="button search" x="{5}" y="22" text-anchor="end">Search</text>
<text class="details" x="{4}" y="{6}"> </text><text class="matched" x="{5}" y="{6}" text-anchor="end"> </text>
{7}<g class="frames" data-letter-width="{8}">
)",
        page_width, height, page_width / 2, escape_markup(options_.title), side_margin,
        page_width - side_margin, height - 10, legend(), letter_width);
    double largest_change = 0;
    for (const Box& box : boxes_) largest_change = std::max(largest_change, std::abs(change_of(box)));
    for (const Box& box : boxes_)
      draw_box(
          svg, box,
          top_margin + row_height * static_cast<double>(options_.reverse ? box.depth : depth - box.depth),
          largest_change);
    svg += "</g>\n";
    for (const auto& [name, number] : long_names_)
      append_format(svg, "<metadata data-number=\"{}\">{}</metadata>\n", number,
                    escape_markup(shortened(name, longest_name)));
    return svg.append("<script><![CDATA[").append(flame_script).append("]]></script>\n</svg>\n");
  }

 private:
  bool is_differential() const { return !options_.is_baseline.empty(); }
  static double share(uint64_t part, uint64_t whole) {
    return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
  }
  double change_of(const Box& box) const {
    return share(box.weight.period, total_.period) - share(box.weight.samples, total_.samples);
  }

  void add_stacks(const StackList& list) {
    const auto least =
        static_cast<uint64_t>(std::ceil(static_cast<double>(total_.period) * narrowest_pixels / graph_width));
    const TreeRules rules{list, options_.reverse ? Direction::to_callers : Direction::to_callees,
                          stacks_.classes(), std::max<uint64_t>(least, 1)};
    Numbering<StringId> comms(profile_.dictionary->strings.size());
    const auto comm_of = [&](size_t index) { return static_cast<StringId>(list.family(index)); };
    const Buffer<uint32_t> firsts =
        gather<uint32_t>(list.size(), [&](size_t index) { return list.shared(index) == 0; }, std::identity{});
    for_each_index(firsts.size(), 16384, [&](size_t run) { comms.use(comm_of(firsts[run])); });
    comms.sort_by([&](StringId comm) { return TextKey{profile_.text(comm)}; });
    Buckets<CallPath> paths = deal<CallPath>(
        firsts.size(), comms.size(), [&](size_t run) { return comms.number(comm_of(firsts[run])); },
        [&](size_t run) { return list.path_of(list.run_from(firsts[run], 0), rules.direction); });
    std::vector<CallNode> trees(comms.size());
    for_each_index(trees.size(), 1, [&](size_t comm) {
      trees[comm] = build_call_tree({paths[comm].begin(), paths[comm].end()}, rules);
    });

    uint64_t start = 0;
    for (size_t comm = 0; comm < trees.size(); ++comm) {
      if (trees[comm].total.period < rules.least_period) continue;
      if (!options_.reverse)
        boxes_.push_back({profile_.text(comms[comm]), FrameKind::command, 1, start, trees[comm].total});
      add_children(trees[comm], options_.reverse ? 1 : 2, start);
      start += trees[comm].total.period;
    }
  }

  void add_children(CallNode& node, size_t depth, uint64_t start) {
    std::ranges::sort(node.children, {}, [&](const CallNode& child) {
      return std::pair(profile_.text(stacks_.name(child.frames.front())), stacks_.kind(child.frames.front()));
    });
    for (CallNode& child : node.children) {
      size_t level = depth;
      for (const FrameId frame : child.frames)
        boxes_.push_back(
            {profile_.text(stacks_.name(frame)), stacks_.kind(frame), level++, start, child.total});
      add_children(child, level, start);
      start += child.total.period;
    }
  }

  // Drops the narrowest boxes, and of equally wide ones the deepest, so none loses its parent.
  void keep_within_budget() {
    const auto importance = [](const Box& box) { return std::pair(box.weight.period, ~box.depth); };
    std::vector<Box> widest = boxes_;
    std::ranges::sort(widest, std::greater{}, importance);
    size_t bytes = 0;
    std::set<std::string_view> long_names;
    for (const Box& box : widest) {
      bytes += bytes_per_box + escape_markup(shortened(box.name, longest_title)).size();
      if (box.name.size() > longest_title && long_names.insert(box.name).second)
        bytes += escape_markup(shortened(box.name, longest_name)).size();
      if (bytes <= byte_budget) continue;
      std::erase_if(boxes_, [&](const Box& each) { return importance(each) <= importance(box); });
      return;
    }
  }

  static std::string shortened(std::string_view name, size_t limit) {
    if (name.size() <= limit) return std::string(name);
    return limit < 3 ? "" : std::string(name.substr(0, character_boundary(name, limit - 2))) + "..";
  }

  std::string legend() const {
    std::vector<std::pair<std::string_view, std::string>> items;
    if (is_differential()) {
      items = {{"grew", change_colour(1)}, {"shrank", change_colour(-1)}};
    } else {
      for (const std::string_view name : {"user", "kernel", "JIT", "inlined", "no symbol"})
        items.emplace_back(name, colour_of(static_cast<FrameKind>(items.size()), ""));
    }
    std::string text;
    double x = side_margin;
    for (const auto& [name, colour] : items) {
      append_format(text,
                    R"(<rect x="{}" y="33" width="11" height="11" fill="{}"/><text x="{}" y="43">{}</text>)",
                    x, colour, x + 15, name);
      x += std::round(32 + letter_width * static_cast<double>(name.size()));
    }
    return text;
  }

  static std::string change_colour(double strength) {
    return fmt::format("hsl({},{}%,{:.0f}%)", strength > 0 ? 0 : 220, strength == 0 ? 0 : 85,
                       93 - 33 * std::sqrt(std::abs(strength)));
  }

  void draw_box(std::string& svg, const Box& box, double y, double largest_change) const {
    const double x = side_margin + graph_width * share(box.start, total_.period);
    const double width = box.depth == 0 ? graph_width : graph_width * share(box.weight.period, total_.period);
    const std::string change = is_differential() ? fmt::format(", {:+.2f} points", 100 * change_of(box)) : "";
    const auto long_name = long_names_.find(box.name);
    svg += long_name == long_names_.end() ? "<g>" : fmt::format(R"(<g data-name="{}">)", long_name->second);
    append_format(
        svg,
        R"(<title>{} ({} {}, {:.2f}%{})</title><rect x="{:.3f}" y="{}" width="{:.3f}" height="{}" fill="{}"/>)",
        escape_markup(shortened(box.name, longest_title)), box.weight.period, escape_markup(options_.unit),
        100 * share(box.weight.period, total_.period), change, x, y, width, row_height - 1,
        is_differential() ? change_colour(largest_change > 0 ? change_of(box) / largest_change : 0)
                          : colour_of(box.kind, box.name));
    const std::string label =
        shortened(box.name, static_cast<size_t>(std::max(width - 4, 0.0) / letter_width));
    if (!label.empty())
      append_format(svg, R"(<text x="{:.1f}" y="{}">{}</text>)", x + 3, y + 11, escape_markup(label));
    svg += "</g>\n";
  }

  const NamedStacks& stacks_;
  const FlameOptions& options_;
  const Profile& profile_;

  Weight total_;
  std::vector<Box> boxes_;
  std::map<std::string_view, size_t> long_names_;  // each is written once, for the script to search and show
};

}  // namespace

std::string flame_graph(const NamedStacks& stacks, const FlameOptions& options) {
  return FlameDrawing(stacks, options).draw();
}

}  // namespace perfmill

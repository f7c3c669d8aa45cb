#include "stages/views/flame_graph.h"

#include <cmath>
#include <map>
#include <set>

#include "core/base/text.h"
#include "core/symbols/demangle.h"
#include "stages/views/flame_boxes.h"

namespace perfmill {
namespace {

constexpr double page_width = 1200;
constexpr double side_margin = 10;
constexpr double title_height = 34;
constexpr double controls_height = 48;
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
  FlameDrawing(std::vector<FlameBox> boxes, const FlameOptions& options)
      : options_(options), boxes_(std::move(boxes)), total_(boxes_.front().weight) {
    keep_within_budget();
    for (const FlameBox& box : boxes_) {
      undrawn_.width -= box.own.width;
      undrawn_.baseline -= box.own.baseline;
      if (box.name.size() > longest_title) long_names_.try_emplace(box.name, long_names_.size());
    }
  }

  std::string draw() const {
    const size_t depth = std::ranges::max(boxes_, {}, &FlameBox::depth).depth;
    const double frames_height = row_height * static_cast<double>(depth + 1);
    // The controls are beside the root, since the other end is mostly empty.
    const double frames_top = title_height + (options_.reverse ? controls_height : 0);
    const double controls_top = title_height + (options_.reverse ? 0 : frames_height);
    std::string svg = fmt::format(
        R"(<svg xmlns="http://www.w3.org/2000/svg" class="flame" viewBox="0 0 {0} {1}" width="{0}" height="{1}">
<style>.flame text{{font:11px "DejaVu Sans Mono",Menlo,Consolas,monospace;fill:#111}}.flame .frames text{{pointer-events:none}}
.flame .frames g,.flame .button{{cursor:pointer}}.flame .frames g:hover rect{{stroke:#000;stroke-width:.6}}.flame .button{{fill:#1a56b0}}
.flame .above{{opacity:.55}}.flame .hidden{{display:none}}.flame .match rect{{fill:#e040e0}}.flame .title{{font-size:15px}}</style>
<rect width="100%" height="100%" fill="#fdfdfb"/>
<text class="title" x="{2}" y="22" text-anchor="middle">{3}</text>
{4}<g class="frames" data-letter-width="{5}" data-percent="{6}"{7}>
)",
        page_width, title_height + controls_height + frames_height, page_width / 2,
        escape_markup(options_.title), controls(controls_top), letter_width, percent_of_whole(total_.width),
        undrawn_.width > 0 ? " data-is-partial=\"\"" : "");
    double largest_change = 0;
    for (const FlameBox& box : boxes_) largest_change = std::max(largest_change, std::abs(change_of(box)));
    for (const FlameBox& box : boxes_)
      draw_box(
          svg, box,
          frames_top + row_height * static_cast<double>(options_.reverse ? box.depth : depth - box.depth),
          largest_change);
    svg += "</g>\n";
    for (const auto& [name, number] : long_names_)
      append_format(svg, "<metadata data-number=\"{}\">{}</metadata>\n", number,
                    escape_markup(shortened(name, longest_name)));
    return svg.append("<script><![CDATA[").append(flame_script).append("]]></script>\n</svg>\n");
  }

 private:
  static double share(uint64_t part, uint64_t whole) {
    return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
  }
  double change_of(const FlameBox& box) const {
    return share(box.weight.width, total_.width) - share(box.weight.baseline, total_.baseline);
  }

  double percent_of_whole(uint64_t weight) const {
    return percent_of(weight, options_.whole.value_or(total_.width));
  }

  // Drops the narrowest boxes, and of equally wide ones the deepest, so none loses its parent.
  void keep_within_budget() {
    const auto importance = [](const FlameBox& box) { return std::pair(box.weight.width, ~box.depth); };
    std::vector<FlameBox> widest = boxes_;
    std::ranges::sort(widest, std::greater{}, importance);
    size_t bytes = 0;
    std::set<std::string_view> long_names;
    for (const FlameBox& box : widest) {
      bytes += bytes_per_box + escape_markup(shortened(box.name, longest_title) + brief_of(box.name)).size();
      if (box.name.size() > longest_title && long_names.insert(box.name).second)
        bytes += escape_markup(shortened(box.name, longest_name)).size();
      if (bytes <= byte_budget) continue;
      std::erase_if(boxes_, [&](const FlameBox& each) { return importance(each) <= importance(box); });
      return;
    }
  }

  static std::string shortened(std::string_view name, size_t limit) {
    if (name.size() <= limit) return std::string(name);
    return limit < 3 ? "" : std::string(name.substr(0, character_boundary(name, limit - 2))) + "..";
  }

  // Empty if it is no shorter.
  static std::string brief_of(std::string_view name) {
    const std::string brief = without_template_arguments(name);
    return brief == name ? "" : shortened(brief, longest_title);
  }

  std::string controls(double top) const {
    return fmt::format(R"svg(<g transform="translate(0,{0})">{1}
<text class="button reset hidden" x="{4}" y="18" text-anchor="end" tabindex="0">Reset zoom</text>
<text class="button search" x="{3}" y="18" text-anchor="end" tabindex="0">Search</text>
<text class="details" x="{2}" y="38"> </text><text class="matched" x="{3}" y="38" text-anchor="end"> </text></g>
)svg",
                       top, legend(), side_margin, page_width - side_margin, page_width - side_margin - 70);
  }

  std::string legend() const {
    std::vector<std::pair<std::string, std::string>> items;
    if (options_.is_differential()) {
      items = {{"grew", change_colour(1)}, {"shrank", change_colour(-1)}};
      const double before = percent_of(undrawn_.baseline, total_.baseline);
      const double now = percent_of(undrawn_.width, total_.width);
      // What is gone makes all else look as if it had grown.
      if (before - now >= 0.01)
        items.emplace_back(
            fmt::format("gone, or too narrow to draw: {:.2f}% of the baseline, and {:.2f}% now", before, now),
            "none");
    } else {
      for (const std::string_view name : {"user", "kernel", "JIT", "inlined", "no symbol"})
        items.emplace_back(name, colour_of(static_cast<FrameKind>(items.size()), ""));
    }
    std::string text;
    double x = side_margin;
    for (const auto& [name, colour] : items) {
      append_format(text,
                    R"(<rect x="{}" y="8" width="11" height="11" fill="{}"/><text x="{}" y="18">{}</text>)",
                    x, colour, x + 15, name);
      x += std::round(32 + letter_width * static_cast<double>(name.size()));
    }
    return text;
  }

  static std::string change_colour(double strength) {
    return fmt::format("hsl({},{}%,{:.0f}%)", strength > 0 ? 0 : 220, strength == 0 ? 0 : 85,
                       93 - 33 * std::sqrt(std::abs(strength)));
  }

  void draw_box(std::string& svg, const FlameBox& box, double y, double largest_change) const {
    const double x = side_margin + graph_width * share(box.start, total_.width);
    const double width = box.depth == 0 ? graph_width : graph_width * share(box.weight.width, total_.width);
    const std::string change =
        options_.is_differential() ? fmt::format(", {:+.2f} points", 100 * change_of(box)) : "";
    svg += "<g";
    if (const auto long_name = long_names_.find(box.name); long_name != long_names_.end())
      append_format(svg, R"( data-name="{}")", long_name->second);
    const std::string brief = brief_of(box.name);
    if (!brief.empty()) append_format(svg, R"( data-brief="{}")", escape_markup(brief));
    append_format(
        svg,
        R"(><title>{} ({} {}, {:.2f}%{})</title><rect x="{:.3f}" y="{}" width="{:.3f}" height="{}" fill="{}"/>)",
        escape_markup(shortened(box.name, longest_title)), box.weight.width, escape_markup(options_.unit),
        percent_of_whole(box.weight.width), change, x, y, width, row_height - 1,
        options_.is_differential() ? change_colour(largest_change > 0 ? change_of(box) / largest_change : 0)
                                   : colour_of(box.kind, box.name));
    const auto room = static_cast<size_t>(std::max(width - 4, 0.0) / letter_width);
    const std::string label = shortened(box.name.size() <= room || brief.empty() ? box.name : brief, room);
    if (!label.empty())
      append_format(svg, R"(<text x="{:.1f}" y="{}">{}</text>)", x + 3, y + 11, escape_markup(label));
    svg += "</g>\n";
  }

  const FlameOptions& options_;
  std::vector<FlameBox> boxes_;
  const FlameWeight total_;
  FlameWeight undrawn_ = total_;                   // of the stacks that go on past the boxes
  std::map<std::string_view, size_t> long_names_;  // each is written once, for the script to search and show
};

}  // namespace

std::string flame_graph(const NamedStacks& stacks, const FlameOptions& options) {
  return FlameDrawing(flame_boxes(stacks, options, narrowest_pixels / graph_width), options).draw();
}

}  // namespace perfmill

#include "core/stat/stat_file.h"

#include <absl/strings/ascii.h>

#include <map>
#include <ranges>
#include <set>

#include "core/base/text.h"
#include "core/format/event_name.h"

namespace perfmill {
namespace {

constexpr size_t longest_stat_line = 16384;
constexpr size_t most_forms = 16;

struct NumberedLine {
  size_t number;
  std::string_view text;
  bool starts_run;
};

// A spreadsheet's error, such as #DIV/0!, is none, and neither is a progress bar before a count.
bool is_comment(std::string_view line) {
  const size_t marks = std::min(line.find_first_not_of('#'), line.size());
  const char next = marks < line.size() ? line[marks] : ' ';
  return marks == 1 ? !absl::ascii_isupper(next) : marks > 1 && !absl::ascii_isdigit(next) && next != '{';
}

std::vector<NumberedLine> candidate_lines(std::string_view text) {
  text = without_byte_order_mark(text);
  std::vector<NumberedLine> lines;
  bool starts_run = false;
  for (size_t number = 1; !text.empty(); ++number) {
    std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(
        std::min(line.size() + (text.substr(line.size()).starts_with("\r\n") ? 2 : 1), text.size()));
    starts_run |= line.starts_with("# started on");
    if (is_comment(line)) continue;
    // The program's own output may stand before perf's.
    line.remove_prefix(line.size() - std::min(line.size(), longest_stat_line));
    if (!trim(line).empty()) lines.push_back({number, line, std::exchange(starts_run, false)});
  }
  return lines;
}

// A line that is refused is perf's too.
bool makes_sense(std::string_view line, std::string_view separator) {
  try {
    return parse_separated_stat_line(line, separator).has_value();
  } catch (const Error&) {
    return true;
  }
}

// The one under which the most lines make sense. Empty for JSON.
std::string_view choose_separator(std::span<const NumberedLine> lines) {
  constexpr size_t enough = 50;
  std::map<std::string_view, size_t> votes{{",", 0}, {";", 0}, {"\t", 0}, {"|", 0}};
  for (const NumberedLine& line : lines) {
    if (is_json_stat_line(line.text)) return "";
    if (const auto separator = separator_in(line.text); separator && votes.size() < most_forms)
      votes.emplace(*separator, 0);
    for (auto& [separator, count] : votes) {
      count += makes_sense(line.text, separator) ? 1 : 0;
      if (count == enough) return separator;
    }
  }
  return std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; })->first;
}

class LineParser {
 public:
  explicit LineParser(std::span<const NumberedLine> lines) : lines_(lines), parsed_(lines.size()) {}

  // One for each line. It has no event if the line is not perf's.
  std::vector<StatLine> parse() && {
    for (std::optional form = choose_separator(lines_); form && forms_.size() < most_forms;
         form = other_form())
      parse_rest(forms_.emplace_back(*form));
    for (const auto& [line, parsed] : std::views::zip(lines_, parsed_))
      for (const std::string_view separator : forms_)
        if (parsed.event.empty() && !separator.empty()) refuse_if_broken(line, separator);
    const auto is_table_heading = [](const NumberedLine& line) {
      return line.text.contains("Performance counter stats");
    };
    if (events_.empty() && std::ranges::any_of(lines_, is_table_heading))
      fail("it is perf stat's table for people; run perf stat -x or perf stat -j instead");
    if (events_.empty())
      fail(
          "it is not a recording or a stored profile, and has no counts from perf stat -x or perf stat -j "
          "(without --metric-only)");
    return std::move(parsed_);
  }

 private:
  void parse_rest(std::string_view separator) {
    std::vector<std::string> problems(lines_.size());
    for_each_index(lines_.size(), 1024, [&](size_t index) {
      const std::string_view text = lines_[index].text;
      if (!parsed_[index].event.empty() || is_json_stat_line(text) != separator.empty()) return;
      problems[index] = failure_of([&] {
                          parsed_[index] = (separator.empty() ? parse_json_stat_line(text)
                                                              : parse_separated_stat_line(text, separator))
                                               .value_or(StatLine{});
                        }).value_or("");
    });
    for (const auto& [line, parsed, problem] : std::views::zip(lines_, parsed_, problems)) {
      if (!problem.empty()) fail("line {}: {}", line.number, problem);
      if (!parsed.event.empty()) events_.insert(parsed.event);
    }
  }

  bool is_event(std::string_view name) const {
    return events_.contains(name) || attr_from_name(name).type != PERF_TYPE_RAW;
  }

  // Appended runs need not agree on one.
  std::optional<std::string_view> other_form() const {
    for (const auto& [line, parsed] : std::views::zip(lines_, parsed_)) {
      if (!parsed.event.empty()) continue;
      if (is_json_stat_line(line.text)) return "";
      const std::optional<std::string_view> separator = separator_in(line.text);
      if (separator && !std::ranges::contains(forms_, *separator) && is_perfs(line, *separator))
        return separator;
    }
    return std::nullopt;
  }

  // A program's own line may parse too, but perf's mark is not followed by one.
  bool is_perfs(const NumberedLine& line, std::string_view separator) const {
    if (line.starts_run) return makes_sense(line.text, separator);
    std::optional<StatLine> parsed;
    failure_of([&] { parsed = parse_separated_stat_line(line.text, separator); });
    return parsed && is_event(parsed->event);
  }

  // Passing over a line of perf's would silently lose its count.
  void refuse_if_broken(const NumberedLine& line, std::string_view separator) const {
    if (std::ranges::none_of(line.text, absl::ascii_isdigit)) return;
    // Any name may be an event where the file was cut, or where a running time and percentage follow.
    const bool is_likely =
        separator != " " && (&line == &lines_.back() || separator_in(line.text) == separator);
    const std::vector<std::string_view> fields = split_fields(line.text, separator);
    for (const auto& [count, unit, name] : fields | std::views::adjacent<3>) {
      const bool follows_count = unit.empty() && !count.empty() && absl::ascii_isdigit(count.back());
      if (is_event(name) ||
          (is_likely && follows_count && !name.empty() && absl::ascii_isalpha(name.front())))
        fail("line {}: it names the event {}, but is cut short or mixed with other output", line.number,
             name);
    }
  }

  std::span<const NumberedLine> lines_;
  std::vector<StatLine> parsed_;
  std::vector<std::string_view> forms_;  // separators; empty for JSON
  std::set<std::string_view> events_;
};

}  // namespace

void for_each_marked_part(std::string_view text,
                          absl::FunctionRef<void(std::span<const StatLine>, bool)> use) {
  const std::vector<NumberedLine> lines = candidate_lines(text);
  std::vector<StatLine> parsed = LineParser(lines).parse();
  // Each part's lines move up to the front, since a long file has millions.
  size_t size = 0;
  bool is_marked = false;
  for (size_t index = 0; index < lines.size(); ++index) {
    if (lines[index].starts_run)
      use(std::span(parsed).first(std::exchange(size, 0)), std::exchange(is_marked, true));
    if (!parsed[index].event.empty()) std::swap(parsed[size++], parsed[index]);
  }
  use(std::span(parsed).first(size), is_marked);
}

}  // namespace perfmill

#include "core/stat/stat_line.h"

#include <absl/strings/ascii.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "core/base/text.h"

namespace perfmill {
namespace {

constexpr std::string_view decimal_digits = "0123456789";
constexpr std::string_view json_marker = "\"counter-value\"";

bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of(decimal_digits) == std::string_view::npos;
}

// With a decimal point or a decimal comma. Never negative.
std::optional<long double> parse_decimal(std::string_view text) {
  const size_t point = std::min(text.find_first_of(".,"), text.size());
  const std::optional<uint64_t> whole = parse_number<uint64_t>(text.substr(0, point));
  if (!whole || point == text.size()) return whole;
  const std::string_view decimals = text.substr(point + 1, 18);
  if (!is_digits(text.substr(point + 1))) return std::nullopt;
  long double divisor = 1;
  for (size_t digit = 0; digit < decimals.size(); ++digit) divisor *= 10;
  return *whole + parse_number<uint64_t>(decimals).value_or(0) / divisor;
}

bool read_value(std::string_view text, StatLine& line) {
  if (text == "<not counted>") line.state = StatLine::State::not_counted;
  if (text == "<not supported>") line.state = StatLine::State::not_supported;
  const std::optional<long double> value = parse_decimal(text);
  line.value = value.value_or(0);
  return value || line.state != StatLine::State::counted;
}

std::optional<uint64_t> to_nanoseconds(std::optional<long double> seconds) {
  return seconds && *seconds >= 0 && *seconds < 1e9L
             ? std::optional(static_cast<uint64_t>(std::llround(*seconds * 1e9L)))
             : std::nullopt;
}

// "S0-D0-C1", "S0-C1", "N0" and the like.
bool read_place(std::string_view id, StatLine& line) {
  CpuPlace place;
  Aggregation aggregation = Aggregation::global;
  for (const std::string_view part : split(id, "-")) {
    const size_t letters = std::min(part.find_first_of(decimal_digits), part.size());
    const std::string_view name = part.substr(0, letters);
    const std::optional<int32_t> number = parse_number<int32_t>(part.substr(letters));
    const bool is_first = part.data() == id.data();
    if (!number || is_first != (name == "S" || name == "N")) return false;
    if (name == "S")
      std::tie(place.socket, aggregation) = std::pair(*number, Aggregation::socket);
    else if (name == "N")
      std::tie(place.node, aggregation) = std::pair(*number, Aggregation::node);
    else if (name == "D")
      std::tie(place.die, aggregation) = std::pair(*number, Aggregation::die);
    else if (name == "C")
      std::tie(place.core, aggregation) = std::pair(*number, Aggregation::core);
    // Caches and clusters are summed into their die.
    else if (name != "L" && name != "ID" && name != "CLS")
      return false;
  }
  line.aggregation = aggregation;
  line.aggregate.place = place;
  line.place_id = id;
  return !id.empty();
}

bool read_cpu(std::string_view number, StatLine& line) {
  if (!is_digits(number)) return false;
  line.aggregation = Aggregation::cpu;
  line.aggregate.cpu = parse_number<int32_t>(number).value_or(-1);
  return true;
}

// "name-tid".
bool read_thread(std::string_view id, StatLine& line) {
  const size_t dash = id.rfind('-');
  const std::optional<int32_t> tid =
      dash == std::string_view::npos ? std::nullopt : parse_number<int32_t>(id.substr(dash + 1));
  if (!tid) return false;
  line.aggregation = Aggregation::thread;
  line.aggregate.tid = Tid{*tid};
  line.comm = id.substr(0, dash);
  return true;
}

// An event with a unit is a clock, or has more than letters in its name.
bool could_be_event(std::string_view name, std::string_view unit) {
  return !name.empty() &&
         (unit.empty() || unit == "msec" || unit == "ns" || !std::ranges::all_of(name, absl::ascii_isalpha));
}

// [time] [id [CPUs]] value unit event [cgroup] [variance] running percent [metric label]
class SeparatedLine {
 public:
  SeparatedLine(std::string_view text, std::string_view separator)
      : fields_(split_fields(text, separator)), separator_(separator) {}

  std::optional<StatLine> parse() {
    read_prefix();
    refuse_thousands_separators(next_);
    if (!read_value(take_number(), line_)) return std::nullopt;
    line_.unit = take();
    line_.event = take();
    // Commas separate the terms of "cpu/event=0x3c,umask=0/" too.
    while (std::ranges::count(line_.event, '/') % 2 != 0 && next_ < fields_.size())
      line_.event.append(separator_).append(take());
    if (separator_ == " " && peek().starts_with('[')) line_.event.append(" ").append(take());
    if (line_.event.empty() || parse_decimal(line_.event) || parse_decimal(line_.unit)) return std::nullopt;
    if (!read_rest(true) && !read_rest(false)) return std::nullopt;
    return line_;
  }

 private:
  std::string_view at(size_t index) const { return index < fields_.size() ? fields_[index] : ""; }
  std::string_view peek() const { return at(next_); }
  std::string_view take() { return at(next_++); }

  bool is_at_value() const { return parse_decimal(peek()) || peek().starts_with("<not"); }

  // perf gives no value three decimals. A metric may have them, but then a label follows and not a
  // percentage.
  void refuse_thousands_separators(size_t value_index) const {
    const auto is_grouped = [&](size_t index, char mark) {
      const std::string_view number = at(index);
      return number.size() > 4 && number[number.size() - 4] == mark &&
             number.find_first_of("123456789") == 0 &&
             number.find_first_not_of(std::string(decimal_digits) + mark) == std::string_view::npos;
    };
    const std::string_view unit = at(value_index + 1);
    if (!could_be_event(at(value_index + 2), unit)) return;
    for (size_t index = value_index + 3; index < fields_.size(); ++index)
      if (parse_decimal(at(index + 1)) &&
          (is_grouped(index, ',') ||
           (is_digits(at(index)) && (is_grouped(value_index, ',') ||
                                     ((unit.empty() || unit == "ns") && is_grouped(value_index, '.'))))))
        fail("its numbers have thousands separators, as a spreadsheet adds them; give what perf stat wrote");
  }

  // With a decimal comma and -x, a number is two fields.
  std::string take_number() {
    std::string number(take());
    const bool is_split =
        separator_ == "," ? is_digits(number) && is_digits(peek()) : separator_ == " " && number == "<not";
    if (is_split) number.append(separator_).append(take());
    return number;
  }

  void read_prefix() {
    // Seconds have nine decimals, and a count never has.
    if (const size_t point = peek().find_first_of(".,"); point != std::string_view::npos &&
                                                         peek().size() - point > 3 && parse_decimal(peek()) &&
                                                         has_value_after(next_))
      line_.interval_end = to_nanoseconds(parse_decimal(take()));
    line_.is_summary = peek() == "summary";
    next_ += line_.is_summary ? 1 : 0;
    if (peek().starts_with("CPU") && read_cpu(peek().substr(3), line_)) {
      ++next_;
    } else if (read_place(peek(), line_)) {
      ++next_;
      line_.members = parse_number<uint32_t>(take()).value_or(0);
    } else if (!is_at_value()) {
      std::string id(take());
      constexpr size_t longest_comm = 16;
      while (!(read_thread(id, line_) && is_at_value()) && id.size() < longest_comm && next_ < fields_.size())
        id.append(separator_).append(take());
      if (line_.aggregation != Aggregation::thread) next_ = fields_.size();
    }
  }

  bool has_value_after(size_t index) const {
    return at(index).size() - at(index).find_first_of(".,") == 10 || parse_decimal(at(index + 1)) ||
           parse_decimal(at(index + 2));
  }

  // A spreadsheet drops the percentage's zero decimals, so that form is tried second.
  bool read_rest(bool needs_decimals) {
    for (size_t index = next_; index + 1 < fields_.size(); ++index) {
      const bool is_split = separator_ == "," && is_digits(at(index + 1)) && is_digits(at(index + 2)) &&
                            at(index + 2).size() == 2;
      const std::string percent =
          is_split ? fmt::format("{},{}", at(index + 1), at(index + 2)) : std::string(at(index + 1));
      const std::optional<uint64_t> running = parse_number<uint64_t>(at(index));
      const long double share = parse_decimal(percent).value_or(-1);
      if (!running || share < 0 || share > 100 || (needs_decimals && is_digits(percent))) continue;
      // A number before a label is the metric.
      if (const std::string_view after = at(index + (is_split ? 3 : 2));
          needs_decimals && after.find_first_not_of("0123456789.,%-") < after.size())
        continue;
      // A program's own row of five cells has no fields for a metric.
      if (index + 2 == fields_.size() && !could_be_event(line_.event, line_.unit)) continue;
      line_.running = *running;
      line_.percent_running = static_cast<double>(share);
      read_cgroup(index);
      next_ = index + (is_split ? 3 : 2);
      const std::string metric_text = take_number();
      // perf cuts a metric off at a decimal comma.
      const std::optional<long double> metric =
          percent.contains(',') && is_digits(metric_text) ? std::nullopt : parse_decimal(metric_text);
      if (metric && peek().starts_with("CPUs")) line_.cpus_utilized = static_cast<double>(*metric);
      return true;
    }
    return false;
  }

  void read_cgroup(size_t end) {
    if (end > next_ && at(end - 1).ends_with('%'))
      end -= separator_ == "," && !at(end - 1).contains('.') && end - 1 > next_ && is_digits(at(end - 2)) ? 2
                                                                                                          : 1;
    if (end == next_) return;
    line_.cgroup = fmt::to_string(fmt::join(std::span(fields_).subspan(next_, end - next_), separator_));
    if (separator_.size() == 1 && separator_.find_first_of(":-_/=") != std::string_view::npos)
      fail(
          "'{0}' may be a cgroup or part of the event '{1}{2}{0}', since the separator '{2}' also occurs in "
          "event names; use perf stat -x ';'",
          line_.cgroup, line_.event, separator_);
  }

  std::vector<std::string_view> fields_;
  std::string_view separator_;
  size_t next_ = 0;
  StatLine line_;
};

nlohmann::json parse_json(std::string text) {
  nlohmann::json json = nlohmann::json::parse(text, nullptr, false);
  if (!json.is_discarded()) return json;
  // In a locale with a decimal comma, perf prints one even here.
  for (size_t index = 1; index + 1 < text.size(); ++index)
    if (text[index] == ',' && is_digits(text.substr(index - 1, 1)) && is_digits(text.substr(index + 1, 1)))
      text[index] = '.';
  return nlohmann::json::parse(text, nullptr, false);
}

}  // namespace

bool StatLine::is_tool_event() const {
  return std::ranges::any_of(std::array{"duration_time", "user_time", "system_time"},
                             [&](const char* name) { return event.starts_with(name); });
}

std::vector<std::string_view> split_fields(std::string_view line, std::string_view separator) {
  std::vector<std::string_view> fields;
  line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
  for (size_t end = 0; end != std::string_view::npos;) {
    // A spreadsheet quotes a number that has the separator in it.
    const size_t quote = line.starts_with('"') ? line.find_first_not_of("0123456789.,%", 1) : 0;
    end = line.find(separator, quote < line.size() && line[quote] == '"' ? quote : 0);
    std::string_view& field = fields.emplace_back(trim(line.substr(0, end)));
    if (field.starts_with('"')) field.remove_prefix(1);
    if (field.ends_with('"')) field.remove_suffix(1);
    line.remove_prefix(end == std::string_view::npos ? 0 : end + separator.size());
  }
  return fields;
}

std::optional<std::string_view> separator_in(std::string_view line) {
  for (size_t point = 0; (point = line.find_first_of(".,", point + 1)) != std::string_view::npos;) {
    if (!is_digits(line.substr(point - 1, 1)) || !is_digits(line.substr(point + 1, 2))) continue;
    const std::string_view before_percent =
        line.substr(0, line.find_last_not_of(decimal_digits, point - 1) + 1);
    const std::string_view through_running =
        before_percent.substr(0, before_percent.find_last_of(decimal_digits) + 1);
    const std::string_view separator = before_percent.substr(through_running.size());
    if (!separator.empty() &&
        through_running.substr(0, through_running.find_last_not_of(decimal_digits) + 1).ends_with(separator))
      return separator;
  }
  return std::nullopt;
}

std::optional<StatLine> parse_separated_stat_line(std::string_view line, std::string_view separator) {
  return SeparatedLine(line, separator).parse();
}

bool is_json_stat_line(std::string_view text) { return text.contains(json_marker); }

std::optional<StatLine> parse_json_stat_line(std::string_view text) {
  const size_t marker = text.find(json_marker);
  if (marker == std::string_view::npos) return std::nullopt;
  // The program's own output may stand before it on the line, and a comma after it.
  const size_t start = std::min(text.rfind('{', marker), marker);
  const nlohmann::json json = parse_json(std::string(text.substr(start, text.rfind('}') + 1 - start)));
  if (!json.is_object()) fail("it is not a whole JSON object");
  const auto field = [&](const char* name) -> std::string {
    const auto found = json.find(name);
    if (found == json.end() || !(found->is_string() || found->is_number())) return "";
    if (found->is_string()) return found->get<std::string>();
    return found->is_number_float() ? fmt::format("{:.9f}", found->get<double>()) : found->dump();
  };

  if (json.contains("group")) fail("it is from perfmill stat --by; give the recording that it was made from");
  StatLine line{.unit = field("unit"), .event = field("event"), .cgroup = field("cgroup")};
  if (!read_value(field("counter-value"), line) || line.event.empty())
    fail("it has no event with a valid counter-value");
  line.interval_end = to_nanoseconds(parse_decimal(field("interval")));
  for (const char* name : {"socket", "die", "cluster", "cache", "core", "node"})
    if (json.contains(name) && !read_place(field(name), line)) fail("'{}' is not a {}", field(name), name);
  if (json.contains("cpu") && !read_cpu(field("cpu"), line)) fail("'{}' is not a CPU", field("cpu"));
  if (json.contains("thread") && !read_thread(field("thread"), line))
    fail("'{}' is not a thread", field("thread"));
  line.members = parse_number<uint32_t>(field("aggregate-number")).value_or(1);
  line.running = static_cast<uint64_t>(parse_decimal(field("event-runtime")).value_or(0));
  line.percent_running = static_cast<double>(parse_decimal(field("pcnt-running")).value_or(100));
  if (const auto metric = parse_decimal(field("metric-value"));
      metric && field("metric-unit") == "CPUs utilized")
    line.cpus_utilized = static_cast<double>(*metric);
  return line;
}

}  // namespace perfmill

#include "pipeline/cli/options.h"

#include <CLI/CLI.hpp>

namespace perfmill {
namespace {

// As from a shell variable that is not set, which must not turn the option off.
Options::Take refusing_empty(const std::string& name, const Options::Take& take) {
  return [=](const std::string& given) {
    if (given.empty()) fail("the value of {} is empty", name);
    take(given);
  };
}

}  // namespace

struct Options::Parser {
  CLI::App app;
  Take take_positional;

  CLI::Option* add(const std::string& names, const Take& take) {
    const auto take_all = [take](const CLI::results_t& results) {
      std::ranges::for_each(results, take);
      return true;
    };
    return app.add_option(names, take_all)->trigger_on_parse()->take_all();
  }
};

Options::Options(std::string command) : command_(std::move(command)), parser_(std::make_unique<Parser>()) {
  parser_->app.set_help_flag();
  parser_->app.allow_extras();
}

Options::~Options() = default;

void Options::flag(const std::string& names, const std::string& help, const std::function<void()>& on_given) {
  listed_.push_back({section_, names, "", help});
  parser_->app.add_flag_callback(names, on_given)->trigger_on_parse()->disable_flag_override();
}

void Options::value(const std::string& names, const std::string& placeholder, const std::string& help,
                    const Take& take) {
  listed_.push_back({section_, names, placeholder, help});
  parser_->add(names, refusing_empty(long_name(names), take));
}

void Options::optional_value(const std::string& names, const std::string& placeholder,
                             const std::string& help, const Take& take) {
  listed_.push_back({section_, names, '[' + placeholder + ']', help});
  parser_->add(names, take)->expected(0, 1);
}

void Options::values(const std::string& names, const std::string& placeholder, const std::string& help,
                     const Take& take) {
  listed_.push_back({section_, names, placeholder + "...", help});
  parser_->add(names, refusing_empty(long_name(names), take))->expected(1, -1)->allow_extra_args();
}

void Options::positionals(const Take& take) { parser_->take_positional = take; }

void Options::choice(const std::string& names, const std::vector<std::string>& words, const std::string& help,
                     const std::function<void(size_t)>& take) {
  value(names, fmt::to_string(fmt::join(words, "|")), help, [=](const std::string& given) {
    const auto word = std::ranges::find(words, given);
    if (word == words.end())
      fail("{} takes one of {}, not '{}'", long_name(names), fmt::join(words, ", "), given);
    take(static_cast<size_t>(word - words.begin()));
  });
}

void Options::refuse(std::initializer_list<std::string_view> options) {
  refused_.insert(refused_.end(), options.begin(), options.end());
}

std::string Options::read_list(const Path& path) {
  const std::string text = File::open(folder_ / path).read_rest();
  if (text.contains('\0')) fail("{} is not text; save it as UTF-8", path.native());
  return lists_read_[folder_ / path] = without_byte_order_mark(text);
}

bool Options::was_given(const std::string& name) const { return parser_->app.count(name) > 0; }

void Options::refuse_together(std::initializer_list<const char*> names) const {
  std::vector<std::string_view> given;
  std::ranges::copy_if(names, std::back_inserter(given), [&](const char* name) { return was_given(name); });
  if (given.size() > 1) fail("{} cannot be combined with {}", given[0], given[1]);
}

void Options::refuse_given(std::initializer_list<const char*> names, std::string_view what) const {
  for (const char* name : names)
    if (was_given(name)) fail("{} does not apply to {}", name, what);
}

void Options::refuse_section(std::string_view heading, std::string_view what) const {
  for (const Listed& option : listed_)
    if (option.section == heading) refuse_given({long_name(option.names).c_str()}, what);
}

const Options::Listed* Options::find(std::string_view name) const {
  // There may be thousands of inputs.
  if (!name.starts_with('-')) return nullptr;
  const auto found = std::ranges::find_if(
      listed_, [&](const Listed& option) { return std::ranges::contains(split(option.names, ","), name); });
  return found == listed_.end() ? nullptr : &*found;
}

// As "--sort=comm", "-nq" and "-j2" do. "-bash" may well be a name.
bool Options::looks_like_option(std::string_view word) const {
  if (word.starts_with("--") || !word.starts_with('-') || word == "-")
    return find(word.substr(0, word.find('='))) != nullptr;
  for (size_t place = 1; place < word.size(); ++place) {
    const Listed* option = find(std::string{'-', word[place]});
    if (!option) return false;
    if (!option->value.empty())
      return word.find_first_not_of("0123456789", place + 1) == std::string_view::npos;
  }
  return true;
}

// Where a shell variable is not set, CLI11 would take the next word as the value.
std::vector<std::string> Options::with_clear_values(std::span<const std::string> arguments) const {
  std::vector<std::string> words;
  for (; !arguments.empty() && arguments.front() != "--"; arguments = arguments.subspan(1)) {
    const std::string& word = arguments.front();
    const bool ends_at_equals = word.starts_with("--") && word.ends_with('=');
    const Listed* option = find(std::string_view(word).substr(0, word.size() - (ends_at_equals ? 1 : 0)));
    if (option && !option->value.empty() && ends_at_equals) {
      words.insert(words.end(), {long_name(option->names), ""});
      continue;
    }
    if (option && option->needs_value() && arguments.size() > 1 && looks_like_option(arguments[1]))
      refuse_missing_value(long_name(option->names));
    words.push_back(word);
  }
  words.append_range(arguments);
  return words;
}

void Options::refuse_missing_value(std::string_view name) const {
  fail("{} needs a value (see perfmill {} --help)", name, command_);
}

void Options::parse(std::span<const std::string> arguments, const Path& folder) {
  folder_ = folder;
  std::vector<std::string> words = with_clear_values(arguments);
  std::ranges::reverse(words);
  try {
    parser_->app.parse(words);
  } catch (const CLI::ParseError& error) {
    std::string_view problem = trim(error.what());
    // CLI11's words for that are "--jobs: 1 required  missing".
    if (problem.ends_with(" missing")) refuse_missing_value(take_until(problem, ':'));
    fail("{} (see perfmill {} --help)", problem, command_);
  }
  bool takes_options = true;
  for (const std::string& word : parser_->app.remaining()) {
    const bool is_option = takes_options && word.size() > 1 && word.starts_with('-');
    if (is_option && word == "--") {
      takes_options = false;
    } else if (!is_option && parser_->take_positional) {
      parser_->take_positional(word);
    } else {
      const std::string name = word.starts_with("--") ? word.substr(0, word.find('='))
                                                      : word.substr(0, is_option ? 2 : word.size());
      for (const std::string& names : refused_)
        if (std::ranges::contains(split(names, ","), name))
          fail("perf's option {} is not supported", long_name(names));
      fail("{} '{}' (see perfmill {} --help)", is_option ? "unknown option" : "unexpected argument", name,
           command_);
    }
  }
}

}  // namespace perfmill

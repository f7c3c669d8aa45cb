// A command's options. This is the only user of CLI11, whose header is slow to compile.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/text.h"

namespace perfmill {

// `names` is as in "-s,--sort". Options take effect in the order in which they were given, and then bare
// words.
class Options {
 public:
  using Take = std::function<void(const std::string&)>;

  struct Listed {
    std::string section;
    std::string names;
    std::string value;  // its placeholder; empty for a switch
    std::string help;
    std::vector<std::string> suggestions;  // for completing its value

    bool needs_value() const { return !value.empty() && !value.starts_with('['); }
  };

  explicit Options(std::string command);
  ~Options();

  void section(std::string heading) { section_ = std::move(heading); }

  void flag(const std::string& names, const std::string& help, const std::function<void()>& on_given);
  void flag(const std::string& names, const std::string& help, bool& target) {
    flag(names, help, [&target] { target = true; });
  }
  // "--name" and "--no-name".
  template <class Target>
  void toggle(const std::string& name, const std::string& help, Target& target) {
    flag("--" + name, help, [&target] { target = true; });
    flag("--no-" + name, "", [&target] { target = false; });
  }

  void value(const std::string& names, const std::string& placeholder, const std::string& help,
             const Take& take);
  // Without a value, `take` gets an empty string.
  void optional_value(const std::string& names, const std::string& placeholder, const std::string& help,
                      const Take& take);
  // Takes every word up to the next option.
  void values(const std::string& names, const std::string& placeholder, const std::string& help,
              const Take& take);
  void positionals(const Take& take);

  template <class Target>
  void text(const std::string& names, const std::string& placeholder, const std::string& help,
            Target& target) {
    value(names, placeholder, help, [&target](const std::string& given) { target = given; });
  }

  template <class Number>
  void number(const std::string& names, const std::string& help, Number& target, Number least, Number most) {
    value(names, "N", help, [=, &target](const std::string& given) {
      const std::optional<Number> parsed = parse_number<Number>(given);
      if (!parsed || !(*parsed >= least && *parsed <= most))
        fail("{} takes a number from {} to {}, not '{}'", long_name(names), least, most, given);
      target = *parsed;
    });
  }

  // The index of the word that was given.
  void choice(const std::string& names, const std::vector<std::string>& words, const std::string& help,
              const std::function<void(size_t)>& take);
  template <class Enum>
    requires std::is_enum_v<Enum>
  void choice(const std::string& names, const std::vector<std::string>& words, const std::string& help,
              Enum& target) {
    choice(names, words, help, [&target](size_t index) { target = static_cast<Enum>(index); });
  }

  // Values of the option that was added last, if it also takes others.
  void suggest(std::vector<std::string> words) { listed_.back().suggestions = std::move(words); }

  // perf's options that perfmill does not have. They are refused by name.
  void refuse(std::initializer_list<std::string_view> options);

  // A list that an option names by a relative path is looked for in `folder`.
  void parse(std::span<const std::string> arguments, const Path& folder = {});
  // The text of such a list, for a `Take`.
  std::string read_list(const Path& path);
  // Their texts, by path.
  const std::map<Path, std::string>& lists_read() const { return lists_read_; }

  bool was_given(const std::string& name) const;
  // For options that would do nothing to `what`.
  void refuse_given(std::initializer_list<const char*> names, std::string_view what) const;
  void refuse_section(std::string_view heading, std::string_view what) const;
  // For options of which one would override the others.
  void refuse_together(std::initializer_list<const char*> names) const;

  const std::vector<Listed>& listed() const { return listed_; }

 private:
  struct Parser;

  static std::string long_name(const std::string& names) { return names.substr(names.rfind(',') + 1); }
  const Listed* find(std::string_view name) const;
  bool looks_like_option(std::string_view word) const;
  std::vector<std::string> with_clear_values(std::span<const std::string> arguments) const;
  [[noreturn]] void refuse_missing_value(std::string_view name) const;

  std::string command_;
  std::string section_ = "Options";
  std::unique_ptr<Parser> parser_;
  std::vector<Listed> listed_;
  std::vector<std::string> refused_;
  Path folder_;
  std::map<Path, std::string> lists_read_;
};

}  // namespace perfmill

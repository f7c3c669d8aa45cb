#include "stages/views/jit_names.h"

#include <algorithm>

#include "core/base/text.h"

namespace perfmill {
namespace {

// The path is the rest of `name` after `separator`.
std::string without_folder(std::string_view name, char separator) {
  const size_t path = name.rfind(name.contains(" file:") ? " file:" : std::string{separator, '/'});
  return path == std::string_view::npos ? std::string(name)
                                        : fmt::format("{}{}", name.substr(0, path + 1), base_name(name));
}

std::string_view without_final_number(std::string_view name, char separator) {
  const size_t last = name.rfind(separator);
  return last != std::string_view::npos && parse_number<uint32_t>(name.substr(last + 1))
             ? name.substr(0, last)
             : name;
}

// "*parse /src/app.js:12:15". An "o" before the tier marks code that took over from a running loop.
std::string lasting_v8_name(std::string_view name) {
  if (name.starts_with("o*") || name.starts_with("o+")) name.remove_prefix(1);
  name.remove_prefix(std::min(name.find_first_not_of("~^+*'"), name.size()));
  // WebAssembly has its tier at the end.
  for (const std::string_view tier : {"-liftoff", "-turbofan"})
    if (name.ends_with(tier)) return std::string(name.substr(0, name.size() - tier.size()));
  // Only its place tells an anonymous function from the others.
  if (!name.starts_with(' ')) name = without_final_number(without_final_number(name, ':'), ':');
  return without_folder(name, ' ');
}

}  // namespace

std::string lasting_jit_name(std::string_view name) {
  for (const std::string_view kind : {"JS:", "LazyCompile:", "Eval:", "Script:"})
    if (name.starts_with(kind)) return std::string(kind) + lasting_v8_name(name.substr(kind.size()));
  if (name.starts_with("py::")) return without_folder(name, ':');
  const auto without_line = [](std::string_view text, char separator) {
    const bool is_anonymous = text.starts_with("[JIT] block ") || text.contains("{closure");
    return is_anonymous ? text : without_final_number(text, separator);
  };
  // Ruby: "[JIT] parse@/src/app.rb:12".
  if (name.starts_with("[JIT] ")) return without_folder(without_line(name, ':'), '@');
  // PHP: "TRACE-1$parse$12".
  if (name.starts_with("TRACE-") && name.contains('$'))
    return "TRACE" + without_folder(without_line(name.substr(name.find('$')), '$'), '$');
  // Julia numbers its functions as it compiles them.
  for (const std::string_view kind : {"julia_", "jfptr_", "japi1_", "japi3_"})
    if (name.starts_with(kind)) return std::string(without_final_number(name, '_'));
  // .NET: "void [app] Program::Main()[QuickJitted]".
  const size_t tier = name.rfind(")[");
  return std::string(tier != std::string_view::npos && name.ends_with(']') ? name.substr(0, tier + 1) : name);
}

}  // namespace perfmill

#include "stages/views/junit.h"

#include <algorithm>
#include <pugixml.hpp>
#include <sstream>

#include "core/base/text.h"

namespace perfmill {

std::string junit_xml(std::string_view suite_name, std::span<const JunitCase> cases) {
  pugi::xml_document document;
  pugi::xml_node suite = document.append_child("testsuites").append_child("testsuite");
  // XML cannot hold control characters, even escaped.
  const auto set = [](pugi::xml_node node, const char* name, std::string_view text) {
    node.append_attribute(name) = printable(text).c_str();
  };
  set(suite, "name", suite_name);
  suite.append_attribute("tests") = cases.size();
  for (const auto& [name, outcome] : {std::pair("failures", JunitCase::Outcome::failure),
                                      {"errors", JunitCase::Outcome::error},
                                      {"skipped", JunitCase::Outcome::skipped}})
    suite.append_attribute(name) = std::ranges::count(cases, outcome, &JunitCase::outcome);
  for (const JunitCase& each : cases) {
    pugi::xml_node node = suite.append_child("testcase");
    set(node, "classname", each.group);
    set(node, "name", each.name);
    if (each.outcome != JunitCase::Outcome::passed) {
      set(node.append_child(std::array{"", "failure", "error", "skipped"}[raw(each.outcome)]), "message",
          each.message);
    } else if (!each.message.empty()) {
      node.append_child("system-out").text() = printable(each.message).c_str();
    }
  }
  std::ostringstream text;
  document.save(text, "  ");
  return text.str();
}

}  // namespace perfmill

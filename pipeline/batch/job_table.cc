#include "pipeline/batch/job_table.h"

#include <cstdlib>

#include "core/base/text.h"

namespace perfmill {
namespace {

// "${NAME}" is a variable, and "$${" stands for a plain "${".
std::string expand(std::string_view text, JobSource& source) {
  std::string expanded;
  for (size_t start = 0; (start = text.find("${")) != std::string_view::npos;) {
    const bool is_escaped = start > 0 && text[start - 1] == '$';
    expanded += text.substr(0, start);
    text.remove_prefix(start + 2);
    if (is_escaped) {
      expanded += '{';
      continue;
    }
    if (!text.contains('}')) fail("'${{' has no closing brace");
    const std::string name(take_until(text, '}'));
    source.used.insert(name);
    const char* in_environment = std::getenv(name.c_str());
    if (!source.variables.contains(name) && !in_environment && !source.defaults.contains(name))
      fail("the variable {} is not set", name);
    expanded += source.variables.contains(name)
                    ? source.variables.at(name)
                    : (in_environment ? in_environment : source.defaults.at(name));
  }
  return expanded.append(text);
}

}  // namespace

void JobTable::fail_at(const toml::source_region& place, std::string_view message) const {
  fail("{}:{}: {}", source_.file.native(), std::max<size_t>(place.begin.line, 1), message);
}

const toml::source_region& JobTable::place_of(std::string_view key) const {
  return has(key) ? table_.get(key)->source() : table_.source();
}

void JobTable::blaming(const toml::source_region& place, const std::function<void()>& work) const {
  try {
    work();
  } catch (const Error& error) {
    fail_at(place, error.what());
  }
}

void JobTable::allow_only(std::initializer_list<std::string_view> keys) const {
  for (const auto& [key, value] : table_)
    if (!std::ranges::contains(keys, key.str()))
      fail_at(key.source(),
              fmt::format("unknown key '{}'; the keys here are {}", key.str(), fmt::join(keys, ", ")));
}

std::string JobTable::text_of(const toml::node& node, std::string_view key) const {
  if (!node.is_string()) fail_at(node.source(), fmt::format("'{}' takes text in quotes", key));
  std::string text;
  blaming(node.source(), [&] { text = expand(node.as_string()->get(), source_); });
  return text;
}

std::optional<std::string> JobTable::text(std::string_view key) {
  return has(key) ? std::optional(text_of(*table_.get(key), key)) : std::nullopt;
}

std::string JobTable::required_text(std::string_view key) {
  std::string value = text(key).value_or("");
  if (value.empty()) fail_on(key, "'{}' is missing or empty", key);
  return value;
}

std::optional<std::string> JobTable::number(std::string_view key) {
  const toml::node* node = table_.get(key);
  if (!node) return std::nullopt;
  if (!node->is_number()) fail_at(node->source(), fmt::format("'{}' takes a number", key));
  return node->is_integer() ? fmt::to_string(node->as_integer()->get())
                            : fmt::to_string(node->as_floating_point()->get());
}

size_t JobTable::count(std::string_view key, size_t otherwise, size_t least) {
  const std::optional<std::string> digits = number(key);
  const size_t value = digits ? parse_number<uint32_t>(*digits).value_or(0) : otherwise;
  if (value < least) fail_on(key, "'{}' takes a whole number from {}", key, least);
  return value;
}

bool JobTable::truth(std::string_view key, bool otherwise) {
  const toml::node* node = table_.get(key);
  if (node && !node->is_boolean()) fail_at(node->source(), fmt::format("'{}' takes true or false", key));
  return node ? node->as_boolean()->get() : otherwise;
}

void JobTable::each_text(std::string_view key, const std::function<void(const std::string&)>& use) {
  const auto use_node = [&](const toml::node& node) {
    const std::string value = text_of(node, key);
    blaming(node.source(), [&] { use(value); });
  };
  if (const toml::node* node = table_.get(key); node && node->is_array()) {
    for (const toml::node& item : *node->as_array()) use_node(item);
  } else if (node) {
    use_node(*node);
  }
}

std::vector<std::string> JobTable::texts(std::string_view key) {
  std::vector<std::string> values;
  each_text(key, [&](const std::string& value) { values.push_back(value); });
  return values;
}

Labels JobTable::text_table(std::string_view key) {
  Labels labels;
  table(key, [&](JobTable& inner) {
    for (const auto& [name, value] : inner.table_)
      labels[std::string(name.str())] = text_of(value, name.str());
  });
  return labels;
}

void JobTable::table(std::string_view key, const std::function<void(JobTable&)>& read) {
  const toml::node* node = table_.get(key);
  if (!node) return;
  if (!node->is_table()) fail_at(node->source(), fmt::format("'{}' takes a table", key));
  JobTable inner(source_, *node->as_table());
  read(inner);
}

void JobTable::each_table(std::string_view key, const std::function<void(JobTable&)>& read) {
  const toml::node* node = table_.get(key);
  if (!node) return;
  if (!node->is_array_of_tables())
    fail_at(node->source(), fmt::format("'{0}' takes tables, each headed [[{0}]]", key));
  for (const toml::node& item : *node->as_array()) {
    JobTable inner(source_, *item.as_table());
    read(inner);
  }
}

}  // namespace perfmill

// The forms that options' values take. Each refuses any other text.
#pragma once

#include <string>
#include <vector>

namespace perfmill {

// "8G", "512M" or bytes.
uint64_t parse_size(const std::string& text);
// "100ms", "2s" or nanoseconds.
uint64_t parse_nanoseconds(const std::string& text);
std::vector<std::string> parse_list(const std::string& text);
// A list in which a space may follow a comma. Inside brackets, such a comma is part of the name.
std::vector<std::string> parse_names(const std::string& text);
// "KEY=VALUE".
std::pair<std::string, std::string> parse_assignment(std::string_view option, const std::string& text);

}  // namespace perfmill

#pragma once

#include "stages/views/named_stacks.h"

namespace perfmill {

// Functions by name and binary, with the calls between the heaviest: the JSON members "omitted" and
// "functions" of an HTML report.
std::string function_list_json(const Selection& rows, const NamedStacks& stacks,
                               const std::vector<bool>& events);

}  // namespace perfmill

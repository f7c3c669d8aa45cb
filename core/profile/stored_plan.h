// What a stored profile keeps, and what a query may ask of it.
#pragma once

#include <set>

#include "core/profile/plan.h"

namespace perfmill {

// What is stored unless `merge --keep` asks for more.
Plan default_stored_plan();
std::set<std::string_view> keep_words();
// Adds what one word of --keep names. Refuses an unknown word, and lists the valid ones.
void keep_more(std::string_view word, Plan& plan);

// What a profile that was stored with `kept` would lose if it were stored again with `next`, as options of
// merge.
std::vector<std::string> lost_options(const Plan& kept, const Plan& next);

// Refuses, by name, whatever `wanted` needs that `kept` lacks.
void check_stored_plan(const Plan& kept, const Plan& wanted);

}  // namespace perfmill

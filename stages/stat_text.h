// Reads what `perf stat -x` and `perf stat -j` print.
#pragma once

#include "core/profile/profile.h"

namespace perfmill {

// False for binary data.
bool could_be_stat_text(Bytes bytes);

// One input for each run in the text. Lines that are not perf's are passed over; a line of perf's
// that can be read in two ways is refused, with its number.
Profile read_stat_text(std::string_view text, const Plan& plan,
                       const std::shared_ptr<Dictionary>& dictionary);

}  // namespace perfmill

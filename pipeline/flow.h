#pragma once

#include "pipeline/session.h"

namespace perfmill {

// Runs one recording through the flow graph. Every recording takes this path.
Profile read_recording(Recording& recording, const Plan& plan, Session& session,
                       const std::shared_ptr<Dictionary>& dictionary);

}  // namespace perfmill

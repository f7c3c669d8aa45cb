#pragma once

#include "pipeline/input.h"
#include "pipeline/session.h"

namespace perfmill {

// Reads one input of any kind, and closes it. A profile that will not be added to others may have a
// `dictionary` of its own, with the session's names, so that its frames are freed with it.
Profile analyze(Input& input, const Plan& plan, Session& session,
                const std::shared_ptr<Dictionary>& dictionary = nullptr);

// Reads the inputs and adds them together. `adjust` sees each one's profile first, in order.
Profile analyze(std::span<Input> inputs, const Plan& plan, Session& session,
                const std::function<void(size_t, Profile&)>& adjust = {},
                const std::shared_ptr<Dictionary>& dictionary = nullptr);

// Of all the inputs together. `inspect` sees each while it is open, in order.
InputTraits traits_of(std::span<Input> inputs, const Session& session,
                      const std::function<void(Input&)>& inspect);

// An `adjust` that stops the inputs' events from being added together.
void keep_apart(size_t index, Profile& profile);

// Runs `read` for each input, several side by side where they fit in the session's memory budget,
// and then `use` for each, in order. Errors are raised in order too, so that none depends on timing.
void for_each_input(std::span<Input> inputs, const Session& session, absl::FunctionRef<void(size_t)> read,
                    absl::FunctionRef<void(size_t)> use);

}  // namespace perfmill

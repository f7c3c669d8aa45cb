#include "pipeline/cli/input_list.h"

namespace perfmill {

// perf would read the pipe, and so hangs under ssh or CI, where it stays open and empty.
std::vector<Input> InputList::inputs(Run& run) const {
  if (paths_.empty() && run.has_piped_input)
    run.warn("reading perf.data, not the pipe on standard input; -i - reads that");
  return run.inputs(paths());
}

void InputList::add_option(Options& options) {
  options.value("-i,--input", "FILE",
                "a recording, its directory, a stored profile, or - for stdin; several are added up "
                "(default: perf.data)",
                [this](const std::string& path) { add(path); });
}

}  // namespace perfmill

#include <unistd.h>

#include <future>

#include "pipeline/cli/command_line.h"
#include "pipeline/cli/process_setup.h"

int main(int argc, char** argv) {
  using namespace perfmill;
  set_up_process();
  StreamOutput out(File(STDOUT_FILENO, "standard output"));
  StreamOutput errors(File(STDERR_FILENO, "standard error"));
  Commentary messages(errors);
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  std::error_code ignored;
  const Console console{out, messages, [](ExitStatus status) { _exit(raw(status)); },
                        is_fifo(Path("/dev/stdin"), ignored)};
  // This thread's heap was made before set_up_process() could ask for large pages, so another does the work.
  return raw(std::async(std::launch::async, [&] { return run_program(arguments, console); }).get());
}

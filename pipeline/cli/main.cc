#include <unistd.h>

#include "pipeline/cli/command_line.h"
#include "pipeline/cli/process_setup.h"

int main(int argc, char** argv) {
  using namespace perfmill;
  set_up_process();
  StreamOutput out(File(STDOUT_FILENO, "standard output"));
  StreamOutput messages(File(STDERR_FILENO, "standard error"));
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  return raw(run_program(arguments, {out, messages, [](ExitStatus status) { _exit(raw(status)); }}));
}

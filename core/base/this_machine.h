#pragma once

#include <sys/utsname.h>

namespace perfmill {

inline utsname this_machine() {
  utsname machine{};
  uname(&machine);
  return machine;
}

}  // namespace perfmill

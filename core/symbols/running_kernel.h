#pragma once

#include "core/symbols/dso_spec.h"
#include "core/symbols/elf_file.h"

namespace perfmill {

// Whether this machine runs the kernel of `spec`, as far as the recording tells.
bool is_running_kernel(const DsoSpec& spec);
std::string running_kernel_build_id();
std::shared_ptr<ElfFile> own_vdso();

}  // namespace perfmill

#include "core/symbols/running_kernel.h"

#include <link.h>
#include <sys/auxv.h>

#include "core/base/this_machine.h"
#include "core/format/cursor.h"

namespace perfmill {
namespace {

std::string build_id_in_notes(Bytes notes) {
  for (Cursor in(notes); in.remaining() > 0;) {
    const uint64_t name_size = in.read<uint32_t>();
    const uint64_t size = in.read<uint32_t>();
    const auto type = in.read<uint32_t>();
    const std::string_view name = in.take_text((name_size + 3) / 4 * 4);
    const Bytes content = in.take((size + 3) / 4 * 4).substr(0, size);
    if (in.ok() && type == NT_GNU_BUILD_ID && name == "GNU") return std::string(content);
  }
  return {};
}

}  // namespace

std::string running_kernel_build_id() {
  return build_id_in_notes(read_if_possible("/sys/kernel/notes").value_or(""));
}

bool is_running_kernel(const DsoSpec& spec) {
  if (spec.guest) return false;
  if (!spec.kernel_build_id.empty()) return build_ids_match(spec.kernel_build_id, running_kernel_build_id());
  return spec.kernel_release == this_machine().release;
}

std::shared_ptr<ElfFile> own_vdso() {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel passes the address as a number
  const auto* header = reinterpret_cast<const ElfW(Ehdr)*>(getauxval(AT_SYSINFO_EHDR));
  if (!header) return nullptr;
  const size_t size = header->e_shoff + size_t{header->e_shnum} * header->e_shentsize;
  return ElfFile::from_image(std::string(reinterpret_cast<const char*>(header), size));
}

}  // namespace perfmill

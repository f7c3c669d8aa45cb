#include "stages/machines.h"

#include "core/base/text.h"
#include "core/symbols/symbol_lists.h"

namespace perfmill {
namespace {

constexpr Pid default_guest{0};

}  // namespace

Machines::Machines(size_t partition_count, DsoLease& dsos, StringTable& strings)
    : host(partition_count, versions_) {
  host.rename(Pid{0}, Tid{0}, strings.intern("swapper"), false, {});
  const SymbolOptions& options = dsos.options();
  if (options.wants_guests()) add_guest(default_guest, options.guest_modules, partition_count, dsos, strings);
  if (options.guest_mount.empty()) return;
  for (const auto& entry : std::filesystem::directory_iterator(options.guest_mount))
    if (const auto pid = parse_number<int32_t>(entry.path().filename().native()); pid && *pid > 0)
      add_guest(Pid{*pid}, entry.path() / "proc/modules", partition_count, dsos, strings);
}

// A recording need not describe a guest's kernel, so it starts with what its own files say.
void Machines::add_guest(Pid pid, const Path& modules, size_t partition_count, DsoLease& dsos,
                         StringTable& strings) {
  Machine& machine = guests_.try_emplace(pid, partition_count, versions_).first->second;
  if (pid != default_guest)
    machine.rename(pid, main_thread_of(pid), strings.intern(fmt::format("[guest/{}]", raw(pid))), false, {});
  machine.publish();
  Dso& kernel = dsos.get({.kind = DsoKind::kernel,
                          .name = guest_kernel_name(pid),
                          .path = guest_kernel_name(pid),
                          .guest = pid});
  machine.add_kernel_map({.end = Address{UINT64_MAX}, .dso = &kernel}, {});

  const std::optional<File> list = File::open_if_regular(modules);
  const std::string text = list ? list->read_rest() : "";
  for (const ListedModule& module : parse_module_list(text)) {
    const std::string name = fmt::format("[{}]", module.name);
    Dso& dso =
        dsos.get({.kind = DsoKind::module, .name = name, .path = name, .start = module.start, .guest = pid});
    machine.add_kernel_map({module.start, end_of(module.start, module.size), {}, &dso}, {});
  }
}

void Machines::add_kernel_tail(const Map& kernel, Moment moment) {
  constexpr uint64_t largest_image = uint64_t{256} << 20;
  const uint64_t limit = raw(end_of(kernel.end, largest_image));
  Address end = kernel.end;
  while (raw(end) < limit) {
    Extent extent;
    const Map* other = host.kernel().newest()->find(end, MapVersion::Reach::since_exec, extent);
    if (other && !other->only_where_named) break;
    end = Address{std::min(raw(extent.last), limit - 1) + 1};
  }
  host.add_kernel_map({kernel.end, end, kernel.offset_of(kernel.end), kernel.dso, 0, true}, moment);
}

// A module's recorded size includes data that lies elsewhere, so a program may well be inside its map.
void Machines::remove_kernel_symbol(Address start, Moment moment) {
  const MapVersion* maps = host.kernel().newest();
  Extent extent;
  const Map* existing = maps ? maps->find(start, MapVersion::Reach::since_exec, extent) : nullptr;
  if (existing && existing->dso->spec().kind == DsoKind::ksymbol)
    host.add_kernel_map({existing->start, existing->end}, moment);
}

std::pair<const Pid, Machine>* Machines::guest(Pid pid) {
  auto found = guests_.find(pid);
  if (found == guests_.end()) found = guests_.find(default_guest);
  return found == guests_.end() ? nullptr : &*found;
}

std::string guest_kernel_name(Pid guest) {
  return guest == default_guest ? "[guest.kernel.kallsyms]"
                                : fmt::format("[guest.kernel.kallsyms.{}]", raw(guest));
}

}  // namespace perfmill

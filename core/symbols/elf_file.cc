#include "core/symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <lzma.h>
#include <zlib.h>

#include "core/format/record.h"

namespace perfmill {
namespace {

constexpr size_t max_mini_debug_info = size_t{256} << 20;

std::string unpack_xz(Bytes packed) {
  std::string image;
  for (size_t size = 8 * packed.size() + 4096; image.size() < max_mini_debug_info; size *= 2) {
    image.resize(std::min(size, max_mini_debug_info));
    uint64_t memory_limit = max_mini_debug_info;
    size_t read = 0;
    size_t written = 0;
    const lzma_ret status = lzma_stream_buffer_decode(
        &memory_limit, 0, nullptr, reinterpret_cast<const uint8_t*>(packed.data()), &read, packed.size(),
        reinterpret_cast<uint8_t*>(image.data()), &written, image.size());
    if (status != LZMA_BUF_ERROR) return image.substr(0, status == LZMA_OK ? written : 0);
  }
  return {};
}

}  // namespace

bool build_ids_match(Bytes recorded, Bytes found) {
  if (recorded == found || recorded == found.substr(0, max_build_id_size)) return true;
  return !found.empty() && recorded.starts_with(found) &&
         recorded.find_first_not_of('\0', found.size()) == Bytes::npos;
}

Bytes ElfSection::bytes() const {
  const Elf_Data* raw_data = handle ? elf_rawdata(handle, nullptr) : nullptr;
  return raw_data && raw_data->d_buf ? Bytes(static_cast<const char*>(raw_data->d_buf), raw_data->d_size)
                                     : Bytes();
}

std::shared_ptr<ElfFile> ElfFile::open(const Path& path) {
  return open_with(path, [](const File& file) {
    // A process may have only some 65,000 mappings, and perf inject --jit writes a file for each function.
    constexpr off_t worth_a_mapping = 64 << 10;
    // Private, since libelf rewrites the header of a section that it decompresses.
    return elf_begin(file.descriptor(),
                     file.status().st_size < worth_a_mapping ? ELF_C_READ : ELF_C_READ_MMAP_PRIVATE, nullptr);
  });
}

std::shared_ptr<ElfFile> ElfFile::open_unpacking(const Path& path) {
  return open_with(path, [](const File& file) { return dwelf_elf_begin(file.descriptor()); });
}

std::shared_ptr<ElfFile> ElfFile::open_with(const Path& path, Elf* (*begin)(const File&)) {
  const std::optional<File> file = File::open_if_regular(path);
  if (!file) return nullptr;
  elf_version(EV_CURRENT);
  std::shared_ptr<ElfFile> elf(new ElfFile);
  elf->path_ = path;
  elf->elf_ = begin(*file);
  if (!elf_rawfile(elf->elf_, nullptr)) return nullptr;
  elf_cntl(elf->elf_, ELF_C_FDDONE);
  return elf->read_headers() ? elf : nullptr;
}

std::shared_ptr<ElfFile> ElfFile::from_image(std::string image) {
  elf_version(EV_CURRENT);
  std::shared_ptr<ElfFile> elf(new ElfFile);
  elf->image_ = std::move(image);
  elf->elf_ = elf_memory(elf->image_.data(), elf->image_.size());
  return elf->elf_ && elf->read_headers() ? elf : nullptr;
}

bool ElfFile::read_headers() {
  size_t names = 0;
  size_t segment_count = 0;
  if (!gelf_getehdr(elf_, &header_) || elf_getshdrstrndx(elf_, &names) != 0 ||
      elf_getphdrnum(elf_, &segment_count) != 0)
    return false;
  sections_.emplace_back();
  for (Elf_Scn* handle = elf_nextscn(elf_, nullptr); handle; handle = elf_nextscn(elf_, handle)) {
    ElfSection& section = sections_.emplace_back(ElfSection{.handle = handle});
    if (!gelf_getshdr(handle, &section.header)) return false;
    if (const char* name = elf_strptr(elf_, names, section.header.sh_name)) section.name = name;
  }
  for (size_t index = 0; index < segment_count; ++index)
    if (GElf_Phdr segment; gelf_getphdr(elf_, static_cast<int>(index), &segment) && segment.p_type == PT_LOAD)
      segments_.push_back(segment);
  const auto lacks_its_code = [](const GElf_Phdr& each) {
    return (each.p_flags & PF_X) != 0 && each.p_filesz < each.p_memsz;
  };
  if (!section(".text") && std::ranges::any_of(segments_, lacks_its_code)) restore_segments();
  return true;
}

// A debug file's segments have lost their offsets. Linkers give each the first that agrees with its address.
void ElfFile::restore_segments() {
  uint64_t end = 0;
  for (GElf_Phdr& segment : segments_) {
    segment.p_offset = end + (segment.p_vaddr - end) % std::max<uint64_t>(segment.p_align, 1);
    segment.p_filesz = segment.p_memsz;
    end = segment.p_offset + segment.p_filesz;
  }
}

ElfSection ElfFile::section(std::string_view name) const {
  for (const ElfSection& section : sections_)
    if (section.name == name && section.header.sh_type != SHT_NOBITS) return section;
  return {};
}

ElfSection ElfFile::debug_section(const std::string& name) const {
  const ElfSection plain = section(".debug_" + name);
  return plain ? plain : section(".zdebug_" + name);
}

std::string ElfFile::build_id() const {
  const void* id = nullptr;
  const ssize_t size = dwelf_elf_gnu_build_id(elf_, &id);
  return size > 0 ? std::string(static_cast<const char*>(id), static_cast<size_t>(size)) : "";
}

ElfFile::DebugLink ElfFile::debug_link() const {
  GElf_Word checksum = 0;
  const char* name = dwelf_elf_gnu_debuglink(elf_, &checksum);
  return name ? DebugLink{name, checksum} : DebugLink{};
}

Bytes ElfFile::bytes() const {
  size_t size = 0;
  const char* start = elf_rawfile(elf_, &size);
  return {start, size};
}

uint32_t ElfFile::checksum() const {
  return static_cast<uint32_t>(crc32_z(0, reinterpret_cast<const Bytef*>(bytes().data()), bytes().size()));
}

std::shared_ptr<ElfFile> ElfFile::mini_debug_info() const {
  const Bytes packed = section(".gnu_debugdata").bytes();
  return packed.empty() ? nullptr : from_image(unpack_xz(packed));
}

std::optional<FileOffset> ElfFile::offset_of(ElfAddress address) const {
  for (const GElf_Phdr& segment : segments_)
    if (raw(address) - segment.p_vaddr < std::max(segment.p_memsz, segment.p_filesz))
      return FileOffset{raw(address) - segment.p_vaddr + segment.p_offset};
  return std::nullopt;
}

std::optional<ElfAddress> ElfFile::address_of(FileOffset offset) const {
  for (const GElf_Phdr& segment : segments_)
    if (raw(offset) - segment.p_offset < segment.p_filesz)
      return ElfAddress{raw(offset) - segment.p_offset + segment.p_vaddr};
  return std::nullopt;
}

}  // namespace perfmill

#pragma once

#include <gelf.h>

#include <bit>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "core/base/file.h"

namespace perfmill {

struct ElfSection {
  Elf_Scn* handle = nullptr;
  GElf_Shdr header{};
  std::string_view name;

  Elf_Data* data() const { return elf_getdata(handle, nullptr); }
  Bytes bytes() const;
  explicit operator bool() const { return handle != nullptr; }
};

// The recorded id is at most 20 bytes, and old recordings pad shorter ones with zeros.
bool build_ids_match(Bytes recorded, Bytes found);

class ElfFile {
 public:
  // Null unless it is a regular file, or an image, in ELF format.
  static std::shared_ptr<ElfFile> open(const Path& path);
  // It may also be compressed whole, as kernel modules are.
  static std::shared_ptr<ElfFile> open_unpacking(const Path& path);
  static std::shared_ptr<ElfFile> from_image(std::string image);

  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;
  ~ElfFile() { elf_end(elf_); }

  // Empty for an image.
  const Path& path() const { return path_; }
  Bytes bytes() const;
  Elf* handle() const { return elf_; }
  // Hold it to set up a libdw handle, which makes libelf load sections.
  std::mutex& setup_mutex() { return setup_mutex_; }
  const GElf_Ehdr& header() const { return header_; }
  std::endian order() const {
    return header_.e_ident[EI_DATA] == ELFDATA2MSB ? std::endian::big : std::endian::little;
  }

  const std::vector<ElfSection>& sections() const { return sections_; }
  // False if there is none, or if a debug file keeps only its header.
  ElfSection section(std::string_view name) const;
  // "line" is .debug_line or .zdebug_line.
  ElfSection debug_section(const std::string& name) const;
  ElfSection section_at(size_t index) const {
    return index < sections_.size() ? sections_[index] : ElfSection{};
  }

  // The table of sections comes last, and so is lost first.
  bool is_cut_short() const { return header_.e_shoff != 0 && !section_at(1); }

  std::string build_id() const;
  struct DebugLink {
    std::string name;
    std::optional<uint32_t> checksum;
  };
  DebugLink debug_link() const;
  // Of the whole file, as a link to it has.
  uint32_t checksum() const;
  // The symbols that Fedora and others keep xz-compressed inside a stripped binary.
  std::shared_ptr<ElfFile> mini_debug_info() const;

  // Both go by the loaded segments.
  std::optional<FileOffset> offset_of(ElfAddress address) const;
  std::optional<ElfAddress> address_of(FileOffset offset) const;

 private:
  ElfFile() = default;
  static std::shared_ptr<ElfFile> open_with(const Path& path, Elf* (*begin)(const File&));
  bool read_headers();
  void restore_segments();

  Path path_;
  std::string image_;
  std::mutex setup_mutex_;
  Elf* elf_ = nullptr;
  GElf_Ehdr header_{};
  std::vector<ElfSection> sections_;
  std::vector<GElf_Phdr> segments_;
};

}  // namespace perfmill

// Reads the ELF image of a module of GPU code.
#pragma once
#include <elf.h>
#include <string.h>

namespace tidemark::cuda {

template <class T>
struct Span {
  const T* items;
  size_t size;
  const T* begin() const { return items; }
  const T* end() const { return items + size; }
};

// Whatever lies outside the image is empty.
class Elf {
 public:
  Elf(const char* image, size_t bytes) : image_(image), bytes_(bytes) {
    if (image == nullptr || bytes < sizeof(Elf64_Ehdr) || memcmp(image, ELFMAG "\2", SELFMAG + 1) != 0) return;
    const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(image);
    sections = spanAt<Elf64_Shdr>(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
    sectionNames_ = contents<char>(header.e_shstrndx);
  }

  template <class T>
  Span<T> contents(size_t section) const {
    if (section >= sections.size) return {};
    return spanAt<T>(sections.items[section].sh_offset, sections.items[section].sh_size);
  }

  // 0 if there is none.
  size_t find(const char* name) const {
    for (size_t index = 1; index < sections.size; index++) {
      const size_t at = sections.items[index].sh_name;
      if (at < sectionNames_.size && strncmp(sectionNames_.items + at, name, sectionNames_.size - at) == 0)
        return index;
    }
    return 0;
  }

  bool isCode(size_t section) const {
    return section < sections.size && (sections.items[section].sh_flags & SHF_EXECINSTR) != 0;
  }

  Span<Elf64_Shdr> sections{};

 private:
  template <class T>
  Span<T> spanAt(uint64_t offset, uint64_t bytes) const {
    if (offset > bytes_ || bytes > bytes_ - offset) return {};
    return {reinterpret_cast<const T*>(image_ + offset), bytes / sizeof(T)};
  }

  const char* image_;
  size_t bytes_;
  Span<char> sectionNames_{};
};

}  // namespace tidemark::cuda

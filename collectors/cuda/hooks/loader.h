// Walks the modules that the dynamic loader has loaded, at moments when that is safe.
#pragma once
#include <dlfcn.h>

#include "core/loader/loaded_file.h"

namespace tidemark::cuda {

// Calls `visit(name, slot)` for each function that a file takes from another.
template <class Visit>
void forEachImport(const LoadedFile& file, Visit visit) {
  const auto* symbols = file.dynamicTable<const Elf64_Sym>(DT_SYMTAB);
  const char* names = file.dynamicTable<const char>(DT_STRTAB);
  const auto visitTable = [&](int64_t tableTag, int64_t sizeTag) {
    const auto* relocations = file.dynamicTable<const Elf64_Rela>(tableTag);
    const size_t count = relocations != nullptr ? file.dynamicValue(sizeTag) / sizeof *relocations : 0;
    for (size_t i = 0; i < count; i++) {
      const unsigned type = ELF64_R_TYPE(relocations[i].r_info);
      if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) continue;
      const Elf64_Sym& symbol = symbols[ELF64_R_SYM(relocations[i].r_info)];
      if (symbol.st_shndx != SHN_UNDEF || ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT) continue;
      visit(names + symbol.st_name, reinterpret_cast<void**>(file.map()->l_addr + relocations[i].r_offset));
    }
  };
  visitTable(DT_JMPREL, DT_PLTRELSZ);
  visitTable(DT_RELA, DT_RELASZ);
}

// How many modules were ever loaded.
inline uint64_t countLoads() {
  uint64_t loads = 0;
  const auto read = [](dl_phdr_info* first, size_t, void* count) {
    *static_cast<uint64_t*>(count) = first->dlpi_adds;
    return 1;
  };
  dl_iterate_phdr(read, &loads);
  return loads;
}

// Runs `work` in one thread at a time, while the loader's list cannot change. Returns countLoads() as of then.
// A module is listed before it is relocated, but dladdr waits for any dlopen, so those counted before it are whole.
inline uint64_t whileModulesAreWhole(void (*work)()) {
  struct Attempt {
    void (*work)();
    uint64_t loads;
  } attempt{work, 0};
  const auto run = [](dl_phdr_info* first, size_t, void* data) {
    const Attempt& attempt = *static_cast<Attempt*>(data);
    if (first->dlpi_adds != attempt.loads) return -1;
    attempt.work();
    return 1;
  };
  do {
    attempt.loads = countLoads();
    Dl_info ignored;
    dladdr(&attempt, &ignored);
  } while (dl_iterate_phdr(run, &attempt) < 0);
  return attempt.loads;
}

}  // namespace tidemark::cuda

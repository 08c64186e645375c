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

// The number of entries in a file's table of symbols, which only its hash table tells.
inline size_t countSymbols(const LoadedFile& file) {
  if (const auto* older = file.dynamicTable<const uint32_t>(DT_HASH)) return older[1];
  const auto* table = file.dynamicTable<const uint32_t>(DT_GNU_HASH);
  if (table == nullptr) return 0;
  const uint32_t bucketCount = table[0];
  const uint32_t firstSymbol = table[1];
  const uint32_t* buckets = table + 4 + size_t{2} * table[2];
  uint32_t last = 0;
  for (uint32_t i = 0; i < bucketCount; i++) last = greater(last, buckets[i]);
  if (last == 0 || last < firstSymbol) return 0;
  while ((buckets[bucketCount + last - firstSymbol] & 1) == 0) last++;
  return size_t{last} + 1;
}

// Calls `visit(name, symbol)` for each function that a file offers to others.
template <class Visit>
void forEachExport(const LoadedFile& file, Visit visit) {
  auto* symbols = file.dynamicTable<Elf64_Sym>(DT_SYMTAB);
  const char* names = file.dynamicTable<const char>(DT_STRTAB);
  for (size_t i = countSymbols(file); i-- > 0;) {
    if (symbols[i].st_shndx == SHN_UNDEF || ELF64_ST_TYPE(symbols[i].st_info) != STT_FUNC) continue;
    visit(names + symbols[i].st_name, symbols[i]);
  }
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

// Runs `work` in one thread at a time, while the loader's list cannot change, and returns countLoads() as of then. The
// loader lists a module before relocating it. But dladdr waits for any dlopen in progress, so the modules that were
// counted before calling it are fully loaded.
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

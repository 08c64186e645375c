#include "access/kernels/cubin.h"

#include "cuda/support/elf.h"

namespace tidemark::access {
namespace {

using cuda::Elf;
using cuda::Span;

constexpr size_t kInstructionBytes = 16;
constexpr unsigned char kKernelSymbol = 0x10;  // In st_other.
constexpr size_t kMostLineBytes = size_t{32} << 20;

// From compute capability 7.0 on, an instruction's low nine bits are its operation. NVIDIA does not document them:
// these are what nvdisasm shows from 7.5 to 12.0.
uint32_t unseenBy(unsigned operation) {
  if (operation >= 0x160 && operation <= 0x16d) return kTextures;      // TEX, TLD4, TLD, TXD
  if (operation >= 0x193 && operation <= 0x1a0) return kSurfaces;      // SUATOM, SULD, SUST, SURED
  if (operation >= 0x1b4 && operation <= 0x1b6) return kTensorCopies;  // UTMALDG, UTMASTG, UTMAREDG
  if (operation == 0x1ba || operation == 0x1bb) return kBulkCopies;    // UBLKCP, UBLKRED
  return 0;
}

uint32_t unseenIn(Span<uint8_t> code) {
  uint32_t unseen = code.size == 0 ? kUnknownCode : 0;
  for (size_t at = 0; at + kInstructionBytes <= code.size; at += kInstructionBytes) {
    unseen |= unseenBy(code.items[at] | (code.items[at + 1] & 1) << 8);
  }
  return unseen;
}

uint64_t placeOf(const Elf64_Sym& symbol) { return uint64_t{symbol.st_shndx} << 32 | symbol.st_value; }

char* copyOf(Span<char> text) {
  char* copy = allocateZeroed<char>(text.size + 1);
  if (copy != nullptr && text.items != nullptr) memcpy(copy, text.items, text.size);
  return copy;
}

template <class Relocation, class Addend>
void relocate(const Elf& elf, const char* name, Span<Elf64_Sym> symbols, Cubin& cubin, Addend addendOf) {
  for (const Relocation& relocation : elf.contents<Relocation>(elf.find(name))) {
    const size_t symbol = ELF64_R_SYM(relocation.r_info);
    if (symbol >= symbols.size || !elf.isCode(symbols.items[symbol].st_shndx)) continue;
    uint64_t place = 0;
    if (relocation.r_offset > cubin.lineBytes - sizeof place) continue;
    memcpy(&place, cubin.lines + relocation.r_offset, sizeof place);
    place = placeOf(symbols.items[symbol]) + addendOf(relocation, place);
    memcpy(cubin.lines + relocation.r_offset, &place, sizeof place);
  }
}

void readLines(const Elf& elf, Span<Elf64_Sym> symbols, Cubin& cubin) {
  const Span<char> lines = elf.contents<char>(elf.find(".debug_line"));
  if (lines.size < sizeof(uint64_t) || lines.size > kMostLineBytes || (cubin.lines = copyOf(lines)) == nullptr) return;
  cubin.lineBytes = lines.size;
  relocate<Elf64_Rel>(elf, ".rel.debug_line", symbols, cubin, [](auto&, uint64_t inPlace) { return inPlace; });
  relocate<Elf64_Rela>(elf, ".rela.debug_line", symbols, cubin, [](auto& entry, uint64_t) { return entry.r_addend; });
}

}  // namespace

void Cubin::read(const char* image, size_t bytes) {
  const Elf elf(image, bytes);
  const size_t table = elf.find(".symtab");
  if (table == 0) return;
  const Span<Elf64_Sym> symbols = elf.contents<Elf64_Sym>(table);
  const Span<char> strings = elf.contents<char>(elf.sections.items[table].sh_link);
  if ((names = copyOf(strings)) == nullptr) return;

  bool launchesKernels = false;
  uint32_t unseenInAll = 0;
  for (const Elf64_Sym& symbol : symbols) {
    if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_name >= strings.size) continue;
    const char* name = names + symbol.st_name;
    launchesKernels = launchesKernels || strstr(name, "LaunchDevice") != nullptr;
    // A function that lies further on in a kernel's section is part of that kernel.
    if (!elf.isCode(symbol.st_shndx) || symbol.st_value != 0) continue;
    const bool isKernel = (symbol.st_other & kKernelSymbol) != 0;
    const uint32_t unseen = unseenIn(elf.contents<uint8_t>(symbol.st_shndx));
    functions.push({name, placeOf(symbol), unseen, isKernel, 0, 0});
    unseenInAll |= unseen;
    if (!isKernel) unseenInCallees |= unseen;
  }
  if (launchesKernels) unseenInCallees = unseenInAll;
  readLines(elf, symbols, *this);
}

void Cubin::release() {
  functions.release();
  free(names);
  free(lines);
  *this = {};
}

}  // namespace tidemark::access

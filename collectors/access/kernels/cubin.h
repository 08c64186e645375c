// What a module's ELF image tells: its functions, their instructions that cannot be patched, and their source lines.
#pragma once
#include "access/state.h"

namespace tidemark::access {

// Ways of reaching memory, as bits. src/capture/tables/access/warnings.ts names them.
enum Unseen : uint32_t {
  kTextures = 1,
  kSurfaces = 2,
  kTensorCopies = 4,
  kBulkCopies = 8,
  kUnknownCode = 16,
};

struct CubinFunction {
  const char* name;
  uint64_t place;  // Its section's number in the upper half, and its offset there in the lower.
  uint32_t unseen;
  bool isKernel;
  // Where it was loaded, once that has been asked.
  uint64_t pc;
  uint64_t bytes;
};

struct Cubin {
  Vector<CubinFunction> functions;
  char* names;
  uint32_t unseenInCallees;
  // Its .debug_line, with places for addresses.
  char* lines;
  size_t lineBytes;

  // It keeps no pointer into the image. Without functions, the image could not be read.
  void read(const char* image, size_t bytes);
  void release();
};

}  // namespace tidemark::access

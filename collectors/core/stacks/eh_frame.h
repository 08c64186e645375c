// Finds the entry of .eh_frame that describes an instruction.
#pragma once
#include "core/loader/loaded_file.h"
#include "core/stacks/dwarf_cursor.h"

namespace tidemark {

// An FDE, with what its CIE adds.
struct FrameDescription {
  uintptr_t start;
  uint64_t codeAlignment;
  int64_t dataAlignment;
  uint64_t returnColumn;
  uint8_t addressEncoding;
  bool hasAugmentationData;
  bool isSignalFrame;
  DwarfCursor commonProgram;
  DwarfCursor program;
};

bool findFrameDescription(const LoadedFile& file, uintptr_t address, FrameDescription& description);

}  // namespace tidemark

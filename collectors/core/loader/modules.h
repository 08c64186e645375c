// The Module records of this process. All of this needs process.tables, unless it says otherwise.
#pragma once
#include "core/loader/loaded_file.h"
#include "core/process/word_map.h"

namespace tidemark {

struct Module {
  LoadedFile file;
  AddressRange range;
  Ref ref;
  uintptr_t base;
  const void* dynamic;
  bool replacesAnother;  // Whose unload went unseen.
};

struct Modules {
  WordMap byLinkMap;  // Those that a stack has passed through.
  WordMap refs;       // By identity, so that a library that is loaded again keeps its stacks.
  WordMap listed;
};

inline PerProcess<Modules> modules;

// Null for code that belongs to no file. `isNew` tells whether it was loaded since it was last asked for.
Module* moduleAt(uintptr_t address, bool& isNew);
// Records the files that no stack has passed through too, for their variables.
void listModules();
// Returns the addresses of the file that `block` described, if it was the link map of one.
AddressRange forgetModule(const void* block);

}  // namespace tidemark

// What the core needs from the collector that it is linked with.
#pragma once
#include <link.h>

#include "core/api.h"
#include "core/stacks/registers.h"

namespace tidemark {

// The path of the library that serves malloc, or null.
const char* allocatorPath();
// Hooks a file that dlopen has just loaded, if it is an allocator.
void redirectIfAllocator(const link_map* map);
// Called from inside malloc, whenever a thread that runs Python code allocates at a new place.
void onPythonRunning();
// Called when a hook has recorded what signal handlers did meanwhile.
void afterDeferredEvents();
// The calling thread's stack, with what a GPU framework knows of it.
api::Stack stackInFramework(struct Thread& thread, const Registers& caller);

}  // namespace tidemark

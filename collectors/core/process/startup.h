// What the core needs from the collector that it is linked with.
#pragma once

namespace tidemark {

// The path of the library that serves malloc, or null.
const char* allocatorPath();
// Called from inside malloc, whenever a thread that runs Python code allocates at a new place.
void onPythonRunning();

}  // namespace tidemark

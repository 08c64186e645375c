// The calls of cuBLAS and cuDNN, which no callback reports. They are caught in the import tables of the modules that
// make them, and for dlsym in the libraries' tables of symbols. Unlike preloading, that leaves alone which library a
// name resolves to, and which names exist.
#pragma once

namespace tidemark::cuda {

// Hooks the modules that were loaded since the last time.
void hookLibraryUsers();
// Has each library hooked as it is loaded, since dlsym may follow at once.
void watchForLibraries();

}  // namespace tidemark::cuda

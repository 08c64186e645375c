// Catches the calls of cuBLAS and cuDNN, which no callback reports. It rewrites the import tables of the modules that
// call them and, for dlsym, the libraries' symbol tables. Unlike preloading, this changes neither which library a name
// resolves to nor which names exist.
#pragma once

namespace tidemark::cuda {

// Hooks the modules that were loaded since the last time.
void hookLibraryUsers();
// Has each library hooked as it is loaded, since dlsym may follow at once.
void watchForLibraries();

}  // namespace tidemark::cuda

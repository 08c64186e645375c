// Scans a Python program before its atexit functions run, since they empty its holders: pyplot closes its figures in
// one.
#pragma once

namespace tidemark {

// Call with the GIL, while the interpreter starts.
void watchAtexit();
// Whether that scan was made, and the memory has hardly risen since.
bool isScanBeforeAtexitCurrent();

}  // namespace tidemark

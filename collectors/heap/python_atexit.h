// Reads the holders of a Python program before its atexit functions empty them: pyplot closes its figures in one.
#pragma once

namespace tidemark {

// Call with the GIL, while the interpreter starts.
void watchAtexit();

}  // namespace tidemark

// What a scan needs of the running interpreter. Its own structure differs between releases, so this is found once,
// by a thread that holds the GIL.
#pragma once
#include "scan/python/layout.h"

namespace tidemark::scan {

struct Interpreter {
  Object state;  // Of the main interpreter. Null unless it runs.
  ObjectLayout layout;
  Object modules;
  ptrdiff_t youngestList;  // In the state of any interpreter.
  // These only read a field.
  Object (*first)();
  Object (*next)(Object state);
  Object (*firstThread)(Object state);
  Object (*nextThread)(Object thread);

  bool isCollecting(Object of) const {
    return of != nullptr && field<int>(of, youngestList + layout.gcIsCollecting) != 0;
  }
};

inline Interpreter interpreter;

inline bool hasInterpreter() { return load(interpreter.state) != nullptr && load(python.layout) != nullptr; }
// Call in a thread that runs Python code. Returns false unless that thread holds the GIL.
bool findInterpreter();

inline constexpr int kGenerations = 3;
inline constexpr int kGenerationBytes = 24;

}  // namespace tidemark::scan

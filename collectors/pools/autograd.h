// PyTorch runs a GPU's backward pass on a thread of its own, while the thread that called backward() waits.
#pragma once
#include "core/api.h"

namespace tidemark::pools {

struct Evaluation {
  const char* nodeType;  // Mangled. Null unless this thread is running an autograd node.
  api::Stack waiter;     // Empty if this thread called backward() itself.
};

// Call only after startState has succeeded.
Evaluation currentEvaluation();
// The thread's own NVTX range, or else that of the thread that waits in backward().
Ref currentRange();
// The class in a mangled type, without its namespaces and template arguments.
const char* className(const char* type, char (&buffer)[256]);

}  // namespace tidemark::pools

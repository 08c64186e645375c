// Adds to a stack what PyTorch knows of it: the classes of its modules, its autograd node, and who waits for that.
#pragma once
#include "pools/state.h"

namespace tidemark::pools {

struct Context {
  api::Stack stack;
  Ref moduleClass;
  Ref autogradNode;
};

// `own` is the calling thread's stack, just found. It needs a Visit, and the state.
Context contextOf(api::Stack own);

}  // namespace tidemark::pools

// Adds to a stack what PyTorch knows of it: the classes of its modules, its autograd node, and who waits for that.
#pragma once
#include "core/process/thread.h"
#include "pools/state.h"

namespace tidemark::pools {

struct Context {
  api::Stack stack;
  Ref moduleClass;
  Ref autogradNode;
  uint64_t key;

  // What its latest request led to. These are under the state's lock.
  Pool* pool;
  Ref phase;
  Ref range;
  Ref tally;
  Ref site;
  Ref poolSite;
};

// Of the calling thread's stack, or null if that could not be recorded. It needs a RecursionGuard, and the state.
Context* contextOf(Thread& thread, const Registers& caller);

}  // namespace tidemark::pools

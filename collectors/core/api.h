// What libtidemark.so offers to collectors that are loaded later, such as the CUDA one. They link against it, and are
// built with it, so this is no stable interface. Any thread may call these; they do nothing in an unrecorded process.
#pragma once
#include "core/capture.h"

namespace tidemark::api {

// Null if this process is not recorded, or no longer. A forked child has a capture of its own: refs do not carry over.
TM_EXPORT Capture* capture();

// The time in ticks, as all records of a process give it.
TM_EXPORT uint64_t now();
// Whether `word` is one of --trace.
TM_EXPORT bool tracing(const char* word);
// A TIDEMARK_ variable as it was when the process started, or null.
TM_EXPORT const char* setting(const char* name);
// The calling thread's number, as in its Thread record.
TM_EXPORT uint32_t threadIndex();

// Becomes a warning. The same code and detail are recorded once.
TM_EXPORT void notice(const char* code, const char* detail);

// The innermost Node records of a native and a Python stack. The reader interleaves them.
struct Stack {
  Ref native;
  Ref python;
};

// The calling thread's stack. It needs no GIL, and a stack that was seen before adds nothing to the capture.
TM_EXPORT Stack currentStack();

struct Request {
  Space space;
  int device;  // -1: memory that belongs to no GPU.
  uint64_t bytes;
  Stack stack;
  const char* kind;  // A string literal. With one, the block is also logged as a Block record.
  int64_t stream;    // -1: none.
};

// `address` is any number that names the block within its space. An address that is still live is freed first.
TM_EXPORT void recordAllocation(const Request& request, uint64_t address);
TM_EXPORT void recordFailure(const Request& request);
// Returns whether such a block was live.
TM_EXPORT bool recordFree(Space space, uint64_t address);

// From now on, heap blocks and mappings count for nobody if a library whose path holds `name` is in their stack.
// `name` must be a string literal.
TM_EXPORT void hideLibrary(const char* name);

// Has `work` run when this process calls _exit, which may be from a signal handler.
TM_EXPORT void atQuickExit(void (*work)());

// While one exists, this thread's heap blocks and mappings are the collector's, and count for nobody.
class TM_EXPORT Unrecorded {
 public:
  Unrecorded();
  ~Unrecorded();
  Unrecorded(const Unrecorded&) = delete;
  Unrecorded& operator=(const Unrecorded&) = delete;
};

}  // namespace tidemark::api

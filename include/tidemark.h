/* Tells Tidemark what it cannot see by itself. Copy this header into a C or C++ project; there is nothing to link
 * (but -ldl before glibc 2.34). In a program that is not being profiled, each call is a test of one pointer.
 *
 *   tidemark_alloc(block, bytes)  Your allocator handed out a block, which counts in the `custom` space.
 *                                 A null block is a request that failed.
 *   tidemark_free(block)          It took the block back. Call this before the block can be handed out again.
 *   tidemark_pause()              No thread's allocations are recorded until the matching tidemark_resume().
 *   tidemark_resume()             Pauses nest. Frees are seen all along.
 *   tidemark_phase(name)          The whole process is now in this phase, or in none if `name` is null or empty.
 *
 * With TIDEMARK_DISABLE defined, they compile to nothing. MIT licence. */
#ifndef TIDEMARK_H
#define TIDEMARK_H

#include <stddef.h>

#if defined(__linux__) && defined(__GNUC__) && !defined(TIDEMARK_DISABLE)
#include <dlfcn.h>

typedef void (*tidemark_function_)(void); /* NOLINT: this is C too */

/* Looks `name` up once. `*known` is then the function, or `known` itself if there is none. */
static __inline__ tidemark_function_ tidemark_find_(void** known, const char* name) {
  union {
    void* address;
    tidemark_function_ function;
  } found;
  found.address = __atomic_load_n(known, __ATOMIC_RELAXED);
  if (!found.address) {
    found.address = dlsym((void*)0, name);
    if (!found.address) {
      dlerror(); /* The program is not to find our error. */
      found.address = (void*)known;
    }
    __atomic_store_n(known, found.address, __ATOMIC_RELAXED);
  }
  if (found.address == (void*)known) found.address = (void*)0;
  return found.function;
}

#define TIDEMARK_FIND_(type, name) \
  static void* tidemark_known_;    \
  void(*tidemark_found_) type = (void(*) type)tidemark_find_(&tidemark_known_, name)
#define TIDEMARK_KEEP_FRAME_ __asm__ __volatile__("") /* A tail call would drop the caller's frame. */
#else
#define TIDEMARK_FIND_(type, name) void(*tidemark_found_) type = 0
#define TIDEMARK_KEEP_FRAME_ (void)0
#endif

/* Macros, so that a stack starts at the caller's own line. Each argument is evaluated once, profiled or not. */
#define tidemark_alloc(block, bytes)                                        \
  do {                                                                      \
    const void* tidemark_block_ = (block);                                  \
    size_t tidemark_bytes_ = (bytes);                                       \
    TIDEMARK_FIND_((const void*, size_t), "tidemark_v1_alloc");             \
    if (tidemark_found_) tidemark_found_(tidemark_block_, tidemark_bytes_); \
    TIDEMARK_KEEP_FRAME_;                                                   \
  } while (0)

#define TIDEMARK_CALL_WITH_(name, type, value)                \
  do {                                                        \
    TIDEMARK_FIND_((type), name);                             \
    tidemark_found_ ? tidemark_found_(value) : (void)(value); \
  } while (0)

#define TIDEMARK_CALL_(name)                \
  do {                                      \
    TIDEMARK_FIND_((void), name);           \
    if (tidemark_found_) tidemark_found_(); \
  } while (0)

#define tidemark_free(block) TIDEMARK_CALL_WITH_("tidemark_v1_free", const void*, block)
#define tidemark_phase(name) TIDEMARK_CALL_WITH_("tidemark_v1_phase", const char*, name)
#define tidemark_pause() TIDEMARK_CALL_("tidemark_v1_pause")
#define tidemark_resume() TIDEMARK_CALL_("tidemark_v1_resume")

#endif

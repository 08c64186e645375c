#include "core/process/arena.h"

#include <sys/mman.h>

#include "core/process/fork.h"

namespace tidemark {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;
constexpr size_t kSmallChunk = size_t{256} << 10;

void countResident(int64_t bytes) { atomicAdd(process.capture.writer().privateBytes, bytes); }

char* mapPrivate(size_t bytes) {
  void* pages = kernel::map(bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE);
  if (pages == nullptr) {
    stopRecording(ENOMEM);
    return nullptr;
  }
  wipeOnFork(pages, bytes);
  kernel::call(SYS_madvise, pages, bytes, MADV_DONTDUMP);
  return static_cast<char*>(pages);
}

// Huge pages spare large tables most of their page faults and TLB misses. All of it counts as resident.
char* mapDense(size_t bytes) {
  const bool huge = bytes >= kHugePage;
  char* pages = mapPrivate(huge ? bytes + kHugePage : bytes);
  if (pages == nullptr) return nullptr;
  if (huge) {
    pages = reinterpret_cast<char*>(roundUp(reinterpret_cast<uintptr_t>(pages), kHugePage));
    kernel::call(SYS_madvise, pages, bytes, MADV_HUGEPAGE);
  }
  return pages;
}

}  // namespace

void* allocatePrivate(size_t bytes) {
  bytes = roundUp(bytes, kCacheLine);
  countResident(static_cast<int64_t>(bytes));
  if (bytes >= kSmallChunk) return mapDense(bytes);
  const Held held(arena.lock);
  if (!held) return nullptr;
  if (arena.left < bytes) {
    const size_t chunk = arena.mapped < kHugePage ? kSmallChunk : roundUp(arena.mapped / 4, kHugePage);
    char* pages = mapDense(chunk);
    if (pages == nullptr) return nullptr;
    arena.next = pages;
    arena.left = chunk;
    arena.mapped += chunk;
  }
  arena.left -= bytes;
  arena.next += bytes;
  return arena.next - bytes;
}

void* allocateSparse(size_t bytes) { return mapPrivate(bytes); }

void releasePrivate(void* memory, size_t bytes) {
  if (bytes < kSmallChunk) return;  // It shares its pages.
  kernel::call(SYS_madvise, memory, bytes, MADV_DONTNEED);
  countResident(-static_cast<int64_t>(bytes));
}

}  // namespace tidemark

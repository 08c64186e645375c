#include "core/process/arena.h"

#include <sys/mman.h>

#include "core/process/fork.h"

namespace tidemark {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;
constexpr size_t kSmallChunk = size_t{256} << 10;

void countResident(int64_t bytes) { atomicAdd(process.capture.writer().privateBytes, bytes); }

// A forked child inherits the mappings, and so keeps this list of them. Any beyond it stay mapped.
constexpr size_t kMaxMappings = 2048;
AddressRange unmappable[kMaxMappings];
size_t unmappableCount;

char* mapPrivate(size_t bytes, Life life) {
  constexpr int kFlags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  const long address = kernel::call(SYS_mmap, 0, bytes, PROT_READ | PROT_WRITE, kFlags, -1, 0);
  if (address < 0) return stopRecording(static_cast<int>(-address)), nullptr;
  auto* pages = reinterpret_cast<char*>(address);
  wipeOnFork(pages, bytes);
  kernel::call(SYS_madvise, pages, bytes, MADV_DONTDUMP);
  if (const size_t slot = life == Life::Lasting ? kMaxMappings : atomicAdd(unmappableCount, 1) - 1;
      slot < kMaxMappings) {
    unmappable[slot].start = address;
    store(unmappable[slot].bytes, bytes);
  }
  return pages;
}

void unmapFirst(size_t count) {
  for (size_t i = 0; i < lesser(count, kMaxMappings); i++) {
    // Forgotten first: a child that is forked meanwhile must not unmap what the program has put there since.
    if (const size_t bytes = exchange(unmappable[i].bytes, 0)) kernel::call(SYS_munmap, unmappable[i].start, bytes);
  }
}

// Huge pages spare large tables most of their page faults and TLB misses. All of it counts as resident.
char* mapDense(size_t bytes, Life life) {
  const bool huge = bytes >= kHugePage;
  char* pages = mapPrivate(huge ? bytes + kHugePage : bytes, life);
  if (pages == nullptr) return nullptr;
  if (huge) {
    pages = reinterpret_cast<char*>(roundUp(reinterpret_cast<uintptr_t>(pages), kHugePage));
    kernel::call(SYS_madvise, pages, bytes, MADV_HUGEPAGE);
  }
  return pages;
}

}  // namespace

void* allocatePrivate(size_t bytes, Life life) {
  bytes = roundUp(bytes, kCacheLine);
  countResident(static_cast<int64_t>(bytes));
  if (life == Life::Lasting) atomicAdd(arena.lastingBytes, bytes);
  if (bytes >= kSmallChunk) return mapDense(bytes, life);
  const Held held(arena.lock);
  if (!held) return nullptr;
  Arena::Chunk& chunk = arena.chunks[static_cast<size_t>(life)];
  if (chunk.left < bytes) {
    const size_t size = chunk.mapped < kHugePage ? kSmallChunk : roundUp(chunk.mapped / 4, kHugePage);
    char* pages = mapDense(size, life);
    if (pages == nullptr) return nullptr;
    chunk = {pages, size, chunk.mapped + size};
  }
  chunk.left -= bytes;
  chunk.next += bytes;
  return chunk.next - bytes;
}

void* allocateSparse(size_t bytes) { return mapPrivate(bytes, Life::Releasable); }

size_t unmappableBytes() {
  size_t bytes = 0;
  for (size_t i = 0; i < lesser(load(unmappableCount), kMaxMappings); i++) bytes += load(unmappable[i].bytes);
  return bytes;
}

void noteInheritedMappings() { arena.inheritedMappings = load(unmappableCount); }

bool unmapInherited() {
  const size_t count = exchange(arena.inheritedMappings, 0);
  unmapFirst(count);
  return count > 0;
}

void unmapPrivate() {
  unmapFirst(load(unmappableCount));
  store(unmappableCount, 0);
  store(process.capture.writer().privateBytes, load(arena.lastingBytes));
}

void releasePrivate(void* memory, size_t bytes) {
  if (bytes < kSmallChunk) return;  // It shares its pages.
  kernel::call(SYS_madvise, memory, bytes, MADV_DONTNEED);
  countResident(-static_cast<int64_t>(bytes));
}

}  // namespace tidemark

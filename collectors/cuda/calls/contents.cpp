#include "cuda/calls/contents.h"

#include "cuda/calls/functions.h"
#include "cuda/calls/pointers.h"
#include "cuda/calls/virtual_memory.h"

namespace tidemark::cuda {
namespace {

enum class Place { Pageable, Pinned, Gpu, Unreadable };

struct Job {
  uint64_t call;
  uint32_t index;
  uint64_t callStartNs;
  Operands copy;
  Side host;
};

// Reading managed memory would move it, and the host may have no access to mapped memory.
Place placeOf(const Entry& entry, uint64_t address) {
  if (address == 0) return Place::Gpu;
  const PointerFacts facts(address);
  if (!facts.answered || facts.managed != 0) return Place::Unreadable;
  if (facts.type == CU_MEMORYTYPE_DEVICE) return Place::Gpu;
  if (isMapped(*entry.write(), address)) return Place::Unreadable;
  if (facts.type == 0) return Place::Pageable;
  return facts.hostAddress == address ? Place::Pinned : Place::Unreadable;
}

uint64_t hashRows(const Operands& copy, const Side& host) {
  uint64_t hash = 0;
  for (uint64_t slice = 0; slice < copy.depth; slice++) {
    for (uint64_t row = 0; row < copy.height; row++) {
      const uint64_t address = host.address + slice * host.slicePitch + row * host.pitch;
      hash = hashBytes(reinterpret_cast<const void*>(address), copy.width, hash);
    }
  }
  return hash >> 11;  // Exact as a JSON number.
}

void run(const Job& job) {
  const CudaHashRecord record{{}, job.index, job.call, hashRows(job.copy, job.host)};
  if (EventLog* eventLog = EventLog::current()) LockedLog(*eventLog)->hostEvents.add(record, job.callStartNs);
}

void CUDA_CB runInStream(void* job) {
  const api::Unrecorded unrecorded;
  run(*static_cast<Job*>(job));
  free(job);
}

// An asynchronous copy of pinned memory has not happened yet, so its bytes are hashed right after it in its stream.
// The program cannot learn that the copy is over before the hash is.
void enqueue(const Job& job, CUstream stream) {
  auto* queued = allocateZeroed<Job>();
  if (queued == nullptr) return;
  *queued = job;
  if (driver.LaunchHostFunc(stream, runInStream, queued) != CUDA_SUCCESS) free(queued);
}

}  // namespace

void hashCopies(const Entry& entry, uint64_t call) {
  const Thread& thread = entry.thread();
  for (uint32_t index = 0; index < thread.operands.size(); index++) {
    const Operands& copy = thread.operands[index];
    const Place source = placeOf(entry, copy.source.address);
    const Place target = placeOf(entry, copy.target.address);
    const Place host = source == Place::Gpu ? target : source;
    if ((source == Place::Gpu) == (target == Place::Gpu) || host == Place::Unreadable) continue;

    const Job job{call, index, thread.call.startNs, copy, source == Place::Gpu ? copy.target : copy.source};
    if (thread.call.asyncStream != nullptr && host == Place::Pinned) {
      enqueue(job, thread.call.asyncStream);
    } else if (!thread.call.function->defersPageable) {
      run(job);
    }
  }
}

}  // namespace tidemark::cuda

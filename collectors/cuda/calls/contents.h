#pragma once
#include "cuda/events/thread.h"

namespace tidemark::cuda {

// Hashes the host's side of the copies that the thread's call has just made, between the host and a GPU.
void hashCopies(const Entry& entry, uint64_t call);

}  // namespace tidemark::cuda

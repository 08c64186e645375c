// CUPTI's activity records: what the GPU did, reported some time after.
#pragma once
#include "cuda/journal/thread.h"
#include "cuda/support/cupti.h"

namespace tidemark::cuda {

// Enables the records, and starts the thread that fetches them at intervals.
void startActivities(const Entry& entry);
// CUPTI refuses this until the driver is fully up, so it is done when a context is made.
void startManagedActivities();
// Fetches what is left and gives the records up, since the program wants them for itself.
void yieldActivities(const Entry& entry);

// Each turns one record into the capture's.
void addKernel(Journal& journal, const CUpti_Activity& activity);
void addCopy(Journal& journal, const CUpti_Activity& activity);
void addPeerCopy(Journal& journal, const CUpti_Activity& activity);
void addMemset(Journal& journal, const CUpti_Activity& activity);
void addManagedEvent(Journal& journal, const CUpti_Activity& activity);
void addMemoryChange(Journal& journal, const CUpti_Activity& activity);
void addPoolChange(Journal& journal, const CUpti_Activity& activity);
void addStream(Journal& journal, const CUpti_Activity& activity);

// Records are read through the types of CUDA 12.0, which are the start of every later version's.
template <class Record>
const Record& as(const CUpti_Activity& activity) {
  return reinterpret_cast<const Record&>(activity);
}

}  // namespace tidemark::cuda

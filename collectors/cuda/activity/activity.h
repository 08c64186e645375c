// CUPTI's activity records: what the GPU did, reported some time after.
#pragma once
#include "cuda/events/thread.h"
#include "cuda/support/cupti.h"

namespace tidemark::cuda {

// Enables the records, and starts the thread that fetches them at intervals.
void startActivities(const Entry& entry);
// CUPTI refuses this until the driver is fully up, so it is done when a context is made.
void startManagedActivities();
// Call when a graph gets a node that copies, before it can run.
void stopPeerCopyRecords();
void notePossiblePeer(int device);
// Fetches what is left and gives the records up, since the program wants them for itself.
void yieldActivities(const Entry& entry);

// Each turns one record into the capture's.
void addKernel(EventLog& eventLog, const CUpti_Activity& activity);
void addCopy(EventLog& eventLog, const CUpti_Activity& activity);
void addPeerCopy(EventLog& eventLog, const CUpti_Activity& activity);
void addMemset(EventLog& eventLog, const CUpti_Activity& activity);
void addManagedEvent(EventLog& eventLog, const CUpti_Activity& activity);
void addMemoryChange(EventLog& eventLog, const CUpti_Activity& activity);
void addPoolChange(EventLog& eventLog, const CUpti_Activity& activity);
void addStream(EventLog& eventLog, const CUpti_Activity& activity);

// Records are read through the types of CUDA 12.0, which are the start of every later version's.
template <class Record>
const Record& as(const CUpti_Activity& activity) {
  return reinterpret_cast<const Record&>(activity);
}

}  // namespace tidemark::cuda

// The part of a scan that knows Python. Its roots come before the native ones, since they have the better names.
#pragma once
#include "scan/python/garbage.h"

namespace tidemark::scan {

class PythonScan {
 public:
  // At `deadlineNs` it stops naming, and leaves the other objects to the Marker.
  PythonScan(Marker& marker, uint64_t deadlineNs);

  // In place of the next two, when there is no time for them: claims the tensors that the program's variables lead to.
  void markTensorsOfVariables();
  void markBeforeNativeRoots();
  void markAfterNativeRoots();
  // Writes what waits for the cycle collector. `check` has its other fields already. Returns its bytes.
  uint64_t writeGarbage(CycleCheckRecord check);

  bool isOutOfTime() const { return reads_.isOutOfTime(); }

 private:
  Marker& marker_;
  ObjectMemory memory_;
  Types types_;
  Paths paths_;
  GuardedReads reads_;
  Walker walker_;
  Garbage garbage_;
  bool isGarbageKnown_ = false;
};

}  // namespace tidemark::scan

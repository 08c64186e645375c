// Limits that take gigabytes or millions of calls to reach. They run with LIMITS=all.
#include "core/api.h"
#include "unit.h"

using namespace tidemark;

UNIT(limitOfTheCaptureStopsIt) {
  uint64_t bytes = 0;
  while (process.capture.blob(nullptr, 32'000) != 0) bytes += 32'000;
  CHECK(bytes > 4'000'000'000 && process.capture.stopped() && process.capture.writer().stopErrno == 0);
}

UNIT(limitOfListedGpuBlocksIsNoticed) {
  const api::Request request{Space::Device, 0, 512, api::currentStack(), "plain", -1};
  REPEAT(1'000'001) {
    CHECK(process.notices[0] == 0);
    api::recordAllocation(request, 4096);
  }
  CHECK(process.notices[0] != 0);
}

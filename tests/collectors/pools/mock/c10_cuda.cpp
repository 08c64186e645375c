// What the mock's Python package calls, and what the collector asks of the driver.
#include <stdexcept>

#include "c10.h"

namespace torch::autograd::generated {

struct AddmmBackward0 : Node {};

}  // namespace torch::autograd::generated

namespace {

// A GPU of 1 GiB, and 64 MiB for the context.
constexpr uint64_t kCapacity = 1 << 30;
constexpr uint64_t kContext = 64 << 20;
size_t lastReserved;

}  // namespace

extern "C" {

int cuCtxGetDevice(int* device) { return *device = 0; }
int cuThreadExchangeStreamCaptureMode(int*) { return 0; }

int cuMemGetInfo_v2(uint64_t* free, uint64_t* total) {  // NOLINT: the driver's name
  *free = kCapacity - lastReserved;
  *total = kCapacity + kContext;
  return 0;
}

void reportUsage(void* address, int64_t bytes, size_t used, size_t reserved, int8_t type, int8_t device) {
  lastReserved = reserved;
  c10::reportMemoryUsageToProfiler(address, bytes, used, reserved, {type, device});
}

void reportRefusal(int64_t bytes, size_t used, size_t reserved, int8_t device) {
  c10::reportOutOfMemoryToProfiler(bytes, used, reserved, {1, device});
}

at::RecordFunction* startMark() { return new at::RecordFunction(at::RecordScope::User); }

void endMark(at::RecordFunction* mark) {
  mark->end();
  delete mark;
}

// Returns whether it succeeded.
bool runBackward(int (*work)()) {
  torch::autograd::generated::AddmmBackward0 node;
  node.work = work;
  try {
    return torch::autograd::Engine().execute({{&node}}, {{}, {}, {}}, true, false, true, {}).size() == 3;
  } catch (const std::runtime_error&) {
    return false;
  }
}
}

// What the mock's Python package calls.
#include <stdexcept>

#include "c10.h"

namespace torch::autograd::generated {

struct AddmmBackward0 : Node {};

}  // namespace torch::autograd::generated

extern "C" {

void reportUsage(void* address, int64_t bytes, size_t used, size_t reserved, int8_t type, int8_t device) {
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

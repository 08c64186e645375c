#include "cuda/usage/refusals.h"

#include "cuda/calls/devices.h"
#include "cuda/usage/card.h"

namespace tidemark::cuda {
namespace {

// Each costs a stack and a sample, and a program may retry for ever.
constexpr uint32_t kMostRefusals = 1000;
uint32_t refusals;

}  // namespace

void noteRefusal(const Entry& entry, const Function* function, int device, const CUpti_CallbackData& data) {
  if (data.functionName == nullptr || matchesAny("*LastError*", data.functionName)) return;
  Thread& thread = entry.thread();
  RefusedCall refused{entry.write()->text(PlainName(data.functionName).text), device, thread.call.correlation};
  // The runtime may get over a driver call's failure. If it does not, that call tells what the memory was for.
  if (thread.depth > 0) {
    thread.watched.refused = refused;
    return;
  }
  if (function != nullptr) {
    if (thread.call.failedRequest.kind != nullptr) return;
    const RefusedCall& inner = thread.watched.refused;
    if (inner.name != 0 && inner.correlation == thread.call.correlation) refused = inner;
  }
  if (atomicAdd(refusals, 1) > kMostRefusals) return;

  if (Card* card = Card::open(entry.unlockedLog(), refused.device))
    card->sample(entry.unlockedLog(), {}, refused.device == deviceOf(data.context));
  noteDevice(refused.device);
  describeDevices(entry);
  const api::Stack stack = api::currentStack();
  const LockedLog eventLog = entry.write();
  const Ref origin = eventLog->origin({stack, Thread::range(), thread.libraryFunction});
  eventLog->capture().append(CudaRefusedCallRecord{{}, refused.device, api::now(), refused.name, origin});
}

}  // namespace tidemark::cuda

// What the hooks must pass their calls on to.
#include "c10.h"

#include <atomic>
#include <future>
#include <stdexcept>

namespace {

std::atomic<long> forwarded;

}  // namespace

extern "C" long forwardedCalls() { return forwarded; }

void c10::reportMemoryUsageToProfiler(void*, int64_t, size_t, size_t, Device) { forwarded++; }
void c10::reportOutOfMemoryToProfiler(int64_t, size_t, size_t, Device) { forwarded++; }

at::RecordFunction::RecordFunction(RecordScope) {}
void at::RecordFunction::end() {}

namespace torch::autograd {

// As in PyTorch, a GPU's nodes run on another thread, whose exception is thrown again in the caller.
std::vector<at::Tensor> Engine::execute(const std::vector<Edge>& roots, const std::vector<at::Tensor>& inputs,
                                        bool keepGraph, bool createGraph, bool accumulate,
                                        const std::vector<Edge>& outputs) {
  if (!keepGraph || createGraph || !accumulate || !outputs.empty()) std::abort();
  std::async(std::launch::async, [&] {
    std::shared_ptr<GraphTask> task;
    InputBuffer buffer;
    for (const Edge& edge : roots) evaluate_function(task, edge.node, buffer, nullptr);
  }).get();
  return inputs;
}

void Engine::evaluate_function(std::shared_ptr<GraphTask>&, Node* node, InputBuffer&,
                               const std::shared_ptr<ReadyQueue>&) {
  if (node->work() != 0) throw std::runtime_error("the node failed");
}

}  // namespace torch::autograd

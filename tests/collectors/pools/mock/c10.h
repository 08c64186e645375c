// Stand-ins with the signatures of the PyTorch functions that the collector hooks, so with the same mangled names.
#pragma once
#include <cstdint>
#include <memory>
#include <vector>

namespace c10 {

struct Device {
  int8_t type;
  int8_t index;
};

void reportMemoryUsageToProfiler(void* address, int64_t bytes, size_t used, size_t reserved, Device device);
void reportOutOfMemoryToProfiler(int64_t bytes, size_t used, size_t reserved, Device device);

}  // namespace c10

namespace at {

class Tensor {};
enum class RecordScope : uint8_t { User = 7 };

struct RecordFunction {
  explicit RecordFunction(RecordScope scope);
  void end();
};

}  // namespace at

namespace torch::autograd {

struct GraphTask {};
struct InputBuffer {};
struct ReadyQueue {};

struct Node {
  virtual ~Node() = default;
  int (*work)() = nullptr;  // Returns whether it failed.
};

struct Edge {
  Node* node;
};

struct Engine {
  std::vector<at::Tensor> execute(const std::vector<Edge>& roots, const std::vector<at::Tensor>& inputs, bool keepGraph,
                                  bool createGraph, bool accumulate, const std::vector<Edge>& outputs);
  void evaluate_function(std::shared_ptr<GraphTask>& task, Node* node, InputBuffer& inputs,  // NOLINT: PyTorch's name
                         const std::shared_ptr<ReadyQueue>& queue);
};

}  // namespace torch::autograd

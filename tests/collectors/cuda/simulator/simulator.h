// Stands in for the driver and CUPTI, to give the collector what one real GPU cannot be made to.
#pragma once
#include <atomic>

#include "cuda/support/cupti.h"

namespace simulator {

// The id of every stream.
constexpr int kStream = 7;

// What the next call's correlation id is, and what CUPTI has dropped or will answer a subscriber.
extern std::atomic<uint32_t> nextCorrelation;
extern size_t droppedRecords;
extern CUptiResult subscription;
// What CUPTI answers to the functions of CUDA 13.2 that take a subscriber, once the older ones have been used.
extern CUptiResult mixing;
// Whether the records of kernels, and of copies between GPUs, are on.
extern std::atomic<bool> recordsKernels;
extern std::atomic<bool> recordsPeerCopies;
// What the driver does inside each call.
extern void (*duringCall)();
// The size of the buffer that the collector supplied last.
extern size_t bufferBytes;

// Loads the injection library, as cuInit does, and makes a context on each of two devices.
void start();
// Makes a driver call with `device` current, and returns its correlation id.
uint32_t call(const char* name, const void* parameters, int device = 0, CUresult result = CUDA_SUCCESS);
// Launches a kernel of this many blocks, which has a record if kernels' records are on while the call runs.
void launch(const char* symbol, unsigned blocks, uint64_t durationNs);
// When work of this length that is queued now begins, on a GPU that runs one thing at a time.
uint64_t takeGpuTime(uint64_t durationNs);
// Adds a node of this type to a graph.
void addNode(CUgraphNodeType type);
// Loads a module of GPU code.
void loadModule(const char* image, size_t bytes);
// Queues an activity record for the next flush.
void report(const void* record, size_t bytes);

}  // namespace simulator

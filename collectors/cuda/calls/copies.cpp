// The driver's functions that copy and fill. CUPTI's records of these lack the pointers, so they are taken here.
#include "cuda/calls/array_bytes.h"
#include "cuda/calls/functions.h"
#include "cuda/calls/shapes.h"

namespace tidemark::cuda {
namespace {

void submit(const DriverCall& call, const Operands& operands) {
  if (operands.empty() || !call.succeeded) return;
  call.thread.operands.push(operands);
  call.thread.call.submitsWork = true;
}

// The asynchronous form of a function has a stream among its parameters.
template <class Parameters>
auto streamIn(const DriverCall& call, const Parameters& parameters, int) -> decltype(parameters.hStream) {
  return call.explicitStream(parameters.hStream);
}
template <class Parameters>
CUstream streamIn(const DriverCall&, const Parameters&, long) {
  return nullptr;
}

template <class Parameters>
void submitCopy(const DriverCall& call, const Operands& operands) {
  if (!call.succeeded) call.thread.call.refusedCopy = operands;
  call.thread.call.hashable = true;
  call.thread.call.asyncStream = streamIn(call, call.as<Parameters>(), 0);
  submit(call, operands);
}

Side sideOf(CUarray) { return {}; }
template <class Pointer>
Side sideOf(Pointer pointer) {
  return {addressOf(pointer), 0, 0};
}

template <class Parameters, auto kSource, auto kTarget>
void copyBytes(const DriverCall& call) {
  const auto& parameters = call.as<Parameters>();
  submitCopy<Parameters>(call, {sideOf(parameters.*kSource), sideOf(parameters.*kTarget), parameters.ByteCount, 1, 1});
}

template <class Parameters>
void copyShape(const DriverCall& call) {
  if (const auto* shape = call.as<Parameters>().pCopy) submitCopy<Parameters>(call, operandsOf(*shape));
}

template <class Parameters, unsigned kElementBytes>
void fillBytes(const DriverCall& call) {
  const auto& parameters = call.as<Parameters>();
  submit(call, {{}, sideOf(parameters.dstDevice), parameters.N * kElementBytes, 1, 1});
}

template <class Parameters, unsigned kElementBytes>
void fillRows(const DriverCall& call) {
  const auto& parameters = call.as<Parameters>();
  const Side target{parameters.dstDevice, parameters.dstPitch, 0};
  submit(call, {{}, target, parameters.Width * kElementBytes, parameters.Height, 1});
}

#if CUDA_VERSION >= 12080
// Unless a source is read in stream order, the program may free it as soon as the call returns.
template <class Attributes>
void checkOrder(const DriverCall& call, const Attributes* attributes, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (attributes[i].srcAccessOrder != CU_MEMCPY_SRC_ACCESS_ORDER_STREAM) call.thread.call.hashable = false;
  }
}

template <class Parameters>
void copyBatch(const DriverCall& call) {
  if (!call.succeeded) return;
  const auto& batch = call.as<Parameters>();
  for (size_t i = 0; i < batch.count; i++) {
    submitCopy<Parameters>(call, {sideOf(batch.srcs[i]), sideOf(batch.dsts[i]), batch.sizes[i], 1, 1});
  }
  checkOrder(call, batch.attrs, batch.numAttrs);
}

// Widths count in bytes between two pointers, and else in the array's elements.
uint64_t elementBytes(const CUDA_MEMCPY3D_BATCH_OP& copy) {
  const CUmemcpy3DOperand& operand = copy.src.type == CU_MEMCPY_OPERAND_TYPE_ARRAY ? copy.src : copy.dst;
  CUDA_ARRAY3D_DESCRIPTOR array{};
  if (operand.type != CU_MEMCPY_OPERAND_TYPE_ARRAY) return 1;
  if (driver.Array3DGetDescriptor_v2(&array, operand.op.array.array) != CUDA_SUCCESS) return 1;
  return greater<uint64_t>(bitsPerElement(array.Format, array.NumChannels) / 8, 1);
}

Operands operandsOfBatched(const CUDA_MEMCPY3D_BATCH_OP& copy) {
  const uint64_t unit = elementBytes(copy);
  const auto side = [&](const CUmemcpy3DOperand& operand) -> Side {
    if (operand.type != CU_MEMCPY_OPERAND_TYPE_POINTER) return {};
    const auto& at = operand.op.ptr;
    const uint64_t pitch = greater(at.rowLength, copy.extent.width) * unit;
    return sideAt(at.ptr, 0, 0, 0, pitch, greater(at.layerHeight, copy.extent.height));
  };
  return {side(copy.src), side(copy.dst), copy.extent.width * unit, copy.extent.height, copy.extent.depth};
}

template <class Parameters>
void copyShapeBatch(const DriverCall& call) {
  if (!call.succeeded) return;
  const auto& batch = call.as<Parameters>();
  for (size_t i = 0; i < batch.numOps; i++) submitCopy<Parameters>(call, operandsOfBatched(batch.opList[i]));
  checkOrder(call, batch.opList, batch.numOps);
}
#endif

#if CUDA_VERSION >= 13020
template <class Parameters>
void copyWithAttributes(const DriverCall& call) {
  const auto& copy = call.as<Parameters>();
  submitCopy<Parameters>(call, {sideOf(copy.src), sideOf(copy.dst), copy.size, 1, 1});
  checkOrder(call, copy.attr, copy.attr != nullptr);
}

template <class Parameters>
void copyShapeWithAttributes(const DriverCall& call) {
  const CUDA_MEMCPY3D_BATCH_OP* copy = call.as<Parameters>().op;
  if (!call.succeeded) return;
  submitCopy<Parameters>(call, operandsOfBatched(*copy));
  checkOrder(call, copy, 1);
}
#endif

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names
#define TM_COPY(name, source, target) \
  { #name, copyBytes < name##_params, &name##_params::source, &name##_params::target> }
#define TM_WITH(handler, name) \
  { #name, handler < name##_params> }
#define TM_FILL(handler, name, bytes) \
  { #name, handler < name##_params, bytes> }
// NOLINTEND(bugprone-macro-parentheses)

const NamedHandler kCopyHandlers[] = {
    TM_COPY(cuMemcpy, src, dst),
    TM_COPY(cuMemcpyAsync, src, dst),
    TM_COPY(cuMemcpyPeer, srcDevice, dstDevice),
    TM_COPY(cuMemcpyPeerAsync, srcDevice, dstDevice),
    TM_COPY(cuMemcpyHtoD_v2, srcHost, dstDevice),
    TM_COPY(cuMemcpyHtoDAsync_v2, srcHost, dstDevice),
    TM_COPY(cuMemcpyDtoH_v2, srcDevice, dstHost),
    TM_COPY(cuMemcpyDtoHAsync_v2, srcDevice, dstHost),
    TM_COPY(cuMemcpyDtoD_v2, srcDevice, dstDevice),
    TM_COPY(cuMemcpyDtoDAsync_v2, srcDevice, dstDevice),
    TM_COPY(cuMemcpyHtoA_v2, srcHost, dstArray),
    TM_COPY(cuMemcpyHtoAAsync_v2, srcHost, dstArray),
    TM_COPY(cuMemcpyAtoH_v2, srcArray, dstHost),
    TM_COPY(cuMemcpyAtoHAsync_v2, srcArray, dstHost),
    TM_COPY(cuMemcpyDtoA_v2, srcDevice, dstArray),
    TM_COPY(cuMemcpyAtoD_v2, srcArray, dstDevice),
    TM_COPY(cuMemcpyAtoA_v2, srcArray, dstArray),
    TM_WITH(copyShape, cuMemcpy2D_v2),
    TM_WITH(copyShape, cuMemcpy2DUnaligned_v2),
    TM_WITH(copyShape, cuMemcpy2DAsync_v2),
    TM_WITH(copyShape, cuMemcpy3D_v2),
    TM_WITH(copyShape, cuMemcpy3DAsync_v2),
    TM_WITH(copyShape, cuMemcpy3DPeer),
    TM_WITH(copyShape, cuMemcpy3DPeerAsync),
#if CUDA_VERSION >= 12080
    TM_WITH(copyBatch, cuMemcpyBatchAsync),
    TM_WITH(copyShapeBatch, cuMemcpy3DBatchAsync),
#endif
#if CUDA_VERSION >= 13000
    TM_WITH(copyBatch, cuMemcpyBatchAsync_v2),
    TM_WITH(copyShapeBatch, cuMemcpy3DBatchAsync_v2),
#endif
#if CUDA_VERSION >= 13020
    TM_WITH(copyWithAttributes, cuMemcpyWithAttributesAsync),
    TM_WITH(copyShapeWithAttributes, cuMemcpy3DWithAttributesAsync),
#endif
    TM_FILL(fillBytes, cuMemsetD8_v2, 1),
    TM_FILL(fillBytes, cuMemsetD16_v2, 2),
    TM_FILL(fillBytes, cuMemsetD32_v2, 4),
    TM_FILL(fillBytes, cuMemsetD8Async, 1),
    TM_FILL(fillBytes, cuMemsetD16Async, 2),
    TM_FILL(fillBytes, cuMemsetD32Async, 4),
    TM_FILL(fillRows, cuMemsetD2D8_v2, 1),
    TM_FILL(fillRows, cuMemsetD2D16_v2, 2),
    TM_FILL(fillRows, cuMemsetD2D32_v2, 4),
    TM_FILL(fillRows, cuMemsetD2D8Async, 1),
    TM_FILL(fillRows, cuMemsetD2D16Async, 2),
    TM_FILL(fillRows, cuMemsetD2D32Async, 4),
    {},
};

}  // namespace tidemark::cuda

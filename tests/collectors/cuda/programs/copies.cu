// Every shape of copy and memset, one function each. Link with -lcuda.
#include <cuda.h>

#include <cstring>

#include "check.h"

__device__ float device_table[256];
__constant__ float constant_table[64];
__global__ void lookup(float* out) { out[threadIdx.x] = device_table[threadIdx.x] + constant_table[threadIdx.x]; }

static char *device, *other, *pinned, *pageable;
static cudaStream_t stream;

SITE void plain() {
  CHECK(cudaMemcpy(device + 16, pageable, 1000, cudaMemcpyHostToDevice));
  CHECK(cudaMemcpy(other, device, 2000, cudaMemcpyDefault));
  CHECK(cudaMemcpyAsync(pinned, device + 16, 1000, cudaMemcpyDeviceToHost, stream));
  CHECK(cudaStreamSynchronize(stream));
  CHECK(cudaMemcpy(pinned + 4096, pageable, 3000, cudaMemcpyHostToHost));
}

SITE void driver_copy() { CHECK(cuMemcpyHtoD(reinterpret_cast<CUdeviceptr>(device), pinned, 4000)); }

SITE void rows() { CHECK(cudaMemcpy2D(device + 512, 512, pinned, 256, 100, 20, cudaMemcpyHostToDevice)); }

SITE void slices() {
  cudaMemcpy3DParms copy = {};
  copy.srcPtr = make_cudaPitchedPtr(device, 512, 512, 16);
  copy.srcPos = make_cudaPos(8, 2, 1);
  copy.dstPtr = make_cudaPitchedPtr(pinned, 64, 64, 8);
  copy.extent = make_cudaExtent(64, 4, 3);
  copy.kind = cudaMemcpyDeviceToHost;
  CHECK(cudaMemcpy3DAsync(&copy, stream));
  CHECK(cudaStreamSynchronize(stream));
}

SITE void into_array() {
  cudaArray_t array;
  cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  CHECK(cudaMallocArray(&array, &format, 64, 32));
  CHECK(cudaMemcpy2DToArray(array, 0, 0, pinned, 256, 256, 32, cudaMemcpyHostToDevice));
  CHECK(cudaFreeArray(array));
}

SITE void batch() {
#if CUDART_VERSION >= 13000
  void* targets[] = {device, device + 8192, pinned + MiB, other};
  const void* sources[] = {pinned, pinned + 8192, other + 8192, pinned + 16384};
  size_t sizes[] = {100, 200, 400, 800};
  cudaMemcpyAttributes attributes = {};
  attributes.srcAccessOrder = cudaMemcpySrcAccessOrderStream;
  size_t first = 0;
  CHECK(cudaMemcpyBatchAsync(targets, sources, sizes, 4, &attributes, &first, 1, stream));
  CHECK(cudaStreamSynchronize(stream));
#endif
}

SITE void batch_of_rows() {
#if CUDART_VERSION >= 13000
  cudaMemcpy3DBatchOp copies[2] = {};
  for (int i = 0; i < 2; i++) {
    copies[i].src.type = copies[i].dst.type = cudaMemcpyOperandTypePointer;
    copies[i].src.op.ptr.ptr = pinned + i * 65536;
    copies[i].dst.op.ptr.ptr = device + i * 65536;
    copies[i].dst.op.ptr.rowLength = 512;
    copies[i].extent = make_cudaExtent(128, 4 + i, 1);
    copies[i].srcAccessOrder = cudaMemcpySrcAccessOrderStream;
  }
  CHECK(cudaMemcpy3DBatchAsync(2, copies, 0, stream));
  CHECK(cudaStreamSynchronize(stream));
#endif
}

SITE void to_symbols() {
  CHECK(cudaMemcpyToSymbol(device_table, pinned, 1024));
  CHECK(cudaMemcpyToSymbol(constant_table, pinned, 256));
  lookup<<<dim3(2, 3, 4), 64, 128>>>(reinterpret_cast<float*>(device));
}

SITE void fills() {
  CHECK(cudaMemset(device + 256, 7, 5000));
  CHECK(cudaMemset2DAsync(other, 512, 9, 100, 10, stream));
  CHECK(cuMemsetD32(reinterpret_cast<CUdeviceptr>(device), 0x01020304, 100));
}

SITE void events() {
  cudaEvent_t event;
  cudaStream_t waiting;
  CHECK(cudaEventCreate(&event));
  CHECK(cudaStreamCreateWithPriority(&waiting, cudaStreamNonBlocking, -1));
  CHECK(cudaEventRecord(event, stream));
  CHECK(cudaStreamWaitEvent(waiting, event));
  CHECK(cudaEventSynchronize(event));
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaStreamDestroy(waiting));
  CHECK(cudaEventDestroy(event));
}

SITE void past_the_end() {
  CHECK(cudaMemcpy(other + 4 * MiB - 100, pageable, 4096, cudaMemcpyHostToDevice) != cudaErrorInvalidValue);
}

SITE void after_free() {
  CHECK(cudaFree(other));
  CHECK(cudaMemcpy(other, pageable, 4096, cudaMemcpyHostToDevice) != cudaErrorInvalidValue);
}

int main() {
  CHECK(cudaMalloc(&device, 4 * MiB));
  CHECK(cudaMalloc(&other, 4 * MiB));
  CHECK(cudaMallocHost(&pinned, 4 * MiB));
  CHECK(cudaStreamCreate(&stream));
  pageable = static_cast<char*>(malloc(MiB));
  for (size_t i = 0; i < MiB; i++) pageable[i] = static_cast<char>(i * 7);
  plain();
  driver_copy();
  rows();
  slices();
  into_array();
  batch();
  batch_of_rows();
  to_symbols();
  fills();
  events();
  past_the_end();
  after_free();
  free(pageable);
  CHECK(cudaFreeHost(pinned));
  CHECK(cudaFree(device));
}

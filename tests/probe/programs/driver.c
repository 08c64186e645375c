// Stands in for the driver, with one card. It has no pools: device blocks round to 64 KiB, and pinned ones to a page.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

extern uint64_t ownBytes;
extern uint64_t otherBytes;

enum { kOutOfMemory = 2, kInvalidDevice = 101, kGranule = 1 << 16 };
static const uint64_t kTotalBytes = 1ULL << 32;
static uint64_t sizes[1 << 16];
static uint64_t blockCount;

static struct {
  void* address;
  size_t bytes;
} pinned[1 << 12];

int cuInit(void) {
  if (getenv("OTHER_MIB") != NULL) otherBytes = strtoull(getenv("OTHER_MIB"), NULL, 10) << 20;
  return 0;
}

int cuGetErrorName(int error, const char** name) {
  *name = error == kOutOfMemory ? "CUDA_ERROR_OUT_OF_MEMORY" : "CUDA_ERROR_INVALID_DEVICE";
  return 0;
}

int cuDeviceGet(int* device, int ordinal) { return (*device = ordinal) == 0 ? 0 : kInvalidDevice; }
int cuDeviceGetName(char* name, int room) { return snprintf(name, room, "Simulated GPU 0") < 0; }
int cuDriverGetVersion(int* version) { return (*version = 12040) == 0; }
int cuDevicePrimaryCtxRetain(void) { return (ownBytes = 300 << 20) == 0; }

int cuMemGetInfo_v2(uint64_t* free, uint64_t* total) {
  *total = kTotalBytes;
  *free = kTotalBytes - ownBytes - otherBytes;
  return 0;
}

int cuMemAlloc_v2(uint64_t* address, uint64_t bytes) {
  if (ownBytes + otherBytes + bytes > kTotalBytes) return kOutOfMemory;
  if (getenv("OTHER_GROWS") != NULL && blockCount == 100) otherBytes += 1 << 20;
  ownBytes += sizes[++blockCount] = (bytes + kGranule - 1) / kGranule * kGranule;
  *address = blockCount << 30;
  return 0;
}

int cuMemFree_v2(uint64_t address) {
  ownBytes -= sizes[address >> 30];
  return 0;
}

int cuMemHostAlloc(void** address, size_t bytes) {
  int slot = 0;
  while (pinned[slot].address != NULL) slot++;
  pinned[slot].bytes = bytes;
  *address = pinned[slot].address = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  return 0;
}

int cuMemFreeHost(void* address) {
  int slot = 0;
  while (pinned[slot].address != address) slot++;
  pinned[slot].address = NULL;
  return munmap(address, pinned[slot].bytes);
}

int cuMemcpyHtoD_v2(void) { return usleep(1000); }
int cuMemcpyDtoH_v2(void) { return usleep(1000); }
int cuMemcpyDtoD_v2(void) { return usleep(100); }
int cuDeviceGetUuid_v2(void) { return 0; }
int cuDevicePrimaryCtxRelease_v2(void) { return 0; }
int cuCtxSetCurrent(void) { return 0; }
int cuCtxSynchronize(void) { return 0; }

// tidemark-probe DEVICE: makes the driver calls that src/probe/executor.ts asks for, and answers each line with a line.
#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "cuda/usage/nvml.h"
#include "probe/driver.h"

namespace tidemark::probe {
namespace {

constexpr int kCopyRounds = 6;

const Driver cu;
NvmlCard nvml;
int device;
bool hasContext;

bool is(const char* word, const char* expected) { return strcmp(word, expected) == 0; }

void describeCard() {
  char name[128] = "";
  int cudaVersion = 0;
  cu("cuDeviceGetName", name, static_cast<int>(sizeof name), device);
  cu("cuDriverGetVersion", &cudaVersion);
  printf("%s\t%s\t%d\n", name, nvml.driverVersion, cudaVersion);
}

// What is in use, and by how many processes. Each is -1 if NVML does not say.
void describeUsers() {
  uint64_t used = 0;
  NvmlCard::Processes processes;
  const int count = nvml.list(processes) ? static_cast<int>(processes.count) : -1;
  const bool known = nvml.used(used);
  printf("%" PRId64 " %d\n", known ? static_cast<int64_t>(used) : -1, count);
}

uint64_t deviceBytes(uint64_t& total) {
  uint64_t free = 0;
  cu("cuMemGetInfo_v2", &free, &total);
  return total - free;
}

// The driver has no figure for pinned memory, but it maps it shared. The kernel's own counters are only approximate.
uint64_t sharedMappingBytes() {
  FILE* maps = fopen("/proc/self/maps", "re");
  uint64_t sum = 0;
  uint64_t start = 0;
  uint64_t end = 0;
  char mode[5] = "";
  while (maps != nullptr && fscanf(maps, "%" SCNx64 "-%" SCNx64 " %4s%*[^\n]", &start, &end, mode) == 3) {
    if (is(mode, "rw-s")) sum += end - start;
  }
  if (maps != nullptr) fclose(maps);
  return sum;
}

uint64_t used(bool pinned) {
  uint64_t total = 0;
  return pinned ? sharedMappingBytes() : deviceBytes(total);
}

// Any earlier context goes, and with it whatever its allocator kept.
void startContext() {
  void* context = nullptr;
  if (hasContext) cu("cuDevicePrimaryCtxRelease_v2", device);
  cu("cuDevicePrimaryCtxRetain", &context, device);
  cu("cuCtxSetCurrent", context);
  hasContext = true;
  uint64_t total = 0;
  const uint64_t bytes = deviceBytes(total);
  printf("%" PRIu64 " %" PRIu64 "\n", bytes, total);
}

uint64_t allocate(bool pinned, uint64_t bytes) {
  uint64_t address = 0;
  pinned ? cu("cuMemHostAlloc", &address, bytes, 0U) : cu("cuMemAlloc_v2", &address, bytes);
  return address;
}

void release(bool pinned, uint64_t address) { cu(pinned ? "cuMemFreeHost" : "cuMemFree_v2", address); }

// Answers with the memory in use before and after, and the block's address.
void change(bool allocates, bool pinned, uint64_t operand) {
  const uint64_t before = used(pinned);
  const uint64_t address = allocates ? allocate(pinned, operand) : operand;
  if (!allocates) release(pinned, address);
  printf("%" PRIu64 " %" PRIu64 " %" PRIu64 "\n", before, used(pinned), address);
}

uint64_t nowNs() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * uint64_t{1'000'000'000} + now.tv_nsec;
}

// Answers with the time of the quickest round. A round is a few copies, so that the wait at its end counts for little.
void timeCopies(const char* direction, const char* hostKind, uint64_t bytes) {
  const bool within = is(direction, "d2d");
  const int copies = within ? 16 : 2;
  void* pageable = is(hostKind, "pageable") ? malloc(bytes) : nullptr;
  if (pageable != nullptr) memset(pageable, 1, bytes);
  const uint64_t near = allocate(false, bytes);
  const uint64_t far = pageable != nullptr ? reinterpret_cast<uintptr_t>(pageable) : allocate(!within, bytes);
  const char* function = within ? "cuMemcpyDtoD_v2" : is(direction, "h2d") ? "cuMemcpyHtoD_v2" : "cuMemcpyDtoH_v2";
  const bool inward = !is(direction, "d2h");
  uint64_t quickestNs = UINT64_MAX;
  for (int round = 0; round < kCopyRounds; round++) {
    const uint64_t startNs = nowNs();
    for (int copy = 0; copy < copies; copy++) cu(function, inward ? near : far, inward ? far : near, bytes);
    cu("cuCtxSynchronize");
    const uint64_t tookNs = (nowNs() - startNs) / copies;
    if (tookNs < quickestNs) quickestNs = tookNs;
  }
  pageable != nullptr ? free(pageable) : release(!within, far);
  release(false, near);
  printf("%" PRIu64 "\n", quickestNs);
}

void execute(const char* line) {
  char verb[16] = "";
  char kind[16] = "";
  uint64_t operand = 0;
  sscanf(line, "%15s %15s %" SCNu64, verb, kind, &operand);
  if (is(verb, "card")) return describeCard();
  if (is(verb, "users")) return describeUsers();
  if (is(verb, "context")) return startContext();
  if (is(verb, "allocate") || is(verb, "free")) return change(is(verb, "allocate"), is(kind, "pinned"), operand);
  timeCopies(verb, kind, operand);
}

void serve(int ordinal) {
  cu("cuInit", 0U);
  cu("cuDeviceGet", &device, ordinal);
  uint8_t uuid[16] = {};
  cu("cuDeviceGetUuid_v2", uuid, device);
  nvml.open(uuid);
  char line[128];
  while (fgets(line, sizeof line, stdin) != nullptr) {
    execute(line);
    fflush(stdout);
  }
}

}  // namespace
}  // namespace tidemark::probe

int main(int count, char** words) { tidemark::probe::serve(count > 1 ? atoi(words[1]) : 0); }

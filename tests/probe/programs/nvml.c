// Stands in for NVML, with one card whose users the program sets. Like NVML in a container, it gives the host's pids.
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

uint64_t ownBytes;
uint64_t otherBytes;

struct Process {
  uint32_t pid;
  uint64_t bytes;
  uint32_t instances[2];
};

int nvmlInit_v2(void) { return 0; }

int nvmlSystemGetDriverVersion(char* text, unsigned room) { return snprintf(text, room, "999.01") < 0; }

int nvmlDeviceGetHandleByUUID(const char* uuid, void** card) {
  int length = 0;
  sscanf(uuid, "GPU-%*8x-%*4x-%*4x-%*4x-%*12[0-9a-f]%n", &length);
  *card = &ownBytes;
  return length != 40;
}

int nvmlDeviceGetMemoryInfo_v2(void* card, uint64_t* memory) {
  memory[4] = ownBytes + otherBytes;
  return card != &ownBytes || (uint32_t)memory[0] != 0x2000028;
}

static int list(void* card, unsigned* count, char* all, size_t entryBytes) {
  *count = 0;
  if (otherBytes != 0) *(struct Process*)(all + entryBytes * (*count)++) = (struct Process){5000001, otherBytes};
  if (ownBytes != 0) *(struct Process*)(all + entryBytes * (*count)++) = (struct Process){5000002, ownBytes};
  return card != &ownBytes;
}

int nvmlDeviceGetComputeRunningProcesses_v2(void* card, unsigned* count, void* all) {
  return list(card, count, all, 24);
}

// As on drivers 535.43 to 535.86.
int nvmlDeviceGetComputeRunningProcesses_v3(void* card, unsigned* count, void* all) {
  return list(card, count, all, 32);
}

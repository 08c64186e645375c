// What NVML, which comes with the driver, says about a card's memory. Unlike CUDA it needs no context, and it knows the
// other processes. Its header is not always installed, so the two structures are declared here.
#pragma once
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>

namespace tidemark {

class NvmlCard {
 public:
  struct Process {
    uint32_t pid;
    uint64_t usedBytes;
    uint32_t instances[2];
  };
  struct Processes {
    Process all[64];
    unsigned count;
  };

  // `uuid` is CUDA's. It fails without NVML, and for a MIG instance.
  bool open(const uint8_t (&uuid)[16]) {
    void* library = dlopen("libnvidia-ml.so.1", RTLD_LAZY);
    int (*start)() = nullptr;
    int (*find)(const char*, void**) = nullptr;
    if (!lookUp(library, "nvmlInit_v2", start) || start() != 0) return false;
    int (*version)(char*, unsigned) = nullptr;
    if (lookUp(library, "nvmlSystemGetDriverVersion", version)) version(driverVersion, sizeof driverVersion);
    // Not _v3, whose entries grow to 32 bytes on drivers 535.43 to 535.86. Those of _v2 have 24 on every driver.
    lookUp(library, "nvmlDeviceGetComputeRunningProcesses_v2", processes_);

    char name[48] = "GPU";
    for (int i = 0, length = 3; i < 16; i++) {
      const bool startsGroup = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
      length += snprintf(name + length, 4, startsGroup ? "-%02x" : "%02x", uuid[i]);
    }
    return lookUp(library, "nvmlDeviceGetMemoryInfo_v2", memory_) &&
           lookUp(library, "nvmlDeviceGetHandleByUUID", find) && find(name, &card_) == 0;
  }

  // The same figure as cuMemGetInfo's total less its free.
  bool used(uint64_t& bytes) const {
    Memory memory{sizeof(Memory) | 2U << 24, 0, 0, 0, 0};
    if (card_ == nullptr || memory_(card_, &memory) != 0) return false;
    bytes = memory.used;
    return true;
  }

  // Those that have a CUDA context. In a container their pids may be the host's, or some may be missing.
  bool list(Processes& list) const {
    list.count = sizeof list.all / sizeof *list.all;
    bool known = card_ != nullptr && processes_ != nullptr && processes_(card_, &list.count, list.all) == 0;
    for (unsigned i = 0; known && i < list.count; i++) known = list.all[i].usedBytes != UINT64_MAX;
    if (!known) list.count = 0;
    return known;
  }

  char driverVersion[80];

 private:
  struct Memory {
    uint32_t sizeAndVersion;
    uint64_t total, reserved, free, used;
  };

  template <class Function>
  static bool lookUp(void* library, const char* name, Function& function) {
    function = library != nullptr ? reinterpret_cast<Function>(dlsym(library, name)) : nullptr;
    return function != nullptr;
  }

  void* card_;
  int (*memory_)(void*, Memory*);
  int (*processes_)(void*, unsigned*, Process*);
};

}  // namespace tidemark

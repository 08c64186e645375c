/* Preloaded, it reports tensors as PyTorch does, so that the collector predicts the main thread's stacks. */
#include <stddef.h>
#include <stdint.h>

struct Device {
  int8_t type, index;
};

void report(void*, int64_t, size_t, size_t,
            struct Device) __asm__("_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");

__attribute__((constructor)) static void report_tensors(void) {
  for (int i = 0; i < 1000; i++) report((void*)4096, i % 2 ? -512 : 512, 0, 512, (struct Device){1, 0});
}

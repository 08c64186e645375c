#pragma once
#include "cuda/support/cupti.h"

namespace tidemark::cuda {

// What the driver knows of an address. The type is 0 for memory that it does not know, such as pageable memory.
struct PointerFacts {
  explicit PointerFacts(uint64_t address) {
    CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                   CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_HOST_POINTER};
    void* values[] = {&type, &managed, &device, &hostAddress};
    answered = driver.PointerGetAttributes(4, names, values, address) == CUDA_SUCCESS;
  }

  bool answered;
  unsigned type = 0;
  unsigned managed = 0;
  int device = -1;
  uint64_t hostAddress = 0;
};

template <class Pointer>
uint64_t addressOf(Pointer pointer) {
  return (uint64_t)pointer;  // NOLINT: CUDA's handles are integers and pointers alike
}

}  // namespace tidemark::cuda

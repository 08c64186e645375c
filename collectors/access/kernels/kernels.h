// Modules, which are patched as they load, and their kernels. These take the lock themselves.
#pragma once
#include "access/kernels/cubin.h"

namespace tidemark::access {

struct Module;

// It outlives its module, for the launches that have not been read.
struct Kernel {
  Module* module;
  Ref record;
  bool isChosen;
  bool isPatched;
  bool isSlow;  // A launch of it outlasted the wait.
  uint64_t launches;
  CubinFunction code;
};

void readKernelSettings();
void onModuleLoaded(const Sanitizer_ResourceModuleData& loaded);
void onModuleUnloading(CUmodule module);
void forgetPatchesOf(CUcontext context);

// Null if the host has no memory left.
Kernel* kernelOf(const Sanitizer_LaunchData& launch);

// The place in its module's line table of the instruction in a Key, or 0.
uint64_t placeOf(const Kernel& kernel, uint32_t instruction);

}  // namespace tidemark::access

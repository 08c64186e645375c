#include "access/kernels/kernels.h"

#include "access/driver.h"
#include "cuda/support/names.h"

namespace tidemark::access {

struct Module {
  CUmodule handle;  // Null once it is unloaded.
  uint32_t number;
  bool isPatched;
  bool hasLines;
  uint32_t patched;  // Those of Unseen that are patched after all.
  Cubin cubin;
  Map<CUfunction, Kernel*> kernels;
};

namespace {

cuda::Filter filter;
Map<CUmodule, Module*> modules;

// The Sanitizer wants its calls that patch to be made one at a time.
SpinLock patching;
Map<CUcontext, bool> hasPatches;

// Releases of the Sanitizer that lack a kind refuse its number.
bool choose(CUmodule module, int kind, const char* patch) {
  return sanitizerPatchInstructions(static_cast<Sanitizer_InstructionId>(kind), module, patch) == SANITIZER_SUCCESS;
}

void patch(Module& module, CUcontext context) {
  constexpr int kBulkToShared = 30;
  constexpr int kBulkToGlobal = 35;
  constexpr int kBulkReduction = 37;
  if (hasPatches.find(context) == nullptr) {
    const SanitizerResult result = sanitizerAddPatchesFromFile(api::setting("TIDEMARK_ACCESS_PATCH"), context);
    hasPatches.set(context, succeeded(result, "access-unpatched", "no kernel could be patched"));
  }
  const CUmodule handle = module.handle;
  if (!hasPatches.get(context) || !choose(handle, SANITIZER_INSTRUCTION_GLOBAL_MEMORY_ACCESS, "tidemarkAccess") ||
      !choose(handle, SANITIZER_INSTRUCTION_MEMCPY_ASYNC, "tidemarkAsyncCopy")) {
    return;
  }
  if (choose(handle, kBulkToShared, "tidemarkBulkRead") && choose(handle, kBulkToGlobal, "tidemarkBulkWrite") &&
      choose(handle, kBulkReduction, "tidemarkBulkReduce")) {
    module.patched = kBulkCopies;
  }
  module.isPatched = sanitizerPatchModule(handle) == SANITIZER_SUCCESS;
}

// A patch costs much even where it returns at once, so a module without a chosen kernel is left as it is.
bool hasChosenKernel(const Cubin& cubin) {
  for (const CubinFunction& function : cubin.functions) {
    if (function.isKernel && filter.admitsKernel(function.name)) return true;
  }
  return cubin.functions.empty();
}

void writeLines(Module& module) {
  Cubin& cubin = module.cubin;
  for (size_t at = 0; at < cubin.lineBytes; at += Capture::kMaxBlobBytes) {
    capture->append(AccessLineTableRecord{{}, module.number, capture->blob(cubin.lines + at, cubin.lineBytes - at)});
  }
  cubin.lineBytes = 0;
}

void describe(Kernel& kernel, const char* symbol) {
  Module* module = kernel.module;
  AccessKernelRecord record{{}, capture->text(symbol), 0, kUnknownCode};
  kernel.isChosen = filter.admitsKernel(symbol);
  if (module != nullptr) {
    kernel.isPatched = module->isPatched;
    record.code = module->number;
    for (const CubinFunction& function : module->cubin.functions) {
      if (strcmp(function.name, symbol) != 0) continue;
      kernel.code.place = function.place;
      record.unseen = (function.unseen | module->cubin.unseenInCallees) & ~module->patched;
    }
    if (kernel.isChosen) writeLines(*module);
  }
  kernel.record = capture->append(record);
}

// A Key holds only the lower bits of an address.
uint64_t placeIn(const CubinFunction& function, uint32_t instruction) {
  const uint64_t offset = ((uint64_t{instruction} >> 2 << 4) - function.pc) & ((uint64_t{1} << 34) - 1);
  return offset < function.bytes && function.place != 0 ? function.place + offset : 0;
}

}  // namespace

void readKernelSettings() {
  filter = {api::setting("TIDEMARK_CUDA_INCLUDE_KERNELS"), api::setting("TIDEMARK_CUDA_EXCLUDE_KERNELS")};
}

void onModuleLoaded(const Sanitizer_ResourceModuleData& loaded) {
  static uint32_t count;
  auto* module = allocateZeroed<Module>();
  if (module == nullptr) return;
  module->handle = loaded.module;
  module->number = atomicAdd(count, 1);
  module->cubin.read(loaded.pCubin, loaded.cubinSize);
  module->hasLines = module->cubin.lineBytes != 0;
  if (hasChosenKernel(module->cubin)) {
    const Locked locked(patching);
    patch(*module, loaded.context);
  }
  const StateLock lock;
  modules.set(loaded.module, module);
}

void onModuleUnloading(CUmodule handle) {
  const StateLock lock;
  Module* module = modules.get(handle);
  if (module == nullptr) return;
  modules.erase(handle);
  store(module->handle, nullptr);
  // A launch that is read later may still ask for its functions' places.
  if (module->kernels.size() == 0 || !module->hasLines) module->cubin.release();
  module->kernels.release();
}

void forgetPatchesOf(CUcontext context) {
  const Locked locked(patching);
  hasPatches.erase(context);
}

Kernel* kernelOf(const Sanitizer_LaunchData& launch) {
  static Map<CUfunction, Kernel*> withoutModule;
  Module* module = nullptr;
  {
    const StateLock lock;
    module = modules.get(launch.module);
    if (Kernel* known = (module != nullptr ? module->kernels : withoutModule).get(launch.function)) return known;
  }
  auto* kernel = allocateZeroed<Kernel>();
  if (kernel == nullptr) return nullptr;
  const char* symbol = launch.functionName != nullptr ? launch.functionName : "unnamed kernel";
  kernel->module = module;
  sanitizerGetFunctionPcAndSize(launch.module, symbol, &kernel->code.pc, &kernel->code.bytes);
  const StateLock lock;
  describe(*kernel, symbol);
  (module != nullptr ? module->kernels : withoutModule).set(launch.function, kernel);
  return kernel;
}

uint64_t placeOf(const Kernel& kernel, uint32_t instruction) {
  Module& module = *kernel.module;
  if (!module.hasLines || instruction >> 2 == 0) return 0;
  if (const uint64_t place = placeIn(kernel.code, instruction)) return place;
  for (CubinFunction& function : module.cubin.functions) {
    const CUmodule handle = load(module.handle);
    if (function.bytes == 0 && handle != nullptr) {
      sanitizerGetFunctionPcAndSize(handle, function.name, &function.pc, &function.bytes);
    }
    if (const uint64_t place = placeIn(function, instruction)) return place;
  }
  return 0;
}

}  // namespace tidemark::access

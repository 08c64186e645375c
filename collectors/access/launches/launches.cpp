// Each call waits for its kernels, so that their counters are in the capture before anything can kill the program.
// But a kernel may be waiting for what the program does next, so every wait has a limit.
#include "access/launches/launches.h"

#include "access/launches/batch.h"

namespace tidemark::access {
namespace {

constexpr uint32_t kSlotsOfKernel = 1 << 13;
constexpr uint32_t kSlotsOfGraph = 1 << 16;
constexpr uint64_t kUsualWaitNs = 1'000'000'000;
constexpr uint64_t kLongestWaitNs = 30'000'000'000;

bool launchesFromDevice;

bool await(const Batch& batch, uint64_t limitNs) {
  constexpr uint64_t kSpinningNs = 5'000'000;
  const uint64_t startNs = kernel::monotonicNs();
  while (!batch.hasEnded()) {
    const uint64_t waitedNs = kernel::monotonicNs() - startNs;
    if (waitedNs >= limitNs) return false;
    backOff(waitedNs < kSpinningNs ? 0 : UINT32_MAX);
  }
  return true;
}

void release(Gpu& gpu, Batch* batch) {
  for (const Launched& launch : batch->launches) {
    releaseTable(gpu, launch.table);
    gpu.memory.give(launch.header, sizeof(Launch));
  }
  gpu.memory.give(batch->entries, batch->bytes());
  batch->launches.release();
  free(batch);
}

void readEnded(Gpu& gpu) {
  for (size_t index = 0; index < gpu.running.size();) {
    Batch* batch = gpu.running[index];
    if (!batch->hasEnded()) {
      batch->isLate = true;
      batch->isAlone = false;
      index++;
      continue;
    }
    gpu.running.erase(index);
    readBatch(gpu, *batch);
    release(gpu, batch);
  }
}

uint32_t* spareSignal(const Gpu& gpu) {
  for (uint32_t* signal = gpu.signals; signal < gpu.signals + Gpu::kMostBatches; signal++) {
    bool isTaken = false;
    for (const Batch* batch : gpu.running) isTaken = isTaken || batch->signal == signal;
    if (!isTaken) return signal;
  }
  return nullptr;
}

Batch* startBatch(Gpu& gpu, uint32_t capacity) {
  uint32_t* signal = spareSignal(gpu);
  Batch* batch = signal != nullptr ? allocateZeroed<Batch>() : nullptr;
  if (batch == nullptr) return nullptr;
  batch->capacity = capacity;
  batch->signal = signal;
  store(*signal, 0);
  batch->entries = gpu.memory.take(gpu.context, batch->bytes());
  if (batch->entries != 0 && gpu.clear(batch->entries, batch->bytes())) return batch;
  release(gpu, batch);
  return nullptr;
}

// Returns the address of its Launch, or 0 if there is no room for it.
uint64_t prepare(Gpu& gpu, Launched launch, bool isInGraph) {
  if (call.batch == nullptr) call.batch = startBatch(gpu, isInGraph ? kSlotsOfGraph : kSlotsOfKernel);
  Batch* batch = call.batch;
  if (batch == nullptr || batch->launches.size() == kMostLaunches) return 0;
  if ((launch.table = currentTable(gpu)) == nullptr) return 0;
  Launch header{launch.table->ranges,    static_cast<uint32_t>(launch.table->rangeCount()),
                ++gpu.lastTag,           batch->entries,
                2 * batch->capacity - 1, static_cast<uint32_t>(batch->launches.size() + 1) << kRangeBits};
  launch.header = gpu.memory.take(gpu.context, sizeof header);
  if (launch.header != 0 && gpu.upload(launch.header, &header, sizeof header) && gpu.settle() &&
      batch->launches.push(launch)) {
    return launch.header;
  }
  gpu.memory.give(launch.header, sizeof header);
  releaseTable(gpu, launch.table);
  return 0;
}

// Unfinished if it is to be measured.
AccessOutcome outcomeOf(Kernel& kernel, const Sanitizer_LaunchData& launch) {
  if (!kernel.isChosen) return AccessOutcome::Filtered;
  if (kernel.launches++ % recording->every != 0) return AccessOutcome::Skipped;
  if (!kernel.isPatched) return AccessOutcome::Unpatched;
  const bool isLocked = call.gpu != nullptr && call.gpu->context == launch.context;
  return isLocked && !launchesFromDevice ? AccessOutcome::Unfinished : AccessOutcome::Indirect;
}

// There is no use in waiting for a kernel that is known to take long, or that is queued behind one that does.
bool isWorthAwaiting(const Gpu& gpu, const Batch& batch) {
  for (const Batch* earlier : gpu.running) {
    if (earlier->stream == batch.stream && !earlier->hasEnded()) return false;
  }
  return !batch.launches[0].kernel->isSlow;
}

void submit(Gpu& gpu, Batch* batch) {
  if (isWorthAwaiting(gpu, *batch) && !await(*batch, kUsualWaitNs)) batch->launches[0].kernel->isSlow = true;
  batch->isAlone = batch->launches.size() == 1 && gpu.running.empty();
  gpu.running.push(batch);
  readEnded(gpu);
}

void readAll(Gpu& gpu) {
  if (!gpu.running.empty()) await(*gpu.running.back(), kUsualWaitNs);
  readEnded(gpu);
  if (gpu.table == nullptr) return;
  for (Block* block : gpu.table->blocks) readShadow(gpu, *block, true);
}

}  // namespace

void enterLaunchCall(CUcontext context) {
  Gpu* gpu = call.gpu = lockGpu(context);
  if (gpu == nullptr) return;
  if (gpu->running.size() == Gpu::kMostBatches && !exchange(gpu->running[0]->wasAwaited, true)) {
    await(*gpu->running[0], kLongestWaitNs);
  }
  readEnded(*gpu);
}

void leaveLaunchCall(bool succeeded) {
  Gpu* gpu = exchange(call.gpu, nullptr);
  Batch* batch = exchange(call.batch, nullptr);
  if (gpu == nullptr) return;
  if (batch != nullptr && batch->isSubmitted) {
    submit(*gpu, batch);
  } else if (batch != nullptr && (batch->launches.empty() || !succeeded)) {
    for (const Launched& launch : batch->launches) launch.work->outcome = AccessOutcome::Measured;  // It did nothing.
    release(*gpu, batch);
  }
  gpu->lock.unlock();
}

void onLaunch(const Sanitizer_LaunchData& launch, bool isInGraph) {
  AccessWorkRecord work = newWork(AccessKind::Kernel, launch.device);
  Launched launched{{}, kernelOf(launch), nullptr, 0};
  {
    const StateLock lock;
    if (launched.kernel != nullptr && hasRoom()) {
      work.kernel = launched.kernel->record;
      work.outcome = outcomeOf(*launched.kernel, launch);
      launched.work = keep(work);
    }
  }
  uint64_t header = 0;
  if (launched.work && work.outcome == AccessOutcome::Unfinished) {
    header = prepare(*call.gpu, launched, isInGraph);
    if (header == 0) launched.work->outcome = AccessOutcome::NoRoom;
  }
  if (launched.kernel != nullptr && !launched.kernel->isPatched) return;
  const auto* data = reinterpret_cast<const void*>(header);  // NOLINT: the GPU's addresses are numbers
  const SanitizerResult result = sanitizerSetLaunchCallbackData(launch.hLaunch, launch.function, launch.hStream, data);
  if (header == 0) return;
  launched.work->start = api::now();
  if (result != SANITIZER_SUCCESS) launched.work->outcome = AccessOutcome::Unpatched;
}

void onSubmitted(Sanitizer_StreamHandle stream) {
  Batch* batch = call.batch;
  if (batch == nullptr || batch->launches.empty()) return;
  batch->stream = stream;
  batch->isSubmitted = sanitizerMemset(batch->signal, 1, sizeof *batch->signal, stream) == SANITIZER_SUCCESS;
}

void onDeviceLaunches() {
  const StateLock lock;
  launchesFromDevice = true;
}

void readEndedLaunches() { forEachIdleGpu(readEnded); }

void readAllLaunches() { forEachIdleGpu(readAll); }

}  // namespace tidemark::access

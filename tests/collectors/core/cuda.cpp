// The CUDA collector's containers and event log, which need none of NVIDIA's headers.
#include "cuda/activity/buffers.h"
#include "cuda/events/event_log.h"
#include "unit.h"

namespace cuda = tidemark::cuda;
using tidemark::process;
using tidemark::Ref;

UNIT(cudaVectorStaysSorted) {
  static cuda::Vector<uint64_t> sorted;
  Random random(7);
  uint64_t sum = 0;
  REPEAT(rounds(3000)) {
    const uint64_t value = random.below(500);
    const size_t index = sorted.partitionPoint([value](uint64_t item) { return item < value; });
    const bool present = index < sorted.size() && sorted[index] == value;
    if (present) sorted.erase(index);
    CHECK(present || sorted.insert(index, value));
    sum += present ? -value : value;
  }
  for (const uint64_t& item : sorted) {
    CHECK(&item == sorted.begin() || (&item)[-1] < item);
    sum -= item;
  }
  CHECK(sum == 0 && sorted.size() > 100);
  sorted.release();
  CHECK(sorted.empty());
}

UNIT(cudaMapAgreesWithAnArray) {
  constexpr uint64_t kKeys = 2000;
  static uint64_t model[kKeys];
  static cuda::Map<uint64_t, uint64_t> map;
  Random random(8);
  REPEAT(rounds(100'000)) {
    const uint64_t key = random.below(tidemark::lesser<uint64_t>(kKeys, 8 + i / 20));
    CHECK(map.get(key) == model[key]);
    model[key] = random.below(2) == 0 ? random.word() : 0;
    if (model[key] != 0) map.set(key, model[key]);
    if (model[key] == 0) map.erase(key);
  }
  size_t count = 0;
  for (const uint64_t value : model) count += value != 0;
  CHECK(map.size() == count);
  map.forEach([&](uint64_t key, uint64_t value) { CHECK(value == model[key] && count-- > 0); });
  CHECK(count == 0);
}

UNIT(recentMapForgetsOnlyWhatIsNotUsed) {
  static cuda::RecentMap<uint32_t, uint32_t> map;
  constexpr uint32_t kKeys = decltype(map)::kKeys, kLast = 2 * kKeys + 10;
  uint32_t value = 0;
  for (uint32_t key = 0; key <= kLast; key++) {
    map.set(key, key + 1);
    if (key % 1000 == 0) CHECK(map.find(0, value) && value == 1);
  }
  CHECK(!map.find(1, value));
  CHECK(map.find(kLast - kKeys + 1000, value) && value == kLast - kKeys + 1001);
}

UNIT(hashSeesEveryByte) {
  for (size_t length = 1; length < 200; length++) {
    auto* bytes = static_cast<char*>(calloc(length, 1));
    const uint64_t blank = cuda::hashBytes(bytes, length);
    CHECK(blank != cuda::hashBytes(bytes, length - 1));
    for (size_t at = 0; at < length; bytes[at++] = 0) {
      bytes[at] = 1;
      CHECK(cuda::hashBytes(bytes, length) != blank);
    }
    free(bytes);
  }
}

UNIT(windowKeepsTheLatestEvents) {
  using tidemark::CudaSpanRecord;
  static tidemark::CudaRecordingRecord recording;
  static cuda::Window window;
  constexpr uint64_t kSlots = 100;
  window.open(process.capture, recording, kSlots * cuda::Window::kSlotBytes);
  for (uint64_t time = 1; time <= 1000; time++) {
    CHECK(window.add(CudaSpanRecord{{}, time, time}, time) == time);
    const uint64_t evicted = time - tidemark::lesser(time, kSlots);
    CHECK(recording.evicted == evicted && recording.evictedUntilNs >= evicted && recording.latestNs == time);
    CHECK(window.find<CudaSpanRecord>(evicted) == nullptr);
    CHECK(window.find<CudaSpanRecord>(evicted + 1)->startNs == evicted + 1);
  }
  CHECK(recording.evictedUntilNs < 1000 - kSlots / 2);
}

UNIT(gateAdmitsTimesInChosenRanges) {
  cuda::settings.ranges = "step";
  cuda::Gate& gate = cuda::EventLog::current()->gate;
  gate.countChosenRanges(1, 10);
  gate.countChosenRanges(1, 12);
  gate.countChosenRanges(-1, 15);
  gate.countChosenRanges(-1, 20);
  gate.countChosenRanges(1, 30);
  REPEAT(50) CHECK(gate.admits(i) == ((i >= 10 && i < 20) || i >= 30));
}

UNIT(callIdsGoOnPastTheirWrap) {
  cuda::EventLog& eventLog = *cuda::EventLog::current();
  for (uint64_t call = 1000; call < uint64_t{5} << 32; call += 1 << 30) {
    CHECK(eventLog.callId(call) == call && eventLog.callId(call - 500) == call - 500);
  }
}

UNIT(eventLogWritesANameOnceForAllThreads) {
  constexpr int kNames = 1000;
  static Ref paths[kThreads][kNames];
  onThreads([](int number) {
    REPEAT(kNames) {
      char name[16];
      snprintf(name, sizeof name, "range %d", i);
      paths[number][i] = cuda::LockedLog(*cuda::EventLog::current())->rangePath(0, "domain", name);
    }
  });
  for (const auto& own : paths) CHECK(memcmp(own, paths[0], sizeof own) == 0);
  const Ref name = process.capture.at<tidemark::CudaRangePathRecord>(paths[0][kNames - 1]).name;
  CHECK(strncmp(process.capture.blobData(name), "range 999", 9) == 0);
}

UNIT(buffersGrowWithTheQueueAndShrinkAfterIt) {
  static cuda::BufferSizes sizes;
  static size_t supplied[2000];
  constexpr size_t kMillionKernels = 216'000'000;
  size_t count = 0;
  for (size_t queued = 0; queued < kMillionKernels; queued += supplied[count++]) {
    CHECK(count < 2000);
    sizes.countSupply(supplied[count] = sizes.next());
    CHECK(cuda::BufferSizes::isOurs(supplied[count]));
  }
  CHECK(supplied[250] == 968);
  for (size_t i = 0; i < count; i++) sizes.countDelivery(supplied[i], supplied[i]);
  sizes.startPeriod();
  CHECK(sizes.next() > 1'000'000);
  sizes.startPeriod();
  CHECK(sizes.next() == 968);
}

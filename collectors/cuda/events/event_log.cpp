#include "cuda/events/event_log.h"

namespace tidemark::cuda {
namespace {

constexpr size_t kMostKeptBytes = size_t{256} << 20;
constexpr size_t kMostRangePaths = 100'000;

EventLog* eventLog;
SpinLock opening;

}  // namespace

EventLog* EventLog::current() {
  Capture* capture = api::capture();
  if (capture == nullptr) return nullptr;
  if (EventLog* existing = load(eventLog)) return existing;
  const Locked locked(opening);
  if (eventLog == nullptr) {
    auto* fresh = allocateZeroed<EventLog>();
    if (fresh != nullptr && fresh->open(*capture)) {
      store(eventLog, fresh);
    } else {
      free(fresh);
    }
  }
  return eventLog;
}

void EventLog::forgetAfterFork() {
  eventLog = nullptr;
  opening = {};
}

bool EventLog::open(Capture& capture) {
  const auto placed = capture.reserve<CudaRecordingRecord>();
  if (!placed) return false;
  capture_ = &capture;
  recording_ = placed.record;
  placed->timeline = settings.timeline;
  placed->libraries = settings.cublas || settings.cudnn;
  placed->contents = settings.contents;
  placed->kernelsFiltered = settings.kernels.active();
  placed->callsFiltered = settings.calls.active();
  placed->windowBytes = settings.windowBytes;
  hostEvents.open(capture, *recording_, settings.windowBytes / 2);
  gpuEvents.open(capture, *recording_, settings.windowBytes / 2);
  gate.open(capture, *recording_);
  placed.publish();
  return true;
}

Ref EventLog::text(const char* text) {
  if (text == nullptr) return 0;
  const size_t length = strlen(text);
  const uint64_t hash = hashBytes(text, length);
  Ref ref = texts_.get(hash);
  if (ref == 0) texts_.set(hash, ref = capture_->blob(text, length));
  return ref;
}

Ref EventLog::origin(const Origin& origin) {
  const auto& [stack, range, library] = origin;
  if ((stack.native | stack.python | range | library) == 0) return 0;
  Ref ref = origins_.get(origin);
  if (ref == 0)
    origins_.set(origin, ref = capture_->append(CudaOriginRecord{{}, stack.native, stack.python, range, library}));
  return ref;
}

Ref EventLog::rangePath(Ref parent, const char* domain, const char* name) {
  const Ref domainText = text(domain);
  if (paths_.size() < kMostRangePaths || paths_.find({parent, domainText, hashBytes(name, strlen(name))}) != nullptr) {
    return path(parent, domainText, name);
  }
  if (paths_.size() == kMostRangePaths) {
    api::notice("cuda-range-names",
                "the program used over 100,000 different NVTX ranges; later ones are named (other)");
  }
  return path(0, 0, "(other)");
}

Ref EventLog::path(Ref parent, Ref domain, const char* name) {
  const PathKey key{parent, domain, hashBytes(name, strlen(name))};
  Ref ref = paths_.get(key);
  if (ref == 0) paths_.set(key, ref = capture_->append(CudaRangePathRecord{{}, parent, domain, text(name)}));
  return ref;
}

bool EventLog::hasRoom(size_t bytes) {
  if (keptBytes_ >= kMostKeptBytes) return false;
  keptBytes_ += bytes;
  if (keptBytes_ >= kMostKeptBytes) {
    api::notice("cuda-too-many-objects",
                "the program made millions of GPU allocations, streams or graph nodes; later ones count in the "
                "totals and by source line, but are not listed one by one");
  }
  return true;
}

void EventLog::count(CudaTotalRecord total) {
  if (keptBytes_ >= kMostKeptBytes) total.stream = 0;
  TotalKey key;
  memcpy(&key, reinterpret_cast<const char*>(&total) + sizeof total.header, sizeof key);
  if (const Ref ref = totals_.get(key)) {
    auto& sums = at<CudaTotalRecord>(ref);
    sums.count += total.count;
    sums.bytes += total.bytes;
    sums.timeNs += total.timeNs;
  } else {
    totals_.set(key, capture_->append(total));
  }
}

uint64_t EventLog::callId(uint32_t correlation) {
  if (latestCall_ == 0) latestCall_ = correlation;
  const uint64_t call = latestCall_ + static_cast<int32_t>(correlation - static_cast<uint32_t>(latestCall_));
  latestCall_ = greater(latestCall_, call);
  return call;
}

}  // namespace tidemark::cuda

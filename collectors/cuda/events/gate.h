// Says when events are kept: in the time span, inside a chosen NVTX range, and while the profiler API is started.
#pragma once
#include "core/capture.h"
#include "cuda/support/containers.h"
#include "cuda/support/settings.h"

namespace tidemark::cuda {

class Gate {
 public:
  void open(Capture& capture, CudaRecordingRecord& recording) {
    capture_ = &capture;
    const uint64_t start = capture.writer().startMonotonicNs;
    if (settings.fromNs != 0) recording.fromNs = start + settings.fromNs;
    if (settings.untilNs != 0) recording.untilNs = start + settings.untilNs;
    recording.gated = settings.gated();
    recording_ = &recording;
  }

  bool admits(uint64_t timeNs) const {
    if (timeNs < recording_->fromNs || (recording_->untilNs != 0 && timeNs >= recording_->untilNs)) return false;
    if (!settings.gated()) return true;
    const size_t begun = spans_.partitionPoint([timeNs](auto* span) { return span->startNs <= timeNs; });
    return begun > 0 && (spans_[begun - 1]->endNs == 0 || timeNs < spans_[begun - 1]->endNs);
  }

  // A chosen range counts for all threads, since frameworks do a range's work on threads of their own.
  void countChosenRanges(int change, uint64_t timeNs) {
    chosenRanges_ += change;
    update(timeNs);
  }

  void setProfilerStarted(bool started, uint64_t timeNs) {
    profilerStarted_ = started;
    update(timeNs);
  }

 private:
  void update(uint64_t timeNs) {
    if (!settings.gated()) return;
    const bool wanted =
        (settings.ranges == nullptr || chosenRanges_ > 0) && (!settings.profilerApi || profilerStarted_);
    const bool inSpan = !spans_.empty() && spans_.back()->endNs == 0;
    if (inSpan && !wanted) spans_.back()->endNs = timeNs;
    if (wanted && !inSpan) {
      const Ref span = capture_->append(CudaSpanRecord{{}, timeNs, 0});
      if (span != 0) spans_.push(&capture_->at<CudaSpanRecord>(span));
    }
  }

  Capture* capture_;
  const CudaRecordingRecord* recording_;
  Vector<CudaSpanRecord*> spans_;
  int chosenRanges_;
  bool profilerStarted_;
};

}  // namespace tidemark::cuda

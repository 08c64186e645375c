// A ring of slots in the capture. It grows to its size, and then each new event takes the place of the oldest.
#pragma once
#include "core/capture.h"
#include "cuda/support/containers.h"

namespace tidemark::cuda {

class Window {
 public:
  static constexpr size_t kSlotBytes = 80;

  void open(Capture& capture, CudaRecordingRecord& recording, size_t bytes) {
    capture_ = &capture;
    recording_ = &recording;
    capacity_ = greater<size_t>(bytes / kSlotBytes, 1);
  }

  // Returns the event's number, from 1, or 0 if the capture is full. `timeNs` is when its call began, or later.
  template <class Event>
  uint64_t add(Event event, uint64_t timeNs) {
    static_assert(sizeof(Event) <= kSlotBytes);
    const Ref ref = takeSlot();
    if (ref == 0) return 0;
    Event& slot = capture_->at<Event>(ref);
    event.header = {0, kSlotBytes / 8};
    slot = event;
    store(slot.header.kind, Event::kKind);
    uint64_t& latest = latestByGroup_[added_ % capacity_ / kGroupSlots];
    latest = greater(latest, timeNs);
    recording_->latestNs = greater(recording_->latestNs, timeNs);
    return ++added_;
  }

  // Null once it was overwritten.
  template <class Event>
  Event* find(uint64_t number) {
    if (number == 0 || added_ - number >= capacity_) return nullptr;
    return &capture_->at<Event>(slots_[(number - 1) % capacity_]);
  }

 private:
  // The latest time is kept for each group of slots, not for each slot. Once a group begins to be overwritten, the
  // timeline counts as incomplete up to that group's latest time.
  static constexpr size_t kGroupSlots = 16;

  Ref takeSlot() { return added_ < capacity_ ? newSlot() : oldestSlot(); }

  Ref newSlot() {
    const auto placed = capture_->reserve<BlobRecord>(kSlotBytes - sizeof(BlobRecord));
    if (!placed || (added_ / kGroupSlots == latestByGroup_.size() && !latestByGroup_.push(0))) return 0;
    return slots_.push(placed.ref) ? placed.ref : 0;
  }

  Ref oldestSlot() {
    const size_t index = added_ % capacity_;
    if (index % kGroupSlots == 0) {
      recording_->evictedUntilNs = greater(recording_->evictedUntilNs, latestByGroup_[index / kGroupSlots]);
    }
    recording_->evicted++;
    store(capture_->at<RecordHeader>(slots_[index]).kind, 0);
    signalFence();  // A kill must not leave half of each event.
    return slots_[index];
  }

  Capture* capture_;
  CudaRecordingRecord* recording_;
  size_t capacity_;
  uint64_t added_;
  Vector<Ref> slots_;
  Vector<uint64_t> latestByGroup_;
};

}  // namespace tidemark::cuda

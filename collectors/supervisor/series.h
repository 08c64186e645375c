#pragma once
#include "core/capture.h"

namespace tidemark {

// Samples, thinned as they arrive: the capture keeps the highest of each step, and the latest. So neither a peak nor
// the last moment before a kill is lost, however long the steps become.
template <class Sample, uint64_t Sample::*Level>
class Series {
 public:
  void add(Capture& capture, const Sample& sample, uint64_t stepNs) {
    if (highest_ == 0 || sample.monotonicNs >= stepEndNs_) {
      highest_ = capture.append(sample);
      stepEndNs_ = sample.monotonicNs + stepNs;
    } else if (sample.*Level >= capture.at<Sample>(highest_).*Level) {
      overwrite(capture.at<Sample>(highest_), sample);
    }
    if (latest_ == 0) {
      latest_ = capture.append(sample);
    } else {
      overwrite(capture.at<Sample>(latest_), sample);
    }
  }

  // Changes the latest sample, and its copy if it is also the highest.
  template <class Change>
  void amendLatest(Capture& capture, Change change) {
    if (latest_ == 0 || highest_ == 0) return;
    auto& latest = capture.at<Sample>(latest_);
    if (auto& highest = capture.at<Sample>(highest_); highest.monotonicNs == latest.monotonicNs) change(highest);
    change(latest);
  }

 private:
  static void overwrite(Sample& stored, Sample sample) {
    sample.header = stored.header;
    stored = sample;
  }

  Ref highest_ = 0;
  Ref latest_ = 0;
  uint64_t stepEndNs_ = 0;
};

}  // namespace tidemark

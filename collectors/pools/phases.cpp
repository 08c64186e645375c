#include "pools/phases.h"

#include <strings.h>

#include "core/counters/recursion_guard.h"
#include "pools/api.h"

namespace tidemark::pools {
namespace {

constexpr uint32_t kMaxPhases = 200'000;
// The reader tells an upload of data from the rest of `other` by its site, so the first few each start a phase.
constexpr uint32_t kMaxSitesInOther = 8;

struct RangeWord {
  const char* word;
  Training phase;
  StepEnd ends;
};

// The first that a name holds decides.
constexpr RangeWord kRangeWords[] = {
    {"forward", Training::Forward, StepEnd::None},     {"fwd", Training::Forward, StepEnd::None},
    {"backward", Training::Backward, StepEnd::None},   {"bwd", Training::Backward, StepEnd::None},
    {"optimizer", Training::Optimizer, StepEnd::None}, {"optim", Training::Optimizer, StepEnd::None},
    {"dataloader", Training::Data, StepEnd::None},     {"data", Training::Data, StepEnd::None},
    {"iteration", Training::Other, StepEnd::Range},    {"iter", Training::Other, StepEnd::Range},
    {"step", Training::Other, StepEnd::Range},
};

bool isLetter(char letter) { return (letter | 0x20) >= 'a' && (letter | 0x20) <= 'z'; }

bool holdsWord(const char* name, const char* word) {
  const size_t length = strlen(word);
  for (const char* at = name; *at != 0; at++) {
    if ((at == name || !isLetter(at[-1])) && strncasecmp(at, word, length) == 0 && !isLetter(at[length])) return true;
  }
  return false;
}

bool hasPool() { return load(state) != nullptr && load(state->poolCount) != 0; }

Training phaseOfStages() {
  return state->stageCount > 0 ? state->stages[state->stageCount - 1].phase : Training::Other;
}

void startPhase(Training phase, StepEnd ended = StepEnd::None, Ref site = 0) {
  if (phase == state->phase && ended == StepEnd::None && site == 0) return;
  state->phase = phase;
  state->sitesInOther = site != 0 ? state->sitesInOther + 1 : 0;
  if (state->phaseCount > kMaxPhases) return;
  if (state->phaseCount++ == kMaxPhases) {
    notice("training-unlisted",
           "only the first 200,000 changes of training phase are listed, and the steps that they make; "
           "the pool's totals and peak cover the whole run");
    phase = Training::Other;
  }
  state->phaseRecord = process.capture.append(PoolPhaseRecord{{}, phase, ended, site, state->nextTime()});
}

// A thread that prefetches beside the training does not set its phase.
bool isBystander(uint32_t thread) { return state->trainingThread != 0 && thread != state->trainingThread; }

}  // namespace

void enterStage(const Stage& stage) {
  if (!hasPool()) return;
  const RecursionGuard guard;
  if (!guard) return;
  const Held held(state->lock);
  if (!held || state->stageCount == State::kMaxStages) return;
  if (stage.phase == Training::Data && isBystander(guard.thread().index)) return;
  if (stage.phase == Training::Backward) state->trainingThread = guard.thread().index;
  state->stages[state->stageCount++] = stage;
  startPhase(stage.phase);
}

void leaveStage(uintptr_t token) {
  if (!hasPool() || load(state->stageCount) == 0) return;
  const RecursionGuard guard(RecursionGuard::kIfRecording);
  if (!guard) return;
  const Held held(state->lock);
  size_t index = held ? state->stageCount : 0;
  while (index > 0 && state->stages[index - 1].token != token) index--;
  if (index == 0) return;
  const Stage left = state->stages[index - 1];
  memmove(&state->stages[index - 1], &state->stages[index], (state->stageCount-- - index) * sizeof(Stage));
  state->hasStepped |= left.ends != StepEnd::None || left.phase == Training::Backward;
  startPhase(phaseOfStages(), left.ends);
}

void notePlaceOfAllocation(uint32_t thread, Ref site, bool inModule) {
  const Training staged = phaseOfStages();
  // An optimizer may run the forward pass itself, through a closure.
  if (inModule && (staged == Training::Other || staged == Training::Optimizer)) return startPhase(Training::Forward);
  if (state->phase != Training::Other || state->sitesInOther == kMaxSitesInOther || isBystander(thread)) return;
  if (state->phaseRecord == 0 || process.capture.at<PoolPhaseRecord>(state->phaseRecord).site != site) {
    startPhase(Training::Other, StepEnd::None, site);
  }
}

}  // namespace tidemark::pools

namespace tidemark::api {

void rangeOpened(const char* name, uintptr_t token) {
  if (!pools::hasPool() || strstr(name, "::") != nullptr) return;  // PyTorch names its operators so.
  for (const auto& [word, phase, ends] : pools::kRangeWords) {
    if (pools::holdsWord(name, word)) return pools::enterStage({token, phase, ends});
  }
}

void rangeClosed(uintptr_t token) { pools::leaveStage(token); }

}  // namespace tidemark::api

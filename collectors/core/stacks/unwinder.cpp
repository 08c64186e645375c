#include "core/stacks/unwinder.h"

namespace tidemark {

// Wrong unwind data must not crash the program, and a coroutine's stack has no bounds that we could know.
bool Unwinder::probe(uintptr_t slot) {
  if (!kernel::isReadable(slot)) return false;
  readablePages_[slot / 4096 % kReadablePages] = slot / 4096 + 1;
  return true;
}

bool Unwinder::reset() {
  if (!frames_.reserve(1)) return false;
  frames_[0].at.sp = UINTPTR_MAX;
  depth_ = 0;
  unloads_ = load(stackTable.unloads) + 1;
  return true;
}

Unwinder::Next Unwinder::stepOutUnusually(CodePlace place, Step& step, Registers& at) {
  using Kind = UnwindRule::Kind;
  using SavedBp = UnwindRule::SavedBp;
  const auto fetch = [&](uintptr_t slot, uintptr_t& value) {
    if (slot == 0) return true;
    if (slot % 8 != 0 || !isReadable(slot)) return false;
    value = *reinterpret_cast<const uintptr_t*>(slot);
    return true;
  };

  const UnwindRule rule = unusualRule(place);
  step.slots = {};
  step.bytes = 0;
  step.usesBp = rule.kind == Kind::FromBp || rule.kind == Kind::StoredAtBp || rule.savedBp == SavedBp::AtBp;
  if (rule.kind == Kind::Outermost) return Next::End;
  if (rule.kind == Kind::Unknown) return Next::Cut;
  if (rule.kind == Kind::Signal) {
    step.slots = {at.sp + kSignalPc, at.sp + kSignalSp, at.sp + kSignalBp};
    if (!fetch(step.slots.pc, at.pc) || !fetch(step.slots.sp, at.sp) || !fetch(step.slots.bp, at.bp)) return Next::Cut;
    at.pc++;  // It is the next instruction to run, and no return address.
    return Next::Caller;
  }

  uintptr_t cfa = (rule.kind == Kind::FromSp ? at.sp : at.bp) + rule.cfaOffset;
  if (rule.kind == Kind::StoredAtBp) step.slots.sp = cfa;
  if (!fetch(step.slots.sp, cfa) || cfa <= at.sp) return Next::Cut;
  step.slots.pc = cfa + rule.pcOffset;
  if (rule.savedBp == SavedBp::AtCfa) step.slots.bp = cfa + rule.bpOffset;
  if (rule.savedBp == SavedBp::AtBp) step.slots.bp = at.bp + rule.bpOffset;
  if (rule.savedBp == SavedBp::Lost) at.bp = 0;
  step.bytes = cfa - at.sp;
  at.sp = cfa;
  if (!fetch(step.slots.pc, at.pc) || !fetch(step.slots.bp, at.bp)) return Next::Cut;
  at.pc = withoutSignature(at.pc);
  return at.pc != 0 ? Next::Caller : Next::End;
}

bool Unwinder::keepCut(size_t count, Cut reason) {
  steps_[count - 1].slots = {};
  steps_[count - 1].bytes = 0;
  steps_[count] = {{0, UINTPTR_MAX, 0}, {}, 0, cutFrame(reason), false};
  return steps_[count].frame != 0 && keep(0, count + 1);
}

Check* Unwinder::copyChecks(Check* end, const Check* limit) {
  size_t count = frames_[depth_].checkCount;
  if (count > static_cast<size_t>(limit - end)) return nullptr;
  while (count > 0) *end++ = checks_[--count];
  return end;
}

Ref Unwinder::nodeAt(size_t level) {
  size_t known = level;
  while (known > 0 && frames_[known].node == 0 &&
         (frames_[known].node = stackTable.nodes.find(frames_[known].hash)) == 0) {
    known--;
  }
  for (Frame* frame = &frames_[known] + 1; frame <= &frames_[level]; frame++) {
    frame->node = appendNode(frame[-1].node, frame->frame);
    if (frame->node == 0 || !stackTable.nodes.set(frame->hash, frame->node)) return 0;
  }
  return frames_[level].node;
}

Ref Unwinder::sizedNode() {
  size_t known = depth_;
  while (known > 0 && frames_[known].sizedNode == 0) known--;
  for (Frame* frame = &frames_[known] + 1; frame <= &frames_[depth_]; frame++) {
    const uint64_t bytes = lesser<uint64_t>(frame->stackBytes - frame[-1].stackBytes, UINT32_MAX);
    frame->sizedNode = internNode(frame[-1].sizedNode, frame->frame, bytes);
    if (frame->sizedNode == 0) return 0;
  }
  return frames_[depth_].sizedNode;
}

}  // namespace tidemark

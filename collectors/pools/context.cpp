#include "pools/context.h"

#include "core/process/startup.h"
#include "core/stacks/stack_table.h"
#include "core/text_buffer.h"
#include "pools/autograd.h"
#include "pools/python_frames.h"

namespace tidemark::pools {
namespace {

constexpr char kModuleCall[] = "_wrapped_call_impl";
constexpr size_t kMaxModules = 64;

// What the frames of a stack are running, innermost first.
struct Running {
  const char* modules[kMaxModules];
  size_t moduleCount;
  const char* pythonNode;
  uint64_t hash;
};

void readClasses(Running& running, bool inNode) {
  running.moduleCount = 0;
  running.pythonNode = nullptr;
  running.hash = 0;
  for (PythonFrame frame = PythonFrame::current(); frame && running.moduleCount < kMaxModules; frame = frame.caller()) {
    const char* name = nullptr;
    if (frame.isNamed(kModuleCall)) {
      if (frame.isInFile("torch/nn/modules/module.py")) name = frame.className();
      running.modules[running.moduleCount++] = name;
    } else if (inNode && running.pythonNode == nullptr && frame.isInFile("torch/autograd/function.py") &&
               (frame.isNamed("apply") || frame.isNamed("apply_boxed"))) {
      name = frame.className();
      if (name != nullptr && strstr(name, "Backward") != nullptr) running.pythonNode = name;
    }
    if (name != nullptr) running.hash = hashText(name, running.hash + running.moduleCount);
  }
}

Ref labelled(PythonFrameRecord frame, const char* prefix, const char* name) {
  char text[256];
  frame.function = internText(TextBuffer(text).add(prefix).add(name).text());
  const uint64_t content =
      mixHash(mixHash(5, uint64_t{frame.function} << 32 | frame.file), frame.line * 2L + frame.entry);
  return stackTable.frames.obtain(content, [&] { return process.capture.append(frame); });
}

// The frames of `node` on top of `root`, each as `change` gives it. It sees the innermost first.
template <class Change>
Ref graft(Ref root, Ref node, Change change) {
  size_t depth = 0;
  for (; node != 0 && state->frames.reserve(depth + 1); node = process.capture.at<NodeRecord>(node).parent) {
    state->frames[depth++] = change(process.capture.at<NodeRecord>(node).frame);
  }
  while (depth > 0) root = internNode(root, state->frames[--depth]);
  return root;
}

bool isModuleCall(Ref function) {
  constexpr size_t kLength = sizeof kModuleCall - 1;
  const size_t length = function != 0 ? process.capture.at<BlobRecord>(function).length : 0;
  if (length < kLength) return false;
  const char* name = process.capture.blobData(function) + length - kLength;
  return memcmp(name, kModuleCall, kLength) == 0 && (length == kLength || name[-1] == '.');
}

Ref withModuleNames(Ref root, Ref python, const Running& running) {
  size_t next = 0;
  return graft(root, python, [&](Ref frame) {
    const auto& record = process.capture.at<PythonFrameRecord>(frame);
    const char* name = isModuleCall(record.function) && next < running.moduleCount ? running.modules[next++] : nullptr;
    return name != nullptr ? labelled(record, "nn.Module: ", name) : frame;
  });
}

Context makeContext(api::Stack own, const Running& running, const Evaluation& evaluation) {
  Context context{own, 0, 0};
  if (running.moduleCount > 0 && running.modules[0] != nullptr) context.moduleClass = internText(running.modules[0]);
  if (evaluation.nodeType == nullptr) {
    context.stack.python = withModuleNames(0, own.python, running);
    return context;
  }
  char buffer[256];
  const char* node = running.pythonNode != nullptr ? running.pythonNode : className(evaluation.nodeType, buffer);
  context.autogradNode = internText(node);
  const auto underNode = [&](Ref python) {
    const PythonFrameRecord frame{{}, 0, internText("<autograd>"), 0, 0};
    return python != 0 ? internNode(python, labelled(frame, "autograd: ", node)) : 0;
  };
  const api::Stack& waiter = evaluation.waiter;
  context.stack.python = waiter.native != 0 ? withModuleNames(underNode(waiter.python), own.python, running)
                                            : underNode(withModuleNames(0, own.python, running));
  if (waiter.native != 0) context.stack.native = graft(waiter.native, own.native, [](Ref frame) { return frame; });
  return context;
}

uint64_t wordOf(api::Stack stack) { return uint64_t{stack.native} << 32 | stack.python; }

}  // namespace

Context contextOf(api::Stack own) {
  const Evaluation evaluation = currentEvaluation();
  Running running;
  readClasses(running, evaluation.nodeType != nullptr);
  if (own.native == 0 || (running.hash == 0 && evaluation.nodeType == nullptr)) return {own, 0, 0};
  const uint64_t node = mixHash(running.hash, reinterpret_cast<uintptr_t>(evaluation.nodeType));
  const uint64_t key = mixHash(mixHash(node, wordOf(own)), wordOf(evaluation.waiter)) | 1;
  uintptr_t known = state->contexts.find(key);
  if (known == 0) {
    const Held held(process.tables);
    known = !held ? 0 : state->contexts.obtain(key, [&] {
      auto* context = allocatePrivate<Context>();
      if (context != nullptr) *context = makeContext(own, running, evaluation);
      return reinterpret_cast<uintptr_t>(context);
    });
  }
  return known != 0 ? *reinterpret_cast<const Context*>(known) : Context{own, 0, 0};
}

}  // namespace tidemark::pools

namespace tidemark {

api::Stack inFramework(api::Stack own) { return load(pools::state) != nullptr ? pools::contextOf(own).stack : own; }

}  // namespace tidemark

#include "scan/python/named_roots.h"

#include <limits.h>

#include <algorithm>

#include "core/process/thread.h"
#include "core/text_buffer.h"
#include "scan/python/named.h"

namespace tidemark::scan {
namespace {

using Form = Segment::Form;

enum class Owner : uint8_t { Main, User, Library };

struct Module {
  Object name;
  Object object;
  Object dict;
  Owner owner;
};

struct Frame {
  Object frame;
  Object code;
  Owner owner;
  Object object;  // Null if it has none that must be walked.
  bool hasEnded;
};

// This only orders the roots. Whose code a line is, the reader decides.
Owner ownerOf(Object file) {
  static char text[PATH_MAX];
  const char* path = copyString(*python.layout, file, text, sizeof text);
  const bool isLibrary = *path == '?' || startsWith(path, "<frozen") || strstr(path, "-packages/") != nullptr ||
                         strstr(path, "/lib/python3") != nullptr || strstr(path, "/lib64/python3") != nullptr;
  return isLibrary ? Owner::Library : Owner::User;
}

class NamedRoots {
 public:
  NamedRoots(Walker& walker, Paths& paths, GuardedReads& reads) : walker_(walker), paths_(paths), reads_(reads) {}

  // A module that is listed under two names keeps the first.
  void listModules() {
    forEachEntry(interpreter.modules, [&](Object name, Object module) {
      reads_.attempt([&] {
        const Object dict = dictOfModule(module);
        if (dict == nullptr) return;
        const Owner owner = isText(name, "__main__") ? Owner::Main : ownerOf(lookUp(dict, "__file__"));
        if (walker_.reserve(module)) modules_.add({name, module, walker_.reserve(dict) ? dict : nullptr, owner});
      });
      return true;
    });
  }

  void listFrames(Object thread) {
    const PythonLayout& layout = *python.layout;
    for (Object frame = innermostFrame(layout, thread); frame != nullptr && reads_.step();
         frame = pointer(frame, layout.frameCaller)) {
      const Object code = marksNativeCall(layout, frame) ? nullptr : codeOfFrame(frame);
      // Before 3.11 a frame is an object.
      if (code != nullptr) addFrame(frame, code, minorVersion() < 11 ? frame : nullptr, false);
    }
  }

  // The functions that an uncaught exception has ended are named as they were while they ran.
  void listFramesOfException() {
    const size_t first = frames_.size();
    for (Object entry = globalOf("sys", "last_traceback");
         entry != nullptr && strcmp(pointer(typeOf(entry), kTypeName), "traceback") == 0 && reads_.step();
         entry = pointer(entry, kTracebackNext)) {
      const Object object = pointer(entry, kTracebackFrame);
      if (const Object code = codeOfFrame(frameOfObject(object))) addFrame(frameOfObject(object), code, object, true);
    }
    std::reverse(frames_.begin() + first, frames_.end());
  }

  void addModules(Owner owner) {
    for (const Module& module : modules_) {
      if (module.owner != owner) continue;
      const PathIndex path = paths_.root({Form::Module, module.name});
      walker_.module = module.name;
      if (module.dict != nullptr) walker_.addNamespace(module.dict, path);
      walker_.module = nullptr;
      walker_.addReserved(module.object, path);
    }
  }

  // Outermost first, since an inner function more often borrows what an outer one owns.
  template <class Add>
  void forEachFrame(Add add) {
    for (size_t i = frames_.size(); i-- > 0;) {
      const Frame& frame = frames_[i];
      reads_.attempt([&] { add(frame, paths_.root({Form::Function, pointer(frame.code, python.layout->codeName)})); });
    }
  }

  void addVariables(Owner owner, bool onlyEnded = false) {
    forEachFrame([&](const Frame& frame, PathIndex path) {
      if (frame.owner != owner || (onlyEnded && !frame.hasEnded)) return;
      const LocalNames names(frame.code);
      for (size_t i = 0, count = names.size(); i < count; i++)
        walker_.addIfObject(localOfFrame(frame.frame, i), path, {Form::Local, names[i]});
      // Those of a script that runpy or exec runs are in no module.
      const Object globals = pointer(frame.frame, interpreter.layout.frameGlobals);
      if (walker_.reserve(globals)) walker_.addNamespace(globals, path);
    });
  }

  // Such as the list that a comprehension is building. A running frame does not say how many are valid.
  void addTemporaries() {
    forEachFrame([&](const Frame& frame, PathIndex path) {
      const size_t first = LocalNames(frame.code).size();
      for (int i = 0; !frame.hasEnded && i < field<int>(frame.code, interpreter.layout.codeStackSize); i++)
        walker_.addIfObject(localOfFrame(frame.frame, first + i), path, {Form::Temporary, nullptr});
      if (frame.object != nullptr) walker_.addReserved(frame.object, path);
    });
  }

 private:
  void addFrame(Object frame, Object code, Object object, bool hasEnded) {
    const Owner owner = ownerOf(pointer(code, python.layout->codeFile));
    if (object == nullptr || walker_.reserve(object)) frames_.add({frame, code, owner, object, hasEnded});
  }

  Walker& walker_;
  Paths& paths_;
  GuardedReads& reads_;
  Array<Module> modules_;
  Array<Frame> frames_;
};

template <class Visit>
void forEachThread(const BlockIndex& heap, GuardedReads& reads, Visit visit) {
  for (Object state = interpreter.first(); state != nullptr; state = interpreter.next(state)) {
    for (Object thread = interpreter.firstThread(state); thread != nullptr && reads.step();
         thread = interpreter.nextThread(thread)) {
      visit(thread);
    }
  }
  if (python.isFinalizing() == 0) return;
  // The interpreter has just taken the daemon threads off its list, and is about to free them.
  for (const Thread* ours = threads.first; ours != nullptr; ours = ours->next) {
    const Object thread = ours->attached && !ours->ended && ours != local.thread ? ours->python.threadState() : nullptr;
    if (thread != nullptr && heap.find(addressOf(thread)) && pointer(thread, kThreadInterpreter) == interpreter.state)
      visit(thread);
  }
}

}  // namespace

void walkFromNamedRoots(Walker& walker, Paths& paths, GuardedReads& reads, const BlockIndex& heap, Reach reach) {
  NamedRoots roots(walker, paths, reads);
  reads.attempt([&] { roots.listModules(); });
  reads.attempt([&] { roots.listFramesOfException(); });
  reads.attempt(
      [&] { forEachThread(heap, reads, [&](Object thread) { reads.attempt([&] { roots.listFrames(thread); }); }); });
  roots.addModules(Owner::Main);
  roots.addModules(Owner::User);
  walker.drain();
  roots.addVariables(Owner::User);
  walker.drain();
  // The libraries' modules would fill the tree of paths before these had their names.
  roots.addVariables(Owner::Library, true);
  walker.drain();
  if (reach == Reach::All) roots.addModules(Owner::Library);
  walker.drain();
  roots.addVariables(Owner::Library);
  walker.drain();
  roots.addTemporaries();
  walker.drain();
  if (reach == Reach::All) walker.addClasses();
  walker.drain();
}

}  // namespace tidemark::scan

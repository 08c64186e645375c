#include "core/counters/short_stacks.h"

#include "core/counters/linked_allocators.h"
#include "core/loader/modules.h"
#include "core/process/startup.h"

namespace tidemark {
namespace {

// These stand for tallies in ShortStacks, beside kHiddenTally.
constexpr Ref kNeedsWalk = 2;
constexpr Ref kLoaderCall = 3;
constexpr Ref kInOperatorNew = 4;
constexpr Ref kCallerIsLeftOut = 5;
constexpr Ref kCallerIsKept = 6;
constexpr unsigned kRecentBits = 12;

// The hidden library calls these, and they allocate for it.
constexpr const char* kServants[] = {"/libc.so", "/libc-2.", "/libcuda.", "/libnvidia-"};

bool isLoader(Ref module) { return hasInPath(module, "/ld-linux") || hasInPath(module, "/ld-2."); }

// Python starts without a C++ runtime, so `new` is the runtime's own, and calls malloc for its caller.
bool isInOperatorNew(uintptr_t pc) {
  constexpr const char* kNames[] = {"_Znwm",
                                    "_Znam",
                                    "_ZnwmRKSt9nothrow_t",
                                    "_ZnamRKSt9nothrow_t",
                                    "_ZnwmSt11align_val_t",
                                    "_ZnwmSt11align_val_tRKSt9nothrow_t"};
  const CodePlace place = placeAt(pc);
  const Ref module = moduleOfFrame(place.frame());
  if (!place.isUsual() || !(hasInPath(module, "/libstdc++") || hasInPath(module, "/libc++"))) return false;
  const Held held(process.tables);
  const LoadedFile file = held ? LoadedFile::containing(pc) : LoadedFile();
  for (const char* name : kNames) {
    const Elf64_Sym* symbol = file ? file.symbol(name) : nullptr;
    if (symbol != nullptr && pc - 1 - file.map()->l_addr - symbol->st_value < symbol->st_size) return true;
  }
  return false;
}

bool keepsStackWhole(Ref module) {
  return module != 0 && (process.capture.at<ModuleRecord>(module).mayBeUsers != 0 || isHiddenModule(module));
}

// In a program that only embeds Python, a thread without Python frames does the program's own work.
bool mayCut(Thread& thread, uint64_t pythonHash) {
  if (pythonHash == 0) return settings.isPython || settings.isGpuCompiler;
  return !settings.pythonImports || !thread.python.isImporting();
}

// Sampling skips most of the loader's calls, and hooks that came late may miss them.
TM_NOINLINE bool isAllCodeInstalled() {
  if (load(modules.hasUsersCode) || settings.sampleBytes != 0 || settings.isAttached) return false;
  const Held held(process.tables);
  if (!held) return false;
  const uint64_t calls = load(shortStacks.loaderCalls);
  listModules();
  if (!modules.hasUsersCode) store(shortStacks.checkedLoaderCalls, calls);
  return !modules.hasUsersCode;
}

// A compiler allocates from thousands of places for each line that calls it.
bool hasRoomForCaller(Ref python, Ref frame) {
  constexpr uint64_t kMostCallers = 32;
  const uint64_t pair = uint64_t{frame} << 32 | python;
  if (python == 0 || shortStacks.callers.find(pair) != 0) return true;
  const uint64_t count = shortStacks.callers.find(python);
  return count < kMostCallers && shortStacks.callers.set(python, count + 1) && shortStacks.callers.set(pair, 1);
}

Ref internShortStack(Thread& thread, Space space, uint64_t pythonHash, uintptr_t pc) {
  const Ref frame = placeAt(pc).frame();
  if (pythonHash != 0) onPythonRunning();
  const Held held(process.tables);
  const Ref python = held && pythonHash != 0 ? thread.python.nodeWithoutImportlib() : 0;
  if (!held || (python == 0 && pythonHash != 0)) return 0;
  const Cut reason = pythonHash != 0 && thread.python.isImporting() ? Cut::PythonImport : Cut::SmallBlock;
  const Ref native = loneFrameNode(hasRoomForCaller(python, frame) ? frame : cutFrame(Cut::OtherCallers), reason);
  return native != 0 ? internTally({native, python}, gaugeIndex(space, -1)) : 0;
}

// The one site of all small blocks that an installed module makes as it is imported.
Ref judgeImport(Thread& thread, Space space) {
  onPythonRunning();
  const Held held(process.tables);
  if (!held) return 0;
  if (settings.pythonImports || !thread.python.endsInInstalledCode()) return kCallerIsKept;
  const Ref cut = cutFrame(Cut::PythonImport);
  const api::Stack stack{cut != 0 ? internNode(0, cut) : 0, thread.python.nodeOfModule()};
  return stack.native != 0 && stack.python != 0 ? internTally(stack, gaugeIndex(space, -1)) : 0;
}

Ref judgeCaller(Thread& thread, Space space, uint64_t pythonHash, uintptr_t pc, bool keepsCaller) {
  if (isInOperatorNew(pc)) return kInOperatorNew;
  const Ref module = moduleOfFrame(placeAt(pc).frame());
  if (isLoader(module)) return kLoaderCall;
  if (isHiddenModule(module)) return kHiddenTally;
  if (!mayCut(thread, pythonHash) || keepsStackWhole(module)) return kNeedsWalk;
  for (const char* servant : kServants) {
    if (load(sites.hiddenLibrary) != nullptr && hasInPath(module, servant)) return kNeedsWalk;
  }
  return keepsCaller ? internShortStack(thread, space, pythonHash, pc) : kCallerIsLeftOut;
}

TM_NOINLINE Ref remember(uint64_t key, Ref tally) {
  if (const Held held(process.tables); held && tally != 0) shortStacks.tallies.set(key, tally);
  return tally;
}

TM_INLINE uint64_t keyOf(Thread& thread, Space space, uint64_t pythonHash, uintptr_t pc) {
  return hashPair(pc, (pythonHash != 0 ? thread.python.shortHash() : 0) + InLinkedHook::number()) +
         contextOf(static_cast<unsigned>(space));
}

template <class Judge>
TM_NOINLINE Ref lookUpSlowly(Thread& thread, uint64_t key, Judge judge) {
  auto tally = static_cast<Ref>(shortStacks.tallies.find(key));
  if (tally == 0 && (tally = remember(key, judge())) == 0) return 0;
  if (thread.recentSites == nullptr)
    thread.recentSites = static_cast<RecentSite*>(allocatePrivate(sizeof(RecentSite) << kRecentBits));
  if (thread.recentSites != nullptr) thread.recentSites[key >> (64 - kRecentBits)] = {key, tally};
  return tally;
}

// What `judge` has said of the key, or says now.
template <class Judge>
TM_INLINE Ref lookUp(Thread& thread, uint64_t key, Judge judge) {
  const RecentSite* recent = thread.recentSites != nullptr ? &thread.recentSites[key >> (64 - kRecentBits)] : nullptr;
  return TM_LIKELY(recent != nullptr && recent->key == key) ? recent->tally : lookUpSlowly(thread, key, judge);
}

// For a small block, it is kCallerIsKept unless an installed module is being imported.
TM_INLINE Ref tallyOfImport(Thread& thread, Space space, uint64_t pythonHash) {
  if (pythonHash == 0 || !thread.python.isImporting()) return kCallerIsKept;
  return lookUp(thread, keyOf(thread, space, pythonHash, 0), [&thread, space] { return judgeImport(thread, space); });
}

TM_NOINLINE Ref tallyAfterWalk(Thread& thread, Space space, const Registers& caller) {
  thread.lowestBlockSp = lesser(thread.lowestBlockSp, caller.sp);
  return tallyOfCaller(thread, space, caller, BlockSize::Small);
}

}  // namespace

Ref tallyOfSmallBlock(Thread& thread, Space space, const Registers& caller) {
  if (TM_UNLIKELY(load(shortStacks.loaderCalls) != load(shortStacks.checkedLoaderCalls)) && !isAllCodeInstalled())
    return tallyAfterWalk(thread, space, caller);
  thread.python.findThread();
  const uint64_t pythonHash = thread.python.walk();
  const Ref ofImport = tallyOfImport(thread, space, pythonHash);
  const bool keepsCaller = ofImport == kCallerIsKept;
  Ref tally = kInOperatorNew;
  for (Registers at = caller; tally == kInOperatorNew;) {
    if (at.pc == thread.newPc && !thread.unwinder.stepOut(thread.newPlace, at))
      return tallyAfterWalk(thread, space, caller);
    const uint64_t key =
        keepsCaller ? keyOf(thread, space, pythonHash, at.pc) : hashPair(at.pc, 0) + contextOf(kNoSpace);
    tally = lookUp(thread, key, [=, &thread] { return judgeCaller(thread, space, pythonHash, at.pc, keepsCaller); });
    if (TM_UNLIKELY(tally == kInOperatorNew)) thread.newPc = at.pc, thread.newPlace = placeAt(at.pc);
  }
  if (tally == kCallerIsLeftOut) tally = ofImport;
  // The thread's deepest stack is found by walking.
  if (TM_LIKELY(tally > kLoaderCall && caller.sp >= thread.lowestBlockSp)) return tally;
  if (tally == kLoaderCall) noteLoaderCall();
  return tally > kHiddenTally ? tallyAfterWalk(thread, space, caller) : countedTally(tally);
}

bool isCutShort(Thread& thread, uint64_t pythonHash, BlockSize size) {
  if (settings.fullDetail || (pythonHash == 0 && !load(shortStacks.areInUse) && !settings.isGpuCompiler)) return false;
  if (!load(shortStacks.areInUse)) noteLoaderCall(), store(shortStacks.areInUse, true);
  const bool isImporting = pythonHash != 0 && thread.python.isImporting();
  if ((size != BlockSize::Small && !isImporting) || !mayCut(thread, pythonHash)) return false;
  const size_t level = thread.unwinder.innermostMatch([](Ref frame) { return keepsStackWhole(moduleOfFrame(frame)); });
  if (level == 0 || !isImporting) return level == 0;
  // What embeds Python is on the stack of every import.
  const AddressRange interpreter = python.file.range();
  size_t outermost = 1;
  while (outermost < level && !interpreter.contains(thread.unwinder.pcAt(outermost))) outermost++;
  return outermost == level || interpreter.contains(thread.unwinder.pcAt(level));
}

Ref tallyOfShortStack(Thread& thread, Space space, uint64_t pythonHash, BlockSize size) {
  const Ref ofImport = size == BlockSize::Small ? tallyOfImport(thread, space, pythonHash) : kCallerIsKept;
  if (ofImport != kCallerIsKept) return ofImport;
  for (size_t level = thread.unwinder.depth(); level > 0; level--) {
    const uintptr_t pc = thread.unwinder.pcAt(level);
    // The plain key may say that this caller needs a walk.
    const uint64_t key = ~keyOf(thread, space, pythonHash, pc);
    auto tally = static_cast<Ref>(shortStacks.tallies.find(key));
    if (tally == 0)
      tally = remember(key, isInOperatorNew(pc) ? kInOperatorNew : internShortStack(thread, space, pythonHash, pc));
    if (tally != kInOperatorNew) return tally;
  }
  return 0;
}

}  // namespace tidemark

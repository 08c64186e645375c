// CPython has no hook between the end of the program and its own finalisation that the program could not see. But once
// it has joined the threads, run the atexit functions and set its flag, it does the following in this order, and only
// then clears the modules. Whichever happens first starts the scan.
//
//   1. It frees the states of daemon threads.
//   2. It flushes sys.stdout and sys.stderr.
//   3. It resets its signal handlers.
#include "heap/python_watch.h"

#include "core/process/thread.h"
#include "heap/python_atexit.h"
#include "heap/python_cells.h"
#include "heap/python_methods.h"
#include "scan/python/containers.h"
#include "scan/python/cycle_checks.h"
#include "scan/scan.h"

namespace tidemark {
namespace {

using scan::Object;

Object (*originalFlush)(Object, Object);
PythonMethod* flushMethod;

Object flush(Object file, Object unused) {
  scanIfPythonEnds();
  return originalFlush(file, unused);
}

// The module is imported soon after the first Python code has run.
void hookFlush() {
  const Object type = scan::lookUp(scan::dictOfModule(scan::lookUp(scan::interpreter.modules, "_io")), "TextIOWrapper");
  if (type == nullptr || (scan::flagsOf(scan::typeOf(type)) & scan::kExtendsType) == 0) return;
  for (auto* method = field<PythonMethod*>(type, scan::kTypeMethods); method != nullptr && method->name != nullptr;
       method++) {
    if (strcmp(method->name, "flush") != 0 || method->flags != PythonMethod::kTakesNoArguments) continue;
    flushMethod = method;
    method->replace(flush, originalFlush);
  }
}

}  // namespace

void watchPython() {
  if (settings.scan == ScanSetting::Off || (load(isWatchingPython) && flushMethod != nullptr)) return;
  const KeepErrno keep;
  if (!scan::findInterpreter()) return;
  if (flushMethod == nullptr) hookFlush();
  if (settings.isPython && !settings.isAttached) watchAtexit();
  store(isWatchingPython, true);
}

void unwatchPython() {
  store(isWatchingPython, false);
  if (flushMethod != nullptr) flushMethod->set(originalFlush);
  flushMethod = nullptr;
}

void scanIfPythonEnds() {
  if (!load(isWatchingPython) || !scan::hasInterpreter() || python.isFinalizing() == 0 || isInCollector()) return;
  // A program that embeds Python may go on without it.
  scan::runHere(settings.isPython ? ScanCause::Exit : ScanCause::BeforeDestructors);
  store(isWatchingPython, false);
  store(scan::interpreter.state, nullptr);
}

void afterAllocationInPython() {
  readNewCells();
  if (scan::hasInterpreter() && isRecording()) scan::checkCyclesIfRisen();
}

void beforeFreeInPython() {
  scanIfPythonEnds();
  if (scan::hasInterpreter() && isRecording()) scan::noticeCollections();
}

}  // namespace tidemark

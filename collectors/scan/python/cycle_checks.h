// Decides when to look for garbage while a Python program runs.
//
// That a block was freed by the cycle collector does not show that it raised the peak: it may have been in use until
// just before. So the garbage is measured while the heap rises, as often as a small share of the run's time allows.
#pragma once

namespace tidemark::scan {

// Call these outside a RecursionGuard, while there is an interpreter.
void checkCyclesIfRisen();
void noticeCollections();
// Whether the end of the program is worth two walks of its objects: if a walk is cheap, or the heap was still rising.
// It needs the capture.
bool isWorthAnotherWalk();

}  // namespace tidemark::scan

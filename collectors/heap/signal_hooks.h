// A signal that would end the program first leads to a scan. The handler that does so stands only where the program has
// the default action, and the program never sees it.
#pragma once

namespace tidemark {

void catchEndingSignals();
// Before a sandbox forbids what the handler needs.
void uncatchEndingSignals();
// Ends the program if such a signal has come and could not be served at once.
void endIfSignalled();

}  // namespace tidemark

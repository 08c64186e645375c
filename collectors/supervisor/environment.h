// The program's environment, as src/launch/handover.ts packed it.
#pragma once

namespace tidemark {

// Takes the packed variables out of our own environment. Returns null if there are none.
char** takeProgramEnvironment();

}  // namespace tidemark

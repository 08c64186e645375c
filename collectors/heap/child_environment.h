// The environment of an image that the program starts: with our variables, or without them if they would do harm there.
// This runs in vfork children and signal handlers, so it uses only the stack.
#pragma once
#include "core/base.h"

namespace tidemark {

using Words = char* const*;

// Why the collector cannot start in a new image, as the code of a warning. Null if it can.
const char* whyChildIsOutOfReach();

// An empty TIDEMARK_PROFILE is how a user leaves a child out. With `mustBeFirst`, we must also lead LD_PRELOAD.
bool lacksOurVariables(Words environment, bool mustBeFirst);

size_t roomForEnvironment(Words environment);
// Each builds its result in `room`, which has roomForEnvironment's bytes.
Words addOurVariables(Words environment, void* room);
// The child inherits our sandbox, but not our knowledge of what it allows.
Words forbidScans(Words environment, void* room);
Words removeOurVariables(Words environment, void* room);

// libc starts the shell of `system` and `popen` by an inner call, so only `environ` itself can be changed for it.
void setOurPreload(bool isWanted);

}  // namespace tidemark

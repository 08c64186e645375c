// A call that launches kernels, from its start to the reading of their counters.
#pragma once
#include "access/state.h"

namespace tidemark::access {

// The callbacks of the driver's API, around the call.
void enterLaunchCall(CUcontext context);
void leaveLaunchCall(bool succeeded);

// The callbacks inside it: for each kernel, and once all of them are in `stream`.
void onLaunch(const Sanitizer_LaunchData& launch, bool isInGraph);
void onSubmitted(Sanitizer_StreamHandle stream);

// A graph launches other graphs from the device, which makes no callback.
void onDeviceLaunches();

// Reads the launches that outlasted their calls and have ended since.
void readEndedLaunches();
// Before a context or the process ends.
void readAllLaunches();

}  // namespace tidemark::access

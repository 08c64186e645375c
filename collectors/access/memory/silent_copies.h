// The Sanitizer makes no callback for copies in batches, or to and from arrays. These read them from their calls.
#pragma once
#include "access/driver_call.h"

namespace tidemark::access {

void afterPlaneCopy(const DriverCall& made);
void afterVolumeCopy(const DriverCall& made);
void afterCopyToArray(const DriverCall& made);
void afterCopyFromArray(const DriverCall& made);
void afterCopyWithAttributes(const DriverCall& made);
void afterBatchCopy(const DriverCall& made);
// What it reaches is not worked out.
void afterUnknownCopy(const DriverCall& made);

}  // namespace tidemark::access

// CUPTI reports a __constant__ variable like any other device variable. The section that holds it in its module tells
// them apart.
#pragma once
#include "cuda/events/thread.h"
#include "cuda/support/cupti.h"

namespace tidemark::cuda {

void followModules(CUpti_SubscriberHandle subscriber);
void onModuleLoaded(const Entry& entry, const CUpti_ModuleResourceData& module);

}  // namespace tidemark::cuda

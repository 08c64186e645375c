// CUPTI takes one subscriber. A program that wants to be one, as under torch.profiler, becomes the collector's client:
// it gets the callbacks that it asks for, and takes the activity records over.
#pragma once
#include "cuda/support/cupti.h"

namespace tidemark::cuda {

void acceptClients(CUpti_SubscriberHandle subscriber);

// Such a program may have asked for the records before CUDA started, which nothing shows.
bool executableTakesActivities();

bool clientWants(CUpti_CallbackDomain domain, CUpti_CallbackId id);

// Passes a callback on, if there is a client that has asked for it.
void notifyClient(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data);

}  // namespace tidemark::cuda

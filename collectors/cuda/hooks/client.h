// CUPTI accepts only one subscriber, which is the collector. A program that subscribes too, as under torch.profiler,
// becomes the collector's client: it is passed the callbacks that it asks for, and takes over the activity records.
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

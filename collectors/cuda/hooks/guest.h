// CUPTI takes one subscriber. A program that wants to be one, as under torch.profiler, becomes the collector's guest:
// it gets the callbacks that it asks for, and takes the activity records over.
#pragma once
#include "cuda/support/cupti.h"

namespace tidemark::cuda {

void welcomeGuests(CUpti_SubscriberHandle subscriber);

// Such a program may have asked for the records before CUDA started, which nothing shows.
bool executableTakesActivities();

bool guestWants(CUpti_CallbackDomain domain, CUpti_CallbackId id);

// Passes a callback on, if there is a guest that has asked for it.
void tellGuest(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data);

}  // namespace tidemark::cuda

// Finds out which calls make the driver take or give back device memory, by sampling the card around them.
#pragma once
#include "cuda/events/thread.h"
#include "cuda/support/cupti.h"

namespace tidemark::cuda {

// Asks CUPTI for the callbacks of those calls.
void watchUsage(const Entry& entry, CUpti_SubscriberHandle subscriber);

// For every callback of the driver: the first before the call is recorded, and the second after.
void beforeDriverCall(const Entry& entry, CUpti_CallbackId id, const CUpti_CallbackData& data);
void afterDriverCall(const Entry& entry, CUpti_CallbackId id, const CUpti_CallbackData& data);

// The device that a call of the driver is about, or -1.
int deviceOfDriverCall(CUpti_CallbackId id, const CUpti_CallbackData& data);

// Notices what has changed on each card between calls.
void sampleIdleCards();

}  // namespace tidemark::cuda

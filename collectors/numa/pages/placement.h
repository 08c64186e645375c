// Finds the node on which a page lies. It asks the kernel where it can, and otherwise goes by the thread that first
// touched the page.
#pragma once
#include "numa/pages/page_table.h"

namespace tidemark::numa {

inline constexpr uintptr_t kLargeBlockBytes = 1 << 20;

bool kernelTellsPlacement();
// The real node, or a negative errno: -EFAULT for the shared page of zeros, and -ENOENT for a page that is absent.
int askKernel(uintptr_t address);
bool isResident(uintptr_t address);
inline bool seesEveryFault() { return load(recording.setup->faultPeriod) == 1 && self.timer == 0; }
inline bool followsKernel() { return !topology.simulated && !image.placementDenied; }

// The addresses whose pages may be taken to be like that at `address`.
AddressRange neighbourhoodOf(uintptr_t address, const api::Holder& holder);
// It is not `known` if nothing can be said.
Page placementOf(uintptr_t address, const api::Holder& holder);

}  // namespace tidemark::numa

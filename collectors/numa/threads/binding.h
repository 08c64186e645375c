// The CPUs that a thread may run on, and its memory policy. The kernel is asked, so it does not matter who changed
// them.
#pragma once
#include "numa/state.h"

namespace tidemark::numa {

// Call these only inside `record`. The first logs what has changed since it was last called.
void checkBinding();
inline void checkBindingIfChanged() {
  if (self.binding.seenChanges != load(image.bindingChanges)) checkBinding();
}

// The policy under which this thread would place the page at `address`.
Policy policyAt(uintptr_t address);
// Whether a policy names the nodes, rather than following the thread.
inline bool isBinding(Policy policy) { return policy != Policy::Default && policy != Policy::Local; }

}  // namespace tidemark::numa

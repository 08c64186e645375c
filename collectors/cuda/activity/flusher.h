// The thread that has CUPTI deliver its records.
#pragma once

namespace tidemark::cuda {

void startFlusher();
// Has the thread fetch all that is left, finished or not, and end. It gives up after some seconds, and takes no lock,
// so a signal handler may call it.
void finishFlusher();

}  // namespace tidemark::cuda

// The program's side of core/scan_request.h. It exists on x86-64 only.
#pragma once

namespace tidemark::scan {

void acceptRequests();

}  // namespace tidemark::scan

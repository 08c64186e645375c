// CUPTI's functions for activity records, as a client calls them. The first that sets records up takes them over.
#pragma once
#include "core/loader/loaded_file.h"

namespace tidemark::cuda {

void redirectActivityFunctions(const LoadedFile& library);

}  // namespace tidemark::cuda

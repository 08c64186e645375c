#pragma once

namespace tidemark::cuda {

// False until CUDA has started, and in a child forked after that, where CUDA cannot be used and CUPTI would hang.
bool cudaIsTraced();

}  // namespace tidemark::cuda

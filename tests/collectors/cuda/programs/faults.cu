// The example, recorded as it ships.
#include "../../../../examples/cuda/faults.cu"

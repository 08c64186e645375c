// CUPTI's headers include the runtime's header of this name, but use nothing from it. The real one needs nvcc's
// headers, which pip's CUDA packages lack.
#pragma once

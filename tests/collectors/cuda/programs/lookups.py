"""Finds cuBLAS's and cuDNN's functions with dlsym before CUDA has started, as CuPy and JAX do."""

import ctypes
import glob
import importlib.util


def load(name):
    wheels = importlib.util.find_spec("nvidia").submodule_search_locations[0]
    return ctypes.CDLL(glob.glob(f"{wheels}/*/lib/lib{name}.so.*")[0])


cublas, cudnn, driver = load("cublas"), load("cudnn"), ctypes.CDLL("libcuda.so.1")
create, scale, create_cudnn = cublas.cublasCreate_v2, cublas.cublasSscal_v2, cudnn.cudnnCreate
handle, other, vector = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
results = [create(ctypes.byref(handle)), driver.cuMemAlloc_v2(ctypes.byref(vector), ctypes.c_size_t(4096))]
results += [scale(handle, 1024, ctypes.byref(ctypes.c_float(2)), vector, 1) for _ in range(3)]
results += [create_cudnn(ctypes.byref(other)), driver.cuCtxSynchronize()]
print(results)

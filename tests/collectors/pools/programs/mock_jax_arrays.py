"""Keeps arrays of the mocks in a folder, until an uncaught refusal ends it."""

import ctypes
import inspect
import sys
from inspect import Parameter

MIB = 1 << 20
size = ctypes.c_size_t
xla = ctypes.CDLL(f"{sys.argv[1]}/xla_cuda_plugin.so")
xla.allocate.restype = ctypes.c_void_p
jaxlib = ctypes.PyDLL(f"{sys.argv[1]}/jax_array.so")
jaxlib.arrayType.restype = ctypes.py_object
jaxlib.client.restype = ctypes.c_void_p
ArrayImpl = jaxlib.arrayType()


def allocate(mebibytes: int, array: object) -> object:
    buffer = ctypes.c_void_p(xla.allocate(size(0), size(mebibytes * MIB)))
    if not buffer:
        raise MemoryError
    jaxlib.wrap(None if array is None else ctypes.py_object(array), buffer)
    return array


def train() -> None:
    parameters = {"kernel": allocate(5, ArrayImpl()), "bias": allocate(1, ArrayImpl())}
    allocate(7, None)
    kept = []
    while parameters:
        kept.append(allocate(4, ArrayImpl()))


xla.addAllocator(b"GPU_0_bfc", size(58 * MIB))
step = ctypes.c_void_p(jaxlib.client())
inputs = allocate(3, ArrayImpl())
# Its `_parameters` are no model's.
signature = inspect.Signature([Parameter("x", Parameter.KEYWORD_ONLY, default=allocate(2, ArrayImpl()))])
train()

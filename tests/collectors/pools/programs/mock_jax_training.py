"""A training step on the mocks in a folder, which keeps every result until it is refused. It runs in a forked child."""

import ctypes
import functools
import os
import sys

MIB = 1 << 20
size = ctypes.c_size_t
xla = ctypes.CDLL(f"{sys.argv[1]}/xla_cuda_plugin.so")
xla.allocate.restype = ctypes.c_void_p


def upload() -> ctypes.c_void_p:
    return ctypes.c_void_p(xla.allocate(size(0), size(32 * MIB)))


def train() -> None:
    """Each call leaves 16 MiB, and the sixth has no room for its temporaries."""
    xla.load(b"jit_step", (ctypes.c_int64 * 2)(2048, 2048), size(1), size(0), size(80 * MIB))
    # As in JAX, the first call comes by another way.
    for call in [functools.partial(xla.execute), *[xla.execute] * 5]:
        call(size(1))


def update() -> None:
    """Its result is as large as the upload."""
    xla.load(b"jit_update", (ctypes.c_int64 * 2)(4096, 2048), size(1), size(0), size(60 * MIB))
    xla.execute(size(1))


if os.fork() == 0:
    xla.addAllocator(b"GPU_0_bfc", size(200 * MIB))
    weights = upload()
    train()
    update()
    os._exit(0)
os.wait()

"""A stand-in for PyTorch: its file and function names where the collector relies on them, and a pool of addresses."""

import ctypes
import os
import threading

native = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "libc10_cuda.so"))
native.reportUsage.argtypes = [ctypes.c_int64] * 4 + [ctypes.c_int8] * 2
native.reportRefusal.argtypes = [ctypes.c_int64] * 3 + [ctypes.c_int8]
native.startMark.restype = ctypes.c_void_p
native.endMark.argtypes = [ctypes.c_void_p]

CUDA = 1
SEGMENT = 2 << 20
CAPACITY = 1 << 30
lock = threading.RLock()


class OutOfMemoryError(Exception):
    pass


class Pool:
    def __init__(self):
        self.used = self.peak = self.reserved = self.calls = 0
        self.end = 1 << 40
        self.spare = {}


pools = [Pool(), Pool()]


class Tensor:
    def __init__(self, size, device=0):
        self.address, self.size, self.device, pool = 0, -(-size // 512) * 512, device, pools[device]
        with lock:
            pool.calls += 1
            if pool.used + self.size > CAPACITY:
                native.reportRefusal(self.size, pool.used, pool.reserved, device)
                raise OutOfMemoryError
            spare = pool.spare.setdefault(self.size, [])
            if not spare:
                spare.append(pool.end)
                pool.end += self.size
            self.address = spare.pop()
            pool.used += self.size
            pool.peak = max(pool.peak, pool.used)
            pool.reserved = -(-pool.peak // SEGMENT) * SEGMENT
            native.reportUsage(self.address, self.size, pool.used, pool.reserved, CUDA, device)

    def __del__(self, pools=pools, lock=lock, report=native.reportUsage):
        if self.address:
            pool = pools[self.device]
            with lock:
                pool.calls += 1
                pool.used -= self.size
                pool.spare[self.size].append(self.address)
                report(self.address, -self.size, pool.used, pool.reserved, 1, self.device)


class record_function:
    def __enter__(self):
        self.mark = native.startMark()

    def __exit__(self, *_):
        native.endMark(self.mark)


def keep(tensors, size):
    """A node that runs none of the user's code."""
    tensors.append(Tensor(size))


def backward(work):
    """Runs `work` as an autograd node, on another thread."""

    def node():
        try:
            work()
        except OutOfMemoryError:
            return 1
        return 0

    if not native.runBackward(ctypes.CFUNCTYPE(ctypes.c_int)(node)) & 1:
        raise OutOfMemoryError

"""Holds 3 MB in a cycle and 5 MB in a list, and registers an atexit function of the kind that its argument names."""

import atexit
import ctypes
import functools
import sys


class Figure:
    opened = []

    def __init__(self):
        self.itself = self
        self.pixels = bytearray(3_000_000)

    @classmethod
    def close_all(cls):
        cls.opened.clear()


def close_all():
    Figure.close_all()


def leak():
    malloc = ctypes.CDLL(None).malloc
    malloc.restype = None
    for _ in range(100):
        malloc(10_000)


def fill():
    calloc = ctypes.CDLL(None).calloc
    calloc.restype = ctypes.c_void_p
    return (ctypes.c_void_p * 100)(*(calloc(1, 10_000) for _ in range(100)))


def forget():
    ctypes.memset(rows, 0, ctypes.sizeof(rows))
    cache.clear()


rows = fill() if sys.argv[1] == "forget" else None
cache = [bytearray(5_000_000)]
function = {
    "function": close_all,
    "method": Figure.close_all,
    "built-in": Figure.opened.clear,
    "partial": functools.partial(close_all),
    "free": cache.clear,
    "leak": leak,
    "forget": forget,
}[sys.argv[1]]
if atexit.register(function) is not function:
    sys.exit("register gave another object")
atexit.register(print, "ended", end="!\n")
# Neither of these is the end.
print(atexit._ncallbacks())
if function is close_all:
    close_all()
Figure.opened.append(Figure())

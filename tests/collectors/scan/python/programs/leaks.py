"""Only the functions that begin with `lose` lose anything."""

import ctypes
import struct

libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p


def lose_block():
    libc.malloc(100_000)


def lose_reference():
    ctypes.pythonapi.Py_IncRef(ctypes.py_object([bytearray(200_000)]))


def lose_after_use():
    return ctypes.c_void_p(libc.malloc(300_000))


def keep_integer():
    return libc.malloc(100_000)


def keep_packed():
    return struct.pack("P", libc.malloc(100_000))


def keep_in_native_block():
    inner = [bytearray(100_000)]
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(inner))
    block = (ctypes.c_void_p * 1000)()
    block[0] = id(inner)
    return block


def keep_as_garbage():
    cycle = [bytearray(100_000)]
    cycle.append(cycle)


kept = [(keep_integer(), keep_packed(), keep_in_native_block()) for _ in range(50)]
used = [lose_after_use() for _ in range(50)]
for _ in range(50):
    lose_block()
    lose_reference()
    keep_as_garbage()
del used

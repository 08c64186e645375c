"""mock_ranges.py [STEPS]: tensors in NVTX ranges of every kind, or in one of a new name at each step."""

import contextlib
import ctypes
import os
import sys
import threading

import torch

CORE, START, END, PUSH, POP = 1, 5, 7, 9, 11
functions = (ctypes.c_void_p * 16)()
slots = (ctypes.c_void_p * 16)(*(ctypes.addressof(functions) + 8 * index for index in range(16)))


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.POINTER(ctypes.c_void_p), ctypes.POINTER(ctypes.c_uint))
def functions_of(module, table, count):
    table[0], count[0] = ctypes.addressof(slots), len(slots)
    return module == CORE


callbacks = (ctypes.c_void_p * 2)(16, ctypes.cast(functions_of, ctypes.c_void_p))
tables = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_uint)(lambda _: ctypes.addressof(callbacks))
ctypes.CDLL(os.environ["NVTX_INJECTION64_PATH"]).InitializeInjectionNvtx2(tables)
start = ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_char_p)(functions[START])
end = ctypes.CFUNCTYPE(None, ctypes.c_uint64)(functions[END])
push = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p)(functions[PUSH])
pop = ctypes.CFUNCTYPE(ctypes.c_int)(functions[POP])


@contextlib.contextmanager
def pushed(name):
    push(name.encode())
    yield
    pop()


def make(kib):
    kept.append(torch.Tensor(kib << 10))


def elsewhere(work):
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()


def node():
    make(4)
    with pushed("hook"):
        make(8)


def every_kind():
    make(1)
    with pushed("step"):
        make(2)
        with pushed("backward"):
            torch.backward(node)
        elsewhere(lambda: make(16))
        first, second = start(b"first"), start(b"second")
        make(32)
        with pushed("inside"):
            make(64)
        elsewhere(lambda: end(second))
        make(128)
        end(first)
        make(256)
    torch.backward(lambda: make(512))
    elsewhere(lambda: left.append(start(b"left open")))
    end(left[0])


def new_names(steps):
    for step in range(steps):
        push(b"iter %d" % step)
        torch.Tensor(512)
        pop()


kept, left = [], []
new_names(int(sys.argv[1])) if sys.argv[1:] else every_kind()

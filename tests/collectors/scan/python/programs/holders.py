"""Keeps a whole number of megabytes in each kind of place, and ends as its argument says."""

import collections
import functools
import gc
import json
import os
import resource
import signal
import sys
import threading
import time
import weakref

import shop


def mb(count):
    return bytearray(count * 1_000_000)


class Slotted:
    __slots__ = ("payload",)


class Node:
    def __init__(self, next):
        self.next = next
        self.data = mb(1)


class Record:
    pass


def make_closure():
    captured = mb(5)
    return lambda: captured


@functools.lru_cache(maxsize=20)
def cached(key):
    return mb(1)


def with_default(seen=[]):
    seen.append(mb(7))


def rows():
    pending = mb(8)
    yield len(pending)


def parse():
    request = mb(17)
    raise ValueError(len(request))


def work(started):
    batches = [mb(3), mb(6)]
    started.set()
    time.sleep(100)
    return batches


def end(how):
    local = mb(14)
    if how == "exit":
        sys.exit(3)
    if how == "raise":
        raise ValueError(len(local))
    if how == "fail":
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
        try:
            mb(3000)
        except MemoryError:
            os.kill(os.getpid(), signal.SIGKILL)
    if how == "wait":
        print("ready", flush=True)
        while True:
            sum([len(str(number)) for number in range(1000)])
    if how == "hide":
        gc.disable()
        sys.stdout = sys.stderr = None
    if how.startswith("SIG"):
        os.kill(os.getpid(), getattr(signal, how))
        time.sleep(100)


shop.server.history += [mb(1), mb(1)]
shop.Server.registry.append(mb(3))
slotted = Slotted()
slotted.payload = mb(4)
closure = make_closure()
for key in range(6):
    cached(key)
with_default()
generator = rows()
next(generator)
head = None
for _ in range(10):
    head = Node(head)
by_key = {"secret_key": mb(11)}
loaded = Record()
vars(loaded).update(json.loads('{"secret_field": null}'))
for key in vars(loaded):
    vars(loaded)[key] = mb(12)
queue = collections.deque([bytes(13_000_000)])
# A weak reference is nearer, but keeps nothing.
deep = [[Record()]]
deep[0][0].data = mb(15)
weak = weakref.ref(deep[0][0])
text = "é" * 16_000_000
try:
    parse()
except ValueError as error:
    tracebacks = [error.__traceback__]

if sys.argv[1] != "alone":
    started = threading.Event()
    threading.Thread(target=work, args=(started,), daemon=True).start()
    started.wait()
end(sys.argv[-1])

"""Each scenario allocates its buffers in `make_buffer`."""

import gc
import resource
import sys
import time


def make_buffer():
    return bytearray(1_000_000)


class Job:
    def __init__(self):
        self.data = make_buffer()
        self.on_done = self.finish

    def finish(self):
        pass


def waits():
    """200 jobs pile up between collections."""
    gc.disable()
    for _ in range(2):
        for _ in range(200):
            Job()
        gc.collect()


def never_collected():
    gc.disable()
    for _ in range(200):
        Job()


def fails():
    resource.setrlimit(resource.RLIMIT_AS, (250_000_000, 250_000_000))
    gc.disable()
    while True:
        Job()


def in_use():
    """The cycles are all in use at the peak. The collector frees them afterwards, and the last ones never."""
    for _ in range(2):
        gc.collect()
        jobs = [Job() for _ in range(200)]
        time.sleep(0.05)
        del jobs
        for _ in range(10):
            make_buffer()


def below_the_peak():
    bytearray(300_000_000)
    waits()


globals()[sys.argv[1]]()
print(gc.callbacks, sorted(set(sys.modules) & {"atexit", "threading"}), sys.stdout.flush)

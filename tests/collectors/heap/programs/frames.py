"""Allocates known sizes from functions, methods, generators, callbacks and threads. The tests know these lines."""

import os
import threading


def buffer(size):
    return bytearray(size)


class Grid:
    def __init__(self):
        self.cells = buffer(1_000_000)


def rows():
    yield buffer(2_000_000)


def größe():
    return bytearray(5_000_000)


def alternate(number):
    if number % 2:
        return bytearray(7000)
    return bytearray(9000)


kept = [Grid()]
kept += rows()
kept += map(buffer, [3_000_000])
thread = threading.Thread(target=lambda: kept.append(buffer(4_000_000)))
thread.start()
thread.join()
kept.append(größe())
for number in range(2000):
    alternate(number)
small = [(number, None) for number in range(100_000)]
if os.fork() == 0:
    buffer(6_000_000)
    os._exit(0)
os.wait()

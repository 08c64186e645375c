# Each block has a size of its own, and the line that is to blame for it names that size.
from libc.stdlib cimport malloc

cdef class Grid:
    cdef void* cells
    def __cinit__(self):
        self.cells = malloc(1001)  # 1001

def load_rows():
    kept = Grid()
    return bytearray(2000)  # 2001

def stream():
    yield bytearray(3000)  # 3001

table = bytearray(4000)  # 4001

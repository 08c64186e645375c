"""Prints the highest peak of many spans, each of which reuses tuples that were sampled before it began."""

import ctypes
import gc

import tidemark
from tidemark import _collector

SAMPLE_BYTES = 16


def highest_peak(library: ctypes.PyDLL) -> int:
    highest = 0
    for _ in range(300):
        gc.collect()  # It empties the free lists.
        [(*[None] * 19,) for _ in range(20)]
        library.tidemark_v1_begin_span(b"span", SAMPLE_BYTES)
        kept = [(bytes(100), (*[None] * 19,)) for _ in range(20)]
        library.tidemark_v1_end_span()
        del kept
        highest = max(highest, library.tidemark_v1_span_bytes(255, True))
    return highest


with tidemark.record("job.tidemark", scan=False):
    print(highest_peak(_collector.find_loaded()))

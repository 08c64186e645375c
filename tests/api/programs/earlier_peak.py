"""Records one block below the process's earlier resident peak, and one that passes it briefly."""

import resource

import tidemark

bytearray(b"x") * 200_000_000
with tidemark.record("below.tidemark"):
    kept = bytearray(b"x") * 20_000_000
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024)
del kept
with tidemark.record("above.tidemark"):
    bytearray(b"x") * 250_000_000

"""CuPy's pool on two threads, beside JAX's. It prints CuPy's own figures."""

import contextlib
import json
import os
import threading

os.environ["XLA_PYTHON_CLIENT_MEM_FRACTION"] = ".01"

import cupy  # noqa: E402
import jax  # noqa: E402

pool = cupy.get_default_memory_pool()
kept = []


def on_main_thread():
    kept.extend(cupy.empty(1000, "u1") for _ in range(10))
    kept.append(cupy.empty(64 << 20, "u1"))


def on_other_thread():
    kept.pop()
    kept.append(cupy.empty(16 << 20, "u1"))
    kept.append(cupy.empty(100 << 20, "u1"))


def outside_the_pool():
    return cupy.cuda.Memory(8 << 20)


def refused():
    with contextlib.suppress(MemoryError):
        cupy.empty(1 << 40, "u1")


on_main_thread()
thread = threading.Thread(target=on_other_thread)
thread.start()
thread.join()
outside_the_pool()
print(json.dumps({"peak": pool.used_bytes(), "reserved": pool.total_bytes()}))
refused()
kept.clear()
pool.free_all_blocks()
jax.device_put(1.0).block_until_ready()

"""CuPy's arrays on several threads, one of which is older than the import."""

import importlib
import threading

imported = threading.Event()
kept = []


def on_old_thread():
    imported.wait()
    kept.append(cupy.ndarray(1000))


def on_new_thread():
    kept.append(cupy.ndarray(2000))


def under_own_hook():
    cupy.memory_hook.get_memory_hooks()
    kept.append(cupy.ndarray(3000))


def refused():
    cupy.ndarray(0)
    cupy.ndarray(1 << 40)


old = threading.Thread(target=on_old_thread)
old.start()
cupy = importlib.import_module("cupy")
imported.set()
old.join()
for work in (on_new_thread, under_own_hook, refused, kept.clear):
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()

"""A stand-in for CuPy's module of this name, which is Cython and so exports its functions in capsules."""

import ctypes
import threading

local = threading.local()


def get_memory_hooks():
    return vars(local).setdefault("hooks", {})


has_hooks = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_int)(lambda _: hasattr(local, "hooks"))
new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
SIGNATURE = b"int (int __pyx_skip_dispatch)"
__pyx_capi__ = {"_has_memory_hooks": new_capsule(ctypes.cast(has_hooks, ctypes.c_void_p), SIGNATURE, None)}

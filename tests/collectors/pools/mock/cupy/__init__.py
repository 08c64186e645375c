"""A stand-in for CuPy's pool, which calls the hooks of the current thread."""

import itertools

from cupy.cuda import memory, memory_hook

addresses = itertools.count(1 << 40, 1 << 30)


def tell(event, **keywords):
    if memory.has_hooks():
        for hook in memory_hook.get_memory_hooks().values():
            getattr(hook, event)(device_id=0, **keywords)


class ndarray:
    def __init__(self, size):
        self.size = -(-size // 512) * 512
        self.address = next(addresses) if 0 < size < 1 << 30 else 0
        tell("malloc_preprocess", size=size, mem_size=self.size)
        tell("malloc_postprocess", size=size, mem_size=self.size, mem_ptr=self.address, pmem_id=0)

    def __del__(self, tell=tell):
        if self.address:
            tell("free_preprocess", mem_size=self.size, mem_ptr=self.address, pmem_id=0)
            tell("free_postprocess", mem_size=self.size, mem_ptr=self.address, pmem_id=0)

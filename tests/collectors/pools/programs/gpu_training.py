"""gpu_training.py BATCH [expandable | graph | ranges | nested | async | accumulate | refusals]

A small model's training. It prints PyTorch's own figures.
"""

import contextlib
import ctypes
import json
import os
import sys

batch, variant = int(sys.argv[1]), (sys.argv[2:] or [""])[0]
if variant == "expandable":
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"
if variant == "async":
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "backend:cudaMallocAsync"

import torch  # noqa: E402

MIB = 1 << 20


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(1024, 1024)

    def forward(self, rows):
        return self.linear(rows).relu()


def one_pass(rows):
    loss = model(rows).square().mean()
    loss.backward()


def train():
    for _ in range(3 if variant == "accumulate" else 1):
        one_pass(samples.cuda())
    optimizer.step()
    optimizer.zero_grad()


def train_by_hand():
    with torch.cuda.nvtx.range("train step"):
        with torch.cuda.nvtx.range("load data"):
            rows = samples.cuda()
        with torch.cuda.nvtx.range("forward"):
            rows = rows @ model[0].linear.weight.detach()


def train_in_ranges():
    with torch.cuda.nvtx.range("iter"):
        with torch.cuda.nvtx.range("forward"):
            loss = model(samples.detach().requires_grad_().cuda()).square().mean()
        with torch.cuda.nvtx.range("backward"):
            loss.backward()
    update = torch.cuda.nvtx.range_start("update")
    optimizer.step()
    torch.cuda.nvtx.range_end(update)


def train_in_graph():
    rows, graph = samples.cuda(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        one_pass(rows)
    graph.replay()


def block(size):
    return torch.empty(size, dtype=torch.uint8, device="cuda")


def with_live_data(free):
    held = block(free - 1024 * MIB)
    return held, torch.empty(free // 12, device="cuda")


def with_fragments(free):
    block(free - 1024 * MIB)
    quarters = [block(free // 4 - 256 * MIB) for _ in range(4)]
    del quarters[::2]
    return torch.empty(free // 12, device="cuda")


def with_a_limit(free):
    torch.cuda.set_per_process_memory_fraction(0.1)
    return torch.empty(free // 12, device="cuda")


def with_memory_outside(free):
    torch.cuda.set_per_process_memory_fraction(1.0)
    ctypes.CDLL("libcuda.so.1").cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(free - 1024 * MIB))
    return torch.empty(free // 12, device="cuda")


def run_out():
    for attempt in (with_live_data, with_fragments, with_a_limit, with_memory_outside):
        torch.cuda.empty_cache()
        with contextlib.suppress(torch.OutOfMemoryError):
            attempt(torch.cuda.mem_get_info()[0] // (64 * MIB) * 64 * MIB)


model = torch.nn.Sequential(Block(), Block()).cuda()
optimizer = torch.optim.AdamW(model.parameters())
samples = torch.randn(batch, 1024)
with torch.cuda.stream(torch.cuda.Stream() if variant == "graph" else None):
    for _ in range(5):
        {"ranges": train_by_hand, "nested": train_in_ranges}.get(variant, train)()
if variant == "graph":
    train_in_graph()
if variant == "refusals":
    run_out()
torch.cuda.synchronize()
stats = torch.cuda.memory_stats()
segments = [] if variant == "async" else torch.cuda.memory_snapshot()
figures = {"peak": stats["allocated_bytes.all.peak"], "reserved": stats["reserved_bytes.all.peak"]}
print(json.dumps({**figures, "count": stats["allocation.all.allocated"], "segments": len(segments)}))

"""Tensors of 16 MiB with known uses. With an argument, products that cuBLAS makes with tensor copies, and a graph."""

import json
import sys

import torch

COUNT = 4 << 20


def unused_tensor():
    return torch.empty(COUNT, device="cuda")


def roomy_tensor():
    return torch.empty(COUNT, device="cuda")


def matrix_tensor():
    return torch.ones(2048, 2048, device="cuda")


def captured_tensor(source):
    return source + 1


def plain():
    unused, roomy, matrix = unused_tensor(), roomy_tensor(), matrix_tensor()
    roomy[: COUNT // 4].fill_(1)
    flipped = matrix.t().contiguous()
    total = (matrix @ flipped).sum().item()
    del unused
    return total


def hidden():
    source = matrix_tensor()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = captured_tensor(source) * 2
    graph.replay()
    halves = result.bfloat16()
    return (halves @ halves).float().mean().item()


result = hidden() if len(sys.argv) > 1 else plain()
print(json.dumps({"result": result, "peakAllocated": torch.cuda.max_memory_allocated()}))

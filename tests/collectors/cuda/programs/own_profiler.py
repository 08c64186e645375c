"""Runs torch.profiler, which wants CUPTI for itself, and prints the kernels it saw and their microseconds."""

import json

import torch


def late_block():
    return torch.empty(64 << 20, dtype=torch.uint8, device="cuda")


values = torch.ones(1 << 20, device="cuda")
with torch.profiler.profile() as profile:
    for _ in range(5):
        values.add_(1)
    torch.cuda.synchronize()
block = late_block()
kernels = [event for event in profile.events() if event.device_type == torch.autograd.DeviceType.CUDA]
print(json.dumps({"kernels": len(kernels), "microseconds": sum(event.device_time for event in kernels)}))

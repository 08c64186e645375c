"""At the letter `l`, it trains and keeps 200 results. At any other, it asks too much of the host and the GPU."""

import contextlib
import sys

from harness import DEVICE, attempt  # isort: skip

import torch
from torch import nn

model = nn.Sequential(*(nn.Sequential(nn.Linear(64, 64), nn.ReLU()) for _ in range(20))).to(DEVICE)
optimizer = torch.optim.AdamW(model.parameters())
seen: list[torch.Tensor] = []


def leak() -> None:
    for _ in range(200):
        output = model(torch.randn(16, 64, device=DEVICE))
        optimizer.zero_grad()
        output.square().mean().backward()
        optimizer.step()
        seen.append(output.detach().repeat(256, 1))


print("ready", flush=True)
while letter := sys.stdin.read(1):
    if letter == "l":
        leak()
    else:
        with contextlib.suppress(MemoryError):
            bytearray(1 << 60)
        attempt(lambda: torch.empty(1 << 40, device=DEVICE))
    print("done", flush=True)

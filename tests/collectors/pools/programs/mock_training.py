"""mock_training.py BATCH [accumulate | closure | stateless | leak | refused | killed]: a loop with known figures."""

import functools
import json
import os
import sys

import torch
from torch.nn.modules.module import Module
from torch.optim.optimizer import Optimizer
from torch.utils.data.dataloader import DataLoader

MIB = 1 << 20
batch, variant = int(sys.argv[1]), (sys.argv[2:] or [""])[0]


class Layer(Module):
    def forward(self):
        return torch.Tensor(batch * MIB)


class Attention(Layer):
    pass


class Model(Module):
    def forward(self):
        return [layer() for layer in (Layer(), Attention(), Attention())]


def make_weights():
    return torch.Tensor(10 * MIB)


def find_gradients():
    gradients[:] = gradients or [torch.Tensor(10 * MIB)]
    if variant == "refused" and step == 3:
        torch.Tensor(990 * MIB)


def one_pass():
    held = [next(loader), Model()(), torch.Tensor(512)]
    torch.backward(find_gradients if variant else functools.partial(torch.keep, gradients, 10 * MIB))
    return len(held)


def remember():
    remembered.append(torch.Tensor(MIB))


def train():
    optimizer.zero_grad()
    if variant == "closure":
        return optimizer.step(one_pass)
    for _ in range(3 if variant == "accumulate" else 1):
        one_pass()
    return optimizer.step()


weights, gradients, remembered = make_weights(), [], []
loader, optimizer = DataLoader(batch * MIB), Optimizer(gradients, 0 if variant == "stateless" else 20 * MIB)
for step in range(1, 11):
    try:
        train()
    except torch.OutOfMemoryError:
        optimizer.step()
    if variant == "leak":
        remember()
pool = torch.pools[0]
print(json.dumps({"peak": pool.peak, "calls": pool.calls, "forwarded": torch.native.forwardedCalls()}), flush=True)
if variant == "killed":
    os.kill(os.getpid(), 9)

"""Tensors and heap blocks under many orders of calls and modules, repeating and then random. Prints the counts."""

import collections
import ctypes
import json
import random

import torch
from torch.nn.modules.module import Module

malloc = ctypes.CDLL(None).malloc
counts = collections.Counter()


def descend(path):
    if path:
        return STEPS[path[0]](path[1:])
    malloc(12345)
    return torch.Tensor(512)


def a(path):
    return descend(path)


def b(path):
    return next(map(descend, [path]))


class Block(Module):
    def forward(self):
        return descend(self.path)


def module(name):
    def call(path):
        made = kind()
        made.path = path
        return made()

    kind = type(name, (Block,), {})
    return call


STEPS = {"a": a, "b": b, "M": module("M"), "N": module("N")}
chance = random.Random(1)
paths = ["".join(chance.choices("abMN", k=chance.randrange(1, 6))) for _ in range(200)]
for path in paths * 10 + chance.choices(paths, k=3000):
    counts[path] += 1
    descend(path)
print(json.dumps(counts))

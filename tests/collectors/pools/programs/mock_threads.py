"""Threads that share two devices' pools, a block of the CPU's, and a forked child."""

import json
import os
import random
import threading

import torch


def churn(seed):
    numbers, held = random.Random(seed), [None] * 20
    for _ in range(1000):
        held[numbers.randrange(20)] = torch.Tensor(numbers.randrange(1, 1 << 20), device=seed % 2)


def in_child():
    inherited.clear()
    return torch.Tensor(4096)


inherited = [torch.Tensor(1 << 20)]
torch.native.reportUsage(4096, 1 << 30, 0, 0, 0, -1)
threads = [threading.Thread(target=churn, args=[seed]) for seed in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
if os.fork() == 0:
    kept = in_child()
    os._exit(0)
os.wait()
print(json.dumps([pool.peak for pool in torch.pools]))

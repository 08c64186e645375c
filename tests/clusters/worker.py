"""Rank r holds 3 * (r + 1) tensors of 4 MiB."""

import torch
import torch.distributed as dist


def hold(count):
    kept = []
    for _ in range(count):
        kept.append(torch.ones(1 << 20))
    return kept


dist.init_process_group("gloo")
tensors = hold(3 * (dist.get_rank() + 1))
dist.all_reduce(tensors[0])
assert tensors[0][0] == dist.get_world_size()
dist.destroy_process_group()

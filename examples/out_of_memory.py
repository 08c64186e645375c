"""A language model's training that runs out of GPU memory after some steps. It needs PyTorch and a GPU of 6 GiB.

tidemark run -o oom.tidemark -- python examples/out_of_memory.py [--fixed]
"""

import sys

import torch
from torch import nn
from torch.utils.data import DataLoader

WORDS, WIDTH, LENGTH, BATCH = 16_000, 512, 256, 8


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(WORDS, WIDTH)
        self.layers = nn.TransformerEncoder(nn.TransformerEncoderLayer(WIDTH, 8, batch_first=True), 4)
        self.head = nn.Linear(WIDTH, WORDS)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        hidden = self.layers(self.embed(tokens))
        return self.head(hidden)


def train(texts: torch.Tensor, fixed: bool) -> float:
    model = Model().cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    outputs = []
    for batch in DataLoader(texts, BATCH):
        tokens = batch.cuda()
        logits = model(tokens)
        loss = nn.functional.cross_entropy(logits.flatten(0, 1), tokens.flatten())
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        outputs.append(logits.argmax(-1) if fixed else logits.detach())
    guesses = torch.cat([output if fixed else output.argmax(-1) for output in outputs])
    return (guesses.cpu() == texts).float().mean().item()


# Every GPU acts as one of 4 GiB.
torch.cuda.set_per_process_memory_fraction(4 * 2**30 / torch.cuda.mem_get_info()[1])
print(f"accuracy {train(torch.randint(WORDS, (40 * BATCH, LENGTH)), '--fixed' in sys.argv):.1%}")

"""A well-written training loop, which deserves no finding. Then two that send batches from pageable memory."""

import torch

torch.manual_seed(0)
layers = [torch.nn.Linear(2048, 2048) for _ in range(6)]
model = torch.nn.Sequential(*layers, torch.nn.Linear(2048, 10)).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
samples = torch.utils.data.TensorDataset(torch.randn(12 * 1024, 2048), torch.randint(10, (12 * 1024,)))


def train():
    for inputs, labels in torch.utils.data.DataLoader(samples, batch_size=1024, pin_memory=True):
        outputs = model(inputs.cuda(non_blocking=True))
        loss = torch.nn.functional.cross_entropy(outputs, labels.cuda(non_blocking=True))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        loss.item()


def unpinned():
    for inputs in samples.tensors[0].split(2048):
        inputs.cuda().sum()


def unpinned_non_blocking():
    for inputs in samples.tensors[0].split(2048):
        inputs.cuda(non_blocking=True).sum()


train()
unpinned()
unpinned_non_blocking()
torch.cuda.synchronize()

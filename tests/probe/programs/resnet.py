"""Trains timm's ResNet-50 from random weights."""

import timm
import torch

model = timm.create_model("resnet50", pretrained=False).cuda()
optimizer = torch.optim.AdamW(model.parameters())
for _ in range(2):
    optimizer.zero_grad()
    model(torch.randn(16, 3, 224, 224).cuda()).square().mean().backward()
    optimizer.step()
torch.cuda.synchronize()

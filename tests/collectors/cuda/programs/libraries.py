"""Three matrix products through cuBLAS, and two convolutions through cuDNN."""

import torch


def multiply():
    matrix = torch.ones(256, 256, device="cuda")
    for _ in range(3):
        product = matrix @ matrix
    return product[0, 0].item()


def convolve():
    image = torch.ones(4, 8, 32, 32, device="cuda")
    weights = torch.ones(8, 8, 3, 3, device="cuda")
    for _ in range(2):
        result = torch.nn.functional.conv2d(image, weights)
    return result[0, 0, 0, 0].item()


print(multiply(), convolve())

import torch


class DataLoader:
    def __init__(self, size):
        self.size = size

    def __next__(self):
        with torch.record_function():
            return torch.Tensor(self.size)

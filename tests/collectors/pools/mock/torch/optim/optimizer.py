import torch


class Optimizer:
    """It keeps a state of `size` bytes, from its first step on."""

    def __init__(self, gradients, size):
        self.gradients, self.size, self.state = gradients, size, None

    def zero_grad(self):
        with torch.record_function():
            self.gradients.clear()

    def step(self, closure=lambda: None):
        with torch.record_function():
            closure()
            if self.size and not self.state:
                self.state = torch.Tensor(self.size)

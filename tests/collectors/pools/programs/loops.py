"""Training and inference loops of many shapes: loops.py NAME... It prints what each returned."""

from collections.abc import Callable

from harness import attempt, limit, run_each, stand_in  # isort: skip

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

MIB = 1 << 20


def network(inputs: int = 64, outputs: int = 64) -> tuple[nn.Module, torch.optim.Optimizer]:
    model = nn.Sequential(nn.Linear(inputs, 128), nn.ReLU(), nn.Linear(128, outputs))
    return model, torch.optim.SGD(model.parameters())


def noise(size: int = 16) -> Tensor:
    return torch.ones(size, 64)


def update(optimizer: torch.optim.Optimizer, result: Tensor) -> None:
    optimizer.zero_grad()
    result.mean().backward()
    optimizer.step()


def gan(period: int = 1) -> None:
    (generator, of_generator), (critic, of_critic) = network(), network()
    for batch in range(6):
        with torch.no_grad():
            fake = generator(noise())
        update(of_critic, critic(torch.cat([noise(), fake])))
        if batch % period == 0:
            update(of_generator, critic(generator(noise())))


def wasserstein_gan() -> None:
    gan(3)


def folds() -> None:
    for model, optimizer in (network(), network()):
        for _ in range(3):
            update(optimizer, model(noise()))


def tested_each_step() -> None:
    model, optimizer = network()
    for _ in range(6):
        update(optimizer, model.train()(noise()))
        with torch.no_grad():
            model.eval()(noise())


def sampled_each_epoch() -> None:
    """It stays in train mode, and makes the next batch on the GPU right after the samples."""
    model, optimizer = network()
    for _ in range(2):
        for _ in range(3):
            target = noise()
            update(optimizer, nn.functional.mse_loss(model(noise()), target))
        with torch.no_grad():
            for _ in range(8):
                model(noise())


def separate_modules() -> None:
    """Its first step is refused, on a line that has saved nothing yet."""
    first, second, third = nn.Linear(64, 64), nn.Linear(64, 64), nn.Linear(64, 4096)
    limit(8 * MIB)
    hidden = first(noise(1024))
    hidden = second(hidden).relu()
    third(hidden)


def unrolled() -> None:
    cell, state = nn.GRUCell(64, 64), noise(256)
    limit(8 * MIB)
    while True:
        state = cell(noise(256), state)


def solve(call: Callable[[Tensor], Tensor], length: int) -> Tensor:
    state = noise(256)
    for _ in range(length):
        state = call(state)
    return state


def lengthening(kind: str, size: float = 0, checkpoints: bool = False) -> None:
    """Its last step makes 100 calls. With a `size`, that one is refused."""
    field = nn.Sequential(nn.Linear(64, 1024), nn.Tanh(), nn.Linear(1024, 64))
    model = field if kind == "ode" else nn.GRUCell(64, 64)
    optimizer, token = torch.optim.SGD(model.parameters()), noise(256)

    def call(state: Tensor) -> Tensor:
        arguments = (state,) if kind == "ode" else (token, state)
        result = checkpoint(model, *arguments, use_reentrant=False) if checkpoints else model(*arguments)
        return state + 0.01 * result if kind == "ode" else result

    for length in (10, 40, 20, 100):
        if size and length == 100:
            limit(size)
        update(optimizer, solve(call, length))


def ode() -> None:
    lengthening("ode")


def ode_refused() -> None:
    lengthening("ode", 106 * MIB)


def ode_checkpointed() -> None:
    lengthening("ode", checkpoints=True)


def rnn() -> None:
    lengthening("rnn")


def rnn_refused() -> None:
    lengthening("rnn", 44 * MIB)


def rnn_checkpointed() -> None:
    lengthening("rnn", checkpoints=True)


def wide_results() -> None:
    """The loss keeps each call's result, which is most of what the call made."""
    model = nn.Sequential(nn.Linear(64, 64), nn.Linear(64, 1024), nn.Tanh())
    for length in (2, 100):
        limit(16 * MIB)
        torch.stack([model(noise(256)).square().mean() for _ in range(length)]).sum().backward()


def workspaces() -> None:
    """One is made in a model's call, and one outside."""
    assert stand_in
    model = nn.Linear(64, 64)
    model.register_forward_hook(lambda *_: stand_in.makeWorkspace() and None)
    model(noise())
    stand_in.makeWorkspace()
    limit(10 * MIB)
    noise(1 << 16)


def too_large(pieces: int = 1) -> None:
    """Each piece needs three tensors of its size."""
    points = torch.ones(4096, 1)
    limit(40 * MIB)
    for some in points.chunk(pieces):
        differences = some - points.T
        (differences * differences).exp().sum()


def too_large_in_pieces() -> None:
    too_large(7)


class Decoder(nn.Module):
    """Its first operator is in its loop, and it lengthens its result there."""

    def __init__(self) -> None:
        super().__init__()
        self.cell = nn.GRUCell(64, 64)

    def forward(self, state: Tensor, length: int) -> Tensor:
        states = state[:, None]
        for _ in range(length):
            state = self.cell(state, state)
            states = torch.cat([states, state[:, None]], 1)
        return states


def decoder() -> None:
    model = Decoder()
    optimizer = torch.optim.SGD(model.parameters())
    for _ in range(3):
        update(optimizer, model(noise(), 12))


def long_decoder() -> None:
    limit(8 * MIB)
    Decoder()(noise(256), 1000)


def sampling() -> None:
    model, optimizer = network()
    for _ in range(3):
        update(optimizer, model(noise()))
    limit(8 * MIB)
    image = noise(256)
    while True:
        image = image - model(image)


@torch.no_grad()
def joined_results() -> None:
    model, results = network(outputs=256)[0], torch.empty(0, 256)
    for _ in range(20):
        results = torch.cat([results, model(noise(128))])


def joined_results_refused() -> None:
    limit(4 * MIB)
    joined_results()


@torch.no_grad()
def forecast() -> None:
    """Its results are joined along the time, and the model never sees them."""
    model, series = network(outputs=256)[0], torch.empty(128, 0, 256)
    for _ in range(20):
        series = torch.cat([series, model(noise(128))[:, None]], 1)


@torch.no_grad()
def fed_back() -> None:
    model, series = network()[0], torch.ones(512, 4, 64)
    for _ in range(20):
        series = torch.cat([series, model(series[:, -1:])], 1)


@torch.no_grad()
def continued_prompt() -> None:
    model, context = network(outputs=256)[0], torch.ones(128, 256)
    for _ in range(20):
        context = torch.cat([context, model(noise(128))])


def memory_bank() -> None:
    """It starts as a prompt does, but grows from step to step."""
    (model, optimizer), bank = network(outputs=256), torch.ones(128, 256)
    for _ in range(20):
        features = model(noise(128))
        bank = torch.cat([bank, features.detach()])
        update(optimizer, features)


def rollouts(is_acting: bool = True) -> None:
    """PPO, which acts in eval mode as Stable-Baselines3 does. Without the samples, it tests before it trains."""
    model, optimizer = network()
    for _ in range(3):
        with torch.no_grad():
            results = [noise(512)]
            for _ in range(32):
                mean = model.eval()(results[-1])
                results.append(torch.distributions.Normal(mean, 1).sample() if is_acting else mean)
        for _ in range(4):
            update(optimizer, model.train()(torch.cat(results[:2])))


def tested_first() -> None:
    rollouts(False)


def long_rollout() -> None:
    model, optimizer = network()
    limit(8 * MIB)
    for length in (8, 8, 100):
        with torch.no_grad():
            results = [model(noise(512)) for _ in range(length)]
        for first in range(4):
            update(optimizer, model(results[first]))


class Attention(nn.Module):
    def __init__(self, caches: bool) -> None:
        super().__init__()
        self.embed = nn.Embedding(8, 256)
        self.caches = caches
        self.keys = torch.empty(64, 0, 256)

    def forward(self, tokens: Tensor) -> Tensor:
        hidden = self.embed(tokens[:, -1:] if self.caches else tokens)
        keys = torch.cat([-hidden[..., 128:], hidden[..., :128]], -1)
        if self.caches:
            self.keys = keys = torch.cat([self.keys, keys], 1)
        return keys[:, -1:, :8].argmax(-1)


@torch.no_grad()
def generate(caches: bool = True) -> None:
    model, tokens = Attention(caches), torch.zeros(64, 1, dtype=torch.int64)
    for _ in range(30):
        tokens = torch.cat([tokens, model(tokens)], 1)


def generate_without_cache() -> None:
    generate(False)


def batch_finder() -> list[int]:
    """Returns the sizes that were refused."""
    (model, optimizer), size, refused = network(), 8000, []
    limit(3 * MIB)
    while not attempt(lambda: [update(optimizer, model(noise(size))) for _ in range(3)]):
        refused.append(size)
        size -= 1000
    return refused


def many_refusals() -> None:
    """At refusal N, the only tensor is one of N by 64. The peak comes between two of the last."""
    limit(2 * MIB)
    held = []
    for number in range(1, 1101):
        held[:1] = [None]
        held[0] = noise(number)
        if number == 1050:
            noise(5000)
        attempt(lambda: torch.empty(MIB))


class Product(nn.Module):
    """Inductor needs no C++ compiler for it."""

    def __init__(self) -> None:
        super().__init__()
        self.up, self.down = nn.Linear(64, 512, bias=False), nn.Linear(512, 128, bias=False)

    def widen(self, hidden: Tensor) -> Tensor:
        return self.up(hidden)

    def forward(self, hidden: Tensor) -> Tensor:
        wide = self.widen(hidden)
        return self.down(wide)


def compiled() -> None:
    """Its second step is refused before autograd has saved anything."""
    model = torch.compile(Product())
    model(noise(256)).backward(torch.ones(256, 128))
    limit(MIB)
    model(noise(256))


class Feedforward(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.up, self.down = nn.Linear(64, 512, bias=False), nn.Linear(512, 64, bias=False)

    def forward(self, hidden: Tensor) -> Tensor:
        return self.down(self.up(hidden))


def decorated(method: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """As transformers wraps each model's forward."""

    def wrapper(*arguments: object) -> Tensor:
        return method(*arguments)

    return wrapper


class Stack(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Feedforward() for _ in range(6))

    @decorated
    def forward(self, hidden: Tensor) -> Tensor:
        for layer in self.layers:
            hidden = layer(hidden)
        return hidden


def compiled_layers() -> None:
    """Its second step is refused in the last layer."""
    model, inputs = torch.compile(Stack()), noise(4096)
    model(inputs).backward(inputs)
    limit(52 * MIB)
    model(inputs)


class Doubler(nn.Module):
    def forward(self, inputs: Tensor) -> Tensor:
        bytearray(5000)
        return inputs + inputs


def two_callers() -> None:
    """The innermost frames are the same for both."""
    model, inputs = Doubler(), noise()
    for _ in range(100):
        model(inputs), model(inputs), model(inputs)  # thrice
        model(inputs)  # once


run_each(lambda name: globals()[name]())

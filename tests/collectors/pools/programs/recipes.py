"""Common PyTorch programs and their mistakes: recipes.py NAME[:fixed]... It prints the peak, and sums of its own."""

import contextlib

from harness import DEVICE, limit, peak, printed, run_each, stand_in  # isort: skip

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

FIXED = False
# On a GPU, cuBLAS's workspace is 32 MiB for each thread, so the tensors are larger there.
WORDS, WIDTH, LAYERS, BATCH, LENGTH = (2048, 32, 6, 4, 128) if stand_in else (8192, 256, 6, 32, 512)


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.mlp = nn.Sequential(nn.Linear(WIDTH, 8 * WIDTH), nn.GELU(), nn.Linear(8 * WIDTH, WIDTH))

    def forward(self, hidden):
        return hidden + self.mlp(hidden)


class Model(nn.Module):
    def __init__(self, words=WORDS, checkpoints=False):
        super().__init__()
        self.embed = nn.Embedding(words, WIDTH)
        self.layers = nn.ModuleList(Layer() for _ in range(LAYERS))
        self.head = nn.Linear(WIDTH, words, bias=False)
        self.register_buffer("scale", torch.ones(1024))
        self.checkpoints = checkpoints
        self.to(DEVICE)

    def forward(self, tokens):
        hidden = self.embed(tokens)
        for layer in self.layers:
            hidden = checkpoint(layer, hidden, use_reentrant=False) if self.checkpoints else layer(hidden)
        return self.head(hidden)


def batch(length=LENGTH, size=BATCH):
    return torch.zeros(size, length, dtype=torch.int64, device=DEVICE)


def loss_of(model, tokens):
    return nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())


def total(tensors):
    return sum(tensor.nbytes for tensor in tensors if tensor.nbytes >= 256 or tensor.is_cuda)


def train(model, steps, passes=1, optimizer=None, step=None, length=LENGTH):
    optimizer = optimizer or torch.optim.Adam(model.parameters(), foreach=True)
    for _ in range(steps):
        for _ in range(passes):
            loss_of(model, batch(length)).backward()
        (step or optimizer.step)()
        printed["gradientBytes"] = total(parameter.grad for parameter in model.parameters())
        optimizer.zero_grad()
    printed["parameterBytes"] = total(model.parameters())
    printed["optimizerBytes"] = total(tensor for state in optimizer.state.values() for tensor in state.values())
    return optimizer


def sound():
    """The peak is in the optimizer's step. An evaluation follows every third step."""
    model = Model()
    optimizer = None
    for _ in range(2):
        optimizer = train(model, 3, optimizer=optimizer, length=2)
        with torch.no_grad():
            for _ in range(5):
                model(batch(2)).sum().item()


def default_device():
    torch.set_default_device(DEVICE)
    train(Model(), 6, passes=4, length=8)


def compiled_optimizer():
    model = Model()
    optimizer = torch.optim.Adam(model.parameters())
    train(model, 6, passes=2, optimizer=optimizer, step=torch.compile(optimizer.step, backend="eager"), length=8)


def step_in_backward():
    model = Model()
    optimizers = {parameter: torch.optim.Adam([parameter]) for parameter in model.parameters()}

    def update(parameter):
        optimizers[parameter].step()
        optimizers[parameter].zero_grad()

    for parameter in model.parameters():
        parameter.register_post_accumulate_grad_hook(update)
    for _ in range(6):
        loss_of(model, batch(8)).backward()


class Square(torch.autograd.Function):
    @staticmethod
    def forward(context, value):
        context.save_for_backward(value)
        return value * value

    @staticmethod
    def backward(context, gradient):
        return 2 * gradient * context.saved_tensors[0]


class Dense(nn.Module):
    """Its features grow as a cache does, and only custom Functions save them."""

    def forward(self, features):
        for _ in range(8):
            features = torch.cat([features, Square.apply(features)[:, :WIDTH]], 1)
        return Square.apply(features)


def custom_function():
    """A bounded replay buffer outlives the graphs that saved it. The last pass comes from a line of its own."""
    model, replay = Dense(), []
    for _ in range(5):
        replay = [*replay[-2:], torch.ones(BATCH * LENGTH, 32 * WIDTH, device=DEVICE, requires_grad=True)]
        torch.autograd.grad(model(replay[-1]).sum(), replay[-1])
    wide = torch.ones(BATCH * LENGTH, 33 * WIDTH, device=DEVICE, requires_grad=True)
    torch.autograd.grad(model(wide).sum(), wide)


def evaluate(model):
    total_loss = 0
    with torch.set_grad_enabled(not FIXED):
        for _ in range(16):
            total_loss += loss_of(model, batch())


def graphs():
    model = Model()
    train(model, 3)
    evaluate(model)


def graphs_refused():
    model = Model()
    train(model, 3)
    limit(5 * peak())
    with contextlib.suppress(RuntimeError):
        evaluate(model)


class Tagged:
    pass


class Wrapper(Tagged, nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner
        self.scale = nn.Parameter(torch.ones(1024))
        self.register_buffer("mean", torch.ones(256))


def nested_model():
    """Its optimizer has a shorter way to most of its parameters."""
    model = nn.Linear(128, 128, bias=False)
    for level in range(12):
        model = type(f"Level{level}", (nn.Sequential,), {})(Wrapper(model))
    model.to(DEVICE)
    optimizer = torch.optim.SGD(model.parameters())
    limit(peak())
    with contextlib.suppress(RuntimeError):
        torch.empty(1 << 24, device=DEVICE)
    return [len(optimizer.param_groups)]


SOLVER = """
def integrate(field, state):
    solution = []
    while True:
        state = state + field(state)
        solution.append(state)
"""


def solved():
    """A library keeps the graph, and calls the user's function with its end."""
    library = {}
    exec(compile(SOLVER, "/site-packages/solver.py", "exec"), library)

    class Field(nn.Module):
        def forward(self, state):
            return state.tanh().tanh()

    limit(peak() + (32 << 20))
    library["integrate"](Field(), torch.ones(1 << 16, device=DEVICE, requires_grad=True))


def refused_after_more():
    """It held more at a refusal that it caught than at the one that ends it."""
    first = torch.ones(1 << 22, device=DEVICE)
    limit(peak())
    with contextlib.suppress(RuntimeError):
        first.repeat(1 << 10)
    del first
    last = torch.ones(1 << 20, device=DEVICE)
    last.repeat(1 << 12)


def graphs_of_steps():
    model, history = Model(), []
    optimizer = torch.optim.SGD(model.parameters())
    for _ in range(16):
        loss_of(model, batch()).backward()
        optimizer.step()
        check = loss_of(model, batch())
        history.append(check.item() if FIXED else check)


def predict(model):
    predictions = []
    for _ in range(40):
        logits = model(batch())
        predictions.append(logits.argmax(-1) if FIXED else logits)


def gathered():
    model = Model()
    train(model, 3)
    with torch.no_grad():
        predict(model)


class Record:
    def __init__(self, output):
        self.output = output
        self.on_log = None if FIXED else self.log

    def log(self):
        return self.output.mean()


def make_output():
    return torch.empty((1 if stand_in else 8) << 18, device=DEVICE)


def cycle():
    for _ in range(1000):
        Record(make_output())


def long_batch():
    model = Model(8 * WORDS, checkpoints=True)
    optimizer = train(model, 3, length=LENGTH // 4)
    limit(1.6 * peak())
    with contextlib.suppress(RuntimeError):
        train(model, 1, optimizer=optimizer)


def deep():
    """Unless it is fixed, its last request of the forward pass is refused."""
    model = Model(WIDTH, checkpoints=FIXED)
    hidden = model(batch())
    limit(peak())
    with contextlib.suppress(RuntimeError):
        hidden.repeat(1, 1, 1 if FIXED else 8).sum().backward()


class Attending(nn.Module):
    def __init__(self):
        super().__init__()
        self.model = Model()

    def forward(self, tokens, past):
        return self.model(tokens) + past[:, -1:]


def decode():
    """The loop lengthens the cache itself, and hands it back to the model."""
    attending = Attending()
    with torch.no_grad():
        cache = attending.model(batch(1))
        for _ in range(100):
            cache = torch.cat([cache, attending(batch(1), cache)], 1)


def unroll(cell, head):
    inputs, state, loss = torch.ones(BATCH * 32, WIDTH, device=DEVICE), None, 0
    for position in range(1, 65):
        state = cell(inputs, state)
        loss += head(state[0]).square().mean()
        if position % (32 if FIXED else 64) == 0:
            loss.backward()
            state, loss = [each.detach() for each in state], 0


def unrolled():
    """An RNN with a loss at each position. Unless it is fixed, its third sequence is refused just below the peak."""
    cell, head = nn.LSTMCell(WIDTH, 8 * WIDTH).to(DEVICE), nn.Linear(8 * WIDTH, WIDTH).to(DEVICE)
    for number in range(2 if FIXED else 3):
        if number == 2:
            limit(peak() - 1)
        with contextlib.suppress(RuntimeError):
            unroll(cell, head)


def reduce_overhead():
    """As private_pool, in the run that warms a compiled function up. It needs a real GPU."""
    square = torch.compile(lambda column: (column @ column.T) @ column, mode="reduce-overhead")
    square(torch.ones(1 << 14, 2048, device=DEVICE))
    limit(2 << 30)
    with contextlib.suppress(RuntimeError):
        torch.empty(1 << 28, device=DEVICE)


def private_pool():
    """A CUDA graph keeps what its temporaries took. It needs a real GPU."""
    graph, one = torch.cuda.CUDAGraph(), torch.ones(1, device=DEVICE)
    with torch.cuda.graph(graph):
        one.repeat(1 << 29).sum()
    limit(3 << 30)
    with contextlib.suppress(RuntimeError):
        torch.empty(3 << 27, device=DEVICE)


def late_peak():
    """It comes after more blocks than are logged, and is over at once."""
    for _ in range(21_000):
        torch.empty(256, device=DEVICE)
    torch.empty(3, 1 << 20, dtype=torch.bfloat16, device=DEVICE)
    torch.empty(256, device=DEVICE)


def run(argument):
    global FIXED
    name, _, variant = argument.partition(":")
    FIXED = variant == "fixed"
    globals()[name]()


run_each(run)

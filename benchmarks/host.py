"""What a training step costs the host, which bounds the speed of any GPU. No GPU takes part.

Usage: python benchmarks/host.py [-v]

The models take the paths that they take on a GPU, on the CPU's kernels, with their true depths and
sentence lengths. They are so narrow, and the batch so small, that the arithmetic costs almost
nothing. The peer is one `nn.LSTM` or `nn.TransformerEncoder` of that depth, with a softmax.
"""

import sys
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any
from unittest import mock

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode

from redraft.insdel.canvas import Symbols
from redraft.insdel.layers import InsertionDeletion
from redraft.insdel.recipes import OURS, PAPER, Recipe
from redraft.insdel.tasks import LETTERS
from redraft.kit.settings import load_settings
from redraft.prototype.copying import NeuralEditor
from redraft.training.loop import optimizers_for

STEPS, WIDTH, WORDS, BATCH = 40, 16, 30, 2


class Operations(TorchDispatchMode):
    """Views aside, since they start no kernel."""

    def __init__(self) -> None:
        super().__init__()
        self.counts: Counter[str] = Counter()

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.counts[op.overloadpacket.__name__] += not op.is_view
        return op(*args, **kwargs or {})


def step_of(model: nn.Module, loss: Callable[[], Tensor], muon: Any = ()) -> Callable[[], None]:
    optimizers = optimizers_for(model, muon, PAPER.schedule(1)).values()

    def step() -> None:
        model.zero_grad()
        loss().backward()
        for part in model.children() if isinstance(model, InsertionDeletion) else ():
            nn.utils.clip_grad_norm_(part.parameters(), 1.0, foreach=True)
        for optimizer in optimizers:
            optimizer.step()

    return step


def editor() -> Callable[[], None]:
    paper = load_settings("paper")
    sizes = replace(paper.model, hidden=WIDTH, encoder_hidden=WIDTH, attention=WIDTH)
    model = NeuralEditor(torch.randn(WORDS, WIDTH), sizes, paper.kappa25.noise)
    prototype, target = torch.randint(2, WORDS, (2, BATCH, 12))

    def loss() -> Tensor:
        scored = model(prototype, target)
        return (scored.log_ratio - scored.log_prob).sum()

    return step_of(model, loss)


def transformer(recipe: Recipe) -> Callable[[], None]:
    symbols, text = Symbols(LETTERS), [" ".join(LETTERS[:14])] * BATCH
    sizes, rows = replace(recipe.model, width=WIDTH, feed_forward=WIDTH), symbols.rows(text, text)
    model = InsertionDeletion(sizes, len(symbols), 24)

    def loss() -> Tensor:
        insertion, deletion = model(rows, recipe.objective, trim=False)
        return (insertion + deletion).sum()

    return step_of(model, loss, recipe.muon_matrices(model))


def peer(body: nn.Module, length: int) -> Callable[[], None]:
    model = nn.ModuleList([nn.Embedding(WORDS, WIDTH), body, nn.Linear(WIDTH, WORDS)])
    words = torch.randint(WORDS, (BATCH, length))

    def loss() -> Tensor:
        states = body(model[0](words))
        logits = model[2](states[0] if isinstance(states, tuple) else states)
        return nn.functional.cross_entropy(logits.mT, words)

    return step_of(model, loss)


torch.set_num_threads(1)
layer = nn.TransformerEncoderLayer(WIDTH, 4, WIDTH, 0.0, batch_first=True)
steps = {
    "The paper's editor": editor(),
    "  nn.LSTM, 9 layers": peer(nn.LSTM(WIDTH, WIDTH, 9, batch_first=True), 12),
    "Insertion-deletion, the paper recipe": transformer(PAPER),
    "Insertion-deletion, our recipe": transformer(OURS),
    "  nn.TransformerEncoder, 6 layers": peer(nn.TransformerEncoder(layer, 6), 31),
}
with mock.patch.object(Tensor, "is_cpu", False):
    for name, step in steps.items():
        step()
        with Operations() as operations:
            step()
        start = time.process_time()
        for _ in range(STEPS):
            step()
        milliseconds = 1000 * (time.process_time() - start) / STEPS
        print(f"{name:38} {operations.counts.total():5,} operations, {milliseconds:5.1f} ms")
        if "-v" in sys.argv:
            print(+operations.counts)

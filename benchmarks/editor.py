"""Training the `laptop` editor on one core, beside plain PyTorch.

Usage: python benchmarks/editor.py
"""

import time

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.flop_counter import FlopCounterMode

from redraft.corpus.vocabulary import END, PAD
from redraft.kit import models
from redraft.kit.run import Run
from redraft.training.loop import Schedule, fit, gradients

run = Run("laptop", overrides=["threads=1", "device=cpu", "evaluation.valid_sentences=100"])
task, sentences = models.new_task(run, "editor-kappa25"), run.corpus.prototypes.sentences
size, (words, dim) = run.settings.model, run.corpus.vectors.shape
rng = np.random.default_rng(0)


class PlainEditor(nn.Module):
    """Of the same sizes, but with no copy gate, hints or noise to pay for."""

    def __init__(self) -> None:
        super().__init__()
        state = 2 * size.encoder_hidden
        self.embed = nn.Embedding(words, dim)
        self.encoder = nn.LSTM(dim, size.encoder_hidden, batch_first=True, bidirectional=True)
        self.cell = nn.LSTMCell(dim + size.edit_dim, size.hidden)
        self.query = nn.Linear(size.hidden, size.attention)
        self.key = nn.Linear(state, size.attention)
        self.head = nn.Sequential(nn.Linear(size.hidden + state, dim), nn.Linear(dim, words))

    def forward(self, prototype: Tensor, target: Tensor) -> Tensor:
        memory, _ = self.encoder(self.embed(prototype.clamp(min=0)))
        keys, z = self.key(memory), torch.randn(len(target), size.edit_dim)
        inputs = self.embed(F.pad(target[:, :-1], (1, 0), value=END).clamp(min=0))
        carried, features = None, []
        for word in inputs.unbind(1):
            carried = self.cell(torch.cat([word, z], 1), carried)
            scores = (keys @ self.query(carried[0])[..., None]).squeeze(2)
            attention = scores.masked_fill(prototype == PAD, -torch.inf).softmax(1)
            features.append(torch.cat([carried[0], (attention[:, None] @ memory)[:, 0]], 1))
        present = target != PAD
        return F.cross_entropy(self.head(torch.stack(features, 1)[present]), target[present])


def plain_training(steps: int) -> float:
    model, chances = PlainEditor(), task.pairs.weights / task.pairs.weights.sum()
    optimizer, graph = torch.optim.AdamW(model.parameters(), fused=True), task.pairs.graph
    count = round(
        run.settings.editor.batch_size / (chances @ sentences.token_counts[graph.queries])
    )
    batches, tokens = rng.choice(len(chances), (steps, count), p=chances), 0
    start = time.process_time()
    for pairs in batches:
        prototype, target = (
            sentences.padded(side[pairs]) for side in (graph.matches, graph.queries)
        )
        optimizer.zero_grad()
        model(torch.from_numpy(prototype), torch.from_numpy(target)).backward()
        optimizer.step()
        tokens += (target != PAD).sum()
    return tokens / (time.process_time() - start)


def flops_a_token() -> float:
    """Of matrix products. PyTorch's counter sees into an LSTM only without oneDNN."""
    batches = task.batches(run.settings.editor, 0)
    with torch.backends.mkldnn.flags(enabled=False), FlopCounterMode(display=False) as counter:
        tokens = sum(gradients(task, next(batches), rng, 1).tokens for _ in range(8))
    return counter.get_total_flops() / tokens


def peak_flops() -> float:
    square, start = torch.randn(1024, 1024), time.process_time()
    for _ in range(40):
        square @ square
    return 40 * 2 * 1024**3 / (time.process_time() - start)


last = fit(task, Schedule(80), seed=0)[-1]
ours, peer = last["tokens"] / last["cpu_minutes"] / 60, plain_training(20)
print(f"training: {ours:,.0f} target tokens/s, plain {peer:,.0f}, {ours / peer:.1f} times as many")
print(f"that is {ours * flops_a_token() / (peak := peak_flops()):.0%} of {peak / 1e9:.0f} GFLOP/s")

"""What a competent PyTorch user would write, at the sizes of our `laptop` models."""

import time
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from redraft.corpus.vocabulary import END, PAD
from redraft.prototype.copying import Architecture


class PeerNLM(nn.Module):
    """`nn.LSTM`, and PyTorch's adaptive softmax with its own defaults, or else a full one."""

    def __init__(
        self, words: int, dim: int, size: Architecture, adaptive: bool, z: int = 0, context: int = 0
    ) -> None:
        super().__init__()
        self.embed, self.dropout = nn.Embedding(words, dim), nn.Dropout(size.dropout)
        self.lstm = nn.LSTM(dim + z, size.hidden, batch_first=True)
        self.readout = nn.Linear(size.hidden + context, dim)
        cutoffs = list(size.softmax_cutoffs)
        self.head = (
            nn.AdaptiveLogSoftmaxWithLoss(dim, words, cutoffs)
            if adaptive
            else nn.Linear(dim, words)
        )

    def inputs(self, target: Tensor) -> Tensor:
        return self.dropout(self.embed(F.pad(target[:, :-1], (1, 0), value=END).clamp(min=0)))

    def loss(self, features: Tensor, target: Tensor) -> Tensor:
        features, words = self.readout(features[target != PAD]), target[target != PAD]
        if isinstance(self.head, nn.Linear):
            return F.cross_entropy(self.head(features), words)
        return self.head(features, words).loss

    def forward(self, target: Tensor) -> Tensor:
        return self.loss(self.dropout(self.lstm(self.inputs(target))[0]), target)


class PeerEditor(PeerNLM):
    """With attention over all steps at once, and no copy gate, hints or inverse editor."""

    def __init__(self, words: int, dim: int, size: Architecture, adaptive: bool) -> None:
        state = 2 * size.encoder_hidden
        super().__init__(words, dim, size, adaptive, size.edit_dim, state)
        self.encoder = nn.LSTM(dim, size.encoder_hidden, batch_first=True, bidirectional=True)
        self.query, self.key = (
            nn.Linear(size.hidden, size.attention),
            nn.Linear(state, size.attention),
        )
        self.edit_dim = size.edit_dim

    def forward(self, target: Tensor, prototype: Tensor) -> Tensor:
        memory, _ = self.encoder(self.dropout(self.embed(prototype.clamp(min=0))))
        z = torch.randn(len(target), 1, self.edit_dim).expand(-1, target.shape[1], -1)
        states = self.dropout(self.lstm(torch.cat([self.inputs(target), z], 2))[0])
        scores = self.query(states) @ self.key(memory).mT
        attention = scores.masked_fill(prototype[:, None] == PAD, -torch.inf).softmax(2)
        return self.loss(torch.cat([states, attention @ memory], 2), target)


def tokens_a_second(
    model: nn.Module, batches: Iterator[np.ndarray], padded: Callable, steps: int
) -> float:
    """`padded` turns a batch's rows into the model's arguments, with the target first."""
    optimizer, tokens = torch.optim.AdamW(model.parameters(), fused=True), 0
    start = time.process_time()
    for rows in islice(batches, steps):
        arguments = [torch.from_numpy(each) for each in padded(rows)]
        optimizer.zero_grad()
        model(*arguments).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        tokens += int((arguments[0] != PAD).sum())
    return tokens / (time.process_time() - start)


def unsorted_batches(lengths: np.ndarray, weights: np.ndarray, tokens: int) -> Iterator[np.ndarray]:
    rng, chances = np.random.default_rng(0), weights / weights.sum()
    return iter(rng.choice(len(lengths), (100, round(tokens / (chances @ lengths))), p=chances))

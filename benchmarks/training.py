"""Target tokens a second on one core: the `laptop` NLM beside a plain PyTorch one of its size.

Usage: python benchmarks/training.py
"""

import time

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from redraft.corpus.vocabulary import END, PAD
from redraft.kit import models
from redraft.kit.run import Run
from redraft.training.loop import Schedule, fit

run = Run("laptop", overrides=["threads=1", "device=cpu", "evaluation.valid_sentences=10"])


def ours(name: str, steps: int) -> float:
    last = fit(models.new_task(run, name), Schedule(steps), seed=0, label=name)[-1]
    return last["tokens"] / last["cpu_minutes"] / 60


def plain(steps: int) -> float:
    """nn.LSTM with a full softmax, on unsorted batches of about as many tokens."""
    train, (words, dim) = run.corpus.train, run.corpus.vectors.shape
    hidden, rng = run.settings.model.hidden, np.random.default_rng(0)
    embed, lstm = nn.Embedding(words, dim), nn.LSTM(dim, hidden, batch_first=True)
    head = nn.Sequential(nn.Linear(hidden, dim), nn.Linear(dim, words))
    optimizer = torch.optim.AdamW(nn.ModuleList([embed, lstm, head]).parameters(), fused=True)
    sentences = round(run.settings.nlm.batch_size / train.token_counts.mean())
    tokens, start = 0, time.process_time()
    for _ in range(steps):
        target = torch.from_numpy(train.padded(rng.integers(len(train), size=sentences)))
        states, _ = lstm(embed(F.pad(target[:, :-1], (1, 0), value=END).clamp(min=0)))
        optimizer.zero_grad()
        F.cross_entropy(head(states[target != PAD]), target[target != PAD]).backward()
        optimizer.step()
        tokens += int((target != PAD).sum())
    return tokens / (time.process_time() - start)


nlm, peer = ours("nlm", 150), plain(30)
print(f"plain PyTorch NLM  {peer:7,.0f} tokens/s")
print(f"Redraft NLM        {nlm:7,.0f} tokens/s, {nlm / peer:.1f} times as many")

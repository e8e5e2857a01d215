"""Training the `laptop` editor on one core, beside two plain PyTorch editors of its size.

Usage: python benchmarks/editor.py
"""

import time

import numpy as np
import torch
from peers import PeerEditor, tokens_a_second, unsorted_batches
from torch.utils.flop_counter import FlopCounterMode

from redraft.kit import models
from redraft.kit.run import Run
from redraft.training.loop import Schedule, fit, gradients

run = Run("laptop", overrides=["threads=1", "device=cpu", "evaluation.valid_sentences=10"])
task, sentences = models.entry(run, "editor-kappa25").new_task(run), run.corpus.prototypes.sentences
rng, schedule, graph = np.random.default_rng(0), Schedule(60), task.pairs.graph


def padded(targets: np.ndarray) -> list[np.ndarray]:
    prototypes = graph.matches[task.pairs.draw(targets, 1, rng)[:, 0]]
    return [sentences.padded(targets), sentences.padded(prototypes)]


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


last = fit(task, schedule, seed=0)[-1]
ours = last["tokens"] / last["cpu_minutes"] / 60
share = ours * flops_a_token() / (peak := peak_flops())
print(f"Redraft: {ours:,.0f} target tokens/s, which is {share:.0%} of {peak / 1e9:.0f} GFLOP/s")

unsorted = unsorted_batches(sentences.token_counts, task.pairs.target_weights, schedule.batch_size)
for label, adaptive, batches, steps in [
    ("an adaptive softmax and sorted batches", True, task.batches(schedule, 0), schedule.steps),
    ("a full softmax and unsorted batches", False, unsorted, schedule.steps // 6),
]:
    model = PeerEditor(*run.corpus.vectors.shape, run.settings.model, adaptive)
    peer = tokens_a_second(model, batches, padded, steps)
    print(f"with {label}: {peer:,.0f} tokens/s; ours is {ours / peer:.2f} times that")

"""Scoring test sentences against their neighbours, beside a pair at a time.

Usage: python benchmarks/scoring.py

It scores Table 1's reference editors. The peer gets whichever number of threads suits it best.
"""

import time

import numpy as np
import torch

from redraft.kit import models
from redraft.kit.run import Run
from redraft.prototype.copying import NeuralEditor
from redraft.prototype.likelihood import score_pairs
from redraft.results import scoring

run = Run("lesson", overrides=["device=cpu", "evaluation.test_sentences=1000"])
prototypes, targets = run.corpus.prototypes.sentences, run.held_out["test"].sentences
neighbors, cores = run.neighbors("test"), torch.get_num_threads()


def together(editor: NeuralEditor, samples: int) -> float:
    torch.set_num_threads(cores)
    start = time.perf_counter()
    score_pairs(editor, prototypes, targets, neighbors, samples)
    return len(neighbors) / (time.perf_counter() - start)


@torch.no_grad()
def singly(editor: NeuralEditor, samples: int, threads: int) -> float:
    torch.set_num_threads(threads)
    pairs = np.random.default_rng(0).integers(len(neighbors), size=(600 // samples, 1))
    start = time.perf_counter()
    for pair in pairs:
        rows = prototypes.padded(neighbors.matches[pair]), targets.padded(neighbors.queries[pair])
        editor(*map(torch.from_numpy, rows), samples)
    return len(pairs) / (time.perf_counter() - start)


for name in ("editor-kappa0", "editor-kappa25"):
    editor = models.trained(run, name).model
    samples = scoring.samples_of(run, editor)
    peer = max(singly(editor, samples, threads) for threads in {1, cores})
    ours = together(editor, samples)
    print(
        f"{name}, {len(neighbors):,} pairs, {samples} of z for each: {ours:,.0f} pairs/s, "
        f"singly {peer:,.0f}, {ours / peer:.1f} times as many"
    )

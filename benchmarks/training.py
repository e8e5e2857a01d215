"""Target tokens a second on one core: the `laptop` NLM beside two PyTorch ones of its size.

Usage: python benchmarks/training.py
"""

import numpy as np
from peers import PeerNLM, tokens_a_second, unsorted_batches

from redraft.kit import models
from redraft.kit.run import Run
from redraft.training.loop import Schedule, fit

STEPS = 80

run = Run("laptop", overrides=["threads=1", "device=cpu", "evaluation.valid_sentences=10"])
task, train, schedule = models.entry(run, "nlm").new_task(run), run.corpus.train, Schedule(STEPS)
last = fit(task, schedule, seed=0)[-1]
ours = last["tokens"] / last["cpu_minutes"] / 60
print(f"Redraft: {ours:,.0f} tokens/s")

unsorted = unsorted_batches(train.token_counts, np.ones(len(train)), schedule.batch_size)
for label, adaptive, batches, steps in [
    ("an adaptive softmax and sorted batches", True, task.batches(schedule, 0), STEPS),
    ("a full softmax and unsorted batches", False, unsorted, STEPS // 8),
]:
    model = PeerNLM(*run.corpus.vectors.shape, run.settings.model, adaptive)
    peer = tokens_a_second(model, batches, lambda rows: [train.padded(rows)], steps)
    print(f"with {label}: {peer:,.0f} tokens/s; ours is {ours / peer:.2f} times that")

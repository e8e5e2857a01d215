"""A training step of the `paper` recipe on Caesar, on one core, beside PyTorch's own layers.

Usage: python benchmarks/insertion_deletion.py

The two take turns on the same batches, since the speed of a shared core drifts.
"""

import time
from itertools import islice

import torch
from torch import Tensor, nn

from redraft.insdel.canvas import Symbols
from redraft.insdel.layers import InsertionDeletion
from redraft.insdel.model import InsertionDeletionTransformer
from redraft.insdel.recipes import PAPER, InsertionDeletionTask
from redraft.insdel.tasks import LETTERS, make_task
from redraft.training.loop import Schedule

STEPS, WARM_UP = 150, 10


class PeerLayer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        sizes = PAPER.model
        self.layer = nn.TransformerEncoderLayer(
            sizes.width, sizes.heads, sizes.feed_forward, 0.0, batch_first=True, norm_first=True
        )

    def forward(self, states: Tensor, present: Tensor) -> Tensor:
        return self.layer(states, src_key_padding_mask=~present)


torch.set_num_threads(1)
torch.manual_seed(0)
symbols = Symbols(LETTERS)
shape = PAPER.model, len(symbols), make_task("caesar").train.longest()
ours, peer = InsertionDeletion(*shape), InsertionDeletionTransformer(*shape)
for stack in peer.children():
    stack.blocks = nn.ModuleList(PeerLayer() for _ in stack.blocks)
optimizers = {model: torch.optim.AdamW(model.parameters(), fused=True) for model in (ours, peer)}
seconds = {model: [] for model in (ours, peer)}

examples = symbols.rows(*make_task("caesar").train)
task = InsertionDeletionTask(ours, PAPER.objective, examples, examples)
for batch in islice(task.batches(Schedule(STEPS, PAPER.batch_size, "sentences"), 0), STEPS):
    for model in (ours, peer):
        start = time.process_time()
        model.zero_grad()
        sum(model(torch.from_numpy(batch), PAPER.objective)).mean().backward()
        optimizers[model].step()
        seconds[model].append(time.process_time() - start)

own, theirs = (1000 * sum(each[WARM_UP:]) / (STEPS - WARM_UP) for each in seconds.values())
print(f"Redraft: {own:.1f} ms a step")
print(f"nn.TransformerEncoderLayer: {theirs:.1f} ms; ours is {theirs / own:.2f} times as fast")

"""Training one model in several processes, as `torchrun` starts them.

Each takes its share of every batch, and their gradients are added. So the recipe is the same for
any number of them. Alone, everything here does nothing.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn

PATIENCE = timedelta(hours=12)  # one process may be building the neighbours while the others wait


@contextmanager
def joined(device: torch.device) -> Iterator[None]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield
        return
    if device.type == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=PATIENCE)
    try:
        yield
    finally:
        dist.destroy_process_group()


def count() -> int:
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


def rank() -> int:
    return dist.get_rank() if count() > 1 else 0


def share(batch: Any) -> Any:
    """This process's rows of a batch, or None if it gets none. Of a tuple, the first are rows."""
    if count() == 1:
        return batch
    rows = (batch[0] if isinstance(batch, tuple) else batch)[rank() :: count()]
    if not len(rows):
        return None
    return (rows, *batch[1:]) if isinstance(batch, tuple) else rows


def total(values: Tensor) -> Tensor:
    if count() > 1:
        dist.all_reduce(values)
    return values


def add_gradients(model: nn.Module) -> None:
    """In one message. DistributedDataParallel would need every task to go through `forward`."""
    if count() == 1:
        return
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    parts = [torch.zeros_like(w) if w.grad is None else w.grad for w in weights]
    summed = total(torch.cat([part.flatten() for part in parts]))
    for weight, gradient in zip(weights, summed.split([w.numel() for w in weights]), strict=True):
        weight.grad = gradient.view_as(weight)


def from_first(answer: bool) -> bool:
    """The first process's answer. Every process waits here for it."""
    device = "cuda" if count() > 1 and dist.get_backend() == "nccl" else "cpu"
    return bool(total(torch.tensor(int(answer and rank() == 0), device=device)))

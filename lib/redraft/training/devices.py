"""Where models run."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from redraft.errors import UserError


def choose_device(name: str) -> torch.device:
    """`auto` is CUDA where there is one, else the CPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, number = name.partition(":")
    if kind not in ("cpu", "cuda") or (number and not number.isdigit()):
        raise UserError(f"device={name}: expected auto, cpu, cuda or cuda:N.")
    if kind == "cuda" and int(number or 0) >= torch.cuda.device_count():
        raise UserError(f"device={name}, but PyTorch finds {torch.cuda.device_count()} GPUs here.")
    return torch.device(name)


def to_device_of(model: nn.Module, array: np.ndarray) -> Tensor:
    """From pinned memory a copy joins the GPU's queue, and the next batch is built meanwhile."""
    tensor, device = torch.from_numpy(array), next(model.parameters()).device
    if device.type == "cuda":
        return tensor.contiguous().pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


@contextmanager
def evaluating(model: nn.Module, seed: int = 0) -> Iterator[None]:
    """No dropout, no gradients and repeatable noise; the caller's random state is kept."""
    was_training, device = model.training, next(model.parameters()).device
    model.eval()
    try:
        with torch.no_grad(), torch.random.fork_rng([device] if device.type == "cuda" else []):
            torch.manual_seed(seed)
            yield
    finally:
        model.train(was_training)

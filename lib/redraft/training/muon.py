"""Muon (Jordan et al. 2024): momentum for a matrix, with its singular values set near 1.

`torch.optim.Muon` makes the same update, but in bfloat16 and a matrix at a time. On a CPU without
bfloat16 that costs more than the rest of a small model's step.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from redraft.axes import Float

MOMENTUM = 0.9


def orthogonalize(matrices: Float[Tensor, "count m n"]) -> Float[Tensor, "count m n"]:
    """Five Newton-Schulz steps. Each applies an odd polynomial to the singular values."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalize(matrices.mT).mT  # the smaller Gram matrix
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=3.4445)
    return matrices


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: Iterable[nn.Parameter], lr: float, weight_decay: float) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for shape in {weight.shape for weight in group["params"]}:
            weights = [weight for weight in group["params"] if weight.shape == shape]
            for weight in (each for each in weights if "velocity" not in self.state[each]):
                self.state[weight]["velocity"] = torch.zeros_like(weight)
            # Each of these is one call for all the matrices.
            velocities, grads = (
                [self.state[w]["velocity"] for w in weights],
                [w.grad for w in weights],
            )
            torch._foreach_mul_(velocities, MOMENTUM)
            torch._foreach_add_(velocities, grads)
            directions = torch.stack(grads) + MOMENTUM * torch.stack(velocities)  # as in Nesterov
            size = 0.2 * max(shape) ** 0.5  # about that of AdamW's update, so one rate serves both
            torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
            torch._foreach_add_(
                weights, orthogonalize(directions).unbind(), alpha=-group["lr"] * size
            )

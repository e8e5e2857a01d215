"""The library's version of each exercise that later cells use. It stands in until one is right."""

from collections.abc import Callable
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from redraft.axes import Float, Int
from redraft.baselines.mixture import mix
from redraft.corpus.vocabulary import END
from redraft.insdel import model, targets
from redraft.neighbors.graph import Neighbors
from redraft.prototype.likelihood import sum_over_prototypes

PARTS: dict[str, Callable[..., Any]] = {
    "shifted": lambda target: target.roll(1, 1).index_fill(1, target.new_zeros(1), END),
    "of_target": lambda log_p, target: -F.nll_loss(log_p.mT, target, reduction="none"),
    "attention": F.scaled_dot_product_attention,
    "gap_counts": lambda rows, kept, weight, symbols: targets.sum_by_slot(
        weight, rows, kept, symbols, None
    ),
    "slot_loss": model.insertion_loss,
    "deletion_loss": model.deletion_loss,
}


def _part(function: Callable[..., Any]) -> None:
    PARTS[function.__name__] = function


@_part
def em_step(first: np.ndarray, second: np.ndarray, weight: float) -> float:
    with np.errstate(divide="ignore"):
        return np.mean(weight * first / np.exp(mix(np.log(first), np.log(second), weight)))


@_part
def changed_words(
    prototype: Int[Tensor, "batch source"], target: Int[Tensor, "batch time"], words: int
) -> tuple[Float[Tensor, "batch word"], Float[Tensor, "batch word"]]:
    none = torch.zeros(len(target), words, device=target.device)
    inserted = none.scatter(1, target, 1).scatter(1, prototype, 0)
    return inserted, none.scatter(1, prototype, 1).scatter(1, target, 0)


@_part
def copy_gate(
    gate: Float[Tensor, "batch time source+1"],
    prototype: Int[Tensor, "batch source"],
    target: Int[Tensor, "batch time"],
    p_write: Float[Tensor, "batch time"],
) -> Float[Tensor, "batch time"]:
    each_way = torch.cat([prototype[:, None] == target[..., None], p_write[..., None]], dim=2)
    return torch.linalg.vecdot(gate, each_way)


@_part
def neighborhood_sum(
    log_edit: Float[np.ndarray, " pair"],
    log_prior: Float[np.ndarray, " pair"],
    owners: Int[np.ndarray, " pair"],
    count: int,
) -> Float[np.ndarray, " sentence"]:
    pairs = Neighbors(owners, np.arange(len(owners)), 0 * log_edit, count)
    return sum_over_prototypes(log_edit, pairs, np.exp(log_prior))


@_part
def smoothed_perplexity(
    nlm: np.ndarray, editor: np.ndarray, p_null: float, token_counts: np.ndarray
) -> float:
    return np.exp(-mix(nlm, editor, p_null).sum() / np.sum(token_counts))


@_part
def insert(canvas: list[str], choices: list[str]) -> list[str]:
    return [
        each for each in chain(*zip(choices, canvas, strict=False), choices[-1:]) if each != "[END]"
    ]


@_part
def writing_chances(
    under: Int[Tensor, "batch prototype place"],
    after: Int[Tensor, "batch prototype place"],
    token: Int[Tensor, " batch"],
    q: Float[Tensor, " batch"],
) -> Float[Tensor, "batch prototype place move"]:
    copied = torch.stack([under, after], dim=3) == token.view(-1, 1, 1, 1)
    return torch.cat([copied, q.view(-1, 1, 1, 1).expand(*under.shape, 3)], dim=3)


@_part
def forward_step(
    alpha: Float[Tensor, "batch prototype place"], step: Float[Tensor, "batch prototype place move"]
) -> Float[Tensor, "batch prototype place"]:
    places = torch.arange(size := alpha.shape[2], device=alpha.device)
    ends = torch.stack([(places + n).clamp(max=size - 1) for n in (1, 2, 1, 0)], dim=1)
    transitions = torch.eye(size, dtype=alpha.dtype, device=alpha.device)[ends.flatten()]
    return (alpha[..., None] * step).flatten(2) @ transitions


@_part
def priority_sample(
    weights: Float[Tensor, "batch all"], luck: Float[Tensor, "batch all"], count: int
) -> tuple[Int[Tensor, "batch count"], Float[Tensor, "batch count"]]:
    lowest, rows = (luck / weights).topk(count + 1, largest=False)
    return rows[:, :-1], (weights.gather(1, rows[:, :-1]) * lowest[:, -1:]).clamp(max=1)

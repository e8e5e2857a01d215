"""Random cases for the exercises in PyTorch. The answers come from PyTorch or from the library."""

import math
from collections.abc import Callable
from itertools import product
from typing import Any

import torch
from torch import Tensor
from torch.distributions import Normal, kl_divergence
from torch.nn import functional as F

from redraft.insdel import canvas as cv
from redraft.insdel import model, targets
from redraft.teaching.exercises.cases import Case

_Made = tuple[tuple[Any, ...], Any]  # the arguments, and the answer
_SYMBOLS = 7


def _size(low: int = 3, high: int = 6) -> int:
    return int(torch.randint(low, high + 1, ()))


def _attention() -> _Made:
    source, size = _size(), _size()
    queries, keys = torch.randn(3, _size(), size), torch.randn(3, source, size)
    values = torch.randn(3, source, _size())
    present = torch.arange(source) < torch.tensor([[source], [source - 1], [1]])
    answer = F.scaled_dot_product_attention(queries, keys, values, present[:, None])
    return (queries, keys, values, present), answer


def _turn() -> _Made:
    mean = F.normalize(torch.randn(4, _size()), dim=1)
    cosine, noise = 2 * torch.rand(4) - 1, torch.randn_like(mean)
    q, r = torch.linalg.qr(torch.stack([mean, noise], dim=2))  # Gram-Schmidt, up to signs
    angle = cosine.acos()
    coordinates = torch.stack([angle.cos(), angle.sin()], dim=1) * r.diagonal(0, 1, 2).sign()
    return (mean, cosine, noise), (q @ coordinates[..., None])[..., 0]


def _gaussian_elbo() -> _Made:
    log_p, (mean, log_variance) = -5 * torch.rand(4, _size()), torch.randn(2, 4, _size())
    kl = kl_divergence(Normal(mean, (log_variance / 2).exp()), Normal(0.0, 1.0))
    return (log_p, mean, log_variance), log_p.sum(1) - kl.sum(1)


def _importance_bound() -> _Made:
    shape = _size(), _size()
    log_edit, log_ratio = -200 + 3 * torch.randn(shape), torch.randn(shape)  # beyond float32's exp
    weights = log_edit.double().exp() / log_ratio.double().exp()
    return (log_edit, log_ratio, 1000), math.log(weights.mean(0).sum() / 1000)


def _beam_step() -> _Made:
    scores, log_p = -3 * torch.rand(_size()), torch.randn(6, _size(7, 9)).log_softmax(1)
    log_p = log_p[: len(scores)]
    every = product(*map(range, log_p.shape))
    ranked = sorted(
        ((float(scores[row] + log_p[row, w]), row, w) for row, w in every), reverse=True
    )
    return (scores, log_p), list(zip(*ranked[: len(scores)], strict=True))


def _row(tokens: Tensor) -> Tensor:
    return F.pad(torch.cat([torch.tensor([cv.CLS, cv.SEP]), tokens]), (0, 1), value=cv.SEP)[None]


def _letters(count: int) -> Tensor:
    return torch.randint(len(cv.MARKERS), _SYMBOLS, (count,))


def _gap_counts() -> _Made:
    target, kept = _letters(9), torch.rand(9) < 0.45
    row, in_row = _row(target), F.pad(kept, (2, 1), value=True)[None]
    counts = targets.sum_by_slot(torch.ones_like(row), row, in_row, _SYMBOLS, None)
    return (target, kept, _SYMBOLS), counts[0, 2:]


def _tree_loss() -> _Made:
    gap, tau = _letters(_size(4, 8)), 0.5 * _size(1, 4)
    row, log_p = _row(gap), torch.randn(_SYMBOLS).log_softmax(0)
    wanted = targets.slot_targets(row, ~cv.is_symbol(row), _SYMBOLS, tau)[:, 2:]
    return (log_p, gap, tau), model.insertion_loss(log_p[None, None], wanted, torch.ones(1, 1) > 0)[
        0
    ]


def _deletion_labels() -> _Made:
    canvas, right = _row(_letters(6)), torch.rand(1, 9, _SYMBOLS) < 0.5
    choices = F.pad(_letters(7) * (torch.rand(7) < 0.7), (2, 0))[None]
    labels = targets.wrong_for_slot(canvas, choices, right)
    return (choices[0, 2:], right[0, 2:]), labels[0, 2:-1]


def _vote() -> _Made:
    cosines, words = torch.rand(3, 8), torch.randint(5, (3, 8))
    weights = (cosines / 0.2).exp()
    answer = torch.einsum("bk,bkw->bw", weights, F.one_hot(words, 5).float())
    return (cosines, words, 0.2, 5), F.normalize(answer, p=1)


_MAKERS: dict[str, tuple[Callable[[], _Made], str]] = {
    "attention": (_attention, "Scale by the root of the keys' size, and mask before the softmax."),
    "turn": (_turn, "The sideways part must be at right angles to the mean, and of length 1."),
    "gaussian_elbo": (_gaussian_elbo, "Sum over the tokens, and take off the whole KL."),
    "importance_bound": (_importance_bound, "Average the draws, add the neighbours; stay in logs."),
    "beam_step": (_beam_step, "Choose among the extensions of all the beginnings at once."),
    "gap_counts": (_gap_counts, "A repeated token counts each time, and an empty gap has one END."),
    "tree_loss": (_tree_loss, "The middle of a gap of m is at (m - 1) / 2."),
    "deletion_labels": (_deletion_labels, "An END leaves no token, and an old token stays."),
    "vote": (_vote, "Neighbours with the same word add their weights."),
}


def random_cases() -> dict[str, list[Case]]:
    """The same ones every time. The caller's random numbers are left as they were."""
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(0)
        return {
            name: [Case(*make(), hint) for _ in range(6)] for name, (make, hint) in _MAKERS.items()
        }

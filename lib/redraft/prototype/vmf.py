"""The von Mises-Fisher distribution on the unit sphere in `dim` dimensions.

Relative to the uniform distribution its density is exp(kappa * cos) / M, where cos is the
cosine to the mean direction and M is the mean of exp(kappa * cos) over the sphere.
"""

import math
from functools import cache

import numpy as np
import torch
from scipy.special import gammaln, logsumexp, softmax
from torch import Tensor
from torch.nn import functional as F

from redraft.axes import Float
from redraft.errors import UserError

MAX_KAPPA = 1e7
# Each proposal is accepted with probability above 0.65, so all fail less than once in 1e14.
PROPOSALS = 32


def _check(dim: int, kappa: float) -> None:
    if dim < 2 or not 0 <= kappa <= MAX_KAPPA:
        raise UserError(f"A vMF needs dim >= 2 and kappa in [0, 1e7], not {dim} and {kappa}.")


@cache
def _moments(dim: int, kappa: float) -> tuple[float, float]:
    """log M and kappa * E[cos], from M's power series. In log space it cannot underflow."""
    _check(dim, kappa)
    if kappa == 0:
        return 0.0, 0.0
    k = np.arange(int(kappa / 2 + 10 * math.sqrt(kappa)) + 30)  # terms peak before kappa / 2
    log_terms = 2 * k * math.log(kappa / 2) - gammaln(k + 1)
    log_terms -= gammaln(dim / 2 + k) - gammaln(dim / 2)
    # E[cos] is d log M / d kappa, and term k is proportional to kappa ** (2 k).
    return float(logsumexp(log_terms)), float(softmax(log_terms) @ (2 * k))


def log_normalizer(dim: int, kappa: float) -> float:
    """log M."""
    return _moments(dim, kappa)[0]


def mean_cosine(dim: int, kappa: float) -> float:
    return _moments(dim, kappa)[1] / (kappa or 1)


def kl_to_uniform(dim: int, kappa: float) -> float:
    """KL(vMF || uniform) in nats. This corrects the paper's Equation 6."""
    return kappa * mean_cosine(dim, kappa) - log_normalizer(dim, kappa)


def sample_cosines(
    count: int, dim: int, kappa: float, device: torch.device | None = None
) -> Float[Tensor, " count"]:
    """Cosines to the mean direction, by the rejection sampler of Wood (1994)."""
    _check(dim, kappa)
    m = dim - 1
    b = m / (2 * kappa + math.hypot(2 * kappa, m))  # the usual form cancels at large kappa
    peak = (1 - b) / (1 + b)
    half = torch.full((count, PROPOSALS), m / 2, dtype=torch.float64, device=device)
    beta = torch.distributions.Beta(half, half, validate_args=False).sample()
    proposal = (1 - (1 + b) * beta) / (1 - (1 - b) * beta)
    log_accept = kappa * (proposal - peak) + m * ((1 - peak * proposal) / (1 - peak**2)).log()
    accepted = torch.rand_like(proposal).log() <= log_accept
    first = accepted.byte().argmax(dim=1, keepdim=True)
    return proposal.gather(1, first).squeeze(1).clamp(-1, 1)


def sample(mean: Float[Tensor, "batch dim"], kappa: float) -> Float[Tensor, "batch dim"]:
    """A draw around each unit vector. The noise is drawn first, so gradients reach `mean`."""
    count, dim = mean.shape
    cosine = sample_cosines(count, dim, kappa, mean.device)[:, None]
    sine = (1 - cosine**2).sqrt()
    noise = torch.randn_like(mean)
    sideways = F.normalize(noise - (noise * mean).sum(-1, keepdim=True) * mean, dim=-1)
    return cosine.to(mean.dtype) * mean + sine.to(mean.dtype) * sideways

"""Linear mixtures of two language models."""

import numpy as np
from scipy.optimize import minimize_scalar

from redraft.axes import Float


def mix(
    base: Float[np.ndarray, " event"], other: Float[np.ndarray, " event"], weight: float
) -> Float[np.ndarray, " event"]:
    """log(weight * p_base + (1 - weight) * p_other), for tokens or for whole sentences."""
    with np.errstate(divide="ignore"):  # a weight of 0 or 1 switches one model off
        return np.logaddexp(np.log(weight) + base, np.log1p(-weight) + other)


def tune_weight(base: Float[np.ndarray, " event"], other: Float[np.ndarray, " event"]) -> float:
    """The weight on `base` with the highest likelihood, which is concave in it."""
    best = minimize_scalar(lambda w: -mix(base, other, w).sum(), bounds=(0, 1), method="bounded")
    return float(best.x)

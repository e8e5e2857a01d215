"""Instant checks for the coding exercises."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np

from redraft.exercises.cases import CASES

RIGHT, NOT_TRIED = "Right on every case.", "Not attempted yet."


def check(answer: Callable[..., Any]) -> None:
    """Try a function on its exercise's cases and say how it did. This never raises."""
    print(verdict(answer))


def verdict(answer: Callable[..., Any]) -> str:
    if answer.__name__ not in CASES:
        return f"There is no exercise called {answer.__name__}. Keep the function's name."
    for arguments, expected, hint in CASES[answer.__name__]:
        call = f"{answer.__name__}({', '.join(map(_shown, arguments))})"
        try:
            got = answer(*deepcopy(arguments))
        except NotImplementedError:
            return NOT_TRIED
        except Exception as error:
            return f"{call} raised {type(error).__name__}: {error}"
        if not _same(got, expected):
            return f"{call} gave {_shown(got)}, and should give {_shown(expected)}. {hint}"
    return RIGHT


def _shown(value: Any) -> str:
    return repr(value.tolist() if hasattr(value, "tolist") else value)


def _same(got: Any, expected: Any) -> bool:
    try:
        numbers = np.asarray(got, dtype=float), np.asarray(expected, dtype=float)
    except (TypeError, ValueError, RuntimeError):
        return _shown(got) == _shown(expected)
    return numbers[0].shape == numbers[1].shape and np.allclose(*numbers, atol=1e-3)

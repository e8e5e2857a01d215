"""Instant checks for the coding exercises, and for the models that students build."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import nn

from redraft.errors import UserError
from redraft.teaching.exercises.cases import CASES
from redraft.teaching.exercises.parts import PARTS
from redraft.teaching.exercises.tensors import random_cases

CASES.update(random_cases())
_LONGEST_SHOWN = 12  # numbers of a tensor
RIGHT, NOT_TRIED = "Right on every case.", "Not attempted yet."


def check(answer: Callable[..., Any]) -> None:
    """Try a function on its exercise's cases and say how it did. This never raises."""
    print(verdict(answer))


def use(answer: Callable[..., Any]) -> Callable[..., Any]:
    """Check a part of a model. Returns the function that later cells are to use."""
    if (said := verdict(answer)) == RIGHT or answer.__name__ not in PARTS:
        print(said, "Later cells use your function.")
        return answer
    print(said, "Until it is right, later cells use the library's.", sep="\n")
    return PARTS[answer.__name__]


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
        if difference := _difference(got, expected):
            return f"{call} {difference}. {hint}"
    return RIGHT


def copy_weights(own: nn.Module, into: nn.Module) -> None:
    """Give each parameter of `into` the values of the next of `own`'s that has its shape."""
    unused = list(own.parameters())
    for name, weight in into.named_parameters():
        places = [place for place, each in enumerate(unused) if each.shape == weight.shape]
        if places:
            weight.data.copy_(unused.pop(places[0]))
        elif weight.numel():
            raise UserError(f"Your model has no weight of shape {[*weight.shape]} for {name}.")
    if unused:
        raise UserError(
            f"The library's model has no place for a weight of shape {[*unused[0].shape]}."
        )


def _shown(value: Any) -> str:
    if isinstance(value, torch.Tensor) and value.numel() > _LONGEST_SHOWN:
        return f"<shape {[*value.shape]}>"
    if isinstance(value, list | tuple):
        return ("[{}]" if isinstance(value, list) else "({})").format(", ".join(map(_shown, value)))
    if hasattr(value, "tolist"):
        return _shown(value.tolist())
    return repr(round(value, 4) if isinstance(value, float) else value)


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return value.tolist() if hasattr(value, "tolist") else value


def _difference(got: Any, expected: Any) -> str:
    """Nothing if they agree. Of a long answer, only the first place that differs is shown."""
    whole = f"gave {_shown(got)}, and should give {_shown(expected)}"
    try:
        ours, right = (np.asarray(_plain(each), dtype=float) for each in (got, expected))
    except (TypeError, ValueError, RuntimeError):
        return whole * (_plain(got) != _plain(expected))
    if ours.shape != right.shape:
        return whole
    wrong = ~np.isclose(ours, right, atol=1e-3)
    if not wrong.any() or right.size <= _LONGEST_SHOWN:
        return whole * bool(wrong.any())
    place = np.argwhere(wrong)[0].tolist()
    return f"gave {_shown(ours[*place])} at {place}, and should give {_shown(right[*place])} there"

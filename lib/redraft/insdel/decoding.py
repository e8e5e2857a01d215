"""Parallel greedy decoding: insert in every slot, delete, and repeat until nothing changes."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from redraft.axes import Bool, Int
from redraft.insdel import canvas as cv
from redraft.insdel.canvas import END, TARGET
from redraft.insdel.model import InsertionDeletionTransformer

MAX_STEPS = 20


class Step(NamedTuple):
    """One insertion phase and one deletion phase, for the rows that had not yet finished."""

    numbers: Int[Tensor, " active"]  # which rows of the batch these are
    proposal: Int[Tensor, "active token"]  # the canvas between the two phases
    inserted: Bool[Tensor, "active token"]
    deleted: Bool[Tensor, "active token"]


def make_step(
    numbers: Int[Tensor, " active"],
    canvas: Int[Tensor, "active token"],
    choices: Int[Tensor, "active token"],
    side: int,
    longest: int,
    deletion_logits: Callable[[Tensor], Tensor] | None,
) -> Step:
    """Insert as many of the choices as keep the side within `longest`, and mark what should go."""
    slots = cv.open_slots(canvas, side)
    choices, room = choices.masked_fill(~slots, END), longest - (slots.sum(1, keepdim=True) - 1)
    choices = choices.masked_fill((choices != END).cumsum(1) > room, END)
    proposal = cv.insert(canvas, choices)
    deleted = torch.zeros_like(proposal, dtype=torch.bool)
    if deletion_logits:
        deletable = cv.open_slots(proposal, side) & cv.is_symbol(proposal)
        deleted = deletable & (deletion_logits(proposal) > 0)
    return Step(numbers, proposal, cv.mark_insertions(canvas, choices, slots), deleted)


@torch.no_grad()
def decode(
    model: InsertionDeletionTransformer,
    canvas: Int[Tensor, "batch token"],
    side: int = TARGET,
    deletion: bool = True,
    end_penalty: float = 0.0,
    max_steps: int = MAX_STEPS,
) -> Iterator[Step]:
    """Every step, the last of a row being the one that leaves it as it was, or step `max_steps`."""
    numbers = torch.arange(len(canvas), device=canvas.device)
    deleter = model.deletion_logits if deletion else None
    for _ in range(max_steps):
        log_probs = model.insertion_log_probs(canvas)
        log_probs[..., END] -= end_penalty
        step = make_step(numbers, canvas, log_probs.argmax(2), side, model.longest_canvas, deleter)
        yield step

        result = cv.delete(step.proposal, step.deleted)
        # Greedy steps are repeatable, so a row that did not change never will.
        growth = result.shape[1] - canvas.shape[1]
        changed = (F.pad(canvas, (0, max(0, growth))) != F.pad(result, (0, max(0, -growth)))).any(1)
        if not changed.any():
            return
        numbers, canvas = numbers[changed], result[changed]

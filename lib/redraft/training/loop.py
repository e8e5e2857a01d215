"""The training loop that every model uses."""

import math
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from redraft.errors import UserError
from redraft.progress import progress
from redraft.training import ranks
from redraft.training.checkpoint import DamagedCheckpoint, load_checkpoint, save_checkpoint
from redraft.training.devices import evaluating
from redraft.training.muon import Muon

Curve = list[dict[str, float]]
Optimizers = dict[str, torch.optim.Optimizer]


@dataclass(frozen=True)
class Schedule:
    steps: Annotated[int, "(0, 1e9]"]
    batch_size: Annotated[int, "(0, 1e7]"] = 1500
    batch_unit: Literal["tokens", "sentences"] = "tokens"
    learning_rate: Annotated[float, "(0, 100]"] = 7e-3
    warmup_steps: Annotated[int, "[0, 1e9]"] = 100
    decay_share: Annotated[float, "[0, 1]"] = 1.0  # the last steps, where the rate falls to zero
    weight_decay: Annotated[float, "[0, 100]"] = 0.04
    clip_norm: Annotated[float, "[0, 1e9]"] = 1.0  # 0 clips nothing
    validate_every: Annotated[int, "(0, 1e9]"] = 1000

    def rate(self, step: int) -> float:
        warmup = min(1.0, step / max(1, self.warmup_steps))
        decay = min(1.0, (self.steps - step + 1) / max(1, self.decay_share * self.steps))
        return self.learning_rate * warmup * decay


class Loss(NamedTuple):
    nats: Tensor  # summed over the batch
    tokens: int


class Task(Protocol):
    """What a model supplies in order to be trained."""

    @property
    def model(self) -> nn.Module: ...

    def batches(self, schedule: Schedule, seed: int) -> Iterator[Any]: ...

    def loss(self, batch: Any, rng: np.random.Generator, /) -> Loss: ...

    def validate(self) -> float:
        """Nats per token on validation data."""


def fit(
    task: Task,
    schedule: Schedule,
    seed: int,
    checkpoint: Path | None = None,
    label: str = "",
    *,
    keep_best: bool = True,
    clip_apart: Sequence[nn.Module] = (),
    muon: Sequence[nn.Parameter] = (),
    measure: Callable[[], dict[str, float]] = dict,
) -> Curve:
    """Train, and leave the model with its best weights on validation, or else its last.

    Returns the curve, to which `measure` can add columns. Each validation rewrites `checkpoint`,
    and training goes on from it if it exists. The gradients of the modules in `clip_apart` are
    clipped each by its own norm, so that one cannot slow another. The matrices in `muon` are
    trained by Muon, and all else by AdamW.
    """
    model = task.model
    optimizers = optimizers_for(model, muon, schedule)
    best, curve = _resume(checkpoint, model, optimizers)
    done = int(curve[-1]["step"]) if curve else 0
    batches = islice(task.batches(schedule, seed), done, schedule.steps)
    losses, tokens, clock = [], 0, _Clock(curve)
    model.train()
    with progress(
        batches, label, total=schedule.steps, initial=done, disable=ranks.rank() > 0
    ) as bar:
        for step, batch in enumerate(bar, done + 1):
            # Seeding every step leaves no random state to be saved or restored.
            rng = np.random.default_rng([seed, step, 1 + ranks.rank()])
            torch.manual_seed(int(rng.integers(2**62)))

            loss = gradients(task, batch, rng, schedule.batch_size)
            if schedule.clip_norm:
                for part in clip_apart or [model]:
                    nn.utils.clip_grad_norm_(part.parameters(), schedule.clip_norm)
            for optimizer in optimizers.values():
                optimizer.param_groups[0]["lr"] = schedule.rate(step)
                optimizer.step()

            losses.append(loss.nats.detach())
            tokens += loss.tokens
            if step % schedule.validate_every and step < schedule.steps:
                continue
            tokens = int(ranks.total(torch.tensor(tokens, device=loss.nats.device)))
            train, valid = _total(losses, step) / tokens, task.validate()
            if not math.isfinite(valid):
                raise UserError(f"The validation loss is not finite at step {step}.")
            if keep_best and all(valid < point["valid"] for point in curve):
                best = {name: value.clone() for name, value in model.state_dict().items()}
            with evaluating(model):
                point = {"step": step, "train": train, "valid": valid} | measure()
            curve.append(point | clock.read(tokens))
            bar.set_postfix(train=f"{train:.3f}", valid=f"{valid:.3f}")
            if checkpoint and ranks.rank() == 0:
                _save(checkpoint, model, optimizers, best, curve)
            losses, tokens = [], 0
    model.load_state_dict(best or model.state_dict())
    model.eval()
    return curve


def gradients(task: Task, batch: Any, rng: np.random.Generator, batch_size: int) -> Loss:
    """Leave the whole batch's gradients on the model. The loss is of this process's share."""
    task.model.zero_grad()
    if (own := ranks.share(batch)) is None:
        loss = Loss(next(task.model.parameters()).new_zeros(()), 0)
        getattr(task, "_sit_out", list)()  # its loss may wait for a word from every process
    else:
        loss = task.loss(own, rng)
        (loss.nats / batch_size).backward()
    ranks.add_gradients(task.model)
    return loss


def optimizers_for(
    model: nn.Module, muon: Sequence[nn.Parameter], schedule: Schedule
) -> Optimizers:
    matrices, decay = set(muon), schedule.weight_decay
    rest = [weight for weight in model.parameters() if weight not in matrices]
    optimizers: Optimizers = {
        "adam": torch.optim.AdamW(rest, betas=(0.9, 0.99), weight_decay=decay, fused=True)
    }
    if muon:
        optimizers["muon"] = Muon(muon, schedule.learning_rate, decay)
    return optimizers


def _total(losses: list[Tensor], last_step: int) -> float:
    """Checked only at validation, since reading a loss makes a GPU wait."""
    values = ranks.total(torch.stack(losses)).double().cpu().numpy()
    if not np.isfinite(values).all():
        step = last_step - len(values) + 1 + np.isfinite(values).argmin()
        raise UserError(f"The loss is not finite at step {step}. Try a lower learning_rate.")
    return float(values.sum())


class _Clock:
    """Tokens and minutes since training began, carried across interruptions."""

    def __init__(self, curve: Curve) -> None:
        last = curve[-1] if curve else {}
        self.tokens = last.get("tokens", 0)
        self.start = time.perf_counter() - 60 * last.get("minutes", 0)
        self.cpu_start = time.process_time() - 60 * last.get("cpu_minutes", 0)

    def read(self, new_tokens: int) -> dict[str, float]:
        self.tokens += new_tokens
        return {
            "tokens": self.tokens,
            "minutes": (time.perf_counter() - self.start) / 60,
            "cpu_minutes": (time.process_time() - self.cpu_start) / 60,
        }


def _save(
    path: Path,
    model: nn.Module,
    optimizers: Optimizers,
    best: dict[str, Tensor],
    curve: Curve,
) -> None:
    groups = {"model": model.state_dict(), "best": best}
    for kind, optimizer in optimizers.items():
        groups |= {f"{kind}{n}": state for n, state in optimizer.state_dict()["state"].items()}
    flat = {f"{group}/{name}": value for group in groups for name, value in groups[group].items()}
    save_checkpoint(path, flat, {"curve": curve})


def _resume(
    path: Path | None, model: nn.Module, optimizers: Optimizers
) -> tuple[dict[str, Tensor], Curve]:
    if path is None or not path.exists():
        return {}, []
    try:
        flat, record = load_checkpoint(path)
    except DamagedCheckpoint:
        print(f"{path.name} is damaged, so training starts again.", file=sys.stderr)
        return {}, []
    groups: dict[str, dict[str, Tensor]] = {}
    for key, value in flat.items():
        group, name = key.split("/")
        groups.setdefault(group, {})[name] = value
    model.load_state_dict(groups.pop("model"))
    best = groups.pop("best", {})
    for kind, optimizer in optimizers.items():
        state = {int(key.removeprefix(kind)): groups[key] for key in groups if key.startswith(kind)}
        optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
    return best, record["curve"]

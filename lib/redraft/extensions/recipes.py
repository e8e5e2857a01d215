"""Training the two stacks by the paper's recipe, by ours, or by anything between them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import torch
from torch import Tensor, nn

from redraft._axes import Bool, Float, Int
from redraft._released import _LATER
from redraft.extensions.stacks import Architecture, InsertionDeletion, _only_at, hidden_matrices
from redraft.insdel import canvas as cv
from redraft.insdel import targets
from redraft.insdel.canvas import END, PAD, SOURCE, TARGET, Symbols
from redraft.insdel.model import choose_insertions, deletion_loss, insertion_loss
from redraft.insdel.scores import _tune_threshold, deletion_quality, tune_end_penalty
from redraft.insdel.tasks import Pairs
from redraft.insdel.translator import Translator
from redraft.training.batches import training_batches
from redraft.training.devices import Precision, evaluating, set_precision, to_device_of
from redraft.training.loop import Curve, Loss, Schedule, fit

CURVE_EXAMPLES = 200  # of validation, decoded at each point of the learning curve


@dataclass(frozen=True)
class Objective:
    loss: Literal["tree", "uniform"] = "tree"
    temperature: Annotated[float, "[1e-6, 1e6]"] = 1.0  # of the balanced-tree loss
    tree_share: Annotated[float, "[0, 1]"] = 0.0  # of canvases that come from the balanced tree
    leftmost_repeats: bool = False  # of `b b`, a canvas with one `b` always holds the first
    reverse_share: Annotated[float, "[0, 1)"] = 0.0  # of examples where the source is to be written
    deletion_rule: Literal["slot", "subsequence"] = "slot"
    p_adv: Annotated[float, "[0, 1]"] = 0.0


@dataclass(frozen=True)
class Recipe:
    """The defaults are the `paper` recipe, with our choices where the paper is silent."""

    model: Architecture = Architecture()
    objective: Objective = Objective()
    optimizer: Literal["adamw", "muon"] = "adamw"
    learning_rate: Annotated[float, "(0, 100]"] = 3e-3
    weight_decay: Annotated[float, "[0, 100]"] = 0.01
    batch_size: Annotated[int, "(0, 1e5]"] = 32
    tune_threshold: bool = field(default=False, metadata=_LATER)  # of deletion; or else it is 0.5


PAPER = Recipe()
OURS = Recipe(
    Architecture(
        deletion_layers=2,
        embedding_scale=1.0,
        positions="fractional",
        rotary=True,
        convolution=True,
        query_key_norm=True,
        deleter_reads_inserter=True,
    ),
    Objective(
        temperature=0.5,
        tree_share=0.75,
        leftmost_repeats=True,
        deletion_rule="subsequence",
        p_adv=0.1,
    ),
    optimizer="muon",
    learning_rate=1e-2,
    weight_decay=0.1,
)


def losses(
    model: InsertionDeletion,
    rows: Int[Tensor, "batch token"],
    objective: Objective,
    trim: bool = True,
) -> tuple[Float[Tensor, " batch"], Float[Tensor, " batch"]]:
    """The model's own training step, with a choice of canvases, of sides and of deletion labels."""

    def chance(probability: float, columns: int = 1) -> Bool[Tensor, "batch columns"]:
        return torch.rand(len(rows), columns, device=rows.device) < probability

    side = torch.where(chance(objective.reverse_share), SOURCE, TARGET)
    kept = targets.random_subset(rows, side)
    if objective.tree_share:
        kept = torch.where(chance(objective.tree_share), targets.tree_subset(rows, side), kept)
    if objective.leftmost_repeats:
        kept = targets.leftmost_in_runs(rows, kept)
    width = None if trim else rows.shape[1]  # a GPU would have to wait to learn the longest row's
    canvas = cv.compact(rows, kept, width)
    slots = cv.open_slots(canvas, side)

    temperature = objective.temperature if objective.loss == "tree" else math.inf
    with _only_at(model.inserter, slots):
        log_probs = model.insertion_log_probs(canvas)
    wanted = targets.slot_targets(rows, kept, model.symbols, temperature, width)
    insertion = insertion_loss(log_probs, wanted, slots)
    if not model.deleter:
        return insertion, torch.zeros_like(insertion)

    right = targets.right_choices(rows, kept, model.symbols, width)
    adversarial = chance(objective.p_adv, canvas.shape[1])
    choices = choose_insertions(log_probs.detach(), right, adversarial).masked_fill(~slots, END)
    width = width and width + model.longest + 1
    proposal = cv.insert(canvas, choices, width)
    if objective.deletion_rule == "slot":
        doomed = targets.wrong_for_slot(canvas, choices, right, width)
    else:
        doomed = targets.outside_subsequence(proposal, rows)
    written = cv.open_slots(proposal, side)
    with _only_at(model.deleter, written):
        logits = model.deletion_logits(proposal)
    return insertion, deletion_loss(logits, doomed, written & cv.is_symbol(proposal))


class InsertionDeletionTask:
    """For `fit`. Its losses are in nats an example, as `losses` defines them."""

    def __init__(
        self,
        model: InsertionDeletion,
        objective: Objective,
        train: Int[Tensor, "example token"],
        valid: Int[Tensor, "example token"],
    ) -> None:
        self.model, self.objective = model, objective
        self.train, self.valid = train.numpy(), valid.numpy()

    def batches(self, schedule: Schedule, seed: int) -> Iterator[Int[np.ndarray, "batch token"]]:
        lengths = (self.train != PAD).sum(1)
        for batch in training_batches(lengths, np.ones(len(lengths)), schedule, seed):
            yield self.train[batch, : lengths[batch].max()]

    def loss(self, batch: Int[np.ndarray, "batch token"], rng: np.random.Generator, /) -> Loss:
        rows = to_device_of(self.model, batch)
        insertion, deletion = losses(self.model, rows, self.objective, trim=rows.is_cpu)
        return Loss((insertion + deletion).sum(), len(batch))

    def validate(self) -> float:
        with evaluating(self.model):
            nats, examples = self.loss(self.valid, np.random.default_rng(0))
        return float(nats) / examples


def _start_from(inserter: nn.Module, model: InsertionDeletion) -> None:
    """The inserter has learned to line the canvas up with the source, which a deleter needs."""
    model.inserter.load_state_dict(weights := inserter.state_dict())
    if model.deleter:
        model.inserter.requires_grad_(False)
        body = {name: value for name, value in weights.items() if not name.startswith("head.1.")}
        model.deleter.load_state_dict(model.deleter.state_dict() | body)


def train(
    recipe: Recipe,
    symbols: Symbols,
    examples: Pairs,
    valid: Pairs,
    steps: int,
    *,
    points: int = 1,
    seed: int = 0,
    device: torch.device | str = "cpu",
    checkpoint: Path | None = None,
    label: str = "",
    precision: Precision | None = None,
    inserter: nn.Module | None = None,
) -> tuple[Translator, Curve]:
    """The model after the last step, with its penalties tuned, and a curve of so many points.

    Given a trained `inserter`, the deleter starts as a copy of it and trains alone. A recipe with
    no deleter trains that inserter further.
    """
    torch.manual_seed(seed)
    model = InsertionDeletion(recipe.model, len(symbols), examples._longest()).to(device)
    if inserter:
        _start_from(inserter, model)
    if precision:
        set_precision(precision, torch.device(device), model)
    translator = Translator(model, symbols, reversible=recipe.objective.reverse_share > 0)

    def measure() -> dict[str, float]:
        """BLEU by decoder, and how well the deleter knows a mistake."""
        sample, found = valid.first(CURVE_EXAMPLES), {}
        for decoder, deletion in translator.decoders.items():
            penalty, found[decoder] = tune_end_penalty(translator, sample, deletion)
            found |= deletion_quality(translator, sample, penalty) if deletion else {}
        return found

    schedule = Schedule(
        steps,
        recipe.batch_size,
        "sentences",
        recipe.learning_rate,
        warmup_steps=min(100, steps // 4),
        weight_decay=recipe.weight_decay,
        validate_every=-(-steps // points),
    )
    task = InsertionDeletionTask(
        model, recipe.objective, symbols.rows(*examples), symbols.rows(*valid)
    )
    curve = fit(
        task,
        schedule,
        seed,
        checkpoint,
        label,
        keep_best=False,  # the paper does no model selection
        clip_apart=list(model.children()),
        muon=hidden_matrices(model) if recipe.optimizer == "muon" else (),
        measure=measure,
    )
    if recipe.tune_threshold and model.deleter:
        _tune_threshold(translator, valid)
    for decoder, deletion in translator.decoders.items():
        translator.end_penalties[decoder] = tune_end_penalty(translator, valid, deletion)[0]
    return translator, curve

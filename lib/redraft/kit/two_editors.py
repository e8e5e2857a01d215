"""Notebook 13's contest: the held-out pairs, and training and running both editors on them."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from functools import partial
from operator import eq
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
import torch

from redraft.corpus.sentences import Sentences
from redraft.corpus.vocabulary import END, Vocabulary
from redraft.errors import UserError
from redraft.insdel import reviser
from redraft.insdel.model import Architecture, hidden_matrices
from redraft.insdel.reviser import FIRST_WORD, MAX_WORDS, Reviser, ReviserTask
from redraft.insdel.translator import Edit, Trace
from redraft.kit.machine import hardware
from redraft.kit.models import Trained, load_weights, weights_of
from redraft.kit.paths import WEIGHTS
from redraft.kit.run import Run
from redraft.prototype.decoder import initial_vectors
from redraft.prototype.decoding import EditWriter, Restricted, Writer, beam_search, sample
from redraft.prototype.edit_vectors import posterior_centre
from redraft.prototype.editor import NeuralEditor
from redraft.training.batches import scoring_batches
from redraft.training.checkpoint import save_checkpoint
from redraft.training.devices import evaluating, to_device_of
from redraft.training.loop import fit

NAME = "reviser"
VALID_PAIRS = 500
BATCH_TOKENS = 600


class Pairs(NamedTuple):
    prototypes: Sentences
    targets: Sentences

    def first(self, count: int) -> Pairs:
        return Pairs(*(side.take(range(min(count, len(side)))) for side in self))


def held_out_pairs(run: Run, split: str) -> Pairs:
    """Each distinct sentence of the split that is not in training, with a random neighbour.

    Where the corpus is so repetitive that there is none, those in training serve too.
    """
    prototypes, neighbors = run.corpus.prototypes, run.neighbors(split)
    sentences, rng = run.held_out[split].sentences, np.random.RandomState(0)
    covered = rng.permutation(np.flatnonzero(neighbors.sizes))
    matches = neighbors.matches[neighbors.offsets[covered] + rng.randint(neighbors.sizes[covered])]
    pairs = {
        sentences[row]: prototypes.sentences[match]
        for row, match in zip(covered, matches, strict=True)
    }
    short = [target for target in pairs if max(len(target), len(pairs[target])) <= MAX_WORDS]
    if not short:
        raise UserError(f"No {split} sentence of up to {MAX_WORDS} words has a neighbour.")
    seen = prototypes.occurrences(Sentences.of(short))
    chosen = [target for target, count in zip(short, seen, strict=True) if not count] or short
    return Pairs(Sentences.of(map(pairs.__getitem__, chosen)), Sentences.of(chosen))


def weights_path(run: Run, name: str = NAME) -> Path:
    settings = run.settings
    if settings.reference_weights:
        return WEIGHTS / f"{name}.safetensors"
    inputs = [run.split_inputs("valid"), settings.reviser, settings.reviser_model, settings.seed]
    inputs += [*run.pair_inputs(), settings.kappa100.pairs]
    return run.cache.trained(name, inputs, partial(_train, run))


def new_task(run: Run) -> ReviserTask:
    pairs = run.edit_pairs(run.settings.kappa100.pairs)
    torch.manual_seed(run.settings.seed)
    model = Reviser(initial_vectors(run.corpus.vectors), run.settings.reviser_model)
    valid = held_out_pairs(run, "valid").first(VALID_PAIRS)
    return ReviserTask(model.to(run.device), run.corpus.prototypes.sentences, pairs, valid)


def _train(run: Run, resume: Path, out: Path) -> None:
    task, settings = new_task(run), run.settings

    def measure() -> dict[str, float]:
        return {"exact_match": exact_match(task.model, Pairs(*task.valid), run.corpus.vocabulary)}

    muon = hidden_matrices(task.model)
    curve = fit(task, settings.reviser, settings.seed, resume, NAME, muon=muon, measure=measure)
    record = {
        "kind": NAME,
        "architecture": dataclasses.asdict(settings.reviser_model),
        "schedule": dataclasses.asdict(settings.reviser),
        "vocabulary": run.corpus.vocabulary.words,
        "corpus": run.corpus.manifest,
        "seed": settings.seed,
        "steps": settings.reviser.steps,
        "command": f"redraft train {NAME} {run.flags()}",
        "hardware": hardware(run.device),
        "valid": task.validate(),
        "curve": curve,
    }
    run.log_curve(NAME, curve)
    save_checkpoint(out, weights_of(task.model), record)


def trained_reviser(run: Run) -> Trained:
    tensors, record = load_weights(weights_path(run), run.corpus.vocabulary)
    model = Reviser(
        tensors["embedding"][FIRST_WORD:].float(), Architecture(**record["architecture"])
    )
    model.load_state_dict(tensors)
    return Trained(model.to(run.device).eval(), record)


def exact_match(model: Reviser, pairs: Pairs, vocabulary: Vocabulary) -> float:
    found = [trace.output.split() for trace in traces(model, pairs, vocabulary)]
    return fmean(map(eq, found, map(vocabulary.decode, pairs.targets)))


def summary(run: Run, splits: Sequence[str]) -> str:
    """What `redraft train` and `evaluate` print."""
    model, vocabulary = trained_reviser(run).model, run.corpus.vocabulary
    scores = [
        f"{exact_match(model, held_out_pairs(run, s), vocabulary):.1%} exact on {s}" for s in splits
    ]
    return f"{NAME}: {', '.join(scores)}, in {weights_path(run)}"


def _batches(pairs: Pairs) -> list[np.ndarray]:
    return scoring_batches(pairs.prototypes.token_counts, BATCH_TOKENS)


def traces(
    model: Reviser, pairs: Pairs, vocabulary: Vocabulary, end_penalty: float = 0.0
) -> list[Trace]:
    """The reviser's steps. A trace's source is the instruction."""

    def instruction(old: tuple[int, ...], new: tuple[int, ...]) -> str:
        parts = {"+": set(new) - set(old), "−": set(old) - set(new)}
        return " ".join(
            sign + word for sign in parts for word in vocabulary.decode(sorted(parts[sign]))
        )

    found = [
        Trace(instruction(a, b), " ".join(vocabulary.decode(a)), [])
        for a, b in zip(*pairs, strict=True)
    ]
    for batch in _batches(pairs):
        before, after = ([side[row] for row in batch] for side in pairs)
        rows = reviser.rows_of(before, after, before).to(model.embedding.device)
        for step in reviser.revise(model, rows, end_penalty):
            shown = reviser.on_canvas(step.proposal).cpu().numpy()
            numbers, proposal, inserted, deleted = (each.cpu().numpy() for each in step)
            for row, (number, mask) in enumerate(zip(batch[numbers], shown, strict=True)):
                words = vocabulary.decode(proposal[row, mask] - FIRST_WORD)
                found[number].steps.append(
                    Edit(words, inserted[row, mask].tolist(), deleted[row, mask].tolist())
                )
    return found


def rewrite(
    editor: NeuralEditor, pairs: Pairs, strength: float, restricted: bool, width: int = 1
) -> Sentences:
    """The prototype editor's answers, given f. `restricted` allows only the target's words."""
    written: list[list[int]] = [[] for _ in range(len(pairs.targets))]
    with evaluating(editor):
        for batch in _batches(pairs):
            prototype, target = (to_device_of(editor, side.padded(batch)) for side in pairs)
            z = strength * posterior_centre(editor.inverse_editor(prototype, target), editor.noise)
            writer: Writer = EditWriter(editor, prototype, z)
            writer = Restricted(writer, target) if restricted else writer
            if width == 1:
                tokens = sample(writer, 0.0, MAX_WORDS).tokens
            else:
                tokens = beam_search(writer, width, MAX_WORDS).tokens[:, 0]
            for row, words in zip(batch, tokens.tolist(), strict=True):
                written[row] = words[: words.index(END)]
    return Sentences.of(written)

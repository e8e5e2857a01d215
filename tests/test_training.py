import dataclasses
import json
from itertools import islice

import numpy as np
import pytest
import safetensors.torch
import torch

from redraft.errors import UserError
from redraft.files import atomic
from redraft.kit import models
from redraft.kit.run import Run
from redraft.training.batches import scoring_batches, training_batches
from redraft.training.checkpoint import load_checkpoint
from redraft.training.loop import Schedule, fit

SCHEDULE = Schedule(24, batch_size=300, learning_rate=0.02, warmup_steps=2, validate_every=8)


@pytest.fixture
def run(corpus_file):
    return Run("smoke", corpus_file)


def failing_at(task, step, fail):
    loss, calls = task.loss, iter(range(1, 1000))
    task.loss = lambda *given: fail(loss(*given)) if next(calls) == step else loss(*given)
    return task


def interrupt(_):
    raise KeyboardInterrupt


@pytest.mark.parametrize("name", ["nlm", "editor-kappa25"])
def test_resumed_training_equals_uninterrupted_training(run, name, tmp_path):
    whole = models.entry(run, name).new_task(run)
    untrained = whole.validate()
    curve = fit(whole, SCHEDULE, seed=3)
    assert curve[-1]["valid"] < untrained - 0.3

    with pytest.raises(KeyboardInterrupt):
        fit(
            failing_at(models.entry(run, name).new_task(run), 20, interrupt),
            SCHEDULE,
            3,
            tmp_path / "c",
        )
    assert load_checkpoint(tmp_path / "c")[1]["curve"][-1]["step"] == 16
    resumed = failing_at(
        models.entry(run, name).new_task(run), 9, interrupt
    )  # only 8 steps are left
    resumed_curve = fit(resumed, SCHEDULE, 3, tmp_path / "c")
    assert [point["valid"] for point in resumed_curve] == [point["valid"] for point in curve]
    assert all(map(torch.equal, whole.model.parameters(), resumed.model.parameters()))


def test_the_best_weights_on_validation_are_kept(run):
    task, seen = models.entry(run, "nlm").new_task(run), []

    def validate():
        seen.append(task.model.decoder.embedding.detach().clone())
        return [3.0, 1.0, 2.0][len(seen) - 1]

    task.validate = validate
    fit(task, SCHEDULE, 0)
    assert torch.equal(task.model.decoder.embedding, seen[1]) and not torch.equal(*seen[1:])


def test_a_loss_that_is_not_finite_names_its_step(run):
    task = failing_at(
        models.entry(run, "nlm").new_task(run), 11, lambda x: x._replace(nats=x.nats * np.nan)
    )
    with pytest.raises(UserError, match="not finite at step 11"):
        fit(task, SCHEDULE, 0)


def test_an_epoch_holds_each_row_as_often_as_its_weight():
    lengths, weights = np.tile([2, 9], 50), np.tile([1.0, 3.0], 50)
    schedule = Schedule(1, batch_size=10, batch_unit="sentences")
    epoch = list(islice(training_batches(lengths, weights, schedule, 0), 20))
    assert np.bincount(np.concatenate(epoch)).tolist() == weights.tolist()
    assert all(len(batch) == 10 and len(set(lengths[batch])) == 1 for batch in epoch)
    assert sorted(np.concatenate(scoring_batches(lengths, tokens=7))) == list(range(100))


def test_the_rate_warms_up_and_decays():
    schedule = Schedule(100, learning_rate=1.0, warmup_steps=10)
    assert [schedule.rate(step) for step in (1, 51, 100)] == pytest.approx([0.1, 0.5, 0.01])
    assert dataclasses.replace(schedule, decay_share=0).rate(100) == 1


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "file").write_text("old")
    with pytest.raises(OSError), atomic(tmp_path / "file") as partial:
        partial.write_text("ne")
        raise OSError("No space left on device")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_foreign_checkpoints_are_refused(tmp_path):
    path = tmp_path / "c.safetensors"
    safetensors.torch.save_file({}, path, {"redraft": json.dumps({"format_version": 99})})
    with pytest.raises(UserError, match="format 99"):
        load_checkpoint(path)
    path.write_bytes(b"nonsense")
    with pytest.raises(UserError, match="damaged"):
        load_checkpoint(path)

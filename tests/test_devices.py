"""Several processes, and what can be known of a GPU with and without one."""

import copy
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch.multiprocessing import spawn

from redraft.kit import models
from redraft.kit.run import Run
from redraft.training import ranks
from redraft.training.loop import Schedule, fit, gradients

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
QUIET = ["model.dropout=0", "device=cpu"]


def flat_gradients(task, rows):
    gradients(task, rows, np.random.default_rng(0), 10)
    return torch.cat([weight.grad.flatten().cpu() for weight in task.model.parameters()])


def one_of_two(rank, folder, task, batches):
    meeting = (folder / "meeting").as_uri()
    torch.distributed.init_process_group("gloo", meeting, world_size=2, rank=rank)
    assert ranks.count() == 2
    np.save(folder / f"{rank}.npy", torch.stack([flat_gradients(task, rows) for rows in batches]))
    torch.distributed.destroy_process_group()


def test_two_ranks_get_the_gradients_of_one_on_the_joined_batch(corpus_file, home):
    task = models.new_task(Run("smoke", corpus_file, QUIET), "nlm")
    batches = [np.arange(7), np.arange(1)]  # the second leaves one rank with nothing
    expected = torch.stack([flat_gradients(task, rows) for rows in batches])
    spawn(one_of_two, (home, task, batches), nprocs=2)
    for rank in range(2):
        torch.testing.assert_close(torch.from_numpy(np.load(home / f"{rank}.npy")), expected)


def test_torchrun_trains_what_one_process_would(corpus_file, home):
    changes = [*QUIET, "warm_start.steps=4", "nlm.steps=4"]
    alone = Run("smoke", corpus_file, changes)
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    command += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command += ["-m", "redraft", "train", "nlm", "--profile=smoke", "--name=two"]
    command += [f"--corpus={alone.corpus.folder}", *(f"--set={each}" for each in changes)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0 and done.stdout.count("nats a token") == 1, done.stderr
    (path,) = home.glob("runs/two/cache/*-nlm.safetensors")
    together, expected = models.load_model(path).curve, models.trained(alone, "nlm").curve
    columns = ["step", "tokens", "train", "valid"]
    np.testing.assert_allclose(together[columns], expected[columns], rtol=1e-4)


@pytest.mark.parametrize("name", ["nlm", "editor-kappa25", "svae"])
def test_a_step_of_the_papers_models_never_waits_for_the_device(corpus_file, name, monkeypatch):
    """A meta tensor has no values, so whatever would make the host wait for one raises."""
    monkeypatch.setattr(torch, "_sample_dirichlet", torch.empty_like)  # it has no meta kernel
    small = ["corpus.entities=false", "corpus.vectors=", "corpus.word_dim=8", "device=cpu"]
    task = models.new_task(Run("paper", corpus_file, small), name)
    task.model.to("meta")
    loss = gradients(task, next(task.batches(Schedule(1, 40), 0)), np.random.default_rng(0), 40)
    assert loss.nats.is_meta and all(w.grad is not None for w in task.model.parameters())


@pytest.mark.gpu
@needs_cuda
def test_cuda_gives_the_cpus_gradients(corpus_file):
    on_cpu = models.new_task(Run("smoke", corpus_file, QUIET), "nlm")
    on_gpu = copy.deepcopy(on_cpu)
    on_gpu.model.cuda()
    found, expected = (flat_gradients(task, np.arange(20)) for task in (on_gpu, on_cpu))
    torch.testing.assert_close(found, expected, atol=1e-2, rtol=1e-2)  # cuDNN may use TF32


@pytest.mark.gpu
@needs_cuda
@pytest.mark.parametrize("name", ["nlm", "editor-kappa25", "svae"])
def test_cuda_trains(corpus_file, name):
    task = models.new_task(Run("smoke", corpus_file, ["device=cuda"]), name)
    before = task.validate()
    assert fit(task, Schedule(40, 300, warmup_steps=2), seed=0)[-1]["valid"] < before - 0.3

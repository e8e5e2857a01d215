"""Interruptions, damage and a full disk, and the formats that earlier releases stored."""

import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import REFERENCE
from test_kit import write_notebook

from redraft.baselines.nlm import NLMTask, token_log_probs
from redraft.corpus.prepared import Corpus
from redraft.errors import UserError
from redraft.kit import models
from redraft.kit.cache import Cache
from redraft.kit.run import Run
from redraft.training.checkpoint import load_checkpoint, save_checkpoint
from redraft.training.loop import Schedule, fit

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")


def start(*arguments, **options):
    command = [sys.executable, "-m", "redraft", *map(str, arguments)]
    pipe = subprocess.PIPE
    # A background job ignores Ctrl-C, and so would its children.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    return subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, **options)


def wait_for(folder, pattern, process):
    while not list(folder.glob(pattern)):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)


def flip_a_late_byte(path):
    content = bytearray(path.read_bytes())
    content[-9] ^= 1
    path.write_bytes(content)


@posix_only
def test_a_killed_training_resumes_to_the_same_weights(home, corpus_file):
    changes = ["threads=1", "warm_start.steps=300"]
    whole = Run("smoke", corpus_file, changes, "whole")
    command = ["train", "warm-start", "--profile", "smoke", "--corpus", whole.corpus.folder]
    command += ["--name", "cut", "--set", changes[0], "--set", changes[1]]
    cache = home / "runs" / "cut" / "cache"

    killed = start(*command)
    wait_for(cache, "*.resume.safetensors", killed)
    killed.kill()
    killed.communicate()
    (resume,) = cache.glob("*.resume.safetensors")
    first_point = load_checkpoint(resume)[1]["curve"][0]

    both = [start(*command), start(*command)]  # and the two must not get in each other's way
    assert [(process.communicate(), process.returncode)[1] for process in both] == [0, 0]
    (finished,) = cache.glob("*.safetensors")
    resumed, expected = models.load_model(finished), models.trained(whole, "warm-start")
    assert resumed.record["curve"][0] == first_point  # its minutes show that it was not run again
    assert all(map(torch.equal, resumed.model.parameters(), expected.model.parameters()))
    assert not list(cache.glob(".partial-*"))


@posix_only
def test_ctrl_c_stops_a_run_and_its_kernel(home, corpus_file):
    cell = f"import os, time; open({str(home)!r} + f'/pid{{os.getpid()}}', 'w'); time.sleep(100)"
    write_notebook(home / "notebooks" / "11_insertion.ipynb", cell)
    write_notebook(home / "notebooks" / "12_insertion_deletion.ipynb", "pass")
    running = start("run", "--profile", "smoke")
    wait_for(home, "pid*", running)
    running.send_signal(signal.SIGINT)
    printed, said = running.communicate(timeout=60)
    assert running.returncode and "12_" not in printed
    assert "same command" in said and "Traceback" not in said and "memory" not in said
    with pytest.raises(ProcessLookupError):
        os.kill(int(next(home.glob("pid*")).name[3:]), 0)


@pytest.mark.parametrize(
    "pattern", ["*-corpus/train.txt", "*-neighbors-valid.npz", "*-nlm.safetensors"]
)
@pytest.mark.parametrize("damage", [flip_a_late_byte, lambda path: path.write_bytes(b"")])
def test_a_damaged_entry_is_made_again(corpus_file, capsys, pattern, damage):
    def results():
        run = Run("smoke", corpus_file, ["warm_start.steps=0", "nlm.steps=2"])
        scores = token_log_probs(models.trained(run, "nlm").model, run.corpus.train)
        return run, scores.tolist(), run.neighbors("valid").matches.tolist()

    run, *expected = results()
    damage(*run.cache.folder.glob(pattern))
    assert list(results()[1:]) == expected
    assert capsys.readouterr().err.count("is damaged, and is being made again") == 1


def test_a_damaged_checkpoint_starts_training_again(corpus_file, home, capsys):
    run, schedule = Run("smoke", corpus_file), Schedule(4, validate_every=2)
    expected = fit(models.entry(run, "nlm").new_task(run), schedule, 0, home / "c")
    flip_a_late_byte(home / "c")
    assert (
        fit(models.entry(run, "nlm").new_task(run), schedule, 0, home / "c")[-1]["valid"]
        == expected[-1]["valid"]
    )
    assert "training starts again" in capsys.readouterr().err


def test_an_entry_that_many_want_is_built_once(home):
    built = []

    def build(path):
        built.append(path)
        time.sleep(0.2)
        path.write_text("whole")

    with ThreadPoolExecutor(4) as pool:
        read = pool.map(lambda _: Cache(home).entry("x", 1, build).read_text(), range(4))
        assert list(read) == ["whole"] * 4 and len(built) == 1


@posix_only
def test_a_write_that_finds_no_room_leaves_the_last_checkpoint_whole(home):
    import resource

    save_checkpoint(home / "c", {"w": torch.ones(10)}, {"step": 1})
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError):
            save_checkpoint(home / "c", {"w": torch.zeros(10_000)}, {"step": 2})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert load_checkpoint(home / "c")[1]["step"] == 1 and os.listdir(home) == ["c"]


def test_a_stored_corpus_and_checkpoints_of_format_1_open(home):
    corpus = Corpus(REFERENCE / "corpus-1")
    assert len(corpus.train) == 36 and corpus.vectors.shape == (len(corpus.vocabulary), 4)
    valid = corpus.held_out("valid").sentences
    for kind in ("nlm", "editor"):
        model, record = models.load_model(REFERENCE / f"{kind}-1.safetensors", corpus.vocabulary)
        assert record["kind"] == kind
    nlm, record = models.load_model(REFERENCE / "nlm-1.safetensors")
    assert -token_log_probs(nlm, valid).mean() == pytest.approx(record["valid"], abs=1e-5)

    shutil.copy(REFERENCE / "resume-1.safetensors", home / "c")
    stored = load_checkpoint(home / "c")[1]["curve"]
    curve = fit(NLMTask(nlm, corpus.train, valid), Schedule(4, validate_every=2), 0, home / "c")
    assert curve[:1] == stored and np.isfinite(curve[1]["valid"])


def test_a_corpus_of_a_later_format_is_refused(home):
    shutil.copytree(REFERENCE / "corpus-1", home / "later")
    (home / "later" / "manifest.json").write_text('{"format_version": 2}')
    with pytest.raises(UserError, match="format 2.*newer Redraft"):
        Corpus(home / "later")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_loaded_checkpoint_does_not_keep_its_file_mapped(home):
    save_checkpoint(home / "c", {"w": torch.ones(10)}, {})
    tensors, _ = load_checkpoint(home / "c")
    assert tensors["w"].sum() == 10 and str(home / "c") not in Path("/proc/self/maps").read_text()

"""Every registered model keeps CUDA's rules about devices. No GPU takes part."""

import pytest
import torch
from conftest import REFERENCE
from simulated_cuda import DeviceError, is_marked, simulated_cuda

from redraft.kit import models
from redraft.kit.run import Run
from redraft.prototype import hints
from redraft.results.reports import evaluation

FEW_STEPS = [f"{group}.steps=2" for group in "warm_start nlm nlm_control editor svae".split()]
FEW_STEPS += ["reviser.steps=2", "insdel.curve_points=1", "device=cuda"]
FEW_STEPS += ["evaluation.valid_sentences=8", "evaluation.test_sentences=8"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("simulated")


@pytest.mark.parametrize(
    "name",
    [
        *(name for name in models.ENTRIES if "fasttext-" not in name),
        "insdel-shift",
        "insdel-shift-paper",
    ],
)
def test_a_model_trains_is_scored_and_writes(folder, name):
    with simulated_cuda() as rules:
        run = Run("smoke", REFERENCE / "corpus-1", FEW_STEPS, out=folder)
        loaded = models.trained(run, name)
        assert name in next(evaluation(run, name)) and rules.operations > 100
        assert all(map(is_marked, loaded.model.parameters()))
        model = models.entry(run, name).on_text(loaded)
        word, other = run.corpus.vocabulary.words[2:4]
        calls = {"sample": [2], "walk": [word, 1], "edit": [word, other], "translate": [["a b c"]]}
        assert all(getattr(model, m)(*given) for m, given in calls.items() if hasattr(model, m))
        if hasattr(model, "apply"):
            assert model.apply(torch.ones(run.settings.model.edit_dim), f"{word} {other}", top=2)


def test_a_mistake_planted_in_a_model_is_caught(home, monkeypatch):
    class Forgetful:
        """torch, but for an `arange` that is always on the CPU."""

        def __getattr__(self, name):
            return (lambda n, device: torch.arange(n)) if name == "arange" else getattr(torch, name)

    monkeypatch.setattr(hints, "torch", Forgetful())
    with simulated_cuda(), pytest.raises(DeviceError, match="two devices"):
        models.trained(Run("smoke", REFERENCE / "corpus-1", FEW_STEPS), "editor-kappa0")


@pytest.mark.parametrize(
    "mistake",
    [
        lambda x: x + torch.ones(3),
        lambda x: x[1:].numpy(),
        lambda x: torch.arange(3)[x.long()],
        lambda x: x.multinomial(1, generator=torch.Generator()),
        lambda x: x.pin_memory(),
        lambda x: torch.nn.Linear(3, 1)(x),
        lambda x: torch.nn.LSTM(3, 1)(x[None]),
    ],
)
def test_each_rule_is_enforced(mistake):
    with simulated_cuda():
        x = torch.ones(3, device="cuda")
        assert (x * torch.tensor(2.0))[torch.arange(2)].cpu().numpy().tolist() == [2, 2]
        with pytest.raises(DeviceError):
            mistake(x)

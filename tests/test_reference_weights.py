import pytest
import torch
from torch.nn import functional as F

from redraft.corpus.vocabulary import END, Vocabulary
from redraft.kit import models
from redraft.kit.paths import WEIGHTS
from redraft.kit.run import Run
from redraft.kit.settings import Settings
from redraft.prototype.model import sample_prior
from redraft.training.checkpoint import load_checkpoint
from redraft.training.loop import Schedule

EDITORS = ["editor-kappa0", "editor-kappa25", "editor-kappa100"]


def load(name):
    return models.load_model(WEIGHTS / f"{name}.safetensors")


@pytest.mark.parametrize("name", ["nlm", "nlm-control", *EDITORS, "svae"])
def test_they_are_what_the_laptop_profile_makes(name):
    tensors, record = load_checkpoint(WEIGHTS / f"{name}.safetensors")
    model, laptop = load(name).model, Run("laptop")
    assert {tensor.dtype for tensor in tensors.values()} == {torch.float16}
    assert Schedule(**record["schedule"]) == models.entry(laptop, name).schedule_of(laptop)
    if name != "nlm-control":
        assert record["warm_start_curve"][-1]["step"] == Settings().warm_start.steps
    assert record["vocabulary"] == load("nlm").record["vocabulary"]
    assert record["corpus"]["default_corpus"]
    if name in EDITORS:
        assert model.architecture == Settings().model
        assert model.noise == models.entry(laptop, name).recipe_of(laptop).noise


@pytest.mark.parametrize("name", ["editor-kappa0", "editor-kappa25"])
def test_the_nlm_trained_for_at_least_as_long_as_the_editors(name):
    assert load("nlm").curve.cpu_minutes.max() >= load(name).curve.cpu_minutes.max()


@torch.no_grad()
def test_the_kappa_100_editor_carries_an_edit_to_another_sentence():
    editor, record = load("editor-kappa100")
    vocabulary = Vocabulary(record["vocabulary"])
    old, new, prototype, target = (
        torch.tensor([[*vocabulary.encode(text.split()), END]])
        for text in ("i like dogs .", "i like cats .", "do you have dogs ?", "do you have cats ?")
    )
    f = editor.inverse_editor(old, new)
    z = torch.cat([F.normalize(f) * f.norm().clamp(max=9), sample_prior(20, f.shape[1])])
    decoded = editor.decode(editor.encode(prototype.expand(21, -1)), z, target.expand(21, -1))
    probabilities = decoded.log_prob.sum(1).exp()
    assert probabilities[0] > 0.1 > 10 * probabilities[1:].median()

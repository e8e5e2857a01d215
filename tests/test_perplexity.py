import runpy
import sys

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from scipy import optimize, stats

from redraft.experiments import perplexity
from redraft.experiments.perplexity import TABLE1, Row, Scores, compare, perplexity_table
from redraft.kit.run import Run


def two_sentences(memorized):
    """Of two tokens and of one."""
    with np.errstate(divide="ignore"):
        by_sentence = {"memorization": np.log(memorized)}
    by_token = {"nlm": np.log([0.5, 0.25, 0.125]), "kn5": np.log([0.1, 0.75, 0.125])}
    return Scores(np.array([2, 1]), np.arange(2), np.array(memorized) > 0, by_token, by_sentence)


def test_mixing_by_token_and_by_sentence_worked_by_hand():
    scores = two_sentences([0, 1])
    by_token = scores.log_probs(Row("nlm", "kn5", "token"), 0.5)
    by_sentence = scores.log_probs(Row("nlm", "kn5", "sentence"), 0.5)
    assert np.exp(by_token) == pytest.approx([0.3 * 0.5, 0.125])
    assert np.exp(by_sentence) == pytest.approx([(0.125 + 0.075) / 2, 0.125])


def test_the_weight_is_tuned_on_validation_and_not_on_test():
    rows = {label: TABLE1[label] for label in ("NLM", "NLM+Memorization")}
    table = perplexity_table(two_sentences([0, 1]), two_sentences([0, 0.125]), rows, 50)
    nlm, mixed = table.to_dict("records")
    assert nlm["perplexity"] == pytest.approx(4)
    assert nlm["perplexity_unseen"] == pytest.approx(8**0.5)
    # log(w) + log(1 - 7 w / 8) peaks at w = 4 / 7. On test the best weight would be 1.
    assert mixed["p_null"] == pytest.approx(4 / 7, abs=1e-4)
    assert mixed["perplexity"] == pytest.approx((4 / 7 / 64) ** (-1 / 3), rel=1e-4)
    assert mixed["perplexity_p0.1"] == pytest.approx((0.1 / 64) ** (-1 / 3))


def test_the_interval_resamples_documents_as_scipy_does():
    rng = np.random.default_rng(0)
    gain, tokens = rng.normal(0.5, 1, 200), rng.integers(2, 20, 200)
    theirs = stats.bootstrap(
        (gain, tokens),
        lambda g, t: np.exp(-g.sum() / t.sum()),
        paired=True,
        method="percentile",
        rng=rng,
    ).confidence_interval
    # Ten copies of each sentence within its document are no more evidence than one.
    scores = Scores(tokens.repeat(10), np.arange(200).repeat(10), None, {}, {})
    ours = scores.ratio_interval(gain.repeat(10) - 7, np.full(2000, -7.0), 4000)
    assert ours == pytest.approx(tuple(theirs), abs=0.001)


@pytest.fixture
def variants(redraft, corpus_file):
    def evaluated(distance):
        settings = [f"neighbors.max_distance={distance}", "evaluation.test_sentences=6"]
        settings += ["evaluation.valid_sentences=12", "editor.steps=20"]
        flags = ["--profile", "smoke", "--corpus", corpus_file]
        flags += [word for each in settings for word in ("--set", each)]
        assert redraft("evaluate", "editor-variants", *flags) == 0
        run = Run("smoke", corpus_file, settings)
        return run, pd.read_csv(run.figures / "editor_variants.csv", index_col="model")

    return evaluated


def test_the_variants_share_one_editor_and_start_from_table_1(variants, capsys):
    run, table = variants(0.5)
    assert "over NLM+KN5" in capsys.readouterr().out
    assert len(list(run.cache.folder.glob("*editor-*.safetensors"))) == 1
    rows = {name: TABLE1[name] for name in table.index[:3]}
    assert list(table.perplexity[:3]) == pytest.approx(list(compare(run, rows).perplexity), 1e-4)
    assert list(table.max_distance[2:]) == [0.5, 0.6, 0.5, 0.6]
    assert table.mean_neighbors.iloc[3] > table.mean_neighbors.iloc[2]


def test_the_widest_neighbourhood_sums_over_every_prototype_that_shares_a_word(variants):
    run, table = variants(0.95)
    targets, prototypes = run.held_out["test"].sentences, run.corpus.prototypes.sentences
    sharing = [sum(bool({*target} & {*each}) for each in prototypes) for target in targets]
    assert table.max_distance.iloc[-1] == 1
    assert table.mean_neighbors.iloc[-1] == pytest.approx(np.mean(sharing), abs=1e-3)


@pytest.fixture
def mix_runs(monkeypatch):
    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["mix_runs.py", *arguments])
        runpy.run_path(str(ROOT / "scripts" / "mix_runs.py"), run_name="__main__")

    return call


@pytest.fixture
def named_run(redraft, corpus_file):
    def make(name, *settings):
        flags = ["--profile", "smoke", "--corpus", corpus_file, "--name", name]
        flags += [word for each in settings for word in ("--set", each)]
        assert redraft("train", "nlm", *flags) == 0
        return Run(name=name)

    return make


def test_one_runs_nlm_is_mixed_with_the_models_of_another(named_run, mix_runs):
    # The other run is the stronger, or its models would get no weight and go unchecked.
    narrow, wide = named_run("narrow", "model.hidden=12", "seed=1"), named_run("wide")
    mix_runs("narrow", "wide")
    table = pd.read_csv(narrow.figures / "mixed_runs.csv", index_col="model")

    def mixture(score, other):
        def loss(weight, split):
            own = perplexity.scores(narrow, split, ["nlm"])
            borrowed = perplexity.scores(wide, split, ["nlm", "editor-kappa0"])
            both = np.exp(np.array([score(own, "nlm"), score(borrowed, other)], float))
            return -np.log([weight, 1 - weight] @ both).sum() / own.token_counts.sum()

        weight = optimize.minimize_scalar(loss, bounds=(0, 1), args=("valid",)).x
        return np.exp([loss(weight, "test"), loss(0.1, "test")])

    editor = table.loc["NeuralEditor(kappa=0) of the other run"]
    tuned, fixed = mixture(Scores.of, "editor-kappa0/importance")
    assert editor["perplexity"] == pytest.approx(tuned, 1e-3)
    assert editor["perplexity_p0.1"] == pytest.approx(fixed, 1e-4)
    control, _ = mixture(lambda scores, name: scores.by_token[name], "nlm")
    assert table.perplexity["NLM+NLM"] == pytest.approx(control, 1e-3)
    assert control < 0.99 * table.perplexity["NLM"]
    assert editor.ratio_to_nlm_nlm == pytest.approx(tuned / control, 1e-3)
    assert set(table.other_run) == {wide.flags()}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (["editor.steps=3"], "have the same NLM"),
        (["seed=1", "evaluation.test_sentences=5"], "do not score the same sentences"),
    ],
)
def test_runs_that_give_no_fair_mixture_are_refused(named_run, mix_runs, settings, cause):
    named_run("first"), named_run("second", *settings)
    with pytest.raises(SystemExit, match=f"first and second {cause}"):
        mix_runs("first", "second")


@pytest.mark.parametrize("name", ["lesson", "mistyped"])
def test_the_reference_weights_are_not_mixed(mix_runs, name):
    with pytest.raises(SystemExit, match=f"{name} is no run that trains its models"):
        mix_runs(name, name)

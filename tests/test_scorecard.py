"""Each verdict must follow its result file, both ways."""

import json
import shutil

import pandas as pd
import pytest
from conftest import ROOT

from redraft.kit.run import Run
from redraft.results.criteria import ALIGNMENT, EDITOR, EDITOR_25, FAILS, HOLDS, Results
from redraft.results.ratings import PEOPLE
from redraft.results.scorecard import (
    claims,
    scorecard,
    scorecard_of,
)

YES, HALF, NO, UNTESTED = "reproduced", "same direction", "not reproduced", "not tested"
LAPTOP = ROOT / "figures" / "laptop"


def copy_of_laptop(folder, corpus="chat", benchmark="none"):
    shutil.copytree(LAPTOP, folder, ignore=shutil.ignore_patterns("*.png"))
    return Results(folder, corpus, "laptop", "--profile laptop", benchmark)


def add_agreement(folder, study, ratings):
    row = {"raters": 2, "ratings": ratings, "alpha": 0.5, "of_this_run": True}
    pd.DataFrame([row]).to_csv(folder / f"agreement_{study}.csv")


def row(card, words):
    (found,) = card[card.claim.str.contains(words, regex=False)].itertuples()
    return found


NLM, TOP10 = "rival == 'NLM'", "method == 'edit top-10'"
PAPER_CAESAR = "recipe == 'paper' and task == 'caesar-characters'"
CHANGES = [
    ("have a neighbour", "coverage", "covered > 0", {"covered": 0.6}, YES),
    ("have a neighbour", "coverage", "covered > 0", {"covered": 0.59}, NO),
    ("wide margin", "editor_against_rivals", NLM, {"ratio": 0.76, "high": 0.8}, YES),
    ("wide margin", "editor_against_rivals", NLM, {"ratio": 0.77, "high": 0.8}, HALF),
    ("wide margin", "editor_against_rivals", NLM, {"ratio": 0.9, "high": 1.01}, NO),
    ("wide margin", "editor_against_rivals", NLM, {"ratio": 0.91, "high": 0.92}, HALF),
    (
        "wide margin",
        "editor_against_rivals",
        NLM,
        {"ratio": 0.912, "high": 0.92},
        NO,
    ),  # 0.69 ** 0.25
    ("memorization", "editor_against_rivals", "high > 0", {"ratio": 0.6, "high": 0.99}, YES),
    ("memorization", "editor_against_rivals", "high > 0", {"ratio": 0.8, "high": 0.99}, HALF),
    ("memorization", "editor_against_rivals", "high > 0", {"ratio": 0.99, "high": 0.995}, NO),
    ("memorization", "editor_against_rivals", "high > 0", {"ratio": 0.6, "high": 1.01}, NO),
    ("NLM + KN5", "editor_against_rivals", "rival == 'NLM+KN5'", {"high": 0.99}, YES),
    ("NLM + KN5", "editor_against_rivals", "rival == 'NLM+KN5'", {"high": 1.01}, NO),
    ("costs little", "guu_table1", "perplexity > 0", {"perplexity": 9.0}, UNTESTED),
    ("costs little", "guu_table1", "model == 'NLM'", {"perplexity": 50.0}, YES),
    ("costs little", "guu_table1", f"model == '{EDITOR}'", {"perplexity": 42.0}, NO),
    ("costs little", "guu_table1", f"model in ('NLM', '{EDITOR_25}')", {"perplexity": 44.5}, NO),
    ("close prototypes", "guu_figure3", "nearest < 0.1", {EDITOR: 0.0}, YES),
    ("close prototypes", "guu_figure3", "nearest > 0.4", {EDITOR: 0.0}, NO),
    ("smoothing", "guu_table1", "perplexity > 0", {"perplexity_p0.1": 1.0}, YES),
    ("smoothing", "guu_table1", "perplexity > 0", {"perplexity_p0.1": 999.0}, NO),
    ("diversity", "guu_figure4", f"system == '{EDITOR_25}'", {"entropy": 5.0}, YES),
    ("diversity", "guu_figure4", "entropy > 0", {"entropy": 5.0}, NO),
    ("Rewrite", "guu_table3", "edit == 'identity'", {"loss": 0.0}, YES),
    ("Rewrite", "guu_table3", "edit == 'passive to active'", {"loss": 5.0}, NO),
    ("Rewrite", "guu_table3", "edit == 'passive to active'", {"loss": float("nan")}, UNTESTED),
    ("Steering", "steering", "both_arrive >= 0", {"lead": 0.2, "standard_error": 0.1}, YES),
    ("Steering", "steering", "target == 'a rare word'", {"lead": 0.1, "standard_error": 0.1}, NO),
    ("solve analogies", "guu_table6", TOP10, {"accuracy": 0.46}, YES),
    ("solve analogies", "guu_table6", TOP10, {"accuracy": 0.44}, HALF),
    ("solve analogies", "guu_table6", "n > 0", {"accuracy": 0.5}, NO),
    ("across pairs", "guu_table6", TOP10, {"cross_pair_accuracy": 0.21}, HALF),
    ("across pairs", "guu_table6", TOP10, {"cross_pair_accuracy": 0.20}, NO),
    ("across pairs", "guu_table6", TOP10, {"cross_pair_accuracy": 0.46}, YES),
    (
        "as highly",
        "guu_figure4",
        "entropy > 0",
        {"grammaticality": 1.0, "plausibility": 1.0},
        UNTESTED,
    ),
    (
        "as highly",
        "guu_figure4",
        "entropy > 0",
        {"grammaticality": 2.0, "plausibility": 2.0, "source": PEOPLE},
        YES,
    ),
    ("as highly", "guu_figure4", "system == 'NLM'", {"grammaticality": 3.0, "source": PEOPLE}, NO),
    ("smoothest", "guu_figure5", f"system == '{EDITOR_25}'", {"share": 1.0, "source": PEOPLE}, YES),
    ("smoothest", "guu_figure5", f"system == '{EDITOR_25}'", {"share": 0.0, "source": PEOPLE}, NO),
    ("Caesar", "deletion_gain", PAPER_CAESAR, {"gain": 2.0, "spread": 1.0}, YES),
    ("Caesar", "deletion_gain", PAPER_CAESAR, {"gain": 1.5, "spread": 1.0}, HALF),
    ("Caesar", "deletion_gain", PAPER_CAESAR, {"gain": 3.0, "spread": float("nan")}, UNTESTED),
    (
        "shift task",
        "deletion_gain",
        "task == 'shift-characters'",
        {"gain": 10.0, "spread": 1.0},
        YES,
    ),
    (
        "shift task",
        "deletion_gain",
        "task == 'shift-characters'",
        {"gain": 9.9, "spread": 1.0},
        HALF,
    ),
    ("Adversarial", "p_adv_sweep", "p_adv > 0", {"bleu": 0.0}, YES),
    ("wide margin", "guu_table1", "model == 'NLM'", {"perplexity": 99.0}, UNTESTED),
    ("diversity", "guu_table1", "model == 'NLM'", {"perplexity": 99.0}, UNTESTED),
    ("log₂", "decoding_steps", "steps > 0", {"steps": 1}, UNTESTED),
    ("log₂", "decoding_steps", "steps > 0", {"steps": 7, "length": 16}, YES),
    ("log₂", "decoding_steps", "steps > 0", {"steps": 7, "length": 15}, NO),
]


@pytest.mark.parametrize(("claim", "stem", "where", "values", "expected"), CHANGES)
def test_a_verdict_follows_its_file(home, claim, stem, where, values, expected):
    results = copy_of_laptop(home / "own")
    table = results(stem)
    table.loc[table.eval(where), list(values)] = list(values.values())
    table.to_csv(results.folder / f"{stem}.csv", index=False)
    if values.get("source") == PEOPLE:
        add_agreement(results.folder, "quality" if stem == "guu_figure4" else "smoothness", 100)
    wanted = [each for each in claims() if claim in each.claim]
    assert row(scorecard(wanted, results, []), claim).verdict == expected


def verdict_with(home, claim, **tables):
    results = copy_of_laptop(home / "own")
    for stem, table in tables.items():
        pd.DataFrame(table).to_csv(results.folder / f"{stem}.csv", index=False)
    return row(
        scorecard([each for each in claims() if claim in each.claim], results, []), claim
    ).verdict


def deleter(task, auc):
    return {"task": task, "recipe": "paper", "steps": [1, 2], "auc": [0.5, auc]}


@pytest.mark.parametrize(
    "gains, auc, expected",
    [
        ([1, 1.1, 1.2], 0.95, NO),  # far inside the spread of the BLEU itself
        ([1, -1, 0.5], 0.95, YES),
        ([1, -1, 0.5], 0.7, UNTESTED),
        ([1, 1.1], 0.95, UNTESTED),
    ],
)
def test_forced_mistakes_are_judged_by_paired_differences(home, gains, auc, expected):
    sweep = [
        {"task": "caesar", "recipe": "paper", "model": model, "seed": seed, "p_adv": p_adv}
        | {"bleu": 50 + 10 * seed - 9 * p_adv + added * (p_adv > 0)}  # the inserters differ too
        for seed, gain in enumerate(gains)
        for p_adv in (0, 0.3)
        for model, added in (("insertion", 0), ("insertion-deletion", gain))
    ]
    tables = {"p_adv_sweep": sweep, "deleter_quality": deleter("caesar", auc)}
    assert verdict_with(home, "Adversarial", **tables) == expected


@pytest.mark.parametrize(
    "task, bleu, gain, auc, expected",
    [
        ("shift", 70, 5.4, 1, HALF),  # the paper gains 21.34
        ("shift", 70, 5.3, 1, NO),
        ("shift", 95, 0, 1, UNTESTED),
        ("caesar", 30, 0.4, 0.9, NO),
        ("caesar", 30, 0.4, 0.89, UNTESTED),
    ],
)
def test_with_room_to_gain_and_a_deleter_a_claim_can_fail(home, task, bleu, gain, auc, expected):
    labels = {"task": f"{task}-characters", "recipe": "paper", "model": "insertion"}
    stem, claim = ("ruis_table2", "shift task") if task == "shift" else ("ruis_table3", "Caesar")
    tables = {
        stem: [labels | {"tokens": "characters", "bleu": bleu, "steps": 2}],
        "deleter_quality": deleter(labels["task"], auc),
        "deletion_gain": [labels | {"gain": gain, "spread": 0.1}],
    }
    assert verdict_with(home, claim, **tables) == expected


@pytest.mark.parametrize(
    "ours, offsets, expected", [(0.45, 0.3, HOLDS), (0.44, 0.3, FAILS), (0.6, 0.55, FAILS)]
)
def test_the_relational_editor_must_beat_the_best_offsets(home, ours, offsets, expected):
    systems = ["editor-relational", "a offsets", "b offsets", "editor-fasttext"]
    table = {"system": systems, "cross_pair_accuracy": [ours, 0.1, offsets, 0], "cross_pair_n": 200}
    assert verdict_with(home, "relational", analogy_systems=table) == expected


def test_a_lead_in_small_categories_alone_is_not_enough(home):
    table = {
        "system": ["editor-relational"] * 2 + ["offsets"] * 2,
        "cross_pair_accuracy": [0.5, 0.9, 0.55, 0.1],
        "cross_pair_n": [380, 20] * 2,
    }
    results = copy_of_laptop(home / "own")
    pd.DataFrame(table).to_csv(results.folder / "analogy_systems.csv")
    found = row(scorecard([c for c in claims() if c.section == "ours"], results, []), "relational")
    assert (
        found.verdict == FAILS and "52.0% ± 4.8 of the questions, and 70.0% ± 7.0" in found.remark
    )


@pytest.mark.parametrize("high, expected", [(0.999, HOLDS), (1.001, FAILS)])
def test_the_alignment_editor_must_lead_every_rival_in_every_seed(home, high, expected):
    table = {"model": ALIGNMENT, "ratio_to_nlm": [0.9, 0.9], "ratio_to_nlm_high": 0.91}
    table |= {"ratio_to_gated": 0.98, "ratio_to_gated_high": [0.99, high]}
    assert verdict_with(home, "alignment", guu_table1_seeds=table) == expected


@pytest.mark.parametrize(
    "gains, expected", [([2, 2.1, 2.2], YES), ([-3, 3, 6], NO), ([20], UNTESTED)]
)
def test_the_adversarial_trial_needs_several_seeds(home, gains, expected):
    table = {"steps": 5, "bleu": 90, "gain": [float("nan"), *gains]}
    assert verdict_with(home, "With forced", deleter_adversarial=table) == expected


@pytest.mark.parametrize(
    "model, column, value, expected",
    [
        (EDITOR, "ratio_to_nlm_kn5_high", 0.999, YES),
        (EDITOR, "ratio_to_nlm_kn5_high", 1.001, NO),
        (EDITOR, "ratio_to_nlm_memorization_high", 1.001, NO),
        (EDITOR, "ratio_to_nlm_nlm_high", 1.001, YES),  # our own control only stands beside it
        (EDITOR, "ratio_to_nlm_kn5_high", float("nan"), UNTESTED),
        ("NLM+KN5", "ratio_to_nlm_high", 1.001, NO),
        ("KN5", "ratio_to_nlm_low", 0.999, NO),
    ],
)
def test_every_step_of_the_order_must_hold(home, model, column, value, expected):
    table = pd.read_csv(LAPTOP / "guu_table1.csv", index_col="model")
    table[["ratio_to_nlm_kn5_high", "ratio_to_nlm_nlm_high"]] = 0.99
    table.loc[model, column] = value
    assert verdict_with(home, "order", guu_table1=table.reset_index()) == expected


def test_a_stored_claim_has_a_short_command_and_ours_reproduce_nothing():
    card = scorecard_of(Run("lesson"))
    assert row(card, "relational").command == "redraft run --name analogies"
    assert row(card, "wide margin").command == "redraft run 07 --name yelp --corpus FILE"
    assert set(card.verdict[card.section == "ours"]) <= {HOLDS, FAILS}
    assert (
        not scorecard_of(Run("lesson"), committed=[]).remark.str.contains("did not measure").any()
    )


def test_people_can_find_neighbours_unlike(home):
    sheets = [{"raters": 2, "ratings": 100, "alpha": 0.5, "of_this_run": True}]
    shares = [{"quantity": "pairs rated roughly equivalent", "ours": 0.74}]
    assert (
        verdict_with(home, "neighbours", agreement_neighbors=sheets, neighbor_ratings=shares) == NO
    )


def test_every_claim_is_seen_to_fail_and_has_one_plain_sentence():
    failing = {words for words, *_, expected in CHANGES if expected == NO}
    failing |= {"Adversarial", "shift task", "find neighbours", "relational"}
    failing |= {"With forced", "order", "Caesar", "alignment"}
    for each in scorecard_of(Run("lesson")).itertuples():
        assert each.verdict == NO or any(words in each.claim for words in failing), each.claim
        assert each.remark.endswith(".") and ". " not in each.remark and "nan" not in each.remark


def test_a_claim_is_judged_on_its_own_corpus_where_that_has_results(home):
    own, yelp = copy_of_laptop(home / "own"), copy_of_laptop(home / "y", "Yelp-JSON.zip", "yelp")
    (yelp.folder / "steering.csv").unlink()
    card = scorecard(claims(), own, [yelp])
    assert (
        row(card, "wide margin").corpus == "Yelp-JSON.zip"
        and row(card, "Steering").corpus == "chat"
    )
    assert row(card, "Billion").verdict == UNTESTED
    news = copy_of_laptop(home / "n", "news.en-00001-of-00100", "billion-word")
    assert row(scorecard(claims(), own, [news]), "Billion").verdict == NO
    assert set(scorecard(claims(), Results(home, "chat", "", ""), []).verdict) == {UNTESTED}


@pytest.mark.parametrize("declared", [None, "when it ran", "afterwards"])
def test_only_a_declared_corpus_counts_as_the_papers(home, declared):
    (home / "billionaires.csv").touch()
    run = Run("laptop", home / "billionaires.csv")
    copy_of_laptop(run.figures)
    record = json.loads((run.figures / "run.json").read_bytes())
    record["corpus"]["source"] = "billionaires.csv"
    if declared == "when it ran":
        record["settings"]["benchmark"] = "billion-word"
    (run.figures / "run.json").write_text(json.dumps(record | {"flags": str(run.flags)}))
    run = Run("laptop", run.source, ["benchmark=billion-word"] * (declared == "afterwards"))
    card = scorecard_of(run)
    assert (row(card, "Billion").corpus == "billionaires.csv") == bool(declared)
    assert row(card, "wide margin").corpus.startswith("yelp")


@pytest.mark.parametrize(("ratings", "expected"), [(99, UNTESTED), (100, YES)])
def test_a_classs_ratings_reach_the_scorecard(ratings, expected):
    run = Run("lesson")
    run.figures.mkdir(parents=True)
    add_agreement(run.figures, "neighbors", ratings)
    shares = pd.DataFrame([{"quantity": "pairs rated roughly equivalent", "ours": 0.8}])
    shares.to_csv(run.figures / "neighbor_ratings.csv")
    found = row(scorecard_of(run), "find neighbours")
    assert (found.verdict, found.profile) == (expected, "lesson")


def test_the_scorecard_credits_the_run_that_made_the_files(redraft, home):
    copy_of_laptop(home / "figures" / "mine")
    assert redraft("run", "14", "--name", "mine") == 0
    card = pd.read_csv(home / "figures/mine/scorecard.csv").dropna(subset="profile")
    at_papers_length = card.files.str.startswith("caesar-200k/")
    assert set(card.profile[~at_papers_length]) == {"laptop"}
    assert set(card.profile[at_papers_length]) == {"paper"}
    assert json.loads((home / "figures/mine/run.json").read_bytes())["profile"] == "laptop"


def test_the_committed_scorecard_is_current():
    card = scorecard_of(Run("lesson"))
    stored = pd.read_csv(LAPTOP / "scorecard.csv")
    assert list(stored.verdict) == list(card.verdict)
    assert list(stored.ours) == pytest.approx(list(card.ours), nan_ok=True, rel=1e-4)


def test_a_runs_own_verdicts_stay_in_reach():
    card, own = scorecard_of(Run("lesson")), scorecard_of(Run("lesson"), committed=[])
    assert row(card, "wide margin").corpus.startswith("yelp")
    assert row(card, "Billion").corpus.startswith("billion")
    assert row(own, "wide margin").corpus.startswith("chitchat")
    assert row(own, "Billion").verdict == UNTESTED

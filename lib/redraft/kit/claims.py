"""The list of claims, with the papers' values, and the results that a run judges them on."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from redraft.corpus.prepare import DEFAULT_CORPUS
from redraft.kit.paths import PAPER_NUMBERS, course_file
from redraft.kit.run import Run
from redraft.report import scorecard as judges
from redraft.report.papers import paper_values
from redraft.report.scorecard import BILLION_WORD, EDITOR, EDITOR_25, LETTERS, Claim, Results

COMMITTED_RUNS = ("yelp", "billion-word")


def claims() -> list[Claim]:
    def theirs(source: str, corpus: str = "Yelp", paper: str = "guu2018") -> pd.Series:
        return paper_values(PAPER_NUMBERS, source, corpus, paper)

    yelp, news = theirs("Table 1"), theirs("Table 1", "BillionWord")
    top10 = theirs("Table 6").filter(like="edit top-10").mean()
    shift = theirs("Table 2", "shift", "ruis2020").diff().iloc[-1]
    caesar = theirs("Table 3", "caesar", "ruis2020").diff().iloc[-1]
    ratio, accuracy, unstated = "ratio of perplexities", "mean top-10 accuracy", np.nan
    analogy_rule = "at least 0.45, and three times sampling"
    # fmt: off
    return [
        Claim("Most test sentences have a neighbour", "share", theirs("Section 2")["coverage"],
              "at least 0.6", "02", judges.coverage),
        Claim("The editor beats the NLM by a wide margin", ratio, yelp[EDITOR] / yelp["NLM"],
              "at most 0.76", "07", judges.beats_nlm(0.76)),
        Claim("The editor beats the NLM on One Billion Word", ratio, news[EDITOR] / news["NLM"],
              "at most 0.92", "07", judges.beats_nlm(0.92), BILLION_WORD),
        Claim("The editor beats KN5, and NLM + memorization", "ratio to the latter",
              yelp[EDITOR] / yelp["NLM+Memorization"],
              "both intervals under 1", "07", judges.beats_kn5_and_memorization),
        Claim("The editor beats NLM + KN5", ratio, yelp[EDITOR] / yelp["NLM+KN5"],
              "interval under 1", "07", judges.beats_ensemble),
        Claim("κ = 25 costs little", ratio, yelp[EDITOR_25] / yelp[EDITOR],
              "within 5%", "07", judges.kappa_costs_little),
        Claim("The gain comes from close prototypes", "slope of the gain in nats on distance",
              unstated, "falls with the distance", "07", judges.gain_falls_with_distance),
        Claim("A little smoothing is enough", "ratio to the NLM at p∅ = 0.1",
              yelp[EDITOR] / yelp["NLM"], "under 1", "07", judges.little_smoothing),
        Claim("Low temperature keeps diversity", "share of entropy kept at 0.1", unstated,
              "at least 0.9, and the NLM less", "08", judges.keeps_diversity),
        Claim("Rewrite rules are likely edits", "loss of the least likely rule",
              theirs("Table 3")["passive to active"],
              "identity < every rule < shuffled < random", "08", judges.rules_are_likely),
        Claim("Steering beats the SVAE", "least lead in similarity", unstated,
              "more similar at equal success, on all three targets", "09",
              judges.steering_beats_svae),
        Claim("Edit vectors solve analogies", accuracy, top10,
              analogy_rule, "10", judges.solves_analogies("")),
        Claim("They do so across pairs of words too", accuracy, top10,
              analogy_rule, "10", judges.solves_analogies("cross_pair_")),
        Claim("People find neighbours equivalent", "share rated roughly equivalent or better",
              theirs("Section 3.1")["pairs rated roughly equivalent"],
              "at least 0.75", "09", judges.neighbors_are_equivalent, study="neighbors"),
        Claim("People rate the editor as highly as the best NLM", "lead in mean rating", unstated,
              "at least −0.1 on both scales", "08", judges.quality_on_par, study="quality"),
        Claim("People find the editor's steps smoothest", "lead in the share of close steps",
              unstated, "above both baselines", "09", judges.steps_are_smooth, study="smoothness"),
        Claim("Deletion helps on the shift task", "gain in BLEU", shift,
              "at least 10, beyond the spread", "12", judges.deletion_helps("shift", 10), LETTERS),
        Claim("Deletion helps on Caesar's cipher", "gain in BLEU", caesar,
              "at least 2, beyond the spread", "12", judges.deletion_helps("caesar", 2), LETTERS),
        Claim("Adversarial deletion does not help", "gain in BLEU", unstated,
              "no gain beyond the spread", "12", judges.adversarial_does_not_help, LETTERS),
        Claim("Decoding takes about log₂ n steps", "mean steps over ⌊log₂ n⌋", unstated,
              "at most 3", "11", judges.logarithmic_steps, LETTERS),
    ]
    # fmt: on


def _recorded(folder: Path) -> Results:
    record = json.loads((folder / "run.json").read_bytes())
    corpus, flags = record["corpus"] or {}, f"--profile {record['profile']}"
    source = corpus.get("source", DEFAULT_CORPUS)
    return Results(folder, source, record["profile"], record.get("flags", flags))


def committed_results(name: str) -> Results:
    """The files that come with the course: `laptop`, `yelp` or `billion-word`."""
    return _recorded(course_file(f"figures/{name}"))


def results_of(run: Run) -> Results:
    if (run.figures / "run.json").exists():
        return _recorded(run.figures)
    # Notebooks run in Jupyter leave no record.
    source = run.corpus.manifest["source"] if run.source else DEFAULT_CORPUS
    return Results(run.figures, source, run.profile, run.flags())


def scorecard_of(run: Run, committed: Sequence[str] = COMMITTED_RUNS) -> pd.DataFrame:
    """`lesson` trains nothing and scores a sample, so only its ratings count."""
    present = [name for name in committed if course_file(f"figures/{name}/run.json").exists()]
    own, others = results_of(run), list(map(committed_results, present))
    if run.settings.reference_weights:
        own, others = committed_results("laptop"), [own, *others]
    return judges.scorecard(claims(), own, others)

"""Table 1 and the tables around it: each model's log-probabilities, and their mixtures."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from redraft._axes import Bool, Float, Int
from redraft.baselines import kneser_ney, memorization, nlm
from redraft.baselines.mixture import mix, tune_weight
from redraft.corpus.sentences import Sentences
from redraft.errors import UserError
from redraft.kit import models
from redraft.kit.entries import EditorEntry
from redraft.kit.paths import PAPER_NUMBERS
from redraft.kit.results import paper_values, save_table
from redraft.kit.run import Run
from redraft.kit.store import Entry
from redraft.prototype.likelihood import PairScores, estimate, score_pairs
from redraft.prototype.model import Editor

SPLITS = ("valid", "test")
PAPER_P_NULL = 0.1


class Row(NamedTuple):
    """A model, or a mixture of `base` and `other`. Mixing by token is the stronger kind."""

    base: str
    other: str | None = None
    mixing: str | None = None


def editor_rows() -> dict[str, str]:
    """The names of Table 1's editors, by their labels."""
    entries = models.ENTRIES.values()
    return {e.label: e.name for e in entries if e.table1 and isinstance(e, EditorEntry)}


def _row(entry: Entry) -> Row:
    is_editor = isinstance(entry, EditorEntry)
    return Row("nlm", f"{entry.name}/importance", "sentence") if is_editor else Row(entry.name)


EDITOR_ROWS = {"NeuralEditor(kappa=0)": "editor-kappa0", "NeuralEditor(kappa=25)": "editor-kappa25"}
TABLE1 = {
    "KN5": Row("kn5"),
    "KN5+Memorization": Row("kn5", "memorization", "sentence"),
    "NLM": Row("nlm"),
    "NLM+Memorization": Row("nlm", "memorization", "sentence"),
    "NLM+KN5": Row("nlm", "kn5", "token"),
    **{label: _row(models.ENTRIES[name]) for label, name in EDITOR_ROWS.items()},
    "NLM+NLM": Row("nlm", "nlm-control", "token"),
}


def table1_rows() -> dict[str, Row]:
    """The paper's rows and our control, and then a row for each other model that asks for one."""
    return TABLE1 | {e.label: _row(e) for e in models.ENTRIES.values() if e.table1 and e.label}


@dataclass(frozen=True, eq=False)
class Scores:
    """What the models made of one split. Editors appear as `name/estimate`."""

    token_counts: Int[np.ndarray, " sentence"]
    documents: Int[np.ndarray, " sentence"]
    seen: Bool[np.ndarray, " sentence"]  # True if it occurs in training
    by_token: dict[str, Float[np.ndarray, " token"]]
    by_sentence: dict[str, Float[np.ndarray, " sentence"]]

    @cached_property
    def _starts(self) -> Int[np.ndarray, " sentence"]:
        return np.cumsum(self.token_counts) - self.token_counts

    def of(self, model: str) -> Float[np.ndarray, " sentence"]:
        if model in self.by_sentence:
            return self.by_sentence[model]
        return np.add.reduceat(self.by_token[model], self._starts)

    def components(self, row: Row) -> list[np.ndarray]:
        get = self.by_token.__getitem__ if row.mixing == "token" else self.of
        return [get(name) for name in (row.base, row.other) if name]

    def log_probs(self, row: Row, weight: float) -> Float[np.ndarray, " sentence"]:
        if row.other is None:
            return self.of(row.base)
        base, other = self.components(row)
        mixed = mix(base, other, weight)
        return np.add.reduceat(mixed, self._starts) if row.mixing == "token" else mixed

    def perplexity(
        self, log_probs: Float[np.ndarray, " sentence"], where: np.ndarray | slice = slice(None)
    ) -> float:
        tokens = self.token_counts[where].sum()
        return float(np.exp(-log_probs[where].sum() / tokens)) if tokens else np.nan

    def ratio_interval(
        self,
        log_probs: Float[np.ndarray, " sentence"],
        reference: Float[np.ndarray, " sentence"],
        draws: int,
        where: np.ndarray | slice = slice(None),
    ) -> tuple[float, float]:
        """A paired 95% bootstrap interval for the ratio of two perplexities.

        Whole documents are resampled, since the sentences of one are not independent.
        """
        _, document = np.unique(self.documents[where], return_inverse=True)
        gain = np.bincount(document, (log_probs - reference)[where])
        tokens = np.bincount(document, self.token_counts[where])
        if len(gain) < 2:
            return np.nan, np.nan
        rng = np.random.RandomState(0)
        picks = (rng.randint(len(gain), size=len(gain)) for _ in range(draws))
        ratios = [np.exp(-gain[pick].sum() / tokens[pick].sum()) for pick in picks]
        low, high = np.quantile(ratios, [0.025, 0.975])
        return float(low), float(high)


def tuned(valid: Scores, test: Scores, row: Row) -> tuple[float, Float[np.ndarray, " sentence"]]:
    """The weight on the base model, chosen on validation, and the test scores that it gives."""
    weight = tune_weight(*valid.components(row)) if row.other else np.nan
    return weight, test.log_probs(row, weight)


def perplexity_table(valid: Scores, test: Scores, rows: dict[str, Row], draws: int) -> pd.DataFrame:
    """docs/results.md explains the columns."""
    nlm, unseen = test.of("nlm"), ~test.seen
    _, memorizing = tuned(valid, test, TABLE1["NLM+Memorization"])
    comparisons: dict[str, tuple[np.ndarray, np.ndarray | slice]] = {
        "ratio_to_nlm": (nlm, slice(None)),
        "ratio_to_nlm_memorization": (memorizing, slice(None)),
        "unseen_ratio_to_nlm": (nlm, unseen),
    }
    if "kn5" in test.by_token:
        comparisons["ratio_to_nlm_kn5"] = tuned(valid, test, TABLE1["NLM+KN5"])[1], slice(None)
    if "nlm-control" in test.by_token:
        comparisons["ratio_to_nlm_nlm"] = tuned(valid, test, TABLE1["NLM+NLM"])[1], slice(None)
    records = []
    for label, row in rows.items():
        weight, log_probs = tuned(valid, test, row)
        fixed = test.perplexity(test.log_probs(row, PAPER_P_NULL)) if row.other else np.nan
        record = {
            "model": label,
            "perplexity": test.perplexity(log_probs),
            "perplexity_unseen": test.perplexity(log_probs, unseen),
            "mixing": row.mixing,
            "p_null": weight,
            "perplexity_p0.1": fixed,
        }
        for name, (reference, where) in comparisons.items():
            low, high = test.ratio_interval(log_probs, reference, draws, where)
            ratio = test.perplexity(log_probs - reference, where)
            record |= {name: ratio, f"{name}_low": low, f"{name}_high": high}
        records.append(record)
    return pd.DataFrame(records)


def smoothing_sweep(valid: Scores, test: Scores) -> pd.DataFrame:
    """Test perplexity against the weight of the null prototype: the data of Figure 7."""
    grid = [0.001, 0.003, 0.01, 0.03, *np.arange(1, 20) / 20, 0.97, 0.98, 0.99, 0.997, 1.0]
    rows, records = table1_rows(), []
    scored = [label for label in editor_rows() if rows[label].other in test.by_sentence]
    for label in (*scored, "NLM+Memorization"):
        best, _ = tuned(valid, test, rows[label])
        for weight in sorted([*grid, best]):
            perplexity = test.perplexity(test.log_probs(rows[label], weight))
            records.append((label, weight, perplexity, weight == best))
    return pd.DataFrame(records, columns=["model", "p_null", "perplexity", "tuned"])


def _spelled(sentences: Sentences) -> Iterator[list[str]]:
    """Words go to KenLM as their numbers, so that our <unk> is an ordinary word to it."""
    return (list(map(str, sentence)) for sentence in sentences)


def _kn5_scores(run: Run) -> dict[str, np.ndarray]:
    def estimated() -> kneser_ney.KneserNey:
        return kneser_ney.estimate(_spelled(run.corpus.train), order=5)

    def compute() -> dict[str, np.ndarray]:
        valid, test = (run.held_out[split].sentences for split in SPLITS)
        sentences = [*_spelled(valid), *_spelled(test)]
        if kneser_ney.has_kenlm():
            fingerprint = run.corpus.fingerprint
            arpa = run.cache.entry("kn5.arpa", fingerprint, lambda out: estimated().write_arpa(out))
            both = kneser_ney.token_log_probs(arpa, sentences)
        elif run.profile == "paper":
            raise UserError("The paper profile scores KN5 with KenLM: pip install kenlm==0.3.0")
        else:
            both = estimated().token_log_probs(sentences)
        return dict(zip(SPLITS, np.split(both, [valid.token_counts.sum()]), strict=True))

    return run.cache.arrays("scores-kn5", [run.split_inputs(split) for split in SPLITS], compute)


_COUNTED = {"kn5": _kn5_scores}  # models that are not trained, and have no weights


def token_scores(run: Run, name: str, split: str) -> np.ndarray:
    """log p of each token under KN5 or one of the NLMs."""
    if name in _COUNTED:
        return _COUNTED[name](run)[split]

    def compute() -> dict[str, np.ndarray]:
        model = models.trained(run, name).model
        return {"tokens": nlm.token_log_probs(model, run.held_out[split].sentences)}

    inputs = [run.split_inputs(split), models.model_inputs(run, name)]
    return run.cache.arrays(f"scores-{name}-{split}", inputs, compute)["tokens"]


def samples_of(run: Run, editor: Editor) -> int:
    """With kappa = 0, z says nothing about the target, and more draws would add little."""
    return run.settings.evaluation.samples if editor.noise.kappa else 1


def pair_scores(run: Run, name: str, split: str, samples: int | None = None) -> PairScores:
    """An editor's score for each pair of `run.neighbors(split)`."""
    return _pair_scores(run, name, split, samples, run)


def _pair_scores(run: Run, name: str, split: str, samples: int | None, searched: Run) -> PairScores:
    """The editor is that of `run`, and the pairs are those of `searched`."""

    def compute() -> dict[str, np.ndarray]:
        editor, targets = models.trained(run, name).model, run.held_out[split].sentences
        prototypes, draws = run.corpus.prototypes.sentences, samples or samples_of(run, editor)
        found = score_pairs(editor, prototypes, targets, searched.neighbors(split), draws, True)
        return found._asdict()

    inputs = [run.split_inputs(split), models.model_inputs(run, name)]
    inputs += [searched.settings.neighbors, samples or run.settings.evaluation.samples]
    inputs += ["one z for each target"] * models.recipe_of(run, name).noise.is_prior
    return PairScores(**run.cache.arrays(f"scores-{name}-{split}", inputs, compute))


def scores(run: Run, split: str, names: Iterable[str] | None = None) -> Scores:
    """On `valid` or `test`: those of memorization, and of the named models or all of Table 1's."""
    held_out, prototypes = run.held_out[split], run.corpus.prototypes
    memorized = memorization.log_probs(prototypes, held_out.sentences)
    by_token, by_sentence = {}, {"memorization": memorized}
    for name in [*_COUNTED, *models.named(run, "all")] if names is None else names:
        if isinstance(models.ENTRIES.get(name), EditorEntry):
            found = estimate(pair_scores(run, name, split), run.neighbors(split), prototypes)
            by_sentence |= {f"{name}/{kind}": value for kind, value in found._asdict().items()}
        else:
            by_token[name] = token_scores(run, name, split)
    token_counts, seen = held_out.sentences.token_counts, np.isfinite(memorized)
    return Scores(token_counts, held_out.documents, seen, by_token, by_sentence)


def compare(run: Run, rows: dict[str, Row]) -> pd.DataFrame:
    """A table of models and mixtures, tuned on validation and measured on test."""
    parts = [part for row in rows.values() for part in (row.base, row.other) if part]
    names = sorted({"nlm", *(part.partition("/")[0] for part in parts)} - {"memorization"})
    valid, test = (scores(run, split, names) for split in SPLITS)
    return perplexity_table(valid, test, rows, run.settings.evaluation.bootstrap)


def estimate_rows(label: str, name: str) -> dict[str, Row]:
    """An editor, smoothed by the NLM, under each of the three estimates."""
    kinds = ("jensen", "one_sample", "importance")
    return {f"{label}, {kind}": Row("nlm", f"{name}/{kind}", "sentence") for kind in kinds}


def write_table1(run: Run) -> pd.DataFrame:
    """Table 1 for the run's seed. With several seeds, their mean and spread stand beside it."""
    first, count = run.settings.seed, run.settings.seeds
    others = [run.changed(f"seed={seed}") for seed in range(first + 1, first + count)]
    rows = {
        k: row
        for k, row in table1_rows().items()
        if k != "NLM+NLM" or run.settings.nlm_control.steps
    }
    tables = [compare(each, rows) for each in (run, *others)]
    table = tables[0].set_index("model")
    table.insert(1, "paper", paper_values(PAPER_NUMBERS, "Table 1"))
    table["paper_billion_word"] = paper_values(PAPER_NUMBERS, "Table 1", "BillionWord")
    across_seeds = pd.concat(tables).groupby("model").perplexity
    table["perplexity_mean"], table["perplexity_std"] = across_seeds.mean(), across_seeds.std()
    table["seeds"] = count
    table["max_sentence_tokens"] = run.corpus.manifest["max_sentence_tokens"]
    table["perplexity_p0.1"] = table["perplexity_p0.1"][list(editor_rows())]
    for label, name in editor_rows().items():
        editor = models.trained(run, name).model
        table.loc[label, ["edit_dim", "kappa", "epsilon", "samples"]] = [
            *(editor.architecture.edit_dim, editor.noise.kappa, editor.noise.epsilon),
            samples_of(run, editor),
        ]
    save_table(run, "guu_table1", table.reset_index())
    return table.reset_index()

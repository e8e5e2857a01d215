"""What `redraft evaluate` prints and writes about Insertion-Deletion Transformers."""

import pandas as pd

from redraft.insdel.scores import bleu, deletion_quality, exact_match, gain_interval
from redraft.insdel.translator import INSERTION, INSERTION_DELETION
from redraft.kit import models
from redraft.kit.run import Run
from redraft.results import bleu_tables
from redraft.results.bleu_tables import PAPER_TABLES, decoded_test_set
from redraft.results.saving import save_table


def _scores(decoded: dict[str, dict], references: list[list[str]]) -> pd.DataFrame:
    return pd.DataFrame(
        {"model": decoder, "bleu": bleu(result["outputs"], references)}
        | {"exact_match": exact_match(result.pop("outputs"), references), **result}
        for decoder, result in decoded.items()
    )


def _lines(name: str, table: pd.DataFrame) -> str:
    line = "{}, {row.model}: BLEU {row.bleu:.2f} and {row.exact_match:.1%} exact on test"
    return "\n".join(line.format(name, row=row) for row in table.itertuples())


def of_trial(run: Run, name: str) -> str:
    return _lines(name, _scores(*decoded_test_set(run, models.entry(run, name))))


def of_own_pairs(run: Run, name: str) -> str:
    """Where source and target are alike, copying is the score to beat."""
    trial = models.entry(run, name)
    decoded, references = decoded_test_set(run, trial)
    editing = bleu_tables.trained(run, name).from_source
    for decoder, result in decoded.items():
        result["starts_from"] = "source" if decoder in editing else "nothing"
    decoded["copy"] = {"outputs": trial.splits(run).test.with_references()[0]}
    table = _scores(decoded, references).assign(pairs=len(references))
    save_table(run, "own_pairs", table)
    starts = [f"{each} starts from the source, which did better on validation" for each in editing]
    return "\n".join([_lines(name, table), *starts])


def of_papers_tables(run: Run, group: str) -> str:
    """Rows that other trainings have put in those tables stay."""
    trials = [models.entry(run, name) for name in models.group(run, group).names]
    if run.settings.reference_weights:
        scores = bleu_tables.records(run, "tables")[0]
        scores = scores[scores.trial.isin([each.name for each in trials])]
    else:
        scores = bleu_tables.scored(run, trials)[0]
    gains, lines = bleu_tables.deletion_gains(scores).set_index("task"), []
    for task, number in PAPER_TABLES.items():
        table, path = bleu_tables.paper_table(scores, task), run.figures / f"ruis_table{number}.csv"
        (alone, both), gain = table.itertuples(), gains.loc[f"{task}-characters"]
        lines.append(
            f"Table {number}, {task}: BLEU {alone.bleu:.2f} with insertion and {both.bleu:.2f} "
            f"with deletion, a gain of {gain.gain:z.2f} ± {gain.spread:.2f} over {both.seeds} "
            f"seeds (Ruis et al.: {alone.paper} and {both.paper})".replace(" ± nan", "")
        )
        if path.exists():
            table = pd.concat([table, pd.read_csv(path)]).fillna({"tokens": "letters"})
        save_table(run, path.stem, table.drop_duplicates(["tokens", "recipe", "model"]))
    return "\n".join(lines)


def of_forced_mistakes(run: Run, group: str) -> str:
    trials = [models.entry(run, name) for name in models.group(run, group).names]
    (scores, curves), lines = bleu_tables.scored(run, trials), []
    for trial in trials:
        translator, rows = bleu_tables.trained(run, trial.name), scores.trial == trial.name
        # The inserter's own penalty, so that deleters of one seed judge the same mistakes.
        penalty = translator.end_penalties[INSERTION]
        quality = deletion_quality(translator, trial.splits(run).valid, penalty)
        scores.loc[rows, list(quality)] = list(quality.values())

        decoded, references = decoded_test_set(run, trial)
        own, base = (decoded[each]["outputs"] for each in (INSERTION_DELETION, INSERTION))
        low, high = gain_interval(own, base, references, run.settings.evaluation.bootstrap)
        alone, both = scores.bleu[rows]
        deleting = rows & (scores.model == INSERTION_DELETION)
        scores.loc[deleting, ["gain", "gain_low", "gain_high"]] = both - alone, low, high
        lines.append(
            f"{trial.name}: deletion adds {both - alone:z.2f} ({low:z.2f} to {high:z.2f}) to a "
            f"BLEU of {alone:.2f} on test, with an AUC of {quality['auc']:.3f} on validation"
        )
    curves["p_adv"] = trials[0].recipe.objective.p_adv
    curves["gain"] = curves[INSERTION_DELETION] - curves[INSERTION]
    labels = ["study", "task", "recipe"]
    save_table(run, "deleter_adversarial", scores.drop(columns=[*labels, "variant"]))
    save_table(run, "deleter_adversarial_curves", curves.drop(columns=labels))
    return "\n".join(lines)

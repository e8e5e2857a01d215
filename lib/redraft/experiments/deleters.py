"""Two ways to make the `paper` recipe's deleter learn: after its inserter, or beside it."""

import pandas as pd

from redraft.experiments.letters import _scored, decoded_test_set, trained
from redraft.insdel.scores import _gain_interval, deletion_quality
from redraft.insdel.translator import INSERTION, INSERTION_DELETION
from redraft.kit import models
from redraft.kit.results import save_table
from redraft.kit.run import Run
from redraft.kit.trials import _ADVERSARIAL, _AFTERWARDS, splits_of


def _tables(run: Run, group: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Test scores, with each deleter's AUC on validation; and the curves."""
    trials = {name: models._entry(run, name).trial for name in models.named(run, group)}
    scores, curves = map(pd.DataFrame, _scored(run, trials))
    valid, quality = splits_of(run, "caesar").valid, {}
    for name in (name for name, trial in trials.items() if trial.recipe.model.deletion_layers):
        translator = trained(run, name)
        # The inserter's own penalty, so that deleters of one seed judge the same mistakes.
        quality[name] = deletion_quality(translator, valid, translator.end_penalties[INSERTION])
    scores = scores.join(pd.DataFrame(quality).T, on="trial")
    scores.loc[scores.variant == "control", "model"] = "insertion, trained longer"
    curves["p_adv"] = [trials[name].recipe.objective.p_adv for name in curves.trial]
    labels = ["study", "task", "recipe"]
    return scores.drop(columns=[*labels, "variant"]), curves.drop(columns=labels)


def _afterwards_summary(run: Run) -> str:
    scores, curves = _tables(run, _AFTERWARDS)
    save_table(run, "deleter_afterwards", scores)
    save_table(run, "deleter_afterwards_curves", curves)
    means = scores.pivot_table("bleu", "p_adv", "model").join(scores.groupby("p_adv").auc.mean())
    return means.to_string(na_rep="", float_format="{:.2f}".format)


def _adversarial_summary(run: Run) -> str:
    scores, curves = _tables(run, _ADVERSARIAL)
    alone = scores[scores.model == INSERTION].set_index("trial").bleu
    targets, draws = splits_of(run, "caesar").test.targets, run.settings.evaluation.bootstrap
    lines = []
    for row in scores[scores.model == INSERTION_DELETION].itertuples():
        decoded, gain = decoded_test_set(run, row.trial), row.bleu - alone[row.trial]
        outputs, baseline = (decoded[each]["outputs"] for each in (INSERTION_DELETION, INSERTION))
        low, high = _gain_interval(outputs, baseline, targets, draws)
        scores.loc[row.Index, ["gain", "gain_low", "gain_high"]] = gain, low, high
        lines.append(
            f"{row.trial}: deletion adds {gain:z.2f} ({low:z.2f} to {high:z.2f}) to a BLEU of "
            f"{alone[row.trial]:.2f} on test, with an AUC of {row.auc:.3f} on validation"
        )
    curves["gain"] = curves[INSERTION_DELETION] - curves[INSERTION]
    save_table(run, "deleter_adversarial", scores)
    save_table(run, "deleter_adversarial_curves", curves)
    return "\n".join(lines)

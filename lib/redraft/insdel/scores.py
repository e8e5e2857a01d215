"""Scores for tuning and for learning curves, which training needs where sacrebleu is missing."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

import numpy as np
import torch
from scipy.stats import rankdata

from redraft._axes import Int
from redraft.insdel import canvas as cv
from redraft.insdel.decoding import decode
from redraft.insdel.targets import outside_subsequence, tree_subset
from redraft.insdel.tasks import Pairs
from redraft.insdel.translator import Translator
from redraft.training.devices import evaluating, to_device_of

END_PENALTIES = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0)
_THRESHOLDS = (0.0, -0.5, 0.5, 1.0, 2.0)  # log odds, above which a token is deleted
_CANVASES = 4


def bleu(outputs: Sequence[str], targets: Sequence[str]) -> float:
    """Corpus BLEU up to 4-grams, from 0 to 100, with no smoothing."""
    return _bleu_of(_counts(outputs, targets).sum(0))


def _counts(outputs: Sequence[str], targets: Sequence[str]) -> Int[np.ndarray, "example order 3"]:
    """For n-grams of each order: how many match, how many were written, how many were wanted."""

    def ngrams(text: str, n: int) -> Counter[tuple[str, ...]]:
        tokens = text.split()
        return Counter(tuple(tokens[i : i + n]) for i in range(len(tokens) - n + 1))

    counts = [
        ((written & wanted).total(), written.total(), wanted.total())
        for output, target in zip(outputs, targets, strict=True)
        for written, wanted in ((ngrams(output, n), ngrams(target, n)) for n in range(1, 5))
    ]
    return np.array(counts, int).reshape(-1, 4, 3)


def _bleu_of(counts: Int[np.ndarray, "order 3"]) -> float:
    matches, written, wanted = counts.T.tolist()
    if not all(matches):
        return 0.0
    log_precision = fmean(math.log(m / w) for m, w in zip(matches, written, strict=True))
    return 100 * math.exp(min(0, 1 - wanted[0] / written[0]) + log_precision)


def _gain_interval(
    outputs: Sequence[str], baseline: Sequence[str], targets: Sequence[str], draws: int
) -> tuple[float, float]:
    """A paired 95% bootstrap interval for a difference in BLEU."""
    own, other = _counts(outputs, targets), _counts(baseline, targets)
    rng = np.random.RandomState(0)
    picks = (rng.randint(len(own), size=len(own)) for _ in range(draws))
    gains = [_bleu_of(own[pick].sum(0)) - _bleu_of(other[pick].sum(0)) for pick in picks]
    low, high = np.quantile(gains, [0.025, 0.975])
    return float(low), float(high)


def exact_match(outputs: Sequence[str], targets: Sequence[str]) -> float:
    return fmean(output == target for output, target in zip(outputs, targets, strict=True))


def tune_end_penalty(translator: Translator, valid: Pairs, deletion: bool) -> tuple[float, float]:
    """The lowest penalty with the best BLEU, and that BLEU."""
    scores: dict[float, float] = {}
    for penalty in END_PENALTIES:
        outputs = translator.translate(valid.sources, deletion=deletion, end_penalty=penalty)
        scores[penalty] = bleu(outputs, valid.targets)
        # Past the peak, higher penalties only write more, and slowly.
        if scores[penalty] == 100 or scores[penalty] < 0.9 * max(scores.values()):
            break
    return max(scores.items(), key=lambda item: item[1])


@torch.no_grad()
def _tune_threshold(translator: Translator, valid: Pairs) -> None:
    """Each with its best penalty. The winner goes into the deleter's bias, so decoding keeps 0."""
    assert translator.model.deleter, "This model has no deletion stack."
    bias = translator.model.deleter.get_parameter("head.1.bias")
    trained = bias.clone()

    def score(threshold: float) -> float:
        bias.copy_(trained - threshold)
        return tune_end_penalty(translator, valid, True)[1]

    bias.copy_(trained - max(_THRESHOLDS, key=score))


def deletion_quality(translator: Translator, pairs: Pairs, end_penalty: float) -> dict[str, float]:
    """`auc` is the chance that a mistake of the inserter looks worse than a right token does.

    A canvas like those of decoding is drawn several times from each target, and the model takes one
    step from it. A mistake is a token that must go for the rest to be a subsequence of the target.
    """
    model, scores, wrong = translator.model, [], []
    rows = to_device_of(model, translator.symbols.rows(*pairs).numpy())
    with evaluating(model):
        for _ in range(_CANVASES):
            canvas = cv.compact(rows, tree_subset(rows, torch.full_like(rows[:, :1], cv.TARGET)))
            proposal = next(decode(model, canvas, cv.TARGET, False, end_penalty)).proposal
            deletable = cv.open_slots(proposal) & cv.is_symbol(proposal)
            scores += model.deletion_logits(proposal)[deletable].tolist()
            wrong += outside_subsequence(proposal, rows)[deletable].tolist()
    mistakes, right = sum(wrong), len(wrong) - sum(wrong)
    # The mistakes' ranks, less the ranks that they would have among themselves, count the wins.
    wins = rankdata(scores)[wrong].sum() - mistakes * (mistakes + 1) / 2 if mistakes else 0
    auc = wins / (mistakes * right) if mistakes and right else math.nan
    return {"auc": float(auc), "mistakes": mistakes}

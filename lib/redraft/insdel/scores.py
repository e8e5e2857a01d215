"""Scores for tuning and for learning curves, which training needs where sacrebleu is missing."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import or_
from statistics import fmean

import numpy as np
import torch
from scipy.stats import rankdata

from redraft.axes import Int
from redraft.insdel import canvas as cv
from redraft.insdel.decoding import decode
from redraft.insdel.targets import outside_subsequence, tree_subset
from redraft.insdel.tasks import Pairs, as_text
from redraft.insdel.translator import Translator
from redraft.training.devices import evaluating, to_device_of

END_PENALTIES = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0)
# With spaces as tokens, the best penalty is so sharp a peak that half a nat can cost 17 BLEU.
FINE_PENALTIES = tuple(tenths / 10 for tenths in range(31))
_THRESHOLDS = (0.0, -0.5, 0.5, 1.0, 2.0)  # log odds, above which a token is deleted
_CANVASES = 4

Targets = Sequence[str | list[str]]  # for each output, its target or all its right targets


def bleu(outputs: Sequence[str], targets: Targets) -> float:
    """Corpus BLEU up to 4-grams, from 0 to 100, with no smoothing."""
    return _bleu_of(_counts(outputs, targets).sum(0))


def _counts(outputs: Sequence[str], targets: Targets) -> Int[np.ndarray, "example order 3"]:
    """For n-grams of each order: how many match, how many were written, and the length wanted."""

    def ngrams(text: str, n: int) -> Counter[tuple[str, ...]]:
        tokens = text.split()
        return Counter(tuple(tokens[i : i + n]) for i in range(len(tokens) - n + 1))

    counts = []
    for output, references in zip(outputs, map(_listed, targets), strict=True):
        length = len(output.split())
        nearest = min((abs(n - length), n) for n in (len(each.split()) for each in references))[1]
        for n in range(1, 5):
            written = ngrams(output, n)
            matched = reduce(or_, (written & ngrams(each, n) for each in references))
            counts.append((matched.total(), written.total(), nearest))
    return np.array(counts, int).reshape(-1, 4, 3)


def _listed(target: str | list[str]) -> list[str]:
    return [target] if isinstance(target, str) else target


def _bleu_of(counts: Int[np.ndarray, "order 3"]) -> float:
    matches, written, wanted = counts.T.tolist()
    if not all(matches):
        return 0.0
    log_precision = fmean(math.log(m / w) for m, w in zip(matches, written, strict=True))
    return 100 * math.exp(min(0, 1 - wanted[0] / written[0]) + log_precision)


def gain_interval(
    outputs: Sequence[str], baseline: Sequence[str], targets: Targets, draws: int
) -> tuple[float, float]:
    """A paired 95% bootstrap interval for a difference in BLEU."""
    own, other = _counts(outputs, targets), _counts(baseline, targets)
    rng = np.random.RandomState(0)
    picks = (rng.randint(len(own), size=len(own)) for _ in range(draws))
    gains = [_bleu_of(own[pick].sum(0)) - _bleu_of(other[pick].sum(0)) for pick in picks]
    low, high = np.quantile(gains, [0.025, 0.975])
    return float(low), float(high)


def exact_match(outputs: Sequence[str], targets: Targets) -> float:
    return fmean(output in _listed(target) for output, target in zip(outputs, targets, strict=True))


def tune_end_penalty(
    translator: Translator, valid: Pairs, deletion: bool, spaced: bool = False
) -> tuple[float, float]:
    """The lowest penalty with the best BLEU, and that BLEU. `spaced` counts words, not symbols."""
    scores: dict[float, float] = {}
    text, (sources, references) = as_text if spaced else str, valid.with_references()
    references = [list(map(text, each)) for each in references]
    for penalty in FINE_PENALTIES if spaced else END_PENALTIES:
        outputs = translator.translate(sources, deletion=deletion, end_penalty=penalty)
        scores[penalty] = bleu(list(map(text, outputs)), references)
        # Past the peak, higher penalties only write more, and slowly.
        if scores[penalty] == 100 or scores[penalty] < 0.9 * max(scores.values()):
            break
    return max(scores.items(), key=lambda item: item[1])


def tune_start(translator: Translator, valid: Pairs) -> None:
    """Let each decoder start from the source, with a penalty of its own, if that scores better."""
    sources, references = valid.with_references()

    def score(candidate: Translator, deletion: bool) -> tuple[float, float]:
        outputs = candidate.translate(sources, deletion=deletion)
        return bleu(outputs, references), exact_match(outputs, references)

    for decoder, deletion in translator.decoders.items():
        editing = replace(translator, from_source=[decoder])
        editing.end_penalties = {decoder: tune_end_penalty(editing, valid, deletion)[0]}
        if score(editing, deletion) > score(translator, deletion):
            translator.from_source.append(decoder)
            translator.end_penalties |= editing.end_penalties


@torch.no_grad()
def tune_deletion_threshold(translator: Translator, valid: Pairs, spaced: bool = False) -> None:
    """Each with its best penalty. The winner goes into the deleter's bias, so decoding keeps 0."""
    assert translator.model.deleter, "This model has no deletion stack."
    bias = translator.model.deleter.get_parameter("head.1.bias")
    trained = bias.clone()

    def score(threshold: float) -> float:
        bias.copy_(trained - threshold)
        return tune_end_penalty(translator, valid, True, spaced)[1]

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

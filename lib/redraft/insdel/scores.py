"""Scores for tuning and for learning curves, which training needs where sacrebleu is missing."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from redraft.insdel.tasks import Pairs
from redraft.insdel.translator import Translator

END_PENALTIES = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0)


def bleu(outputs: Sequence[str], targets: Sequence[str]) -> float:
    """Corpus BLEU up to 4-grams, from 0 to 100, with no smoothing."""

    def ngrams(text: str, n: int) -> Counter[tuple[str, ...]]:
        tokens = text.split()
        return Counter(tuple(tokens[i : i + n]) for i in range(len(tokens) - n + 1))

    log_precisions = []
    for n in range(1, 5):
        pairs = [(ngrams(a, n), ngrams(b, n)) for a, b in zip(outputs, targets, strict=True)]
        matches = sum((written & wanted).total() for written, wanted in pairs)
        if not matches:
            return 0.0
        log_precisions.append(math.log(matches / sum(written.total() for written, _ in pairs)))
    shortness = len(" ".join(targets).split()) / len(" ".join(outputs).split())
    return 100 * math.exp(min(0, 1 - shortness) + fmean(log_precisions))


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

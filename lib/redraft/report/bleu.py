"""BLEU as the tables report it."""

from collections.abc import Sequence


def sacre_bleu(outputs: Sequence[str], targets: Sequence[str]) -> tuple[float, str]:
    """The score, and the signature that says how it was computed. Texts are split at spaces."""
    from sacrebleu.metrics import BLEU

    metric = BLEU(tokenize="none", force=True)
    return metric.corpus_score(outputs, [targets]).score, metric.get_signature().format()

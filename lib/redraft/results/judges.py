"""Pretrained models as judges of fluency and similarity. Like the counts, they are only proxies."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from redraft.axes import Bool, Float, Int
from redraft.corpus.sentences import Sentences
from redraft.corpus.vocabulary import UNKNOWN, Vocabulary
from redraft.errors import UserError
from redraft.training.batches import scoring_batches

MODEL_JUDGED = "model-judged"
_FLUENCY, _SIMILARITY = "distilbert/distilgpt2", "sentence-transformers/all-MiniLM-L6-v2"
_BATCH_TOKENS = 1000  # each has a row of 50,000 logits
_LEAST_RIGHT = 0.8  # of known cases


def _as_written(words: Sequence[str]) -> str:
    """Tokens put back roughly as people type them, which is what the judges were trained on."""
    text = re.sub(r" (?=[.,!?;:%)]|n't\b|'(s|m|d|re|ve|ll)\b)", "", " ".join(words))
    text = re.sub(r"\bi\b", "I", text)
    return text[:1].upper() + text[1:]


class _Judge:
    def __init__(self, vocabulary: Vocabulary, name: str, loader: str) -> None:
        try:
            import transformers
        except ImportError:
            raise UserError("model_judges needs the extra `judges`: see docs/install.md.") from None
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(name)
            self._model = getattr(transformers, loader).from_pretrained(name, use_safetensors=True)
        except OSError:
            raise UserError(f"Could not fetch the model {name} from Hugging Face.") from None
        self._vocabulary = vocabulary

    def _texts(self, sentences: Sentences) -> list[str]:
        return [_as_written(self._vocabulary.decode(sentence)) for sentence in sentences]

    def _batches(
        self, texts: list[str]
    ) -> Iterator[tuple[np.ndarray, Int[Tensor, "batch time"], Bool[Tensor, "batch time"]]]:
        """Rows of `texts`, their tokens, and a mask that is False at padding."""
        encoded = Sentences.of(self._tokenizer(texts, truncation=True).input_ids)
        for rows in scoring_batches(encoded.lengths, _BATCH_TOKENS):
            tokens = torch.from_numpy(encoded.padded(rows)[:, :-1]).clamp(min=0)
            present = np.arange(tokens.shape[1]) < encoded.lengths[rows, None]
            yield rows, tokens, torch.from_numpy(present)


class FluencyJudge(_Judge):
    """A language model's mean log-probability for a sentence's tokens and a closing line break."""

    def __init__(self, vocabulary: Vocabulary, name: str = _FLUENCY) -> None:
        super().__init__(vocabulary, name, "AutoModelForCausalLM")

    @torch.no_grad()
    def __call__(self, sentences: Sentences) -> Float[np.ndarray, " sentence"]:
        """NaN where there is an <unk>, which would be judged as a misprint."""
        texts, scores = self._texts(sentences), dict[str, float]()
        wanted = sorted(
            {text for text, s in zip(texts, sentences, strict=True) if UNKNOWN not in s}
        )
        lines = [f"{self._tokenizer.bos_token}{text}\n" for text in wanted]
        for rows, tokens, present in self._batches(lines) if lines else ():
            logits = self._model(tokens[:, :-1]).logits  # causal, so padding reaches no word
            nats = F.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten(), reduction="none")
            means = (nats.view(len(rows), -1) * present[:, 1:]).sum(1) / present[:, 1:].sum(1)
            scores |= {wanted[row]: -mean for row, mean in zip(rows, means.tolist(), strict=True)}
        return np.array([scores.get(text, np.nan) for text in texts])


class SimilarityJudge(_Judge):
    """The cosine of two sentences' embeddings, each the mean of an encoder's last states."""

    def __init__(self, vocabulary: Vocabulary, name: str = _SIMILARITY) -> None:
        super().__init__(vocabulary, name, "AutoModel")
        self._known: dict[str, Float[Tensor, " dim"]] = {}

    @torch.no_grad()
    def __call__(self, first: Sentences, second: Sentences) -> Float[np.ndarray, " pair"]:
        pairs = list(zip(self._texts(first), self._texts(second), strict=True))
        new = sorted({text for pair in pairs for text in pair} - self._known.keys())
        for rows, tokens, present in self._batches(new) if new else ():
            states = self._model(tokens, attention_mask=present).last_hidden_state
            embeddings = F.normalize((states * present[..., None]).sum(1), dim=1)
            self._known |= {new[row]: each for row, each in zip(rows, embeddings, strict=True)}
        return np.array([float(self._known[a] @ self._known[b]) for a, b in pairs])


def share_right(better: Float[np.ndarray, " case"], worse: Float[np.ndarray, " case"]) -> float:
    """How often a judge prefers what it should. A tie counts as half, and an unjudged case not."""
    return float(pd.Series(np.sign(better - worse) + 1).mean() / 2)


def require_right(shares: pd.Series) -> None:
    """Before a judge's scores are used."""
    if failed := list(shares.index[~(shares >= _LEAST_RIGHT)]):
        raise UserError(f"The judge ranks too many known cases wrongly: {', '.join(failed)}.")

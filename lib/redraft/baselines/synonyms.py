"""Generation by putting similar words into a training sentence."""

from dataclasses import dataclass

import numpy as np
from torch.nn import functional as F

from redraft.axes import Bool, Float, Int
from redraft.corpus.sentences import Sentences
from redraft.sequence.lstm import initial_vectors

SYNONYMS = 10


@dataclass(frozen=True, eq=False)
class Synonyms:
    """Each word's choices, itself first, and their cosines with it."""

    choices: Int[np.ndarray, "vocabulary choice"]
    cosines: Float[np.ndarray, "vocabulary choice"]

    @classmethod
    def nearest(
        cls, vectors: Float[np.ndarray, "vocabulary dim"], content: Bool[np.ndarray, " vocabulary"]
    ) -> "Synonyms":
        """Only content words replace, or are replaced."""
        words = np.flatnonzero(content)
        unit = F.normalize(initial_vectors(vectors)[words], dim=1)
        width = min(SYNONYMS + 1, len(words))
        choices = np.arange(len(vectors))[:, None].repeat(max(1, width), 1)
        cosines = np.ones(choices.shape)
        for rows, block in zip(np.array_split(words, 20), unit.tensor_split(20), strict=True):
            best = (block @ unit.T).topk(width)
            choices[rows, :width], cosines[rows, :width] = words[best.indices.numpy()], best.values
        return cls(choices, cosines)

    def substitute(self, sentences: Sentences, temperature: float, seed: int = 0) -> Sentences:
        """Each word becomes one of its choices, in proportion to exp(cosine / temperature)."""
        cosines = self.cosines[sentences.words]
        noise = np.random.RandomState(seed).gumbel(size=cosines.shape)
        chosen = (cosines + temperature * noise).argmax(1)
        return Sentences(self.choices[sentences.words, chosen], sentences.offsets)

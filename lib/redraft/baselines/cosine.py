"""An "edit" that retrieves: jump to a training sentence with a similar mean word vector."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from redraft.axes import Float
from redraft.corpus.sentences import Sentences
from redraft.sequence.decoding import Generated
from redraft.sequence.lstm import initial_vectors

SCORES_AT_ONCE = 10_000_000


class CosineRetriever:
    def __init__(self, sentences: Sentences, vectors: Float[np.ndarray, "vocabulary dim"]) -> None:
        self.sentences, self.vectors = sentences, initial_vectors(vectors)
        self.index = self.embed(sentences)

    def embed(self, sentences: Sentences) -> Float[Tensor, "sentence dim"]:
        words, starts = torch.tensor(sentences.words).long(), torch.tensor(sentences.offsets[:-1])
        return F.normalize(F.embedding_bag(words, self.vectors, starts, mode="mean"), dim=1)

    def step(self, sentences: Sentences, temperature: float, seed: int = 0) -> Generated:
        """Draw in proportion to exp(cosine / temperature). A sentence may draw itself."""
        generator, rows, log_prob = torch.Generator().manual_seed(seed), [], []
        for queries in self.embed(sentences).split(max(1, SCORES_AT_ONCE // len(self.index))):
            scores = (queries @ self.index.T / temperature).log_softmax(1)
            noise = -torch.empty_like(scores).exponential_(generator=generator).log()
            chosen = (scores + noise).argmax(1, keepdim=True)
            rows += chosen[:, 0].tolist()
            log_prob += scores.gather(1, chosen)[:, 0].tolist()
        return Generated(self.sentences.take(rows), np.array(log_prob))

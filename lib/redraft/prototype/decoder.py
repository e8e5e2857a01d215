"""The left-to-right decoder that the editor and the NLM share."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from redraft.corpus.vocabulary import END

if TYPE_CHECKING:
    import numpy as np
    from jaxtyping import Float, Int

INITIAL_VECTOR_NORM = 4.0


@dataclass(frozen=True)
class Architecture:
    """Sizes and switches. The defaults suit a CPU; the `paper` profile has the paper's."""

    hidden: int = 320
    layers: int = 1
    dropout: float = 0.15
    tied: bool = True  # one table of word vectors for input, output and inverse editor
    softmax_cutoffs: tuple[int, ...] = (600, 2500)  # none gives the full softmax
    encoder_hidden: int = 96  # in each direction
    attention: int = 64
    edit_dim: int = 128
    copy_gate: bool = True
    alignment_hints: bool = True
    edit_shortcut: bool = True  # z reaches attention and output directly too

    def of_decoder(self) -> tuple[object, ...]:
        """The part that an NLM depends on."""
        return self.hidden, self.layers, self.dropout, self.tied, self.softmax_cutoffs


def initial_vectors(
    vectors: Float[np.ndarray, "vocabulary dim"],
) -> Float[Tensor, "vocabulary dim"]:
    """Centred and of equal length, so that word2vec and GloVe start training on one scale."""
    centred = torch.from_numpy(vectors - vectors.mean(0))
    return INITIAL_VECTOR_NORM * F.normalize(centred, dim=1)


class AdaptiveSoftmax(nn.Module):
    """p(word) = p(its band) p(word | band), with each frequent word as a band of its own.

    Exactly normalised, yet most tokens need only the small first softmax (Grave et al. 2017).
    Unlike torch's module, it takes its word vectors as an argument, so they can be tied.
    """

    def __init__(self, vocabulary_size: int, dim: int, cutoffs: tuple[int, ...]) -> None:
        super().__init__()
        self.edges = [0, *(c for c in cutoffs if c < vocabulary_size), vocabulary_size]
        self.bias = nn.Parameter(torch.zeros(vocabulary_size))
        self.bands = nn.Parameter(torch.zeros(len(self.edges) - 2, dim))
        self.band_bias = nn.Parameter(torch.zeros(len(self.edges) - 2))

    def forward(
        self,
        features: Float[Tensor, "token dim"],
        words: Int[Tensor, " token"],
        vectors: Float[Tensor, "vocabulary dim"],
    ) -> Float[Tensor, " token"]:
        weights = vectors.tensor_split(self.edges[1:-1])
        biases = self.bias.tensor_split(self.edges[1:-1])
        choice, within_band = words, features.new_zeros(len(words))
        for band in range(1, len(weights)):
            low, high = self.edges[band], self.edges[band + 1]
            rows = ((low <= words) & (words < high)).nonzero().squeeze(1)
            logits = F.linear(features[rows], weights[band], biases[band])
            surprise = F.cross_entropy(logits, words[rows] - low, reduction="none")
            within_band = within_band.index_copy(0, rows, surprise)
            choice = choice.index_fill(0, rows, self.edges[1] + band - 1)
        logits = F.linear(
            features, torch.cat([weights[0], self.bands]), torch.cat([biases[0], self.band_bias])
        )
        return -F.cross_entropy(logits, choice, reduction="none") - within_band


class Decoder(nn.Module):
    """Stacked LSTMs and a softmax. `edit_dim` and `context_dim` are zero in the NLM."""

    def __init__(
        self,
        vectors: Float[Tensor, "vocabulary dim"],
        architecture: Architecture,
        edit_dim: int = 0,
        context_dim: int = 0,
    ) -> None:
        super().__init__()
        vocabulary_size, dim = vectors.shape
        hidden = architecture.hidden
        self.embedding = nn.Parameter(vectors.clone())
        self.output_embedding = None if architecture.tied else nn.Parameter(vectors.clone())
        self.layers = nn.ModuleList(
            nn.LSTM(hidden if layer else dim + edit_dim, hidden, batch_first=True)
            for layer in range(architecture.layers)
        )
        self.dropout = nn.Dropout(architecture.dropout)
        self.readout = nn.Linear(hidden + context_dim, dim)
        self.softmax = AdaptiveSoftmax(vocabulary_size, dim, architecture.softmax_cutoffs)

    def embed(self, words: Int[Tensor, "batch time"]) -> Float[Tensor, "batch time dim"]:
        return self.dropout(F.embedding(words.clamp(min=0), self.embedding))

    def states(
        self, target: Int[Tensor, "batch time"], z: Float[Tensor, "batch edit"] | None = None
    ) -> Float[Tensor, "batch time hidden"]:
        """The top layer's state before each target token, having read only the earlier ones."""
        x = self.embed(F.pad(target[:, :-1], (1, 0), value=END))
        if z is not None:
            x = torch.cat([x, z[:, None].expand(-1, x.shape[1], -1)], dim=-1)
        for depth, lstm in enumerate(self.layers):
            output = self.dropout(lstm(x)[0])
            x = x + output if depth else output
        return x

    def log_prob(
        self, features: Float[Tensor, "batch time feature"], target: Int[Tensor, "batch time"]
    ) -> Float[Tensor, "batch time"]:
        """log p of each target token. Values at padding mean nothing."""
        vectors = self.embedding if self.output_embedding is None else self.output_embedding
        flat = self.readout(features).flatten(0, 1)
        return self.softmax(flat, target.clamp(min=0).flatten(), vectors).view_as(target)

    @torch.no_grad()
    def start_from(self, other: Decoder) -> None:
        """Take over an NLM's decoder. Weights on inputs that the NLM lacks start at zero."""
        for own, given in zip(self.parameters(), other.parameters(), strict=True):
            own.zero_()[..., : given.shape[-1]] = given

"""An output layer that a CPU can afford. With no cutoffs it is the plain softmax."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from redraft.axes import Float, Int
from redraft.training.devices import bf16_if_allowed


class AdaptiveSoftmax(nn.Module):
    """p(word) = p(its band) p(word | band), with each frequent word as a band of its own.

    Exactly normalised, yet most tokens need only the small first softmax (Grave et al. 2017).
    Unlike torch's module, it takes its word vectors as an argument, so they can be tied.
    """

    def __init__(self, vocabulary_size: int, dim: int, cutoffs: tuple[int, ...]) -> None:
        super().__init__()
        self.edges = [0, *(c for c in cutoffs if c < vocabulary_size), vocabulary_size]
        self.bias = nn.Parameter(torch.zeros(vocabulary_size))
        bands = len(self.edges) - 2
        self.bands = nn.Parameter(torch.zeros(bands, dim), requires_grad=bands > 0)
        self.band_bias = nn.Parameter(torch.zeros(bands), requires_grad=bands > 0)

    def forward(
        self,
        features: Float[Tensor, "token dim"],
        words: Int[Tensor, " token"],
        vectors: Float[Tensor, "vocabulary dim"],
    ) -> Float[Tensor, " token"]:
        if len(self.edges) == 2:  # spare a GPU the splitting and joining of one band
            logits = self._logits(features, vectors, self.bias)
            return -F.cross_entropy(logits, words, reduction="none")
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
        logits = self._first_logits(features, weights[0], biases[0])
        return -F.cross_entropy(logits, choice, reduction="none") - within_band

    def every_word(
        self, features: Float[Tensor, "token dim"], vectors: Float[Tensor, "vocabulary dim"]
    ) -> Float[Tensor, "token vocabulary"]:
        weights = vectors.tensor_split(self.edges[1:-1])
        biases = self.bias.tensor_split(self.edges[1:-1])
        first = self._first_logits(features, weights[0], biases[0]).log_softmax(1)
        parts = [first[:, : self.edges[1]]]
        for band in range(1, len(weights)):
            within_band = F.linear(features, weights[band], biases[band]).log_softmax(1)
            parts.append(first[:, self.edges[1] + band - 1, None] + within_band)
        return torch.cat(parts, 1)

    def _first_logits(
        self,
        features: Float[Tensor, "token dim"],
        weights: Float[Tensor, "frequent dim"],
        biases: Float[Tensor, " frequent"],
    ) -> Float[Tensor, "token frequent+bands"]:
        weights, biases = torch.cat([weights, self.bands]), torch.cat([biases, self.band_bias])
        return self._logits(features, weights, biases)

    def _logits(
        self,
        features: Float[Tensor, "token dim"],
        weights: Float[Tensor, "choice dim"],
        biases: Float[Tensor, " choice"],
    ) -> Float[Tensor, "token choice"]:
        with bf16_if_allowed(self):  # with a full softmax, this is the largest product of a step
            logits = F.linear(features, weights, biases)
        return logits.to(features.dtype)

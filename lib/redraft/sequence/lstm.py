"""The encoder and the left-to-right decoder that the editor, the NLM and the SVAE are made of."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from redraft.axes import Bool, Float, Int
from redraft.corpus.vocabulary import END
from redraft.sequence.softmax import AdaptiveSoftmax
from redraft.training.devices import run_lstm

INITIAL_VECTOR_NORM = 4.0


@dataclass(frozen=True)
class LstmSizes:
    """The sizes are those of Guu et al.'s code."""

    hidden: Annotated[int, "(0, 8192]"] = 256
    layers: Annotated[int, "(0, 32]"] = 3
    dropout: Annotated[float, "[0, 1)"] = 0.0
    tied: bool = False  # one table of word vectors for input and output
    softmax_cutoffs: Annotated[tuple[int, ...], "(0, 1e7]"] = ()  # none gives the full softmax
    encoder_hidden: Annotated[int, "(0, 4096]"] = 128  # in each direction; theirs counts both

    def of_decoder(self) -> tuple[object, ...]:
        """The part that an NLM depends on."""
        return self.hidden, self.layers, self.dropout, self.tied, self.softmax_cutoffs


def initial_vectors(
    vectors: Float[np.ndarray, "vocabulary dim"],
) -> Float[Tensor, "vocabulary dim"]:
    """Centred and of equal length, so that word2vec and GloVe start training on one scale."""
    centred = torch.from_numpy(vectors - vectors.mean(0))
    return INITIAL_VECTOR_NORM * F.normalize(centred, dim=1)


class Encoder(nn.Module):
    """Stacked bidirectional LSTMs.

    The two directions are separate modules, and each row is reversed within its own length.
    That keeps padding out of the states without packed sequences, which are slow on a CPU.
    """

    def __init__(self, dim: int, hidden: int, layers: int) -> None:
        super().__init__()
        self.hidden, sizes = hidden, [dim] + [2 * hidden] * (layers - 1)
        self.rightward = nn.ModuleList(nn.LSTM(size, hidden, batch_first=True) for size in sizes)
        self.leftward = nn.ModuleList(nn.LSTM(size, hidden, batch_first=True) for size in sizes)

    def forward(
        self, x: Float[Tensor, "batch source dim"], present: Bool[Tensor, "batch source"]
    ) -> Float[Tensor, "batch source state"]:
        position = torch.arange(x.shape[1], device=x.device)
        mirror = torch.where(present, present.sum(1, keepdim=True) - 1 - position, position)

        def reverse(sequence: Tensor) -> Tensor:
            return sequence.gather(1, mirror[..., None].expand_as(sequence))

        start = (x.new_zeros(1, len(x), self.hidden),) * 2  # made once for all the layers
        for depth, (right, left) in enumerate(zip(self.rightward, self.leftward, strict=True)):
            output = torch.cat([right(x, start)[0], reverse(left(reverse(x), start)[0])], dim=-1)
            x = x + output if depth else output
        return x


class Decoder(nn.Module):
    """Stacked LSTMs and a softmax. `edit_dim` and `context_dim` are zero in the NLM."""

    def __init__(
        self,
        vectors: Float[Tensor, "vocabulary dim"],
        architecture: LstmSizes,
        edit_dim: int = 0,
        context_dim: int = 0,
    ) -> None:
        super().__init__()
        vocabulary_size, dim = vectors.shape
        self.hidden = hidden = architecture.hidden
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
        return self._through_layers(F.pad(target[:, :-1], (1, 0), value=END), z, None)[0]

    def read(
        self,
        words: Int[Tensor, "batch time"],
        z: Float[Tensor, "batch edit"] | None = None,
        carried: Float[Tensor, "batch layer 2 hidden"] | None = None,
    ) -> tuple[Float[Tensor, "batch time hidden"], Float[Tensor, "batch layer 2 hidden"]]:
        """The top layer's state after each word, and what to carry on with after the last."""
        states, ends = self._through_layers(words, z, carried)
        return states, torch.stack([torch.cat(end) for end in ends]).permute(2, 0, 1, 3)

    def _through_layers(
        self,
        words: Int[Tensor, "batch time"],
        z: Float[Tensor, "batch edit"] | None,
        carried: Float[Tensor, "batch layer 2 hidden"] | None,
    ) -> tuple[Float[Tensor, "batch time hidden"], list[tuple[Tensor, ...]]]:
        x, ends = self.embed(words), []
        start: tuple[Tensor, ...] = (x.new_zeros(1, len(x), self.hidden),) * 2
        if z is not None:
            x = torch.cat([x, z[:, None].expand(-1, x.shape[1], -1)], dim=-1)
        for depth, lstm in enumerate(self.layers):
            if carried is not None:
                start = carried[:, depth].transpose(0, 1).contiguous().split(1)
            output, end = run_lstm(lstm, x, start)
            output = self.dropout(output)
            x = x + output if depth else output
            ends.append(end)
        return x, ends

    @property
    def output_vectors(self) -> Float[Tensor, "vocabulary dim"]:
        return self.embedding if self.output_embedding is None else self.output_embedding

    def next_word(
        self, features: Float[Tensor, "batch feature"]
    ) -> Float[Tensor, "batch vocabulary"]:
        """log p of every word."""
        return self.softmax.every_word(self.readout(features), self.output_vectors)

    def log_prob(
        self, features: Float[Tensor, "batch time feature"], target: Int[Tensor, "batch time"]
    ) -> Float[Tensor, "batch time"]:
        """log p of each target token. Values at padding mean nothing."""
        flat, words = self.readout(features).flatten(0, 1), target.clamp(min=0).flatten()
        return self.softmax(flat, words, self.output_vectors).view_as(target)

    @torch.no_grad()
    def start_from(self, other: Self) -> None:
        """Take over an NLM's decoder. Weights on inputs that the NLM lacks start at zero."""
        for own, given in zip(self.parameters(), other.parameters(), strict=True):
            own.zero_()[..., : given.shape[-1]] = given

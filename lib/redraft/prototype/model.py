"""The neural editor of Guu et al. (2018), sections 3.2 to 3.5.

To write a sentence, pick a prototype x' from the corpus, draw an edit vector z from a prior, and
decode the target x from both. This file has the three parts of that model, in turn:

1. the edit prior p(z);
2. the inverse editor q(z | x', x), which tells from a pair what its z might have been;
3. the editor p_edit(x | x', z), an encoder and a decoder with attention.

A sentence is a row of word numbers, then END, then PAD up to the longest in its batch.
"""

import math
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from redraft.axes import Bool, Float, Int
from redraft.corpus.vocabulary import END, PAD
from redraft.errors import UserError
from redraft.prototype import vmf
from redraft.sequence.lstm import Decoder, Encoder, LstmSizes

MAX_NORM = 10.0  # of z


@dataclass(frozen=True)
class Sizes(LstmSizes):
    """The paper gives only the depth. The other defaults are those of the authors' code."""

    attention: Annotated[int, "(0, 4096]"] = 128
    edit_dim: Annotated[int, "[2, 4096]"] = 128
    tied: bool = True  # the decoder has one table of word vectors, for input and output
    encoder_table: bool = True  # the encoder has another, which f shares


def sample_prior(
    count: int, dim: int, device: torch.device | None = None
) -> Float[Tensor, "count dim"]:
    direction = F.normalize(torch.randn(count, dim, device=device), dim=-1)
    return MAX_NORM * torch.rand(count, 1, device=device) * direction


def only_in(
    sentence: Int[Tensor, "batch time"], other: Int[Tensor, "batch other"]
) -> Bool[Tensor, "batch time"]:
    """True at the first occurrence of each word of `sentence` that `other` lacks."""
    shared = (sentence[:, :, None] == other[:, None, :]).any(-1)
    repeated = (sentence[:, :, None] == sentence[:, None, :]).tril(-1).any(-1)
    return (sentence > END) & ~shared & ~repeated


class InverseEditor(nn.Module):
    """f: the sum of the inserted words' vectors beside the sum of the deleted words'."""

    def __init__(self, word_vectors: nn.Parameter, edit_dim: int) -> None:
        super().__init__()
        self.word_vectors = word_vectors
        # As in the authors' code. It has no bias, so that an empty sum stays zero.
        self.projection = nn.Linear(word_vectors.shape[1], edit_dim // 2, bias=False)

    def forward(
        self, prototype: Int[Tensor, "batch source"], target: Int[Tensor, "batch time"]
    ) -> Float[Tensor, "batch edit"]:
        inserted = self._sum(target, only_in(target, prototype))
        deleted = self._sum(prototype, only_in(prototype, target))
        return torch.cat([inserted, deleted], dim=-1)

    def _sum(
        self, words: Int[Tensor, "batch time"], chosen: Bool[Tensor, "batch time"]
    ) -> Float[Tensor, "batch half"]:
        vectors = F.embedding(words.clamp(min=0), self.word_vectors)
        return self.projection((vectors * chosen[..., None]).sum(1))


@dataclass(frozen=True)
class Noise:
    """How q blurs f. With kappa = 0 and epsilon = 10, q is the prior."""

    kappa: Annotated[float, "[0, 1e7]"]  # the larger, the closer z's direction stays to f's
    epsilon: Annotated[float, "(0, 10]"]  # the width of the window of z's lengths

    def __post_init__(self) -> None:
        if not (0 <= self.kappa <= vmf.MAX_KAPPA and 0 < self.epsilon <= MAX_NORM):
            raise UserError(f"kappa must be in [0, 1e7] and epsilon in (0, 10], unlike {self}.")

    @property
    def is_prior(self) -> bool:
        return self.kappa == 0 and self.epsilon == MAX_NORM

    @property
    def length_kl(self) -> float:
        """The KL's term for the length of z, which is the same for every pair."""
        return math.log(MAX_NORM / self.epsilon)


class Draw(NamedTuple):
    z: Float[Tensor, "batch edit"]
    log_ratio: Float[Tensor, " batch"]  # log q(z) - log p(z) at this z
    kl: Float[Tensor, " batch"]  # its mean under q: Equation 5


def sample_posterior(f: Float[Tensor, "batch edit"], noise: Noise) -> Draw:
    """Turn f by vMF noise and stretch it by uniform noise."""
    count, dim = f.shape
    norm = f.norm(dim=-1, keepdim=True)
    # Where no word changes, f = 0 has no direction, and q's direction is uniform. A vMF draw
    # around a uniformly random mean is exactly that.
    directed = norm > 0
    mean = F.normalize(torch.where(directed, f, torch.randn_like(f)), dim=-1)
    direction = vmf.sample(mean, noise.kappa)
    length = norm.clamp(max=MAX_NORM - noise.epsilon) + noise.epsilon * torch.rand_like(norm)

    cosine = (direction * mean).sum(-1).detach()  # it is the noise, whatever the parameters
    direction_ratio = noise.kappa * cosine - vmf.log_normalizer(dim, noise.kappa)
    counted = directed.squeeze(1).to(f.dtype)
    return Draw(
        z=length * direction,
        log_ratio=noise.length_kl + counted * direction_ratio,
        kl=noise.length_kl + counted * vmf.kl_to_uniform(dim, noise.kappa),
    )


def posterior_centre(f: Float[Tensor, "batch edit"], noise: Noise) -> Float[Tensor, "batch edit"]:
    """The z that asks for an edit most clearly: f's direction, and the middle of q's lengths."""
    length = f.norm(dim=-1, keepdim=True).clamp(max=MAX_NORM - noise.epsilon) + noise.epsilon / 2
    return length * F.normalize(f, dim=-1)


class Memory(NamedTuple):
    """An encoded prototype."""

    words: Int[Tensor, "batch source"]
    states: Float[Tensor, "batch source state"]


class AttentionScores(nn.Module):
    """Of each decoder step against each prototype position. The paper leaves their form open."""

    def __init__(self, query_dim: int, state_dim: int, dim: int) -> None:
        super().__init__()
        self.query = nn.Linear(query_dim, dim)
        self.key = nn.Linear(state_dim, dim, bias=False)

    def forward(
        self, queries: Float[Tensor, "batch time query"], memory: Memory
    ) -> Float[Tensor, "batch time source"]:
        scores = self.query(queries) @ self.key(memory.states).mT
        scores = scores / math.sqrt(self.key.out_features)
        return scores.masked_fill(memory.words[:, None] == PAD, -math.inf)


class Scored(NamedTuple):
    """One draw of z for each pair. Subtract `kl` for the ELBO, `log_ratio` for its weight."""

    log_prob: Float[Tensor, "sample batch"]
    log_ratio: Float[Tensor, "sample batch"]
    kl: Float[Tensor, "sample batch"]


class Editor(nn.Module):
    """p_edit(target | prototype, z), and the inverse editor that is trained with it."""

    def __init__(
        self, vectors: Float[Tensor, "vocabulary dim"], architecture: Sizes, noise: Noise
    ) -> None:
        super().__init__()
        self.architecture, self.noise = architecture, noise
        self.encoder = Encoder(vectors.shape[1], architecture.encoder_hidden, architecture.layers)
        self._add_decoder(vectors, state_dim=2 * architecture.encoder_hidden)
        self.inverse_editor = InverseEditor(nn.Parameter(vectors.clone()), architecture.edit_dim)
        if architecture.encoder_table:
            self.encoder_vectors = self.inverse_editor.word_vectors

    def _add_decoder(self, vectors: Float[Tensor, "vocabulary dim"], state_dim: int) -> None:
        sizes = self.architecture
        # z is joined to its input at every step, and attention's context to its output.
        self.decoder = Decoder(vectors, sizes, sizes.edit_dim, context_dim=state_dim)
        self.attention = AttentionScores(sizes.hidden, state_dim, sizes.attention)

    def encode(self, prototype: Int[Tensor, "batch source"]) -> Memory:
        return Memory(prototype, self.encoder(self.embed(prototype), prototype != PAD))

    def embed(self, prototype: Int[Tensor, "batch source"]) -> Float[Tensor, "batch source dim"]:
        table = self.encoder_vectors if self.architecture.encoder_table else self.decoder.embedding
        return self.decoder.dropout(F.embedding(prototype.clamp(min=0), table))

    def _with_context(
        self, states: Float[Tensor, "batch time hidden"], memory: Memory
    ) -> Float[Tensor, "batch time hidden+state"]:
        """Each state of the decoder, beside the mean of the encoder's that attention weighs."""
        context = self.attention(states, memory).softmax(-1) @ memory.states
        return torch.cat([states, context], dim=-1)

    def log_prob(
        self,
        memory: Memory,
        z: Float[Tensor, "batch edit"],
        target: Int[Tensor, "batch time"],
        states: Float[Tensor, "batch time hidden"] | None = None,  # the decoder's, if known
    ) -> Float[Tensor, " batch"]:
        """log p_edit(target | prototype, z): the sum over its tokens, each given those before."""
        states = self.decoder.states(target, z) if states is None else states
        by_token = self.decoder.log_prob(self._with_context(states, memory), target)
        return by_token.masked_fill(target == PAD, 0.0).sum(1)

    def next_word(
        self,
        memory: Memory,
        z: Float[Tensor, "batch edit"],
        written: Int[Tensor, "batch time"],
        state: Float[Tensor, "batch 1 hidden"],  # the decoder's, having read z and `written`
    ) -> Float[Tensor, "batch vocabulary"]:
        """log p_edit of every word that could come next, for sampling and beam search."""
        return self.decoder.next_word(self._with_context(state, memory)[:, 0])

    def forward(
        self,
        prototype: Int[Tensor, "batch source"],
        target: Int[Tensor, "batch time"],
        samples: int = 1,
    ) -> Scored:
        """Draw z from the inverse editor `samples` times, and score the target under each.

        Training maximises the ELBO of pairs of neighbours, which is `log_prob - kl`.
        """
        memory, f = self.encode(prototype), self.inverse_editor(prototype, target)
        draws = [sample_posterior(f, self.noise) for _ in range(samples)]
        return Scored(
            torch.stack([self.log_prob(memory, draw.z, target) for draw in draws]),
            torch.stack([draw.log_ratio for draw in draws]),
            torch.stack([draw.kl for draw in draws]),
        )

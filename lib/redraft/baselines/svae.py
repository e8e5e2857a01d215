"""The sentence VAE of Bowman et al. 2016: one Gaussian code for the whole sentence."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from redraft.axes import Float, Int
from redraft.corpus.sentences import Sentences
from redraft.corpus.vocabulary import PAD, UNKNOWN
from redraft.sequence.decoding import Generated, PlainWriter, write_in_batches
from redraft.sequence.lstm import Decoder, Encoder, LstmSizes
from redraft.training import ranks
from redraft.training.batches import scoring_batches, training_batches
from redraft.training.devices import evaluating, to_device_of
from redraft.training.loop import Loss, Schedule


@dataclass(frozen=True)
class SvaeRecipe:
    """The last three each keep the decoder from ignoring the code."""

    code_dim: Annotated[int, "(0, 4096]"] = 32
    anneal_share: Annotated[float, "[0, 1]"] = 0.5  # of the steps, while the KL's weight rises to 1
    word_dropout: Annotated[float, "[0, 1)"] = 0.3  # the share of the inputs that become <unk>
    free_nats: Annotated[float, "[0, 1000]"] = 1.0  # the KL of each dimension that is not charged


class Code(NamedTuple):
    """q(code | sentence), a Gaussian with independent dimensions."""

    mean: Float[Tensor, "batch code"]
    log_variance: Float[Tensor, "batch code"]

    def draw(self) -> Float[Tensor, "batch code"]:
        return self.mean + (self.log_variance / 2).exp() * torch.randn_like(self.mean)

    def kl(self) -> Float[Tensor, "batch code"]:
        """From the standard normal prior."""
        return (self.mean**2 + self.log_variance.exp() - self.log_variance - 1) / 2


class SVAE(nn.Module):
    def __init__(
        self, vectors: Float[Tensor, "vocabulary dim"], architecture: LstmSizes, code_dim: int
    ) -> None:
        super().__init__()
        self.encoder = Encoder(vectors.shape[1], architecture.encoder_hidden, architecture.layers)
        self.to_code = nn.Linear(2 * architecture.encoder_hidden, 2 * code_dim)
        self.decoder = Decoder(vectors, architecture, code_dim, context_dim=code_dim)

    def encode(self, sentence: Int[Tensor, "batch time"]) -> Code:
        present = sentence != PAD
        states = self.encoder(self.decoder.embed(sentence), present)
        pooled = states.masked_fill(~present[..., None], -torch.inf).amax(1)
        return Code(*self.to_code(pooled).chunk(2, dim=-1))

    def decode(
        self,
        code: Float[Tensor, "batch code"],
        target: Int[Tensor, "batch time"],
        dropout: float = 0,
    ) -> Float[Tensor, " batch"]:
        """log p(target | code). The code enters the LSTM and the output layer at every step."""
        read = target.masked_fill(torch.rand(target.shape, device=code.device) < dropout, UNKNOWN)
        states = self.decoder.states(read, code)
        features = torch.cat([states, code[:, None].expand(-1, target.shape[1], -1)], dim=-1)
        return self.decoder.log_prob(features, target).masked_fill(target == PAD, 0.0).sum(1)


def elbo_terms(model: SVAE, sentences: Sentences) -> dict[str, float]:
    """Nats a sentence: to write it from its code, and to name the code. A KL of 0 is collapse."""
    reconstruction = kl = 0.0
    with evaluating(model):
        for rows in scoring_batches(sentences.token_counts):
            target = to_device_of(model, sentences.padded(rows))
            code = model.encode(target)
            reconstruction -= float(model.decode(code.draw(), target).sum())
            kl += float(code.kl().sum())
    return {"reconstruction": reconstruction / len(sentences), "kl": kl / len(sentences)}


@dataclass
class SvaeTask:
    model: SVAE
    recipe: SvaeRecipe
    train: Sentences
    valid: Sentences

    def batches(
        self, schedule: Schedule, seed: int
    ) -> Iterator[tuple[Int[np.ndarray, " batch"], float]]:
        """Rows, and the KL's weight at that step."""
        rows = training_batches(self.train.token_counts, np.ones(len(self.train)), schedule, seed)
        ramp = max(1, self.recipe.anneal_share * schedule.steps)
        return ((batch, min(1.0, step / ramp)) for step, batch in enumerate(rows, 1))

    def loss(
        self, batch: tuple[Int[np.ndarray, " batch"], float], rng: np.random.Generator
    ) -> Loss:
        rows, kl_weight = batch
        target = to_device_of(self.model, self.train.padded(rows))
        code = self.model.encode(target)
        log_prob = self.model.decode(code.draw(), target, self.recipe.word_dropout)
        kl, free = code.kl(), self.recipe.free_nats
        charged = len(rows) * kl.mean(0).where(self._batch_mean(kl) >= free, free).sum()
        return Loss(kl_weight * charged - log_prob.sum(), int(self.train.token_counts[rows].sum()))

    def _batch_mean(self, kl: Float[Tensor, "batch code"]) -> Float[Tensor, " code"]:
        """Over the whole batch, of which several processes each hold a share."""
        sums = ranks.total(F.pad(kl.detach(), (0, 1), value=1.0).sum(0))
        return sums[:-1] / sums[-1]

    def _sit_out(self) -> None:
        self._batch_mean(self.model.to_code.weight.new_zeros(0, self.recipe.code_dim))

    def measure(self) -> dict[str, float]:
        return elbo_terms(self.model, self.valid)

    def validate(self) -> float:
        """Minus the ELBO."""
        self.terms = self.measure()  # for the learning curve
        return sum(self.terms.values()) / float(self.valid.token_counts.mean())


def mean_codes(model: SVAE, sentences: Sentences) -> Float[Tensor, "sentence code"]:
    codes = model.to_code.weight.new_empty(len(sentences), model.to_code.out_features // 2)
    with evaluating(model):
        for rows in scoring_batches(sentences.token_counts):
            codes[rows] = model.encode(to_device_of(model, sentences.padded(rows))).mean
    return codes


def perturb(model: SVAE, sentences: Sentences, variance: float, seed: int = 0) -> Generated:
    """The SVAE's edit: encode, add Gaussian noise, and decode greedily."""
    with evaluating(model, seed):
        codes = mean_codes(model, sentences)
        codes += variance**0.5 * torch.randn_like(codes)
        return write_in_batches(
            lambda rows: PlainWriter(model.decoder, len(rows), codes[rows]),
            sentences.token_counts,
            temperature=0,
        )

"""Guu et al.'s editor, with what lets it learn in a CPU's time: a copy gate, hints, a shortcut."""

import math
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import torch
from torch import Tensor, nn

from redraft.axes import Float, Int
from redraft.corpus.vocabulary import END, PAD
from redraft.prototype.hints import HINTS, TALLIES, Alignment, align
from redraft.prototype.model import AttentionScores, Editor, Memory, Noise, Sizes
from redraft.sequence.lstm import Decoder


@dataclass(frozen=True)
class Architecture(Sizes):
    """Sizes that suit a CPU, and a switch for each addition."""

    hidden: Annotated[int, "(0, 8192]"] = 320
    layers: Annotated[int, "(0, 32]"] = 1
    dropout: Annotated[float, "[0, 1)"] = 0.15
    encoder_table: bool = False  # then, if `tied`, one table serves every part
    softmax_cutoffs: Annotated[tuple[int, ...], "(0, 1e7]"] = (600, 2500)
    encoder_hidden: Annotated[int, "(0, 4096]"] = 96
    attention: Annotated[int, "(0, 4096]"] = 64
    copy_gate: bool = True
    alignment_hints: bool = True
    edit_shortcut: bool = True  # z reaches attention and output directly too


class Attention(AttentionScores):
    """Each hint adds to a position's score, by a weight that depends on the query."""

    def __init__(self, query_dim: int, state_dim: int, architecture: Architecture) -> None:
        super().__init__(query_dim, state_dim, architecture.attention)
        self.trust = nn.Linear(query_dim, HINTS) if architecture.alignment_hints else None

    def forward(
        self,
        queries: Float[Tensor, "batch time query"],
        memory: Memory,
        aligned: Alignment | None = None,
    ) -> Float[Tensor, "batch time source"]:
        scores = super().forward(queries, memory)
        if self.trust and aligned:
            return scores + (aligned.hints * self.trust(queries)[:, :, None]).sum(-1)
        return scores


class CopyGate(nn.Module):
    """One softmax over the prototype's positions and one more choice, "write from scratch"."""

    def __init__(self, feature_dim: int, state_dim: int, architecture: Architecture) -> None:
        super().__init__()
        dim = 2 * architecture.attention
        self.digest = nn.Sequential(nn.Linear(feature_dim, dim), nn.GELU())
        self.pointer = Attention(dim, state_dim, architecture)
        self.write = nn.Linear(dim, 1)

    def forward(
        self, features: Float[Tensor, "batch time dim"], memory: Memory, aligned: Alignment | None
    ) -> Float[Tensor, "batch time source+1"]:
        digest = self.digest(features)
        scores = torch.cat([self.pointer(digest, memory, aligned), self.write(digest)], dim=-1)
        return scores.log_softmax(-1)


def _copied_or_written(
    words: Int[Tensor, "batch word"],
    log_written: Float[Tensor, "batch word"],
    log_choice: Float[Tensor, "batch word source+1"],  # or one row for all words
    prototype: Int[Tensor, "batch source"],
) -> Float[Tensor, "batch word"]:
    """log p of each word, which can be copied from any position that holds it, or be written."""
    copied = log_choice[..., :-1].masked_fill(prototype[:, None] != words[..., None], -math.inf)
    written = log_choice[..., -1] + log_written
    return torch.cat([copied, written[..., None]], dim=-1).logsumexp(-1)


class Decoded(NamedTuple):
    log_prob: Float[Tensor, "batch time"]  # 0 at padding
    attention: Float[Tensor, "batch time source"]
    log_choice: Float[Tensor, "batch time source+1"] | None  # the copy gate's, if there is one


class NeuralEditor(Editor):
    """With every switch off it is `Editor`, weight for weight."""

    architecture: Architecture

    def __init__(
        self, vectors: Float[Tensor, "vocabulary dim"], architecture: Architecture, noise: Noise
    ) -> None:
        super().__init__(vectors, architecture, noise)
        if architecture.tied and not architecture.encoder_table:
            self.inverse_editor.word_vectors = self.decoder.embedding

    def _add_decoder(self, vectors: Float[Tensor, "vocabulary dim"], state_dim: int) -> None:
        a = self.architecture
        extra_dim = a.edit_dim * a.edit_shortcut + TALLIES * a.alignment_hints
        query_dim = a.hidden + extra_dim
        self.decoder = Decoder(vectors, a, a.edit_dim, context_dim=extra_dim + state_dim)
        self.attention = Attention(query_dim, state_dim, a)
        self.copy_gate = CopyGate(query_dim + state_dim, state_dim, a) if a.copy_gate else None

    def encode(self, prototype: Int[Tensor, "batch source"]) -> Memory:
        if not prototype.is_cpu:
            return super().encode(prototype)
        # Batches are sorted by the targets' lengths, so one long prototype pads all the others.
        # A CPU pays for every padded step, and does better to encode the longest tenth apart.
        x, present = self.embed(prototype), prototype != PAD
        lengths = present.sum(1)
        usual = lengths <= lengths.float().quantile(0.9)
        states = x.new_zeros(*prototype.shape, 2 * self.architecture.encoder_hidden)
        for rows in (usual, ~usual):
            if rows.any():
                width = int(lengths[rows].max())
                states[rows, :width] = self.encoder(x[rows, :width], present[rows, :width])
        return Memory(prototype, states)

    def attend(
        self,
        queries: Float[Tensor, "batch time hidden"],
        memory: Memory,
        z: Float[Tensor, "batch edit"],
        aligned: Alignment | None,
    ) -> tuple[Float[Tensor, "batch time feature"], Float[Tensor, "batch time source"]]:
        """The decoder's states with what they read from the prototype, and where they read it."""
        if self.architecture.edit_shortcut:
            queries = torch.cat([queries, z[:, None].expand(-1, queries.shape[1], -1)], dim=-1)
        if aligned:
            queries = torch.cat([queries, aligned.tallies], dim=-1)
        attention = self.attention(queries, memory, aligned).softmax(-1)
        return torch.cat([queries, attention @ memory.states], dim=-1), attention

    def decode(
        self,
        memory: Memory,
        z: Float[Tensor, "batch edit"],
        target: Int[Tensor, "batch time"],
        states: Float[Tensor, "batch time hidden"] | None = None,  # the decoder's, if known
    ) -> Decoded:
        """log p_edit of each target token, given the ones before it."""
        aligned = align(memory.words, target) if self.architecture.alignment_hints else None
        states = self.decoder.states(target, z) if states is None else states
        features, attention = self.attend(states, memory, z, aligned)
        log_prob, log_choice = self.decoder.log_prob(features, target), None
        if self.copy_gate is not None:
            log_choice = self.copy_gate(features, memory, aligned)
            log_prob = _copied_or_written(target.clamp(min=END), log_prob, log_choice, memory.words)
        return Decoded(log_prob.masked_fill(target == PAD, 0.0), attention, log_choice)

    def log_prob(
        self, memory: Memory, z: Tensor, target: Tensor, states: Tensor | None = None
    ) -> Tensor:
        return self.decode(memory, z, target, states).log_prob.sum(1)

    def next_word(self, memory: Memory, z: Tensor, written: Tensor, state: Tensor) -> Tensor:
        aligned = None
        if self.architecture.alignment_hints:  # which never look at a target's last token
            aligned = Alignment(*(x[:, -1:] for x in align(memory.words, written.roll(-1, 1))))
        features, _ = self.attend(state, memory, z, aligned)
        log_probs = self.decoder.next_word(features[:, 0])
        if self.copy_gate is None:
            return log_probs
        # Only the prototype's words can be copied. Its padding stands in as END.
        log_choice, words = self.copy_gate(features, memory, aligned), memory.words.clamp(min=END)
        mixed = _copied_or_written(words, log_probs.gather(1, words), log_choice, memory.words)
        return log_probs.add_(log_choice[..., -1]).scatter_(1, words, mixed)

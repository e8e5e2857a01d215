"""Writing with the editor."""

import numpy as np
import torch
from torch import Tensor

from redraft.axes import Float, Int
from redraft.corpus.sentences import Sentences
from redraft.prototype.model import Editor, Memory, sample_prior
from redraft.sequence.decoding import Generated, Writer, write_in_batches
from redraft.training.devices import evaluating, to_device_of


class EditWriter:
    """The editor, with an edit vector for each prototype."""

    @torch.no_grad()
    def __init__(
        self,
        editor: Editor,
        prototypes: Int[Tensor, "batch source"],
        z: Float[Tensor, "batch edit"],
    ) -> None:
        self.editor, self.memory, self.z = editor, editor.encode(prototypes), z
        self.count, self.device = len(z), z.device

    def step(self, items: Tensor, written: Tensor, carried: Tensor | None) -> tuple[Tensor, Tensor]:
        z, memory = self.z[items], Memory(*(x[items] for x in self.memory))
        state, carried = self.editor.decoder.read(written[:, -1:], z, carried)
        return self.editor.next_word(memory, z, written, state), carried


def random_edits(
    editor: Editor, prototypes: Sentences, temperature: float, seed: int = 0
) -> Generated:
    """Edit each prototype with its own z from the prior."""

    def writer_of(rows: Int[np.ndarray, " batch"]) -> Writer:
        batch = to_device_of(editor, prototypes.padded(rows))
        z = sample_prior(len(rows), editor.architecture.edit_dim, batch.device)
        return EditWriter(editor, batch, z)

    with evaluating(editor, seed):
        return write_in_batches(writer_of, prototypes.token_counts, temperature)

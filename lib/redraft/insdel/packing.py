"""The tokens of padded rows as one list, so that a CPU spends no work on padding."""

import math

from torch import Tensor

from redraft.axes import Bool, Float


class Packing:
    """Moves between rows and the list of their `chosen` tokens, of which there is at least one."""

    def __init__(self, chosen: Bool[Tensor, "batch token"]) -> None:
        self.chosen = chosen
        self._places = chosen.flatten().nonzero().squeeze(1)
        self._numbers = (chosen.flatten().cumsum(0) - 1).clamp(min=0)

    def pack(self, rows: Float[Tensor, "batch token width"]) -> Float[Tensor, "chosen width"]:
        return rows.flatten(0, 1).index_select(0, self._places)

    def unpack(self, listed: Float[Tensor, "chosen width"]) -> Float[Tensor, "batch token width"]:
        """A token that was not chosen gets a copy of one that was."""
        return listed.index_select(0, self._numbers).unflatten(0, self.chosen.shape)


def attend(
    query: Float[Tensor, "batch head query size"],
    key: Float[Tensor, "batch head token size"],
    value: Float[Tensor, "batch head token size"],
    present: Bool[Tensor, "batch token"],
) -> Float[Tensor, "batch head query size"]:
    """On rows this short, a CPU does it faster than `scaled_dot_product_attention`."""
    padding = query.new_zeros(present.shape).masked_fill(~present, -math.inf)
    scores = (query / math.sqrt(query.shape[3])) @ key.mT
    return scores.add_(padding[:, None, None]).softmax(3) @ value

"""Plain facts about how the target so far lines up with the prototype.

An LSTM can learn to track these, but not within a CPU's budget. Step t sees only the target's
tokens before t, so the editor remains a normalised left-to-right model.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from redraft.axes import Float, Int
from redraft.corpus.vocabulary import END

HINTS = 8
TALLIES = 4


class Alignment(NamedTuple):
    hints: Float[Tensor, "batch time source hint"]  # 1 where it holds of a prototype position
    tallies: Float[Tensor, "batch time tally"]


def align(prototype: Int[Tensor, "batch source"], target: Int[Tensor, "batch time"]) -> Alignment:
    written = F.pad(target[:, :-1], (1, 0), value=END)
    before = F.pad(prototype[:, :-1], (1, 0), value=END)
    follows = written[:, :, None] == before[:, None, :]

    def earlier(steps: int, positions: int) -> Tensor:
        return F.pad(follows, (positions, 0, steps, 0))[:, : written.shape[1], : before.shape[1]]

    is_word = prototype > END
    same = (written[:, :, None] == prototype[:, None, :]) & is_word[:, None]
    used = same.cumsum(1) > 0
    two = follows & earlier(1, 1)
    step, position = (torch.arange(x.shape[1], device=x.device) for x in (target, prototype))
    hints = [
        follows,  # it comes after the word just written,
        two,  # after the last two,
        two & earlier(2, 2) & earlier(3, 3),  # after the last four
        earlier(1, 1),  # it would be next, if the last word was a replacement,
        earlier(1, 0),  # if the last word was an insertion,
        earlier(0, 1),  # if one word is skipped
        used,  # its word has been written already
        (step[:, None] == position).expand_as(used),
    ]

    length = is_word.sum(1, keepdim=True).clamp(min=1)
    new_words = ((written > END) & ~same.any(-1)).cumsum(1)
    tallies = [
        new_words / length,
        used.sum(-1) / length,
        (step / length).clamp(max=2),
        length.log().expand_as(target),
    ]
    return Alignment(torch.stack(hints, dim=-1).float(), torch.stack(tallies, dim=-1))

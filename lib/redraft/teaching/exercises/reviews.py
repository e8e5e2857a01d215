"""Restaurant reviews from a small grammar, which a small model learns in under a minute."""

import random
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from redraft.axes import Int
from redraft.corpus.vocabulary import CONTROL_TOKENS, END, Vocabulary
from redraft.errors import UserError

_ONE = """soup pizza steak salad bread coffee burger pasta curry cake rice fish tea pie stew toast
chicken omelette sandwich pudding risotto lamb cheese duck tart salmon juice sauce lasagne waffle"""
_MANY = "noodles chips eggs tacos ribs dumplings pancakes prawns beans olives"
_ON_THE_MENU = _ONE.split() + _MANY.split()
_NEW_DISHES = "paella ramen falafel goulash tiramisu gazpacho".split()
_GOOD, _BAD = "good great fresh tasty lovely".split(), "bad cold stale bland awful".split()
_KIND, _UNKIND = "friendly quick polite".split(), "rude slow careless".split()
_ASIDES = [(who, how) for who in ("waiter", "owner", "service") for how in _KIND + _UNKIND]
_PAIRS = 30_000


class _Review(NamedTuple):
    determiner: str
    dish: str
    is_past: bool
    degree: str
    quality: str
    aside: tuple[str, str] | None
    stop: str

    def words(self) -> list[str]:
        verb, plural = ("was", "were") if self.is_past else ("is", "are")
        said = [self.determiner, self.dish, plural if self.dish in _MANY.split() else verb]
        said += [*self.degree.split(), self.quality]
        if self.aside:
            who, how = self.aside
            link = "and" if (self.quality in _GOOD) == (how in _KIND) else "but"
            said += [link, "the", who, verb, how]
        return [*said, self.stop]


_CHOICES: dict[str, list] = {
    "determiner": ["the", "the", "our", "my"],
    "dish": _ON_THE_MENU,
    "is_past": [True, True, False],
    "degree": ["", "", "very", "really", "quite"],
    "quality": _GOOD + _BAD,
    "aside": [None] * len(_ASIDES) + [*_ASIDES],
    "stop": [".", ".", "!"],
}


class GeneratedReviews:
    """A verb agrees with its dish, and *and* or *but* with the two opinions that it joins.

    A batch holds sentences of one length, each with its END, so that it needs no padding.
    """

    new_dishes = _NEW_DISHES  # in the vocabulary, and in no sentence

    def __init__(self, seed: int = 0) -> None:
        self._rng = random.Random(seed)
        pairs = [[review.words() for review in self._pair()] for _ in range(_PAIRS)]
        used = sorted({word for pair in pairs for words in pair for word in words})
        self.vocabulary = Vocabulary([*CONTROL_TOKENS, *used, *_NEW_DISHES])
        groups = defaultdict(list)
        for pair in pairs:
            groups[len(pair[0]), len(pair[1])].append(self._numbered(pair))
        self._groups = list(groups.values())

    def _pair(self) -> tuple[_Review, _Review]:
        """The second has one of the first's choices made again."""
        first = _Review(*map(self._rng.choice, _CHOICES.values()))
        part = self._rng.choice([*_CHOICES, "dish", "quality", "quality", "degree"])
        return first, first._replace(**{part: self._rng.choice(_CHOICES[part])})

    def _numbered(self, sentences: list[list[str]]) -> list[list[int]]:
        return [[*self.vocabulary.encode(words), END] for words in sentences]

    def pairs(self, count: int) -> tuple[Int[Tensor, "batch source"], Int[Tensor, "batch time"]]:
        """Prototypes, and a small edit of each."""
        (group,) = self._rng.choices(self._groups, [len(each) for each in self._groups])
        prototypes, targets = zip(*self._rng.choices(group, k=count), strict=True)
        return torch.tensor(prototypes), torch.tensor(targets)

    def batches(self, count: int) -> Iterator[tuple[Tensor, Tensor]]:
        """Of pairs, without end."""
        while True:
            yield self.pairs(count)

    def sentences(self, count: int) -> Int[Tensor, "batch time"]:
        return self.pairs(count)[0]

    def encode(self, *texts: str) -> Int[Tensor, "batch time"]:
        sentences = [text.split() for text in texts]
        if unknown := {word for words in sentences for word in words} - {*self.vocabulary.words}:
            raise UserError(f"The generated reviews lack these words: {' '.join(sorted(unknown))}")
        if len(set(map(len, sentences))) != 1:
            raise UserError("The sentences of one batch must be equally long.")
        return torch.tensor(self._numbered(sentences))

    def show(self, rows: Int[Tensor, "batch time"]) -> list[str]:
        """Each row up to its first END."""
        ended = ([*row, END] for row in rows.tolist())
        return [" ".join(self.vocabulary.decode(row[: row.index(END)])) for row in ended]

    def is_grammatical(self, text: str) -> bool:
        """Whether the grammar could have made it, with any dish."""
        words = text.split()
        if len(words) not in (5, 6, 10, 11):
            return False
        place = 4 if len(words) in (6, 11) else 3  # of the quality
        aside = (words[-4], words[-2]) if len(words) > 6 else None
        is_past, degree = words[2] in ("was", "were"), "".join(words[3:place])
        review = _Review(words[0], words[1], is_past, degree, words[place], aside, words[-1])
        allowed = _CHOICES | {"dish": _ON_THE_MENU + _NEW_DISHES}
        fits = all(value in allowed[part] for part, value in review._asdict().items())
        return fits and review.words() == words

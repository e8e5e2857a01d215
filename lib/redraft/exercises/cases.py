"""Small cases for each coding exercise, with the answers worked out on paper."""

from typing import Any, NamedTuple

from numpy import array


class Case(NamedTuple):
    arguments: tuple[Any, ...]
    expected: Any
    hint: str


CASES: dict[str, list[Case]] = {
    "nucleus": [
        Case(
            (array([0.5, 0.3, 0.2]), 0.7), [0.625, 0.375, 0], "Keep the word that crosses the line."
        ),
        Case((array([0.1, 0.6, 0.3]), 0.5), [0, 1, 0], "Leave the words in their own order."),
    ],
    "first_arrival": [
        Case((array([[0, 0, 1, 0], [1, 1, 1, 1]], bool),), [2, 0], "The start is step 0."),
        Case((array([[0, 0, 0], [0, 0, 1]], bool),), [-1, 2], "A walk that never arrives gets -1."),
    ],
    "mean_reciprocal_rank": [
        Case((array([0, 1, 3]), 10), 7 / 12, "Rank 0 is first place."),
        Case((array([0, 10]), 10), 0.5, "An answer that was not found counts as zero."),
    ],
}

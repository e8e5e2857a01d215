"""Small cases for each coding exercise, with the answers worked out on paper."""

from typing import Any, NamedTuple

from numpy import array, inf, log
from torch import tensor


class Case(NamedTuple):
    arguments: tuple[Any, ...]
    expected: Any
    hint: str


CASES: dict[str, list[Case]] = {
    "two_bounds": [
        Case((log([0.2, 0.2]), 10), log([0.04, 0.04]), "With equal terms the two bounds agree."),
        Case((log([0.4, 0.1]), 100), log([0.005, 0.004]), "Jensen's takes the mean of the logs."),
    ],
    "norm_window": [
        Case(
            (3.0, 1.0, 10.0),
            [3, 4, log(10)],
            "The window starts at f's length, and the KL is the log of a ratio of two widths.",
        ),
        Case(
            (13.5, 2.0, 14.0),
            [12, 14, log(7)],
            "The window must stay under the largest norm, which is also the prior's width.",
        ),
    ],
    "em_step": [
        Case((array([0.3, 0.1]), array([0.1, 0.1]), 0.5), 0.625, "Average the posteriors."),
        Case((array([0.1, 0.2]), array([0.4, 0.0]), 0.2), 9 / 17, "The old weight is the prior."),
    ],
    "shifted": [
        Case((tensor([[5, 7, 0], [3, 3, 0]]),), [[0, 5, 7], [0, 3, 3]], "END, which is 0, leads."),
        Case((tensor([[4, 2]]),), [[0, 4]], "The last token is dropped, whatever it is."),
    ],
    "neighborhood_sum": [
        Case(
            (log([0.5, 0.2, 0.4]), log([0.1, 0.5, 0.25]), array([0, 0, 2]), 3),
            [log(0.15), -inf, log(0.1)],
            "Add the probabilities, and not their logs. A sentence with no pair gets -inf.",
        ),
    ],
    "smoothed_perplexity": [
        Case((log([0.25]), log([0.25]), 0.5, [2]), 2, "Divide by tokens, and not by sentences."),
        Case(
            (log([0.5, 0.1]), array([-inf, log(0.3)]), 0.25, [1, 1]),
            32**0.5,
            "p_null weighs the NLM, and a sentence with no neighbour stays in.",
        ),
    ],
    "insert": [
        Case((["n", "p"], ["m", "o", "[END]"]), list("mnop"), "A choice goes left of its token."),
        Case((["a"], ["[END]", "b"]), list("ab"), "The last slot is after the last token."),
        Case(([], ["[END]"]), [], "[END] inserts nothing."),
    ],
    "edits_needed": [
        Case((list("abc"), list("axcd")), (2, 1), "A replacement is one of each."),
        Case((list("ab"), list("ba")), (1, 1), "Order matters: a moved word is one of each."),
    ],
}

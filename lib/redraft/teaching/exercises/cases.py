"""Small cases for each coding exercise, with the answers worked out on paper."""

from typing import Any, NamedTuple

from numpy import array, inf, log


class Case(NamedTuple):
    arguments: tuple[Any, ...]
    expected: Any
    hint: str


CASES: dict[str, list[Case]] = {
    "unknown_share": [
        Case((list("aabbbc"), list("abcd"), 2), 0.5, "Rank the training words by their counts."),
        Case((list("abb"), list("aaab"), 1), 0.75, "Count tokens, and not distinct words."),
    ],
    "bag_distance": [
        Case((list("abc"), list("abd")), 0.5, "With no repeats it is the Jaccard distance."),
        Case((list("aaab"), list("ab")), 0.5, "Each copy of a word counts."),
    ],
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
    "copy_posterior": [
        Case((array([0.5, 0.3, 0.2]), ["a", "b"], "b", 0.5), 0.75, "Writing costs two factors."),
        Case((array([0.2, 0.2, 0.6]), ["a", "a"], "a", 1 / 6), 0.8, "Every copy of it counts."),
        Case((array([0.9, 0.1]), ["a"], "c", 0.5), 0, "An absent word cannot be copied."),
    ],
    "smoothed_perplexity": [
        Case((log([0.25]), log([0.25]), 0.5, [2]), 2, "Divide by tokens, and not by sentences."),
        Case(
            (log([0.5, 0.1]), array([-inf, log(0.3)]), 0.25, [1, 1]),
            32**0.5,
            "p_null weighs the NLM, and a sentence with no neighbour stays in.",
        ),
    ],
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
    "steps_in_order": [
        Case((7, 0.5), 3, "Seven tokens fill a balanced tree of three levels."),
        Case((5, 0.0), 5, "Always taking the first token is writing from left to right."),
        Case((4, 0.5), 3, "The longer of the two remaining gaps decides."),
        Case((5, 1.0), 5, "The gap on the left takes steps too."),
        Case((9, 0.75), 4, "The gap on the left can be the longer one."),
    ],
    "deletion_cost": [
        Case((array([0.9, 0.2]), 0.5, 1.0, 1.0), 0.3, "A deleted token costs if it was right."),
        Case((array([0.4, 0.2]), 0.3, 3.0, 2.0), 1.8, "A kept token costs if it was wrong."),
    ],
    "edits_needed": [
        Case((list("abc"), list("axcd")), (2, 1), "A replacement is one of each."),
        Case((list("ab"), list("ba")), (1, 1), "Order matters: a moved word is one of each."),
    ],
    "strict_verdict": [
        Case(((0.70, 0.75), 0.76), "reproduced", "The whole interval meets the criterion."),
        Case(((0.70, 0.80), 0.76), "same direction", "Judge by the upper end."),
        Case(((0.90, 1.00), 0.76), "not reproduced", "An interval that reaches 1 shows no gain."),
    ],
}

"""Each check passes the solution, and fails both the blank and a likely mistake."""

import json
import math
import re
from collections import Counter

import nbformat
import numpy as np
import pytest
from conftest import ROOT

from redraft.exercises import NOT_TRIED, RIGHT, verdict
from redraft.exercises.cases import CASES
from redraft.kit.editions import blanked

CELLS = [
    cell for path in sorted(ROOT.glob("notebooks/*.ipynb")) for cell in nbformat.read(path, 4).cells
]
SOLUTIONS = {
    re.match(r"def (\w+)", cell.source)[1]: cell.source
    for cell in CELLS
    if "BEGIN SOLUTION" in cell.source
}
# What a student might write in place of a part of the solution.
MISTAKES = {
    "unknown_share": ("for word in test) / len(test)", "for word in set(test)) / len(set(test))"),
    "bag_distance": (
        "Counter(first), Counter(second)",
        "Counter(set(first)), Counter(set(second))",
    ),
    "two_bounds": ("log_p.mean()", "np.log(np.exp(log_p).mean())"),
    "norm_window": ("min(norm, largest - epsilon)", "norm"),
    "em_step": (
        "weight * first / (weight * first + (1 - weight) * second)",
        "first / (first + second)",
    ),
    "copy_posterior": ("choice[-1] * p_write", "p_write"),
    "smoothed_perplexity": (
        "np.log(p_null) + nlm, np.log1p(-p_null)",
        "np.log1p(-p_null) + nlm, np.log(p_null)",
    ),
    "nucleus": ("np.cumsum(p[order]) - p[order]", "np.cumsum(p[order])"),
    "first_arrival": ("np.where(meets.any(1), meets.argmax(1), -1)", "meets.argmax(1)"),
    "mean_reciprocal_rank": ("(ranks < top) /", "1 /"),
    "steps_in_order": ("1 + max(", "1 + min("),
    "deletion_cost": ("taken_out, wrong * left_in", "left_in, wrong * taken_out"),
    "edits_needed": ("common[-1, -1]", "len(set(before) & set(after))"),
    "strict_verdict": ("interval[1]", "sum(interval) / 2"),
}


def checked(cell):
    said = []
    exec(
        cell,
        {"np": np, "math": math, "Counter": Counter, "check": lambda f: said.append(verdict(f))},
    )
    return said.pop()


@pytest.mark.parametrize("name", CASES)
def test_a_check_tells_right_from_blank_and_wrong(name):
    assert checked(SOLUTIONS[name]) == RIGHT
    assert checked(blanked(SOLUTIONS[name])) == NOT_TRIED
    said = checked(SOLUTIONS[name].replace(*MISTAKES[name]))
    assert said.startswith(f"{name}(") and "should give" in said


@pytest.mark.parametrize("body", ["return None", "return 'x'", "return [1, [2]]", "return 1 / 0"])
def test_a_check_never_raises(body):
    assert checked(f"def nucleus(p, mass): {body}\ncheck(nucleus)").startswith("nucleus(")


def test_every_exercise_has_a_hint_and_a_solution():
    sections = [cell.source for cell in CELLS if "## Exercises" in cell.source]
    exercises = [each for text in sections for each in re.split(r"\n(?=\*\*\d)", text)[1:]]
    assert len(exercises) >= 30 and all("<summary>Hint" in each for each in exercises)
    unanswered = [each for each in exercises if "<summary>Solution" not in each]
    assert all("Implement.**" in each for each in unanswered)
    assert len(unanswered) == len(SOLUTIONS) and SOLUTIONS.keys() == CASES.keys()


def test_the_student_edition_has_no_solution_and_keeps_the_rest(redraft, home):
    assert redraft("init", home / "class", "--student") == 0
    copies = [nbformat.read(path, 4) for path in sorted(home.glob("class/notebooks/*.ipynb"))]
    text = json.dumps(copies)
    assert not re.search(f"SOLUTION|<summary>Solution|{RIGHT}", text)
    assert text.count("<summary>Hint") == json.dumps(CELLS).count("<summary>Hint")
    for copy, cell in zip([cell for each in copies for cell in each.cells], CELLS, strict=True):
        assert copy == cell or re.search("SOLUTION|<summary>Solution", cell.source)

"""Each check passes the solution, and fails both the blank and a likely mistake."""

import json
import math
import re
from collections import Counter
from itertools import pairwise, takewhile

import nbformat
import numpy as np
import pytest
import torch
from conftest import REFERENCE, ROOT
from torch.nn import functional as F

from redraft.errors import UserError
from redraft.teaching.exercises import NOT_TRIED, RIGHT, copy_weights, use, verdict
from redraft.teaching.exercises.cases import CASES
from redraft.teaching.exercises.parts import PARTS
from redraft.teaching.exercises.reviews import GeneratedReviews
from redraft.teaching.solutions import blanked, without_solutions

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
    "two_bounds": ("log_p.mean()", "np.log(np.exp(log_p).mean())"),
    "norm_window": ("min(norm, largest - epsilon)", "norm"),
    "em_step": (
        "weight * first / (weight * first + (1 - weight) * second)",
        "first / (first + second)",
    ),
    "smoothed_perplexity": (
        "np.log(p_null) + nlm, np.log1p(-p_null)",
        "np.log1p(-p_null) + nlm, np.log(p_null)",
    ),
    "edits_needed": ("common[-1, -1]", "len(set(before) & set(after))"),
    "gaussian_elbo": ("log_p.sum(1)", "log_p.mean(1)"),
    "importance_bound": (
        "torch.logsumexp(log_weights, dim=0)",
        "log_weights.exp().sum(0).log()",
    ),
    "turn": ("noise - along * mean", "noise"),
    "attention": ("** 0.5", "** 0"),
    "beam_step": ("scores[:, None] + log_p", "log_p"),
    "gap_counts": ("accumulate=True", "accumulate=False"),
    "shifted": ("target[:, :-1], (1, 0)", "target[:, 1:], (0, 1)"),
    "of_target": (".squeeze(2)", ""),
    "changed_words": ("amax(1)", "sum(1)"),
    "copy_gate": ("gate[..., -1] * p_write", "p_write"),
    "neighborhood_sum": ("np.logaddexp.at", "np.maximum.at"),
    "insert": ('zip(choices, [*canvas, "[END]"]', 'zip([*canvas, "[END]"], choices'),
    "slot_loss": ("slots.sum(1)", "slots.shape[1]"),
    "deletion_loss": (".clamp(min=1)", ""),
    "writing_chances": ("after == token", "under == token"),
    "forward_step": (".clamp(max=len(places) - 1)", " % len(places)"),
    "priority_sample": (".clamp(max=1)", ""),
    "deletion_labels": ("choices != 0", "choices >= 0"),
    "vote": ("scatter_add", "scatter"),
}


def checked(cell):
    said = []
    known = {"np": np, "math": math, "Counter": Counter, "torch": torch, "F": F, "END": 0}
    exec(cell, known | dict.fromkeys(["check", "use"], lambda f: said.append(verdict(f))))
    return said.pop()


@pytest.mark.parametrize("name", CASES)
def test_a_check_tells_right_from_blank_and_wrong(name):
    assert checked(SOLUTIONS[name]) == RIGHT
    assert checked(blanked(SOLUTIONS[name])) == NOT_TRIED
    said = checked(SOLUTIONS[name].replace(*MISTAKES[name]))
    assert said.startswith(f"{name}(") and "should give" in said


@pytest.mark.parametrize("body", ["return None", "return 'x'", "return [1, [2]]", "return 1 / 0"])
def test_a_check_never_raises(body):
    assert checked(f"def shifted(x): {body}\ncheck(shifted)").startswith("shifted(")


def test_every_exercise_has_a_hint_and_a_solution():
    sections = [cell.source for cell in CELLS if cell.source.startswith(("## Exercises", "---"))]
    exercises = [each for text in sections for each in re.split(r"\n(?=\*\*\d)", text)[1:]]
    assert len(exercises) >= 30 and all("<summary>Hint" in each for each in exercises)
    unanswered = [each for each in exercises if "<summary>Solution" not in each]
    assert len(unanswered) == len(SOLUTIONS) - len(PARTS) and SOLUTIONS.keys() == CASES.keys()
    for before, cell in pairwise(CELLS):
        if "BEGIN SOLUTION" in cell.source:
            assert re.search(r"(Implement|Your turn), \d+ minutes.*Hint", before.source, re.S)


@pytest.mark.parametrize("name", PARTS)
def test_a_part_is_used_by_later_cells_and_the_library_stands_in_for_it(name, capsys):
    place = [cell.source for cell in CELLS].index(SOLUTIONS[name])
    later = takewhile(lambda cell: not cell.source.startswith("# "), CELLS[place + 1 :])
    assert any(f"{name}(" in cell.source for cell in later if cell.cell_type == "code")

    known = {"np": np, "torch": torch, "F": F, "END": 0, "use": use}
    exec(SOLUTIONS[name], known)
    assert known[name] is not PARTS[name] and "use your function" in capsys.readouterr().out
    exec(blanked(SOLUTIONS[name]), known)
    assert known[name] is PARTS[name] and "use the library's" in capsys.readouterr().out

    def standing_in(*arguments):
        return known[name](*arguments)

    standing_in.__name__ = name
    assert verdict(standing_in) == RIGHT


def test_the_student_edition_has_no_solution_and_keeps_the_rest(redraft, home):
    assert redraft("init", home / "class", "--student") == 0
    copies = [nbformat.read(path, 4) for path in sorted(home.glob("class/notebooks/*.ipynb"))]
    text = json.dumps(copies)
    assert not re.search(f"SOLUTION|<summary>Solution|{RIGHT}", text)
    assert text.count("<summary>Hint") == json.dumps(CELLS).count("<summary>Hint")
    for copy, cell in zip([cell for each in copies for cell in each.cells], CELLS, strict=True):
        assert copy == cell or re.search("SOLUTION|<summary>Solution", cell.source)


def test_a_long_answer_is_shown_where_it_first_differs():
    said = checked(SOLUTIONS["gap_counts"].replace("counts.sum(2) == 0", "0"))
    assert "gave 0.0 at [0, 0, 0], and should give 1.0 there" in said


def test_a_message_shows_plain_numbers():
    said = checked(SOLUTIONS["norm_window"].replace("largest / epsilon", "10 / epsilon"))
    assert "[12, 14, 1.9459]" in said and "prior's width" in said and "np." not in said


def test_weights_are_copied_in_order_or_refused():
    own, other = (torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.Linear(3, 3)) for _ in "ab")
    copy_weights(own, into=other)
    torch.testing.assert_close(own.state_dict(), other.state_dict())
    with pytest.raises(UserError, match=r"no weight of shape \[2, 3\]"):
        copy_weights(own, into=torch.nn.Linear(3, 2))
    with pytest.raises(UserError, match="no place"):
        copy_weights(own, into=other[0])


def test_generated_reviews_follow_their_grammar():
    reviews = GeneratedReviews()
    texts = [text for _ in range(50) for side in reviews.pairs(20) for text in reviews.show(side)]
    assert all(map(reviews.is_grammatical, texts))
    assert set(" ".join(texts).split()).isdisjoint(reviews.new_dishes)
    assert reviews.is_grammatical("the paella was good but the owner was rude .")
    wrong = ["the eggs was good .", "the soup was good and the owner was rude .", "the soup .", ""]
    wrong += ["the soup is good and the owner was polite .", "the soup was good very ."]
    assert not any(map(reviews.is_grammatical, wrong))
    with pytest.raises(UserError, match="lack these words: sofa"):
        reviews.encode("the sofa was good .")


@pytest.mark.parametrize("case", ["16_loose_markers", "16_one_hash"])
def test_a_marker_in_another_spelling_hides_its_answer(case):
    notebook = json.loads((REFERENCE / f"{case}.json").read_bytes())
    assert "ANSWER" in json.dumps(notebook)
    assert "ANSWER" not in json.dumps(without_solutions(notebook, case))


@pytest.mark.parametrize(
    "kind, source",
    [
        ("code", "x = 0\r\n\t#begin solution\r\n\tANSWER\r\n\t## End Solution ##\r\nkept"),
        ("code", "### BEGIN SOLUTION\nANSWER  ### END SOLUTION\nkept"),
        (
            "markdown",
            "<DETAILS open>\n<summary><b>solution</b></summary>"
            "<details>a</details>ANSWER</details>kept",
        ),
        ("markdown", "### BEGIN SOLUTION\nANSWER\n### END SOLUTION\nkept"),
    ],
)
def test_only_the_answer_goes(kind, source):
    shown = blanked(source, kind == "code")
    assert "ANSWER" not in shown and shown.endswith("kept")


@pytest.mark.parametrize(
    "kind, source",
    [
        ("code", "### BEGIN SOLUTION\nANSWER"),
        ("code", "ANSWER\n### END SOLUTION"),
        ("code", "### BEGIN SOLUTION\n### BEGIN SOLUTION\n### END SOLUTION\n### END SOLUTION"),
        ("markdown", "<details><summary>Solution</summary>ANSWER"),
    ],
)
def test_a_marker_that_does_not_pair_up_stops_the_build(redraft, home, kind, source):
    new = nbformat.v4.new_code_cell if kind == "code" else nbformat.v4.new_markdown_cell
    (home / "notebooks").mkdir()
    notebook = nbformat.v4.new_notebook(cells=[new("fine"), new(source)])
    nbformat.write(notebook, home / "notebooks" / "16_extra.ipynb")
    assert "16_extra.ipynb, cell 2" in redraft("html", home / "site", "--student")
    assert not (home / "site").exists()

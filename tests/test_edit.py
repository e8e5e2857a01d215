"""`redraft edit` and `redraft.load("editor")`, with the reference weights."""

import sys

import pytest

import redraft as package
from redraft.errors import UserError
from redraft.kit import models
from redraft.kit.run import Run

# Written by a model for this test, before any was tried. Each is: sentence, old word, new word.
SWAPS = """i like coffee in the morning . | coffee tea
my brother lives in a small town . | brother sister
the weather is nice today . | nice bad
we went to the park yesterday . | park store
she is my best friend . | she he
this movie is really funny . | movie book
i have to work on monday . | monday friday
do you want some water ? | water food
the test was very hard . | hard easy
they have two kids . | two three
i love playing the piano . | piano guitar
my car is old . | old new
it is too cold outside . | cold hot
can you help me tomorrow ? | tomorrow tonight
he was late for class . | class work
i am happy to see you . | see meet
what is your favorite color ? | color song
we usually eat dinner at home . | dinner lunch
my mom is a teacher . | mom dad
the house has a big kitchen . | big small
i want to learn spanish . | spanish french
that was a great idea . | was is
i never watch tv . | never always
where did you buy that shirt ? | buy find
summer is my favorite time of year . | summer winter
i need more time . | time money
our dog sleeps all day . | dog cat
you should call your parents . | call visit
the game starts in an hour . | game show
i think the red one is better . | red blue"""


@pytest.fixture(scope="module")
def editor():
    return package.load("editor")


def test_most_everyday_swaps_are_in_the_top_ten(editor):
    ranks = []
    for line in SWAPS.splitlines():
        *words, _, old, new = line.split()
        wanted = " ".join(new if word == old else word for word in words)
        try:
            edits = editor.edit(" ".join(words), insert=[new], delete=[old])
        except UserError:  # a word that the editor lacks counts as a miss
            edits = []
        ranks.append(edits.index(wanted) if wanted in edits else 10)
    print(f"of {len(ranks)}: {sum(r < 10 for r in ranks)} in the top ten, {ranks.count(0)} first")
    assert sum(rank < 10 for rank in ranks) >= 0.6 * len(ranks)


def test_text_as_people_type_it_gives_the_same_edits(editor):
    clean = editor.edit("i do n't like dogs .", ["cats"], ["dogs"], top=3)
    assert len(set(clean)) == 3
    assert editor.edit("  I don’t\u00a0like Dogs.\n", "Cats", "DOGS", top=3) == clean


def test_random_edits_differ_and_follow_the_seed(editor):
    edits = editor.edit("how are you today ?", top=5)
    assert len({*edits, "how are you today ?"}) == 6
    assert edits == editor.edit("how are you today ?", top=5)
    assert edits != editor.edit("how are you today ?", top=5, seed=1)
    assert not any("<unk>" in edit for edit in edits)


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["i like zorbs and flarps"], "vocabulary: 'zorbs', 'flarps'."),
        (["i like dogs", "--insert", "zorbs"], "vocabulary: 'zorbs'."),
        (["i like dogs", "--delete", "cats"], "lacks: 'cats'."),
        (["i like dogs", "--insert", "dogs"], "already has: 'dogs'."),
        ([" "], "empty"),
        (["no " * 101], "at most 100 tokens"),
        (["x" * 10_001], "10,000 characters"),
        (["hello", "--top", "0"], "from 1 to 1,000"),
        (["hello", "--run", "nowhere"], "no finished editor"),
    ],
)
def test_bad_input_is_named(redraft, arguments, message):
    assert message in redraft("edit", *arguments)


def test_a_terminal_gets_colour_and_a_pipe_gets_sentences(redraft, capsys, monkeypatch):
    arguments = ["edit", "Do you have dogs?", "--delete", "dogs", "--insert", "cats", "--top", 1]
    assert redraft(*arguments) == 0
    assert capsys.readouterr().out == "do you have cats ?\n"
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert redraft(*arguments) == 0
    red, green = "\x1b[31m\x1b[9mdogs\x1b[0m", "\x1b[32m\x1b[1mcats\x1b[0m"
    assert capsys.readouterr().out == f"do you have {red} {green} ?\n"


def test_a_runs_own_editor(redraft, corpus_file, capsys):
    run = Run("smoke", corpus_file)
    words = set(models.trained(run, "editor-kappa100").record["vocabulary"])
    assert redraft("edit", "The soup was warm.", "--insert", "cold", "--run", run.name) == 0
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) == 10 and set(" ".join(lines).split()) <= words
    assert "'dogs'" in redraft("edit", "dogs", "--run", run.name)

"""The `redraft` command. Each command imports only what it needs."""

import gc
import sys
import time
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import redraft
from redraft.errors import UserError

app = typer.Typer(
    help="A course and reproduction kit on generating text by editing.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Profile = Annotated[str | None, typer.Option(help="lesson, laptop, paper or smoke.")]
CorpusPath = Annotated[
    Path | None, typer.Option(help="A file, an archive, a prepared folder, or `tatoeba`.")
]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting.")
]
Name = Annotated[str | None, typer.Option(help="The run's name. Alone, it brings back its flags.")]
Out = Annotated[Path | None, typer.Option(help="Keep results and cache under this folder.")]
_Minutes = Annotated[float | None, typer.Option(help="Size the training to take about so long.")]
_DryRun = Annotated[bool, typer.Option("--dry-run", help="Print the plan, and train nothing.")]
_Pairs = Annotated[Path | None, typer.Option(help="For insdel: a table of source and target.")]
_Characters = Annotated[bool, typer.Option("--characters", help="Read the pairs by character.")]
_Run = Annotated[str | None, typer.Option(help="Use this run's model.")]
_Weights = Annotated[Path | None, typer.Option(help="Use the model in this exported file.")]
_Results = Annotated[str | None, typer.Option(help="A run's name, or a folder of results.")]


class Method(StrEnum):
    exact = "exact"
    lsh = "lsh"


def _show_version(asked: bool) -> None:
    if asked:
        print(f"redraft {redraft.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def run(
    notebooks: Annotated[
        list[str] | None, typer.Argument(help="Numbers or names; all by default.")
    ] = None,
    profile: Profile = None,
    corpus: CorpusPath = None,
    overrides: Overrides = None,
    seeds: Annotated[int, typer.Option(min=1, help="Repeat training with this many seeds.")] = 1,
    name: Name = None,
    out: Out = None,
    minutes: _Minutes = None,
    dry_run: _DryRun = False,
) -> None:
    """Execute notebooks in order, and write their tables and figures."""
    started = time.perf_counter()
    from redraft.kit.commands import _open, _ready
    from redraft.kit.costs import _Work
    from redraft.kit.paths import course_file
    from redraft.kit.runner import find_notebooks, run_notebooks

    changes = (overrides or []) + ([f"seeds={seeds}"] if seeds > 1 else [])
    this_run = _open(profile, corpus, changes, name, out, "laptop" if minutes else None)
    stems = [path.stem for path in find_notebooks(notebooks or [], course_file("notebooks"))]
    this_run = _ready(this_run, _Work.of_notebooks(this_run, stems), minutes, dry_run, started)
    if not dry_run:
        run_notebooks(this_run, notebooks or [])


@app.command()
def prepare(
    file: Annotated[
        Path, typer.Argument(help="Text, JSON, CSV or Parquet; or an archive or folder of them.")
    ],
    out: Annotated[Path, typer.Option(help="The folder to make.")],
    entities: Annotated[bool, typer.Option("--entities", help="Replace named entities.")] = False,
    tokenized: Annotated[
        bool, typer.Option("--tokenized", help="Each line is a sentence, split at spaces.")
    ] = False,
    text_column: Annotated[
        str | None,
        typer.Option(help="The text's field or column, if not `text`; a number if no header."),
    ] = None,
    encoding: str = "utf-8",
    vectors: Annotated[str, typer.Option(help="A GloVe file; else word2vec is trained.")] = "",
    paragraphs: Annotated[
        bool, typer.Option("--paragraphs", help="Join wrapped lines, up to an empty one.")
    ] = False,
) -> None:
    """Split, tokenise and number a corpus."""
    from redraft.corpus import prepare as preparing
    from redraft.corpus.prepared import Corpus

    config = preparing.CorpusConfig(
        entities, tokenized, text_column or "text", encoding, vectors=vectors, paragraphs=paragraphs
    )
    preparing.prepare(file, out, config, needs_column=bool(text_column))
    manifest = Corpus(out).manifest
    for split, size in manifest["splits"].items():
        print(f"{split}: {size['sentences']:,} sentences in {size['documents']:,} documents")
    for reason, count in manifest["dropped"].items():
        print(f"dropped: {count:,} {reason}")
    print(f"word vectors cover {manifest['vector_coverage']:.1%} of the vocabulary")


@app.command()
def neighbors(
    file: Annotated[Path, typer.Argument(help="A tokenised sentence a line.")],
    out: Annotated[Path, typer.Option(help="Where to write i, j and distance.")],
    queries: Annotated[Path | None, typer.Option(help="Search for these sentences.")] = None,
    method: Method = Method.exact,
    max_distance: Annotated[float, typer.Option(help="Pairs are strictly closer.")] = 0.5,
    encoding: str = "utf-8",
) -> None:
    """Find the pairs of sentences within a Jaccard distance."""
    # Numba makes so many objects that looking them over, now and at exit, takes a sixth of a run.
    gc.disable()
    try:
        from redraft.neighbors.search import search_files

        count = search_files(file, queries, out, method.value, max_distance, encoding)
    finally:
        gc.freeze()
        gc.enable()
    print(f"{count:,} pairs written to {out}")


@app.command()
def train(
    model: Annotated[str, typer.Argument(help="nlm, editor-kappa0, ...; all, or insdel.")],
    profile: Profile = None,
    corpus: CorpusPath = None,
    overrides: Overrides = None,
    name: Name = None,
    out: Out = None,
    minutes: _Minutes = None,
    dry_run: _DryRun = False,
    pairs: _Pairs = None,
    characters: _Characters = False,
) -> None:
    """Train a model into the run's cache, going on from its last checkpoint."""
    started = time.perf_counter()
    from redraft.experiments.summaries import _after_training
    from redraft.kit.commands import _open_for, _ready
    from redraft.kit.costs import _Work
    from redraft.training import ranks

    this_run = _open_for(model, profile, corpus, overrides or [], name, out, pairs, characters)
    if this_run.settings.reference_weights:
        raise UserError("This profile uses the reference weights. Train with --profile laptop.")
    this_run = _ready(this_run, _Work((model,)), minutes, dry_run, started)
    if dry_run:
        return
    with ranks.joined(this_run.device):
        for line in _after_training(this_run, model):
            if ranks.rank() == 0:
                print(line, flush=True)


@app.command()
def evaluate(
    model: Annotated[
        str,
        typer.Argument(
            help="As for train, kn5, analogies or editor-variants; `all` writes Table 1."
        ),
    ],
    profile: Profile = None,
    corpus: CorpusPath = None,
    overrides: Overrides = None,
    name: Name = None,
    out: Out = None,
    minutes: _Minutes = None,
    dry_run: _DryRun = False,
    pairs: _Pairs = None,
    characters: _Characters = False,
) -> None:
    """Score a model on validation and test, training it first if need be."""
    started = time.perf_counter()
    from redraft.experiments.summaries import summary
    from redraft.kit import models
    from redraft.kit.commands import _open_for, _ready
    from redraft.kit.costs import _Work
    from redraft.kit.trials import _ADVERSARIAL, _AFTERWARDS

    this_run = _open_for(model, profile, corpus, overrides or [], name, out, pairs, characters)
    this_run = _ready(this_run, _Work((model,), scores=True), minutes, dry_run, started)
    together = model in ("all", _AFTERWARDS, _ADVERSARIAL)  # whose models share a table
    for each in [] if dry_run else [model] if together else models.named(this_run, model):
        print(summary(this_run, each), flush=True)


@app.command()
def runs(
    names: Annotated[list[str] | None, typer.Argument(metavar="[RUN]...")] = None,
) -> None:
    """List the runs, or set the tables of some side by side."""
    from redraft.figures.listing import _comparison, _listing

    print(_comparison(names) if names else _listing())


@app.command()
def export(
    model: Annotated[str, typer.Argument(help="editor, nlm, insdel, ...")],
    out: Annotated[Path, typer.Option(help="The file to make.")],
    run: _Run = None,
) -> None:
    """Copy a trained model into one file, which `redraft.load` and --weights open."""
    from redraft.kit.loading import _export

    _export(model, run, out)
    print(f"{model} is in {out}")


@app.command()
def edit(
    sentence: str,
    insert: Annotated[list[str] | None, typer.Option(metavar="WORD", help="A word to add.")] = None,
    delete: Annotated[
        list[str] | None, typer.Option(metavar="WORD", help="A word to drop.")
    ] = None,
    top: Annotated[int, typer.Option(help="How many sentences to show.")] = 10,
    seed: Annotated[int, typer.Option(min=0, max=2**32, help="For random edits.")] = 0,
    run: _Run = None,
    weights: _Weights = None,
    free: Annotated[bool, typer.Option("--free", help="Let the edit vector alone decide.")] = False,
) -> None:
    """Edit a sentence. With no words to insert or delete, make random edits."""
    from redraft.figures.changes import _for_terminal
    from redraft.figures.typed import _as_typed
    from redraft.kit.commands import _model_for
    from redraft.prototype.sentence_editor import SentenceEditor

    editor, asked = _model_for("editor", SentenceEditor, run, weights), (insert or [], delete or [])
    edits = editor.edit(sentence, *asked, top, seed, free)
    for edited in edits:
        shown = sys.stdout.isatty() and _for_terminal(_as_typed(editor, sentence, edited, asked[0]))
        print(shown or edited)
    request = editor._requests(sentence, *asked)[0]
    if free and any(asked) and not any(request.is_met_by(each.split()) for each in edits):
        print("None of these does just what was asked. Leave out --free.", file=sys.stderr)
    elif not edits:
        print("No random edit changed the sentence. Try another --seed.", file=sys.stderr)


@app.command()
def translate(
    texts: Annotated[list[str], typer.Argument(metavar="TEXT...")],
    run: _Run = None,
    weights: _Weights = None,
) -> None:
    """Write a target for each text, with a model from `redraft train insdel`."""
    from redraft.insdel.translator import Translator
    from redraft.kit.commands import _model_for

    if not (run or weights):
        raise UserError("Name the model with --run RUN or --weights FILE.")
    print(*_model_for("insdel", Translator, run, weights).translate(texts), sep="\n")


@app.command()
def figure(
    stem: Annotated[str, typer.Argument(help="guu_figure7, ratios_to_nlm, ...")],
    out: Annotated[Path, typer.Option(help="A .pdf, .svg or .png file.")],
    run: _Results = None,
    width: Annotated[float | None, typer.Option(help="In inches; a column has 3.3.")] = None,
) -> None:
    """Draw a figure again from its CSV file."""
    from redraft.figures.printing import _write_figure

    _write_figure(stem, run, out, width)


class _Format(StrEnum):
    latex = "latex"
    markdown = "markdown"


@app.command()
def table(
    stem: Annotated[str, typer.Argument(help="guu_table1, ruis_table3, ...")],
    run: _Results = None,
    format: _Format = _Format.markdown,
) -> None:
    """Print a table of results, with readable names and intervals."""
    from redraft.figures.tables import _as_latex, _as_markdown, _readable
    from redraft.kit.paths import _result_file

    shown = _readable(stem, _result_file(stem, run))
    print(_as_latex(shown) if format == _Format.latex else _as_markdown(shown))


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    student: Annotated[bool, typer.Option("--student", help="Leave out the solutions.")] = False,
) -> None:
    """Copy the course into a folder. Files that are there already stay as they are."""
    from redraft.kit import editions

    written, kept = editions.init(folder, student)
    for path in kept:
        print(f"kept {path}, which differs from the shipped one")
    print(f"{len(written)} files written. In {folder}, try `redraft run` or `redraft lab`.")


@app.command()
def html(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    student: Annotated[bool, typer.Option("--student", help="Leave out the solutions.")] = False,
) -> None:
    """Write the executed course and its manual as a site that needs no network."""
    from redraft.kit.pages import _write_site

    pages, solutions = _write_site(folder, student)
    edition = "the student edition, with no solutions"
    if solutions:
        edition = f"the full edition, with {solutions} solutions (--student leaves them out)"
    print(f"{pages} pages written: {edition}. Open {folder / 'index.html'}.")


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def lab(context: typer.Context) -> None:
    """Open the course in JupyterLab. Any options are passed on to it."""
    from redraft.kit.lab import _start

    _start(context.args)


def main() -> None:
    try:
        app(prog_name="redraft")
    except (UserError, OSError) as error:
        sys.exit(f"redraft: {error}")
    except SystemExit as stop:
        if stop.code == 130:  # which is what typer makes of Ctrl-C
            print("redraft: stopped. The same command goes on from finished work.", file=sys.stderr)
        raise

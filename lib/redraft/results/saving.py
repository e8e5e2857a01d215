"""Write a run's tables and figures with their record, and read the papers' numbers."""

from __future__ import annotations

import dataclasses
import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from filelock import FileLock

from redraft.files import atomic, spreadsheet_safe
from redraft.kit import machine
from redraft.kit.flags import description
from redraft.kit.models import ENTRIES
from redraft.kit.run import Run
from redraft.results.scoring import is_undertrained

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NOISE = 5e-5


def write_csv(path: Path, table: pd.DataFrame) -> None:
    with atomic(path) as partial:
        table.to_csv(partial, index=False, float_format="%.6g", lineterminator="\n")


def save_table(run: Run, stem: str, table: pd.DataFrame) -> None:
    path = run.figures / f"{stem}.csv"
    if not (run.settings.reference_weights and _holds_already(path, table)):
        write_csv(path, table)
    elif stem in description(run.figures).get("tables", {}).get(str(run.flags), ()):
        return  # the record of how it was made still holds
    _record_table(run, stem)


def _holds_already(path: Path, table: pd.DataFrame) -> bool:
    """Up to the last digits, which differ between processors even with fixed weights."""
    try:
        new = pd.read_csv(io.StringIO(table.to_csv(index=False)))
        pd.testing.assert_frame_equal(pd.read_csv(path), new, False, rtol=_NOISE, atol=_NOISE)
    except (OSError, ValueError, AssertionError):
        return False
    return True


def save_examples(run: Run, stem: str, table: pd.DataFrame) -> None:
    """A table that holds a corpus's text. Only the default corpus's may lie among the figures."""
    if run.corpus.manifest["default_corpus"]:
        save_table(run, stem, spreadsheet_safe(table))
    else:
        write_csv(run.folder / "examples" / f"{stem}.csv", spreadsheet_safe(table))


def save_figure(run: Run, stem: str, figure: Figure, plotted: pd.DataFrame) -> None:
    """A PNG, and the plotted data under the same stem. Neither may hold a sentence."""
    save_table(run, stem, plotted)
    path, png = run.figures / f"{stem}.png", io.BytesIO()
    figure.savefig(png, format="png", dpi=150)
    if not (run.settings.reference_weights and _shows_already(path, png.getvalue())):
        with atomic(path) as partial:
            partial.write_bytes(png.getvalue())


def _shows_already(path: Path, png: bytes) -> bool:
    """Up to a shade of grey at the edge of a line."""
    from matplotlib.image import imread

    try:
        old, new = imread(path), imread(io.BytesIO(png))
    except (OSError, SyntaxError):
        return False
    return old.shape == new.shape and abs(old - new).max() < 0.1


def _record_table(run: Run, stem: str) -> None:
    is_weak = bool(run.used & ENTRIES.keys()) and is_undertrained(run)
    with describing(run) as record:
        tables = {flags: set(stems) - {stem} for flags, stems in record["tables"].items()}
        tables.setdefault(str(run.flags), set()).add(stem)
        record["tables"] = {flags: sorted(stems) for flags, stems in tables.items() if stems}
        if run.used & ENTRIES.keys():
            record["undertrained"] = is_weak


@contextmanager
def describing(run: Run) -> Iterator[dict[str, Any]]:
    """run.json, to add to. Work that only reads other results leaves the rest of it alone."""
    run.remember()
    with FileLock(run.folder / ".run.json.lock"):
        record = description(run.figures)
        if not record or "corpus" in vars(run) or run.used:
            record = _described(run, record)
        record.setdefault("tables", {})
        yield record
        with atomic(run.figures / "run.json") as partial:
            partial.write_text(json.dumps(record, indent=2) + "\n", "utf-8")


def _described(run: Run, earlier: dict[str, Any]) -> dict[str, Any]:
    tables = earlier.get("tables", {})
    listed = {stem for stems in tables.values() for stem in stems}
    if earlier.get("flags") and (older := {p.stem for p in run.figures.glob("*.csv")} - listed):
        tables[earlier["flags"]] = sorted({*tables.get(earlier["flags"], []), *older})
    return earlier | {
        "profile": run.flags.profile,
        "flags": str(run.flags),
        "corpus": run.corpus.manifest if "corpus" in vars(run) else earlier.get("corpus"),
        "settings": dataclasses.asdict(run.flags.without_folders().settings),
        "seeds": list(range(run.settings.seed, run.settings.seed + run.settings.seeds)),
        "versions": machine.versions(),
        "commit": machine.commit(),
        "hardware": machine.hardware(run.device),
        "minutes": earlier.get("minutes", {}),
        "tables": tables,
    }


def paper_values(
    file: Path, source: str, corpus: str = "Yelp", paper: str = "guu2018"
) -> pd.Series:
    """What a paper reports in one table or section, by quantity. Tables label it as theirs."""
    numbers = pd.read_csv(file, keep_default_na=False)
    chosen = (numbers.paper == paper) & (numbers.source == source) & (numbers.corpus == corpus)
    return numbers[chosen].set_index("quantity")["value"]

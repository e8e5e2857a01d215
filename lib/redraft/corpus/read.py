"""Documents from files and from the default corpus, as a stream."""

import json
from collections.abc import Iterator
from pathlib import Path

from redraft.corpus import tables
from redraft.corpus.streams import TextFile, text_files
from redraft.errors import UserError

JSON_LINES = {".json", ".jsonl", ".ndjson"}
TABLES = {".csv", ".tsv"}
UNSUPPORTED = {".xlsx", ".xls", ".ods", ".docx", ".pdf", ".parquet", ".7z", ".rar", ".zst"}


def chat_documents() -> Iterator[str]:
    """The ChitChat corpus: a document is a conversation, with a message on each line."""
    import chitchat_dataset

    for conversation in chitchat_dataset.Dataset().values():
        yield "\n".join(message["text"] for turn in conversation["messages"] for message in turn)


def read_documents(path: Path, text_column: str = "text", encoding: str = "utf-8") -> Iterator[str]:
    """A document for each line or row of a file, or of the files in a folder or an archive."""
    for file in text_files(path, encoding):
        if file.suffix in UNSUPPORTED:
            raise UserError(
                f"{file.name}: {file.suffix} files are not read. Give text, JSON lines or CSV."
            )
        if file.suffix in TABLES:
            yield from tables.column(file, text_column)
        elif file.suffix in JSON_LINES:
            yield from _json_field(file, text_column)
        else:
            yield from filter(str.strip, file.lines)


def _json_field(file: TextFile, field: str) -> Iterator[str]:
    for number, line in enumerate(file.lines, 1):
        if not line.strip():
            continue
        where = f"{file.name}, line {number}"
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "too deep, or too long a number")
            raise UserError(f"{where}: not one JSON object on a line ({cause}).") from None
        if not isinstance(record, dict):
            raise UserError(f"{where}: not a JSON object.")
        if not isinstance(record.get(field, 0), str | None):
            raise UserError(
                f"{where}: no text in the field {field!r}. The fields are {', '.join(record)}; "
                "choose one with --text-column NAME."
            )
        yield record[field] or ""

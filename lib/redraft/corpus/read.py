"""Documents from files and from the default corpus, as a stream."""

import json
import lzma
import zlib
from collections.abc import Iterator
from pathlib import Path

from redraft.errors import UserError

COMPRESSED = {".gz", ".bz2", ".xz"}
JSON_LINES = {".json", ".jsonl", ".ndjson"}
UNSUPPORTED = {".csv", ".tsv", ".zip", ".tar", ".tgz", ".xlsx"}


def chat_documents() -> Iterator[str]:
    """The ChitChat corpus: a document is a conversation, with a message on each line."""
    import chitchat_dataset

    for conversation in chitchat_dataset.Dataset().values():
        yield "\n".join(message["text"] for turn in conversation["messages"] for message in turn)


def read_lines(path: Path, encoding: str = "utf-8") -> Iterator[str]:
    """The lines of a text file, which may be compressed, without their line ends."""
    import smart_open

    try:
        with smart_open.open(path.absolute(), encoding=encoding) as lines:
            for number, line in enumerate(lines, 1):
                if "\0" in line:
                    raise UserError(
                        f"{path}, line {number}: holds a zero byte, so it is binary or UTF-16. "
                        "For text, name the encoding with --encoding."
                    )
                yield line.rstrip("\r\n").removeprefix("\ufeff")
    except UnicodeError:
        raise UserError(
            f"{path} is not {encoding} text. Name its encoding with --encoding, "
            "for example utf-16 or cp1252."
        ) from None
    except LookupError:
        raise UserError(f"--encoding {encoding}: there is no such text encoding.") from None
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise UserError(f"Cannot read {path}: {getattr(error, 'strerror', '') or error}.") from None


def read_documents(path: Path, text_column: str = "text", encoding: str = "utf-8") -> Iterator[str]:
    """A document for each line of plain text or JSON lines. The file's name says which it is."""
    suffix = (path.with_suffix("") if path.suffix in COMPRESSED else path).suffix.lower()
    if suffix in UNSUPPORTED:
        raise UserError(f"{path}: {suffix} files are not read. Give plain text or JSON lines.")
    for number, line in enumerate(read_lines(path, encoding), 1):
        if not line.strip():
            continue
        if suffix in JSON_LINES:
            yield _json_field(line, text_column, f"{path}, line {number}")
        else:
            yield line


def _json_field(line: str, field: str, where: str) -> str:
    try:
        record = json.loads(line)
    except json.JSONDecodeError as error:
        raise UserError(f"{where}: not one JSON object on a line ({error.msg}).") from None
    if not isinstance(record, dict):
        raise UserError(f"{where}: not a JSON object.")
    if not isinstance(record.get(field), str):
        raise UserError(
            f"{where}: no text in the field {field!r}. The fields are {', '.join(record)}; "
            "choose one with --text-column."
        )
    return record[field]

"""From a file, a folder or an archive to streams of lines. Names say what a file is."""

import bz2
import gzip
import io
import lzma
import re
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

from redraft.errors import UserError

COMPRESSED: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
ARCHIVES = {".zip", ".tar", ".tgz"}
TEXT = {"", ".txt", ".json", ".jsonl", ".ndjson", ".csv", ".tsv"}
MAX_LINE_CHARACTERS = 20_000_000
MAX_ARCHIVE_DEPTH = 2  # Yelp ships a tar in a zip

_SHARD = re.compile(r"-\d+-of-\d+$")
_NOT_CORPUS = re.compile(
    r"(^|/)(\.[^./]|__MACOSX/)"  # hidden
    r"|(^|/)(readme|licen[cs]e)(\.[^/]*)?$"
    r"|yelp_academic_dataset_(business|checkin|tip|user)\."
    r"|heldout[^/]*/news\.en-00000-of-00100$",  # One Billion Word's held-out shards once more
    re.IGNORECASE,
)
_UNDECODED = re.compile("[\udc80-\udcff]")  # where errors="surrogateescape" met a bad byte
_DAMAGE = (OSError, EOFError, lzma.LZMAError, zlib.error, zipfile.BadZipFile, tarfile.TarError)


class TextFile(NamedTuple):
    name: str  # for messages
    suffix: str
    lines: Iterator[str]  # without their ends


def uncompressed(name: str) -> PurePosixPath:
    path = PurePosixPath(name)
    return path.with_suffix("") if path.suffix.lower() in COMPRESSED else path


def corpus_files(folder: Path) -> list[Path]:
    """The files under a folder that are read as part of a corpus."""
    found = sorted(path for path in folder.rglob("*") if path.is_file())
    top = folder.absolute().name.lstrip(".")  # which may itself be hidden
    return [path for path in found if _is_corpus(f"{top}/{path.relative_to(folder).as_posix()}")]


def _is_corpus(name: str) -> bool:
    plain = uncompressed(name)
    if _NOT_CORPUS.search(name):
        return False
    if plain.suffix.lower() in TEXT | ARCHIVES or _SHARD.search(plain.name):
        return True
    print(f"Skipping {name}, which is not named like a text file.", file=sys.stderr)
    return False


def text_files(path: Path, encoding: str) -> Iterator[TextFile]:
    """Each must be read to its end before the next is taken."""
    count = 0
    for each in corpus_files(path) if path.is_dir() else [path]:
        with _reading(str(each)), open(each, "rb") as stream:
            for file in _unpack(stream, str(each), encoding, depth=0):
                count += 1
                yield file
    if not count:
        raise UserError(f"{path} holds no plain text, JSON lines, CSV or TSV file.")


def read_lines(path: Path, encoding: str = "utf-8") -> Iterator[str]:
    """The lines of one text file, which may be compressed."""
    with _reading(str(path)), open(path, "rb") as stream:
        yield from _lines(_decompressed(stream, path.name), str(path), encoding)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None) or f"it is cut short or damaged ({error})"
        raise UserError(f"Cannot read {name}: {' '.join(cause.split())}.") from None


def _decompressed(stream: IO[bytes], name: str) -> IO[bytes]:
    decompress = COMPRESSED.get(PurePosixPath(name).suffix.lower())
    return decompress(stream) if decompress else stream


def _unpack(stream: IO[bytes], name: str, encoding: str, depth: int) -> Iterator[TextFile]:
    stream, suffix = _decompressed(stream, name), uncompressed(name).suffix.lower()
    if suffix not in ARCHIVES:
        yield TextFile(name, suffix, _lines(stream, name, encoding))
        return
    if depth == MAX_ARCHIVE_DEPTH:
        raise UserError(f"{name}: archives are opened only {MAX_ARCHIVE_DEPTH} deep. Unpack it.")
    with _reading(name):
        for member, content in (_zip_members if suffix == ".zip" else _tar_members)(stream):
            yield from _unpack(content, f"{name}/{member}", encoding, depth + 1)


def _zip_members(stream: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
    with zipfile.ZipFile(stream) as archive:
        for member in archive.infolist():
            if not member.is_dir() and _is_corpus(member.filename):
                try:
                    content = archive.open(member.filename)
                except RuntimeError as error:  # a password, or a method that zipfile lacks
                    raise OSError(0, f"{error}. Unpack it first") from None
                with content:
                    yield member.filename, content


def _tar_members(stream: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
    with tarfile.open(fileobj=stream) as archive:
        for member in archive:
            if member.isfile() and _is_corpus(member.name):
                yield member.name, archive.extractfile(member) or io.BytesIO()
        # tarfile takes a missing or broken header for the end. A whole archive ends in zeros.
        rest: Any = archive.fileobj
        if rest.tell() < archive.offset + tarfile.BLOCKSIZE or rest.read(1 << 24).strip(b"\0"):
            raise EOFError("no end-of-archive mark")


def _lines(stream: IO[bytes], name: str, encoding: str) -> Iterator[str]:
    def not_text(where: str) -> UserError:
        return UserError(
            f"{where} is not {encoding} text. It is binary, or has another encoding: "
            "name that with --encoding, for example utf-16 or cp1252."
        )

    try:
        text = io.TextIOWrapper(stream, encoding, errors="surrogateescape")  # type: ignore[type-var]
        with _reading(name):
            for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_CHARACTERS), ""), 1):
                if "\0" in line or not line.isascii() and _UNDECODED.search(line):
                    raise not_text(f"{name}, line {number},")
                if len(line) == MAX_LINE_CHARACTERS:
                    raise UserError(
                        f"{name}, line {number}: reaches the limit of "
                        f"{MAX_LINE_CHARACTERS:,} characters in a line."
                    )
                yield line.removesuffix("\n").removeprefix("\ufeff")
    except UnicodeError:
        raise not_text(name) from None
    except LookupError:
        raise UserError(f"--encoding {encoding}: there is no such text encoding.") from None

"""The one download: GloVe, for the `paper` profile."""

from pathlib import Path

from redraft.errors import UserError

GLOVE_URL = "http://nlp.stanford.edu/data/glove.6B.zip"
GLOVE_HASH = "md5:056ea991adb4740ac6bf1b6d9b50408b"


def fetch_member(url: str, known_hash: str, member: str, folder: Path | None = None) -> Path:
    """One file out of a zip archive, which is downloaded once and checked."""
    import pooch

    folder, name = folder or pooch.os_cache("redraft"), url.rpartition("/")[2]
    try:
        (path,) = pooch.retrieve(url, known_hash, name, folder, pooch.Unzip([member]))
    except (OSError, ValueError) as error:
        raise UserError(
            f"Could not fetch {url} with checksum {known_hash} ({type(error).__name__}). "
            f"Download it yourself to {folder / name}, or --set corpus.vectors=FILE."
        ) from None
    return Path(path)

"""Files that a kill, a full disk or a spreadsheet cannot harm; the cache; digests."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
from huggingface_hub.constants import HF_HOME

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only once it is written whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def as_spreadsheet_text(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(cell, str) and (
        cell.startswith(FORMULA_STARTS) or cell.lstrip().startswith(FORMULA_STARTS)
    ):
        return f"'{cell}"
    return cell


def write_table(path: Path, table: pd.DataFrame) -> None:
    safe = table.astype(object).map(as_spreadsheet_text).rename(columns=as_spreadsheet_text)
    write_text(path, safe.to_csv(index=False, lineterminator="\n"))


def cache_folder(name: str) -> Path:
    """A folder in the cache, which only its owner can read, since it derives from voices."""
    root = Path(os.environ.get("VOICE_DISORDER_CACHE") or Path(HF_HOME) / "voice-disorder")
    folder = root.expanduser() / name
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def file_digest(path: str | Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

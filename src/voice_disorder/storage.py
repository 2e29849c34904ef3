"""Files that a kill, a full disk or a spreadsheet cannot harm; the cache; digests.

What is written here may hold ids, scores or voices, so only its owner can read it.
"""

import errno
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

PRIVATE_FILE, PRIVATE_FOLDER = 0o600, 0o700
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
DIGESTS = ".digests.json"  # in a folder of the cache, those of its files
DISK_FAULTS = {
    errno.ENOSPC: "the disk is full",
    errno.EDQUOT: "your quota on the disk is used up",
    errno.EFBIG: "the file is larger than the disk allows",
    errno.EROFS: "the disk is read-only",
    errno.EACCES: "you may not write there",
}


class DiskError(OSError):
    """A place cannot be written. The message names it and the cause."""


@contextmanager
def naming_disk_faults(path: Path) -> Iterator[None]:
    """Turn a full or read-only disk into a `DiskError` that names `path`."""
    try:
        yield
    except OSError as error:
        # A file that may not be read gives the same number as one that may not be written.
        elsewhere = error.errno == errno.EACCES and not _is_beside(error.filename, path)
        if error.errno not in DISK_FAULTS or elsewhere:
            raise
        raise DiskError(f"Cannot write to {path}: {DISK_FAULTS[error.errno]}.") from error


def _is_beside(file: str | None, path: Path) -> bool:
    if file is None:
        return True
    failed, folder = Path(file).absolute(), path.absolute().parent
    return failed.is_relative_to(folder) or folder.is_relative_to(failed)


def check_writable(folder: Path, needed_bytes: int = 0) -> None:
    """Raise `DiskError` unless `folder`, which need not exist yet, can take `needed_bytes`."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise NotADirectoryError(f"{nearest} is a file, not a folder. Choose another output.")
    # Only a real write tells: network drives and quotas do not show in the permissions.
    with naming_disk_faults(folder), tempfile.TemporaryFile(dir=nearest, buffering=0) as probe:
        probe.write(bytes(8192))
        os.fsync(probe.fileno())
    if (free := shutil.disk_usage(nearest).free) < needed_bytes:
        raise DiskError(
            f"Cannot write to {folder}: the disk is nearly full. It has {free / 1e6:,.1f} MB "
            f"free, and about {needed_bytes / 1e6:,.1f} MB are needed."
        )


def check_output(
    *files: Path, overwrite: bool, inputs: Iterable[str | Path] = (), needed_bytes: int = 0
) -> None:
    """Refuse, before any work is done, files that cannot or should not be written.

    Args:
        files: Every file that will be written.
        overwrite: Whether an existing file may be replaced.
        inputs: The files that are read. These are never replaced.
        needed_bytes: The room that the files will take together.
    """
    existing = [file for file in files if file.exists()]
    for file in existing:
        if file.is_dir():
            raise IsADirectoryError(f"{file} is a folder. Name a file to write.")
    for source in (Path(each).expanduser() for each in (inputs if existing else ())):
        for file in existing:
            if os.path.exists(source) and file.samefile(source):
                raise ValueError(f"{file} is part of the input. Write to another file.")
    if existing and not overwrite:
        raise FileExistsError(
            f"{existing[0]} exists. Choose another output, or replace it with --overwrite "
            "(overwrite=True in Python)."
        )
    for folder in {file.parent for file in files}:
        check_writable(folder, needed_bytes)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield an empty scratch file that takes the place of `path` once it is written whole."""
    with naming_disk_faults(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        handle, name = tempfile.mkstemp(".partial", f".{path.name[:40]}.", path.parent)
        os.close(handle)
        scratch = Path(name)
        try:
            yield scratch
            scratch.chmod(PRIVATE_FILE)  # some writers make the file anew
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """Yield an empty scratch folder that takes the place of `path` once it is written whole."""
    scratch = path.absolute().with_name(f".{path.absolute().name}.partial")
    with naming_disk_faults(path):
        shutil.rmtree(scratch, ignore_errors=True)  # left by a kill
        scratch.mkdir(PRIVATE_FOLDER, parents=True)
        try:
            yield scratch
            replace_folder(scratch, path)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def replace_folder(new: Path, path: Path) -> None:
    """Move the finished folder `new` to `path`. What was there is deleted only afterwards."""
    old = path.absolute().with_name(f".{path.absolute().name}.replaced")
    with naming_disk_faults(path):
        for file in filter(Path.is_file, new.rglob("*")):
            _flush(file)
        if path.exists():
            shutil.rmtree(old, ignore_errors=True)
            path.rename(old)
        try:
            new.rename(path)
        except BaseException:
            if old.exists() and not path.exists():
                old.rename(path)
            raise
    shutil.rmtree(old, ignore_errors=True)


def _flush(file: Path) -> None:
    with file.open("r+b") as opened:
        os.fsync(opened.fileno())  # a network drive reports a full disk only now


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace", newline="\n")
        _flush(scratch)


def as_spreadsheet_text(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(cell, str) and (
        cell.startswith(FORMULA_STARTS) or cell.lstrip().startswith(FORMULA_STARTS)
    ):
        return f"'{cell}"
    return cell


def write_table(path: Path, table: "pd.DataFrame") -> None:
    safe = table.astype(object).map(as_spreadsheet_text).rename(columns=as_spreadsheet_text)
    write_text(path, safe.to_csv(index=False, lineterminator="\n"))


def cache_root() -> Path:
    """`$VOICE_DISORDER_CACHE`, or else `voice-disorder` in Hugging Face's home folder."""
    from huggingface_hub.constants import HF_HOME

    chosen = os.environ.get("VOICE_DISORDER_CACHE")
    return Path(chosen or Path(HF_HOME) / "voice-disorder").expanduser()


def cache_folder(name: str) -> Path:
    """A folder in the cache, which only its owner can read, since it derives from voices."""
    folder = cache_root() / name
    with naming_disk_faults(folder):
        folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
    return folder


class CacheEntries:
    """Files in a folder of the cache, each named by a digest of its key and of `version`."""

    def __init__(self, name: str, version: int) -> None:
        self.folder, self.version = cache_folder(name).absolute(), version

    def find(self, key: object, suffix: str) -> Path | None:
        """The entry, unless it is missing or damaged."""
        path, checksum = self._paths(key, suffix)
        try:
            is_whole = checksum.read_bytes() == hashlib.sha256(path.read_bytes()).digest()
        except OSError:  # missing, or a bad block of the disk
            return None
        return path if is_whole else None

    def entry(self, key: object, suffix: str, make: Callable[[], bytes]) -> Path:
        """The entry, which `make` fills if it is missing or damaged."""
        return self.find(key, suffix) or self.write(key, suffix, make())

    def write(self, key: object, suffix: str, content: bytes) -> Path:
        path, checksum = self._paths(key, suffix)
        # The checksum stands in for a flush to the disk, which would cost more than the entry.
        for file, data in ((path, content), (checksum, hashlib.sha256(content).digest())):
            with replacing(file) as scratch:
                scratch.write_bytes(data)
        return path

    def _paths(self, key: object, suffix: str) -> tuple[Path, Path]:
        name = digest(key, self.version)
        path = self.folder / name[:2] / f"{name}{suffix}"
        return path, path.with_name(f"{path.name}.sha256")


def cached_folder(name: str, key: str, fill: Callable[[Path], object]) -> Path:
    """A folder of the cache as `fill` wrote it. It is made anew if it is missing or damaged."""
    entry = cache_folder(name) / key
    if _is_whole(entry):
        return entry
    with (
        naming_disk_faults(entry),
        tempfile.TemporaryDirectory(".partial", ".", entry.parent) as scratch,
    ):
        new = Path(scratch, key)
        new.mkdir()
        fill(new)
        files = [file for file in new.rglob("*") if file.is_file()]
        digests = {file.relative_to(new).as_posix(): file_digest(file) for file in files}
        (new / DIGESTS).write_text(json.dumps(digests))
        if not _is_whole(entry):  # another process may have been quicker
            shutil.rmtree(entry, ignore_errors=True)
            with suppress(OSError):
                entry.unlink(missing_ok=True)
            try:
                new.rename(entry)
            except OSError:
                if not _is_whole(entry):
                    raise
    return entry


def _is_whole(entry: Path) -> bool:
    try:
        digests = dict(json.loads((entry / DIGESTS).read_bytes()))
        return bool(digests) and all(file_digest(entry / n) == d for n, d in digests.items())
    except (OSError, ValueError, TypeError):
        return False


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def file_digest(path: str | Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

"""Entries of the cache that are checked whenever they are used."""

import json
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from voice_disorder.storage import cache_folder, file_digest, naming_disk_faults

DIGESTS = ".digests.json"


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

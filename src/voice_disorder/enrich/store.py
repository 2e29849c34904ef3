"""The cache of derived recordings and of features. A name is a digest of what shaped its file."""

import hashlib
import io
import os
import threading
from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile

from voice_disorder.audio.loading import SAMPLING_RATE
from voice_disorder.storage import cache_folder, digest, naming_disk_faults

CACHE_VERSION = 2  # raise it when any part of enrichment would make other audio of the same input
STORED_PEAK = 0.9


class Store:
    def __init__(self, name: str = "enrichment") -> None:
        self.folder = cache_folder(name).absolute()

    def find(self, key: object, suffix: str) -> Path | None:
        """The entry, unless it is missing or damaged."""
        path = self._path(key, suffix)
        try:
            is_whole = _checksum_file(path).read_bytes() == _checksum(path.read_bytes())
        except FileNotFoundError:
            return None
        return path if is_whole else None

    def entry(self, key: object, suffix: str, make: Callable[[], bytes]) -> Path:
        """The entry, which `make` fills if it is missing or damaged."""
        return self.find(key, suffix) or self.write(key, suffix, make())

    def write(self, key: object, suffix: str, content: bytes) -> Path:
        path = self._path(key, suffix)
        scratch = path.with_name(f".{os.getpid()}-{threading.get_ident()}.partial")
        with naming_disk_faults(path):
            path.parent.mkdir(exist_ok=True)
            # The checksum stands in for a flush to the disk, which would cost more than the entry.
            for file, data in ((path, content), (_checksum_file(path), _checksum(content))):
                try:
                    scratch.write_bytes(data)
                    scratch.replace(file)
                finally:
                    scratch.unlink(missing_ok=True)
        return path

    def recording(self, key: object, make: Callable[[], np.ndarray]) -> Path:
        return self.entry(key, ".flac", lambda: as_flac(make()))

    def _path(self, key: object, suffix: str) -> Path:
        name = digest(key, CACHE_VERSION)
        return self.folder / name[:2] / f"{name}{suffix}"


def as_flac(samples: np.ndarray) -> bytes:
    """At one peak level, so that nothing clips and a quiet voice keeps all 16 bits."""
    if not np.isfinite(samples).all() or not samples.any():
        raise ValueError("A derived recording came out silent or with non-finite samples.")
    encoded = io.BytesIO()
    scaled = samples * (STORED_PEAK / np.abs(samples).max())
    soundfile.write(encoded, scaled, SAMPLING_RATE, format="FLAC", subtype="PCM_16")
    return encoded.getvalue()


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()


def _checksum_file(path: Path) -> Path:
    return path.with_name(f"{path.name}.sha256")

"""The cache of derived recordings. A file's name is a digest of everything that shaped it."""

import io
import threading
from pathlib import Path

import numpy as np
import soundfile

from voice_disorder.audio.loading import SAMPLING_RATE
from voice_disorder.storage import cache_folder, replacing

STORED_PEAK = 0.9

_WRITING = threading.Lock()  # a process's threads would share one scratch file


class Store:
    def __init__(self) -> None:
        self.folder = cache_folder("enrichment").absolute()

    def path(self, key: str, suffix: str = ".flac") -> Path:
        return self.folder / key[:2] / f"{key}{suffix}"


def write_flac(path: Path, samples: np.ndarray) -> None:
    write_entry(path, as_flac(samples))


def as_flac(samples: np.ndarray) -> bytes:
    """At one peak level, so that nothing clips and a quiet voice keeps all 16 bits."""
    if not np.isfinite(samples).all() or not samples.any():
        raise ValueError("A derived recording came out silent or with non-finite samples.")
    encoded = io.BytesIO()
    scaled = samples * (STORED_PEAK / np.abs(samples).max())
    soundfile.write(encoded, scaled, SAMPLING_RATE, format="FLAC", subtype="PCM_16")
    return encoded.getvalue()


def write_entry(path: Path, content: bytes) -> None:
    with _WRITING, replacing(path) as scratch:
        scratch.write_bytes(content)

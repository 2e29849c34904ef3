"""Finding one recording that is filed under different speakers, however it was cut.

Landmarks sit on the peaks of a recording's energy, so they fall on the same instants in every
cut. Each is hashed from the fine detail of the spectrum around it, which no voice repeats. Two
recordings are one when several hashes agree at the same time offset.
"""

import hashlib
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from itertools import combinations
from pathlib import Path

import numpy as np
from datasets import Audio, Dataset
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage
from tqdm.auto import tqdm

from voice_disorder.audio.errors import RecordingError
from voice_disorder.audio.loading import content_digest, load_recording
from voice_disorder.storage import cache_folder, replacing

RATE = 8_000  # what every corpus has
FRAME = 256
PEAK_SPACING = 400
BANDS = (4, 20, 36)  # where each hash's 32 bins start
OFFSET_STEP = 4
MIN_LANDMARKS = 3  # unrelated recordings agree in one at most
MAX_SHARERS = 50  # a hash in more places is a hum or a test tone
CACHE_VERSION = b"landmarks 4"
DIGEST_BYTES = 32


def find_duplicates(corpus: Dataset) -> list[tuple[str, str]]:
    """The pairs of speakers who share a recording. Unreadable files are passed over.

    Args:
        corpus: What `load_corpus` gives.

    Example:
        >>> assign_folds(sessions, folds=5, seed=0, together=find_duplicates(corpus))
    """
    columns = [name for name in ("audio", "speaker", "origin") if name in corpus.column_names]
    rows = corpus.with_format(None).select_columns(columns)
    if rows.features["audio"] != Audio(decode=False):
        rows = rows.cast_column("audio", Audio(decode=False))
    folder = cache_folder("landmarks")
    speakers, landmarks = [], []
    first_with_content: dict[str, str] = {}
    pairs = set()
    for row in tqdm(rows, desc="Looking for duplicates", delay=2, leave=False, disable=None):
        if row.get("origin") not in ("real", None):
            continue
        try:
            content = content_digest(row["audio"])
            if content not in first_with_content:
                landmarks.append(_cached_landmarks(row["audio"], folder / f"{content}.bin"))
                speakers.append(row["speaker"])
        except RecordingError:
            continue  # whoever reads the audio next lists these
        pairs.add((first_with_content.setdefault(content, row["speaker"]), row["speaker"]))
    pairs |= {(speakers[one], speakers[other]) for one, other in _matches(landmarks)}
    return sorted({(min(pair), max(pair)) for pair in pairs if pair[0] != pair[1]})


def _cached_landmarks(cell: Mapping[str, object], path: Path) -> np.ndarray:
    with suppress(OSError):
        stored = path.read_bytes()
        if stored[:DIGEST_BYTES] == _seal(path, stored[DIGEST_BYTES:]):
            return np.frombuffer(stored, "<u4", offset=DIGEST_BYTES).reshape(-1, 2)
    found = find_landmarks(load_recording(cell, sampling_rate=RATE).samples)
    content = found.astype("<u4").tobytes()
    with suppress(OSError), replacing(path) as scratch:  # the cache only saves time
        scratch.write_bytes(_seal(path, content) + content)
    return found


def _seal(path: Path, content: bytes) -> bytes:
    """Shows that an entry is whole, is of this version and belongs to this recording."""
    return hashlib.sha256(CACHE_VERSION + path.name.encode() + content).digest()


def find_landmarks(samples: np.ndarray) -> np.ndarray:
    """A row of (hash, sample index) for each landmark and band."""
    if len(samples) <= 2 * FRAME:
        return np.empty((0, 2), np.uint32)
    energy = np.square(samples - samples.mean())
    for _ in range(2):
        energy = ndimage.uniform_filter1d(energy, 24)
    is_peak = energy == ndimage.maximum_filter1d(energy, PEAK_SPACING)
    peaks = np.flatnonzero(is_peak & (energy > 1e-3 * energy.max()))
    peaks = peaks[np.diff(peaks, prepend=-PEAK_SPACING) >= PEAK_SPACING // 2]
    peaks = peaks[(peaks >= FRAME) & (peaks <= len(samples) - FRAME)]

    frames = sliding_window_view(samples, FRAME)[np.stack([peaks - FRAME, peaks])]
    before, after = np.abs(fft.rfft(frames * np.hanning(FRAME).astype(np.float32)))
    # Whether the change over time grows from one bin to the next: level and filters cancel out.
    bits = after[:, 1:] * before[:, :-1] > after[:, :-1] * before[:, 1:]
    hashes = [np.packbits(bits[:, start : start + 32], axis=1).view(">u4")[:, 0] for start in BANDS]
    found = np.column_stack([np.concatenate(hashes), np.tile(peaks, len(BANDS))]).astype(np.uint32)
    # Digital silence gives constant bits, and steady harmonics a pattern that repeats, whoever
    # spoke. A hash that one recording holds twice is of that kind too.
    _, same, counts = np.unique(found[:, 0], return_inverse=True, return_counts=True)
    is_telling = counts[same] == 1
    for period in range(1, 9):
        changes = (found[:, 0] ^ (found[:, 0] >> period)) & (0xFFFFFFFF >> period)
        is_telling &= np.bitwise_count(changes) > 3
    return found[is_telling]


def _matches(landmarks: list[np.ndarray]) -> set[tuple[int, int]]:
    if not landmarks:
        return set()
    owners = np.repeat(np.arange(len(landmarks), dtype=np.int32), list(map(len, landmarks)))
    hashes, times = np.concatenate(landmarks).T
    order = np.argsort(hashes, kind="stable")
    starts = np.flatnonzero(np.diff(hashes[order].astype(np.int64), prepend=-1, append=-1))
    sizes = np.diff(starts)
    agreeing: dict[tuple[int, int, int], set[int]] = defaultdict(set)
    for run in np.flatnonzero((sizes > 1) & (sizes <= MAX_SHARERS)):
        members = order[starts[run] : starts[run + 1]]
        sharers = zip(owners[members].tolist(), times[members].tolist(), strict=True)
        for (one, at), (other, other_at) in combinations(sharers, 2):
            step = (at - other_at) // OFFSET_STEP
            agreeing[one, other, step].add(at)
            agreeing[one, other, step + 1].add(at)
    return {(one, other) for (one, other, _), ats in agreeing.items() if len(ats) >= MIN_LANDMARKS}

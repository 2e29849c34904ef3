"""The real audio that rows are derived from: one recording type, 16 kHz, known by its content."""

import hashlib
import json
import logging
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from voice_disorder.audio.errors import RecordingError
from voice_disorder.audio.loading import SAMPLING_RATE, load_recording
from voice_disorder.audio.segments import voice_span
from voice_disorder.enrich.store import Store, write_entry
from voice_disorder.model.feature_extraction import VoiceDisorderFeatureExtractor
from voice_disorder.storage import digest, file_digest

logger = logging.getLogger(__name__)


CACHE_VERSION = 1  # raise it when the same input would give other parts


class Source(NamedTuple):
    recording_type: str
    content: str  # a digest of its samples


def decode_sources(
    cell: dict[str, Any], recording_type: str | None
) -> list[tuple[str, np.ndarray]]:
    """A row's audio as training hears it: a mixed file in parts, and nothing of a refused one."""
    samples = load_recording(cell, sampling_rate=SAMPLING_RATE).samples
    recording = {"array": samples, "sampling_rate": SAMPLING_RATE}
    try:
        clips = VoiceDisorderFeatureExtractor().prepare(recording, recording_type).clips
    except RecordingError:
        return []
    start, end = voice_span(samples, SAMPLING_RATE)
    if [len(clip.samples) for clip in clips] == [end - start]:
        # With its pauses, so that a noisy copy is trimmed as a noisy recording would be.
        return [(clips[0].recording_type, samples)]
    return [(clip.recording_type, clip.samples) for clip in clips]


def list_sources(cell: dict[str, Any], recording_type: str | None, store: Store) -> list[Source]:
    """What `decode_sources` would give, without decoding a file that has been seen before."""
    path = store.path(digest(_cell_digest(cell), recording_type, CACHE_VERSION), ".json")
    if not path.exists():
        sources = [
            Source(found_type, hashlib.sha256(samples.tobytes()).hexdigest())
            for found_type, samples in decode_sources(cell, recording_type)
        ]
        write_entry(path, json.dumps(sources).encode())
    sources = [Source(*fields) for fields in json.loads(path.read_bytes())]
    if not sources:
        name = cell["path"] or "<bytes>"
        logger.warning("Nothing is derived from %s: it holds no usable voice.", name)
    return sources


def _cell_digest(cell: dict[str, Any]) -> str:
    if cell["bytes"] is not None:
        return hashlib.sha256(cell["bytes"]).hexdigest()
    if not Path(cell["path"]).is_file():
        raise RecordingError("not_found", cell["path"], "there is no such file.")
    return file_digest(cell["path"])

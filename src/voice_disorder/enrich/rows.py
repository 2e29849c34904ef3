"""Derived rows: the real audio that they come from, the `map` that makes them, and their folds."""

import hashlib
import json
import logging
from collections.abc import Callable, Iterable, Iterator, Set
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np
from datasets import Audio, Dataset, Features

from voice_disorder.audio.clips import prepare_recording, unchecked_clip
from voice_disorder.audio.errors import RecordingError
from voice_disorder.audio.loading import SAMPLING_RATE, content_digest, load_recording
from voice_disorder.audio.settings import DEFAULT_SETTINGS
from voice_disorder.corpora import checked_corpus
from voice_disorder.enrich.store import Store
from voice_disorder.storage import digest

logger = logging.getLogger(__name__)

BATCH_ROWS = 32

Row = dict[str, Any]


class Part(NamedTuple):
    """A row's audio of one recording type."""

    recording_type: str
    content: str  # a digest of its samples


def undecoded(corpus: Dataset) -> Dataset:
    """The corpus, checked, with plain values and with its audio as paths or bytes."""
    if not isinstance(corpus, Dataset):
        raise ValueError(
            f"Expected one datasets.Dataset, as load_corpus returns, not a {type(corpus).__name__}."
        )
    return checked_corpus(corpus).with_format(None).cast_column("audio", Audio(decode=False))


def derive(
    rows: Dataset,
    make: Callable[[Row], Iterable[Row]],
    features: Features,
    *,
    num_proc: int | None,
    description: str,
) -> Dataset:
    """A batched, one-to-many `map`. `make` gives the cells in which each new row differs."""

    def on_batch(batch: dict[str, list[Any]]) -> dict[str, list[Any]]:
        sources = (
            dict(zip(batch, cells, strict=True)) for cells in zip(*batch.values(), strict=True)
        )
        made = [source | changes for source in sources for changes in make(source)]
        return {name: [row.get(name) for row in made] for name in features}

    if not len(rows):
        return Dataset(features.arrow_schema.empty_table())
    return rows.map(
        on_batch,
        batched=True,
        batch_size=BATCH_ROWS,
        remove_columns=rows.column_names,
        features=features,
        num_proc=None if num_proc == 1 else num_proc,
        desc=description,
        # The library's own cache knows files by path, so it would miss a changed one.
        keep_in_memory=True,
        new_fingerprint=uuid4().hex,
    )


def audio_cell(path: Path) -> Row:
    return {"bytes": None, "path": str(path)}


def decode_parts(row: Row) -> list[tuple[str, np.ndarray]]:
    """A row's audio as training hears it: a mixed file in parts, and nothing of a refused one."""
    samples = load_recording(row["audio"], sampling_rate=SAMPLING_RATE).samples
    if row["origin"] != "real":
        return [(row["recording_type"], samples)]  # its source has passed the checks
    recording = {"array": samples, "sampling_rate": SAMPLING_RATE}
    try:
        clips = prepare_recording(recording, row["recording_type"]).clips
    except RecordingError:
        return []
    whole = unchecked_clip(recording, clips[0].recording_type)
    if [len(clip.samples) for clip in clips] == [len(whole.samples)]:
        # With its pauses, so that a noisy copy is trimmed as a noisy recording would be.
        return [(whole.recording_type, samples)]
    return [(clip.recording_type, clip.samples) for clip in clips]


def list_parts(row: Row, store: Store) -> list[Part]:
    """What `decode_parts` would give, without decoding a file that has been seen before."""

    def describe() -> Iterator[Part]:
        for recording_type, samples in decode_parts(row):
            yield Part(recording_type, hashlib.sha256(samples.tobytes()).hexdigest())

    key = content_digest(row["audio"]), row["recording_type"], row["origin"], DEFAULT_SETTINGS
    listing = store.entry(key, ".json", lambda: json.dumps(list(describe())).encode())
    parts = [Part(*fields) for fields in json.loads(listing.read_bytes())]
    if not parts:
        name = row["audio"]["path"] or "<bytes>"
        logger.warning("Nothing is derived from %s: it holds no usable voice.", name)
    return parts


def generator(*parts: object) -> np.random.Generator:
    """Random numbers that depend on a recording and the seed, and on nothing else."""
    return np.random.default_rng(int(digest(*parts), 16))


def usable_rows(source_speakers: Iterable[list[str]], training_speakers: Set[str]) -> np.ndarray:
    """Which rows come from training speakers alone. One that names nobody is never usable.

    Args:
        source_speakers: A corpus's column of that name.
        training_speakers: The ids of the speakers who may be trained on.

    Example:
        >>> synthetic.select(usable_rows(synthetic["source_speakers"], speakers).nonzero()[0])
    """
    return np.array(
        [
            speakers is not None and len(speakers) > 0 and set(speakers) <= training_speakers
            for speakers in source_speakers
        ],
        dtype=bool,
    )

"""A corpus without what names its speakers: ids, file names, tags, order and unasked columns."""

import io
import secrets
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import soundfile
from datasets import Dataset, Features, Value

from voice_disorder.audio.loading import load_recording
from voice_disorder.corpora.dataset import STANDARD_FEATURES

LICENCE_COLUMN = "synthesizer"
FULL_SCALE = 2**23

Row = dict[str, Any]


def shared_features(splits: Mapping[str, Dataset], keep_columns: Sequence[str]) -> Features:
    """The columns that leave the machine, which are the same in every split."""
    present = {name: kind for split in splits.values() for name, kind in split.features.items()}
    others = [name for name in present if name not in STANDARD_FEATURES]
    if unknown := [name for name in keep_columns if name not in present]:
        raise ValueError(
            f"The corpus has no column {unknown[0]!r} to keep. "
            f"Besides the standard ones, it has {', '.join(others) or 'none'}."
        )
    kept = {name: present[name] for name in others if name in (*keep_columns, LICENCE_COLUMN)}
    for name, kind in kept.items():
        if _holds_files(kind):
            raise ValueError(
                f"The column {name!r} holds files, whose names and tags would travel with it. "
                "Only text, numbers and dates can be kept."
            )
    return Features({**STANDARD_FEATURES, **kept})


def pseudonymised(splits: Mapping[str, Dataset], features: Features) -> dict[str, dict[int, Row]]:
    """Each split's rows without their audio, in a new order, by their index in that split.

    Pseudonyms are drawn at random and kept nowhere: a hash of an id could be guessed.
    """
    speakers: dict[str, str] = defaultdict(lambda: secrets.token_hex(8))
    sessions: dict[str, str] = defaultdict(lambda: secrets.token_hex(8))
    columns = [name for name in features if name != "audio"]
    tables = {
        name: split.select_columns([c for c in columns if c in split.features]).to_list()
        for name, split in splits.items()
    }
    homes = {row["speaker"]: row["corpus"] for rows in tables.values() for row in rows}

    def disguise(row: Row) -> Row:
        corpus = row["corpus"]
        sources = row.get("source_speakers") or []
        return (
            dict.fromkeys(columns)
            | row
            | {
                "speaker": f"{homes[row['speaker']]}:{speakers[row['speaker']]}",
                "session": f"{corpus}:{sessions[row['session']]}",
                "source_speakers": [f"{homes.get(id_, corpus)}:{speakers[id_]}" for id_ in sources],
            }
        )

    # In the table's order, the n-th pseudonym would be the n-th id. Visits keep their order.
    return {
        name: dict(sorted(enumerate(map(disguise, rows)), key=lambda item: item[1]["speaker"]))
        for name, rows in tables.items()
    }


def bare_audio(cell: Any) -> dict[str, Any]:
    """The mono samples that a model would read, as FLAC at their own rate, under a random name."""
    waveform = load_recording(cell)
    samples = waveform.samples / max(1.0, float(np.abs(waveform.samples).max()))
    levels = np.rint(samples * FULL_SCALE).clip(-FULL_SCALE, FULL_SCALE - 1).astype(np.int32)
    file = io.BytesIO()
    soundfile.write(file, levels << 8, waveform.sampling_rate, "PCM_24", format="FLAC")
    return {"bytes": file.getvalue(), "path": f"{secrets.token_hex(8)}.flac"}


def _holds_files(feature: Any) -> bool:
    if isinstance(feature, Mapping):
        return True
    if isinstance(feature, Value):
        return "binary" in feature.dtype
    return (
        _holds_files(feature.feature) if hasattr(feature, "feature") else hasattr(feature, "decode")
    )

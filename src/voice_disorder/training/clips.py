"""A corpus as the clips that the experts hear, decoded only when they are needed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from datasets import Dataset

from voice_disorder.audio.clips import Clip
from voice_disorder.audio.errors import RecordingError
from voice_disorder.audio.loading import content_digest
from voice_disorder.audio.sessions import RECORDING_TYPES
from voice_disorder.evaluation.recordings import recording_facts
from voice_disorder.model.answer import SHARED_EXPERT
from voice_disorder.model.feature_extraction import VoiceDisorderFeatureExtractor
from voice_disorder.training.processes import progress

COPIED = ("session", "speaker", "status", "origin", "source_speakers")
# `part` is the clip's place among its recording's, and missing for a derived row, which has one.
COLUMNS = (*COPIED, "split", "row", "content", "given_type", "part", "recording_type")
KEPT_SAMPLES = 150_000_000  # 600 MB


@dataclass
class Clips:
    """`table` has a row per clip, which names its recording by `split` and `row`."""

    extractor: VoiceDisorderFeatureExtractor
    splits: list[Dataset] = field(default_factory=list)
    table: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=COLUMNS))
    facts: list[dict[str, object]] = field(default_factory=list)  # of the real recordings
    warnings: dict[str, list[dict[str, str]]] = field(default_factory=dict)  # theirs, by session

    def clip(self, index: int) -> Clip:
        entry = self.table.iloc[index]
        audio = self.splits[entry["split"]][int(entry["row"])]["audio"]
        if pd.isna(entry["part"]):
            return self.extractor.clip(audio, entry["recording_type"])
        return self.extractor.prepare(audio, entry["given_type"] or None).clips[int(entry["part"])]

    def windows(self, index: int) -> list[np.ndarray]:
        return self.extractor.windows(self.clip(index))

    def kept_windows(self) -> Callable[[int], list[np.ndarray]]:
        """`windows` for clips that are drawn many times: it keeps up to `KEPT_SAMPLES` decoded."""
        kept: dict[int, list[np.ndarray]] = {}
        room = KEPT_SAMPLES

        def windows_of(index: int) -> list[np.ndarray]:
            nonlocal room
            if index in kept:
                return kept[index]
            windows = self.windows(index)
            room -= sum(map(len, windows))
            if room > 0:
                kept[index] = windows
            return windows

        return windows_of

    def add(self, split: Dataset) -> dict[int, RecordingError]:
        """Take in a split whose audio is undecoded, and return its refused recordings by row."""
        entries, refused = [], {}
        for index, row in enumerate(progress(split, "Reading recordings", "file", len(split))):
            entry = {name: row.get(name) for name in COPIED}
            entry |= {"split": len(self.splits), "row": index}
            entry["given_type"] = row["recording_type"] or ""
            if row["origin"] == "real":
                entry["source_speakers"] = [row["speaker"]]  # also if a user has renamed them
            try:
                entry["content"] = content_digest(row["audio"])
                entries += [entry | part for part in self._parts(row)]
            except RecordingError as error:
                refused[index] = error
        self.splits.append(split.select_columns("audio"))
        added = pd.DataFrame(entries, columns=COLUMNS).astype({"part": float})
        if len(added):
            self.table = (
                pd.concat([self.table, added], ignore_index=True) if len(self.table) else added
            )
        return refused

    def _parts(self, row: dict[str, Any]) -> Iterator[dict[str, object]]:
        if row["origin"] != "real" and row["recording_type"]:
            # Its source passed the checks, which added noise must not undo.
            yield {"part": None, "recording_type": row["recording_type"]}
            return
        recording = self.extractor.prepare(row["audio"], row["recording_type"])
        if row["origin"] == "real":
            self.warnings.setdefault(row["session"], []).extend(recording.warnings)
            for kind, facts in recording_facts(recording).items():
                self.facts.append({"session": row["session"], "recording_type": kind} | facts)
        for part, clip in enumerate(recording.clips):
            yield {"part": part, "recording_type": clip.recording_type}

    def of_expert(self, name: str) -> np.ndarray:
        """Which clips an expert takes."""
        return self.table["recording_type"].isin(expert_types(name)).to_numpy()


def expert_types(name: str) -> tuple[str, ...]:
    """The recording types that an expert takes."""
    return RECORDING_TYPES if name == SHARED_EXPERT else (name,)

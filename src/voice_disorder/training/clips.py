"""A corpus as the clips that the experts hear, decoded only when they are needed."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from datasets import Audio, Dataset

from voice_disorder.audio.errors import RecordingError
from voice_disorder.model.feature_extraction import VoiceDisorderFeatureExtractor
from voice_disorder.storage import file_digest
from voice_disorder.training.processes import progress

MEASURES = ("duration_s", "level_dbfs", "noise_floor_dbfs")
COPIED = ("session", "speaker", "origin", "source_speakers")
COLUMNS = (*COPIED, "split", "row", "content", "slot", "part", "recording_type", *MEASURES)


@dataclass
class Clips:
    """`table` has a row per clip, which names its recording by `split` and `row`."""

    splits: list[Dataset]
    table: pd.DataFrame
    extractor: VoiceDisorderFeatureExtractor

    def windows(self, index: int) -> list[torch.Tensor]:
        entry = self.table.iloc[index]
        audio = self.splits[entry["split"]][int(entry["row"])]["audio"]
        if entry["part"] < 0:
            clip = self.extractor.clip(audio, entry["recording_type"])
        else:
            clip = self.extractor.prepare(audio, entry["slot"] or None).clips[entry["part"]]
        return [torch.from_numpy(window) for window in self.extractor.windows(clip)]

    def add(self, split: Dataset) -> dict[int, RecordingError]:
        """Take in a split's recordings, and return the refused ones by row."""
        split = split.with_format(None).cast_column("audio", Audio(decode=False))
        entries, refused = [], {}
        rows = split.select_columns(["audio", "recording_type", *COPIED])
        for index, row in enumerate(progress(rows, "Reading recordings", "file", len(rows))):
            try:
                parts = list(self._parts(row))
            except RecordingError as error:
                refused[index] = error
                continue
            entry = {name: row[name] for name in COPIED} | {"split": len(self.splits), "row": index}
            entry |= {"content": _content(row["audio"]), "slot": row["recording_type"] or ""}
            if row["origin"] == "real":
                entry["source_speakers"] = [row["speaker"]]  # also if a user has renamed them
            entries += [entry | part for part in parts]
        self.splits.append(split.select_columns("audio"))
        added = pd.DataFrame(entries, columns=COLUMNS)
        if len(added):
            self.table = (
                pd.concat([self.table, added], ignore_index=True) if len(self.table) else added
            )
        return refused

    def _parts(self, row: dict[str, Any]) -> Iterator[dict[str, Any]]:
        if row["origin"] != "real" and row["recording_type"]:
            # Its source passed the checks, which added noise must not undo.
            yield {"part": -1, "recording_type": row["recording_type"]}
            return
        recording = self.extractor.prepare(row["audio"], row["recording_type"])
        for part, clip in enumerate(recording.clips):
            measures = {name: getattr(recording, name) for name in MEASURES}
            yield {"part": part, "recording_type": clip.recording_type} | measures

    def measures(self) -> pd.DataFrame:
        """Per session and recording type, what the baselines know: all but the voice."""
        real = self.table[self.table["origin"] == "real"]
        means = real.groupby(["session", "recording_type"])[list(MEASURES)].mean().unstack()
        means.columns = [f"{recording_type}_{measure}" for measure, recording_type in means.columns]
        return means

    def of_expert(self, name: str) -> np.ndarray:
        """Which clips an expert takes."""
        return ((self.table["recording_type"] == name) | (name == "all")).to_numpy()


def no_clips(extractor: VoiceDisorderFeatureExtractor) -> Clips:
    return Clips([], pd.DataFrame(columns=COLUMNS), extractor)


def _content(audio: dict[str, Any]) -> str:
    if audio["bytes"] is not None:
        return hashlib.sha256(audio["bytes"]).hexdigest()
    return file_digest(audio["path"])

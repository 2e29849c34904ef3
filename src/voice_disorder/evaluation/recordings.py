"""One pass over a corpus's files: which can be judged, and how long, loud and noisy they are."""

import os
from collections import Counter
from dataclasses import dataclass
from typing import Any

import pandas as pd
from datasets import Dataset
from tqdm.contrib.concurrent import thread_map

from voice_disorder.audio.errors import RecordingError
from voice_disorder.evaluation.metrics.baselines import MEASURES
from voice_disorder.evaluation.outcomes import EXPERTS, column
from voice_disorder.model.feature_extraction import VoiceDisorderFeatureExtractor

MAX_THREADS = 8
REFUSAL_COLUMNS = ["session", "code", "recording", "message"]


@dataclass(frozen=True)
class Survey:
    measures: pd.DataFrame  # a row per usable recording and type in it, with its session
    refusals: pd.DataFrame  # a row per refused recording
    warnings: Counter[str]  # recordings by warning code

    def added_to(self, sessions: pd.DataFrame) -> pd.DataFrame:
        """The sessions with a usable recording, with the types found and their mean measures."""
        sessions = sessions[sessions["session"].isin(self.measures["session"])].copy()
        for expert in EXPERTS:
            of_type = self.measures[self.measures["recording_type"] == expert]
            sessions[f"has_{expert}"] = sessions["session"].isin(of_type["session"])
            for name in MEASURES.values():
                means = of_type.groupby("session")[name].mean()
                sessions[f"{expert}_{name}"] = sessions["session"].map(means).astype(float)
        return sessions.reset_index(drop=True)


def real_rows(corpus: Dataset, sessions: pd.DataFrame) -> Dataset:
    """The recordings of these sessions, without anything derived from them."""
    names = [name for name in ("session", "origin") if name in corpus.column_names]
    rows = corpus.select_columns(names).with_format("arrow")[:].to_pandas()
    is_real = column(rows, "origin").fillna("real") == "real"
    wanted = is_real & rows["session"].isin(sessions["session"])
    # In memory, or `datasets` would leave an index file beside a corpus saved on disk.
    return corpus.with_format(None).select(rows.index[wanted].tolist(), keep_in_memory=True)


def survey_recordings(corpus: Dataset, extractor: VoiceDisorderFeatureExtractor) -> Survey:
    def examine(index: int) -> tuple[list[dict[str, Any]], list[dict[str, Any]], set[str]]:
        row = corpus[index]
        session = {"session": row["session"]}
        try:
            recording = extractor.prepare(row["audio"], row.get("recording_type"))
        except RecordingError as error:
            return [], [session | error.as_dict()], set()
        values = session | {name: getattr(recording, name) for name in MEASURES.values()}
        types = sorted({clip.recording_type for clip in recording.clips})
        codes = {warning["code"] for warning in recording.warnings}
        return [values | {"recording_type": kind} for kind in types], [], codes

    examined = thread_map(
        examine,
        range(len(corpus)),
        max_workers=min(MAX_THREADS, os.cpu_count() or 1),
        desc="Checking recordings",
        unit="file",
        delay=2,
        leave=False,
        disable=None,
    )
    return Survey(
        measures=pd.DataFrame(
            [row for rows, _, _ in examined for row in rows],
            columns=["session", "recording_type", *MEASURES.values()],
        ),
        refusals=pd.DataFrame(
            [row for _, rows, _ in examined for row in rows], columns=REFUSAL_COLUMNS
        ),
        warnings=Counter(code for _, _, codes in examined for code in sorted(codes)),
    )

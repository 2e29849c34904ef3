"""One pass over a corpus's recordings: which can be judged, and what is known of each."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from datasets import Audio, Dataset
from numpy.lib.stride_tricks import sliding_window_view
from tqdm.auto import tqdm

from voice_disorder.audio.clips import PreparedRecording, prepare_recording
from voice_disorder.audio.errors import RecordingError
from voice_disorder.audio.sessions import with_standard_types
from voice_disorder.audio.settings import DEFAULT_SETTINGS, ClipSettings
from voice_disorder.evaluation.metrics.baselines import CONDITIONS
from voice_disorder.evaluation.metrics.scope import column

MAX_THREADS = 8
SESSIONS_AT_ONCE = 16
REFUSAL_COLUMNS = ["session", "code", "recording", "message"]
SIGNATURES = "recording_signatures"  # the column that holds a session's, with spaces between
FRAME = 512
SIGNATURE_BINS = slice(4, 100)  # 125 to 3,100 Hz, which every codec keeps
SIGNATURE_RANGE_DB, SIGNATURE_STEP_DB = 40, 0.25


def signature(samples: np.ndarray) -> str:
    """A clip's long-term spectrum, in hexadecimal. Trimming, gain and codecs hardly change it."""
    frames = sliding_window_view(np.pad(samples, FRAME // 2), FRAME)[:: FRAME // 2]
    spectra = np.fft.rfft(frames * np.hanning(FRAME).astype(np.float32))[:, SIGNATURE_BINS]
    power = np.square(np.abs(spectra)).mean(axis=0) + 1e-20
    under_peak_db = np.minimum(10 * np.log10(power.max() / power), SIGNATURE_RANGE_DB)
    return (under_peak_db / SIGNATURE_STEP_DB).round().astype(np.uint8).tobytes().hex()


def recording_facts(recording: PreparedRecording) -> dict[str, dict[str, object]]:
    """By each type in a recording: its duration, level, noise floor and signature."""
    conditions = {name: getattr(recording, name) for name in CONDITIONS.values()}
    clips: dict[str, list[np.ndarray]] = {}
    for clip in recording.clips:
        clips.setdefault(clip.recording_type, []).append(clip.samples)
    return {
        kind: conditions | {"signature": signature(np.concatenate(samples))}
        for kind, samples in clips.items()
    }


def with_recording_facts(sessions: pd.DataFrame, facts: pd.DataFrame) -> pd.DataFrame:
    """The sessions with a usable recording, and `has_<type>`, `<type>_<fact>` and `SIGNATURES`.

    Args:
        sessions: A row per session.
        facts: A row per recording and type: `session`, `recording_type` and `recording_facts`.
    """
    sessions = sessions[sessions["session"].isin(facts["session"])].copy()
    types = with_standard_types(facts["recording_type"])
    for kind in types:
        of_type = facts[facts["recording_type"] == kind].groupby("session")
        sessions[f"has_{kind}"] = sessions["session"].isin(list(of_type.groups))
        for name in CONDITIONS.values():
            means = of_type[name].mean()
            sessions[f"{kind}_{name}"] = sessions["session"].map(means).astype(float)
    in_order = facts.sort_values(
        "recording_type", key=lambda kinds: kinds.map(types.index), kind="stable"
    )
    signatures = in_order.groupby("session")["signature"].agg(
        lambda each: " ".join(dict.fromkeys(each))
    )
    sessions[SIGNATURES] = sessions["session"].map(signatures)
    return sessions.reset_index(drop=True)


class RealRows:
    """A corpus's real recordings by session, without anything derived from them."""

    def __init__(self, corpus: Dataset) -> None:
        corpus = corpus.with_format(None)
        if corpus.features["audio"] != Audio(decode=False):
            corpus = corpus.cast_column("audio", Audio(decode=False))
        self.corpus = corpus
        names = [name for name in ("session", "origin") if name in corpus.column_names]
        rows = corpus.select_columns(names).with_format("arrow")[:].to_pandas()
        real = rows[column(rows, "origin").fillna("real") == "real"]
        self.rows: dict[str, list[int]] = {
            str(name): list(indices) for name, indices in real.groupby("session").groups.items()
        }

    def source(self, row: int) -> tuple[Mapping[str, object], str | None]:
        cells = self.corpus[int(row)]
        return cells["audio"], cells.get("recording_type")


@dataclass
class Survey:
    """What a pass has found so far. A session that is read again replaces its earlier entries."""

    corpus: RealRows
    facts: dict[int, list[dict[str, object]]] = field(default_factory=dict)
    refused: dict[int, dict[str, str]] = field(default_factory=dict)
    warnings: dict[int, set[str]] = field(default_factory=dict)

    def read(
        self, sessions: Iterable[str], settings: ClipSettings = DEFAULT_SETTINGS
    ) -> Iterator[tuple[str, list[PreparedRecording]]]:
        """Decode each recording once, and yield every session with those that are usable."""

        def usable(session: str) -> list[PreparedRecording]:
            recordings = []
            for row in self.corpus.rows[session]:
                try:
                    recording = prepare_recording(*self.corpus.source(row), settings)
                except RecordingError as error:
                    self.refused[row] = {"session": session} | error.as_dict()
                    continue
                recordings.append(recording)
                self.warnings[row] = {warning["code"] for warning in recording.warnings}
                self.facts[row] = [
                    {"session": session, "recording_type": kind} | facts
                    for kind, facts in recording_facts(recording).items()
                ]
            return recordings

        names = list(sessions)
        with (
            ThreadPoolExecutor(min(MAX_THREADS, os.cpu_count() or 1)) as pool,
            progress("Reading", len(names)) as bar,
        ):
            for start in range(0, len(names), SESSIONS_AT_ONCE):
                batch = names[start : start + SESSIONS_AT_ONCE]
                yield from zip(batch, pool.map(usable, batch), strict=True)
                bar.update(len(batch))

    def added_to(self, sessions: pd.DataFrame) -> pd.DataFrame:
        rows = [facts for row in sorted(self.facts) for facts in self.facts[row]]
        names = ["session", "recording_type", *CONDITIONS.values(), "signature"]
        return with_recording_facts(sessions, pd.DataFrame(rows, columns=names))

    def refusals(self) -> list[dict[str, str]]:
        return [self.refused[row] for row in sorted(self.refused)]

    def warning_counts(self) -> Counter[str]:
        return Counter(code for row in sorted(self.warnings) for code in sorted(self.warnings[row]))


def progress(description: str, sessions: int) -> tqdm:
    return tqdm(
        desc=description, total=sessions, unit="session", delay=2, leave=False, disable=None
    )

"""The tests of a run with several corpora: corpora left out whole, and clinics heard in rooms."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd
from accelerate.utils import gather_object

from voice_disorder.audio.loading import SAMPLING_RATE
from voice_disorder.audio.sessions import RECORDING_TYPES, Session
from voice_disorder.evaluation.metrics.scope import in_scope
from voice_disorder.evaluation.metrics.screening import (
    IN_ROOM,
    clinics_of,
    healthy_corpora,
)
from voice_disorder.evaluation.report.verdicts import joined
from voice_disorder.evaluation.robustness import Perturbation
from voice_disorder.model.modeling import VoiceDisorderModel
from voice_disorder.model.pipeline import VoiceDisorderPipeline
from voice_disorder.model.task import STATUS
from voice_disorder.screening.rows import answer_row
from voice_disorder.storage import digest
from voice_disorder.training.data import TrainingData
from voice_disorder.training.fitting.start import can_teach
from voice_disorder.training.processes import own_share, progress

MIN_CORPORA_FOR_PAIRS = 4


def screening_types(data: TrainingData, scored_types: Collection[str]) -> dict[str, str]:
    """By clinic, the recording that it is screened by: speech if most have it, or else the vowel.

    Only a run that detects disorders on several corpora has any.
    """
    sessions, types = data.problem.sessions, {}
    if data.problem.task.target != STATUS or sessions["corpus"].nunique() < 2:
        return {}
    for clinic in clinics_of(sessions):
        own = sessions[sessions["corpus"] == clinic]
        usual = [t for t in RECORDING_TYPES if t in scored_types and own[f"has_{t}"].mean() >= 0.5]
        if usual:
            types[clinic] = usual[0]
    return types


def corpora_to_leave_out(
    data: TrainingData, types: Mapping[str, str], in_pairs: bool
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """By corpus, the sessions that its model is trained without; and notes for the report.

    A clinic is left out together with some corpora of healthy speakers, its strangers. With
    `in_pairs`, those corpora share their models two by two, for models that are slow to train.
    """
    sessions = data.problem.sessions
    if sessions["corpus"].nunique() < 2:
        return {}, []
    companions = _strangers_by_clinic(sessions, types)
    healthy = [name for name in _by_size(sessions) if name in healthy_corpora(sessions)]
    if in_pairs and len(healthy) >= MIN_CORPORA_FOR_PAIRS:
        pairs = zip(healthy, reversed(healthy), strict=True)
        companions |= {name: [other] for name, other in pairs if other != name}
    chosen, notes = {}, []
    for name in sessions["corpus"][sessions["is_scored"]].unique():
        tested = sessions[sessions["corpus"].isin([name, *companions.get(name, [])])]
        others = sessions[sessions["speaker"].isin(data.speakers_apart_from(tested))]
        if not can_teach(others, data.problem.task, every_class=True):
            notes.append(f"{name} was not left out: the other corpora lack a class to learn.")
            continue
        chosen[name] = tested
        if companions.get(name):
            notes.append(f"{name} was left out together with {joined(companions[name])}.")
    return chosen, notes


def _strangers_by_clinic(sessions: pd.DataFrame, types: Mapping[str, str]) -> dict[str, list[str]]:
    """Each clinic gets every second corpus by size, and the next clinic the other ones."""
    by_size, healthy = _by_size(sessions), healthy_corpora(sessions)
    strangers = {}
    for number, clinic in enumerate(name for name in by_size if name in types):
        with_type = set(sessions["corpus"][sessions[f"has_{types[clinic]}"]])
        suitable = [name for name in by_size if name in healthy and name in with_type]
        strangers[clinic] = suitable[number % 2 :: 2] or suitable
    return strangers


def _by_size(sessions: pd.DataFrame) -> list[str]:
    """The corpora, from the one with the most speakers."""
    sizes = sessions.groupby("corpus")["speaker"].nunique()
    return list(sizes.sort_values(ascending=False, kind="stable").index)


def room_scores(
    model: VoiceDisorderModel,
    data: TrainingData,
    tested: pd.DataFrame,
    types: Mapping[str, str],
    room: Perturbation,
) -> pd.DataFrame:
    """The pipeline's answers for the clinics' sessions among `tested`, each in a room of its own.

    Only the recordings of a clinic's type in `types` are heard. A refused session has no row.
    """
    everyone, clips = data.problem.sessions, data.clips
    counted = everyone[in_scope(everyone) & everyone["session"].isin(tested["session"])]
    real = clips.table[clips.table["origin"] == "real"]
    clips_by_session: list[tuple[str, pd.DataFrame]] = []
    for clinic, kind in types.items():
        is_tested = real["session"].isin(counted["session"][counted["corpus"] == clinic])
        clips_by_session += real[is_tested & (real["recording_type"] == kind)].groupby("session")

    def in_room(name: str, own: pd.DataFrame) -> Session:
        seed = int(digest(name), 16)
        recordings = [
            (room(clips.clip(index).samples, SAMPLING_RATE, np.random.default_rng(seed)), kind)
            for index, kind in own["recording_type"].items()
        ]
        return Session(recordings, name)

    screen, share = VoiceDisorderPipeline(model, device=model.device), own_share(clips_by_session)
    sessions = (in_room(*each) for each in progress(share, "Scoring in rooms", "session"))
    answers = screen.stream(sessions, on_error="record")
    rows = gather_object([answer_row(each, STATUS) for each in answers if "error" not in each])
    return pd.DataFrame(rows or {"session": []}).set_index("session").add_prefix(IN_ROOM)

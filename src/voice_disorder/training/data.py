"""All that a run learns from: sessions with labels and folds, and their real and derived clips."""

import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from datasets import Dataset

from voice_disorder.audio.sessions import RECORDING_TYPES
from voice_disorder.corpora import (
    assign_folds,
    find_duplicates,
    session_table,
    speaker_groups,
    with_target,
)
from voice_disorder.enrich import augment, licences_of, synthesize
from voice_disorder.model.feature_extraction import VoiceDisorderFeatureExtractor
from voice_disorder.training.clips import Clips, no_clips
from voice_disorder.training.processes import processes
from voice_disorder.training.recipe import Recipe

logger = logging.getLogger(__name__)

MIN_ROWS_FOR_WORKERS = 200
MAX_WORKERS = 8


@dataclass
class Problem:
    """A target: the sessions that have it, in `label`, and the splits of clips to learn it from."""

    target: str
    sessions: pd.DataFrame
    labels: list[str]
    splits: list[int] = field(default_factory=list)


@dataclass
class TrainingData:
    problem: Problem
    detection: Problem | None  # learnt first, if the recipe says so
    clips: Clips
    groups: pd.Series  # by speaker: a name shared by those who may be one person
    together: list[tuple[str, str]]
    notes: list[str]
    has_given_splits: bool
    licences: list[str] = field(default_factory=list)

    @property
    def problems(self) -> list[Problem]:
        return [problem for problem in (self.detection, self.problem) if problem]

    def speakers_apart_from(self, sessions: pd.DataFrame) -> set[str]:
        held_out = self.groups[sessions["speaker"]]
        return set(self.groups.index[~self.groups.isin(held_out)])


def read_training_data(
    corpus: Dataset | Mapping[str, Dataset],
    recipe: Recipe,
    extractor: VoiceDisorderFeatureExtractor,
) -> TrainingData:
    real, given = _real_and_derived(corpus)
    everyone = session_table(real)
    sessions, labels, notes = with_target(everyone, recipe.target, recipe.classes)
    assign_folds(sessions, recipe.folds, recipe.seed)  # too small a class is said at once
    problems = [Problem(recipe.target, sessions, labels)]
    if recipe.detection_first:
        problems.append(Problem("status", *with_target(everyone, "status")[:2]))
    real = _of_sessions(real, pd.concat([problem.sessions for problem in problems]))

    clips = no_clips(extractor)
    if refused := clips.add(real):
        causes = "\n".join(f"  {error}" for error in refused.values())
        if not recipe.skip_unusable:
            raise ValueError(
                f"{len(refused)} of {len(real)} recordings cannot be used. Mend or remove them, "
                f"or pass skip_unusable=true to train without them:\n{causes}"
            )
        logger.warning("Training without these recordings:\n%s", causes)
        notes.append(f"Left out {len(refused)} of {len(real)} recordings, which could not be used.")
        real = real.select([row for row in range(len(real)) if row not in refused])
    for problem in problems:
        problem.sessions = _with_recordings(problem.sessions, clips)

    with processes().main_process_first():
        together = find_duplicates(real)
    sessions = problems[0].sessions
    sessions["fold"] = assign_folds(sessions, recipe.folds, recipe.seed, together)
    groups = speaker_groups(everyone, together).set_axis(everyone["speaker"])
    if together:
        notes.append(
            f"Speakers who share a recording were kept in one fold (pairs: {len(together)})."
        )
    data = TrainingData(
        problems[0],
        problems[1] if recipe.detection_first else None,
        clips,
        groups[~groups.index.duplicated()],
        together,
        notes,
        has_given_splits=given is not None,
    )
    with processes().main_process_first():
        _enrich(data, real, given, recipe)
    return data


def _real_and_derived(
    corpus: Dataset | Mapping[str, Dataset],
) -> tuple[Dataset, list[Dataset] | None]:
    """The derived rows are None where the caller brought none, and the recipe is to make them."""
    if isinstance(corpus, Mapping) and "real" not in corpus:
        raise ValueError(f"The splits need one named 'real', but are {', '.join(corpus)}.")
    splits = dict(corpus) if isinstance(corpus, Mapping) else {"real": corpus}
    for name, split in splits.items():
        needed = ("audio", "recording_type", "speaker", "session", "origin", "source_speakers")
        if missing := [column for column in needed if column not in split.column_names]:
            raise ValueError(f"The corpus has no column {missing[0]}: read it with load_corpus.")
        if name != "real" and "real" in split["origin"][:]:
            raise ValueError(f"The split {name!r} holds real rows, which belong in 'real'.")
    rows = splits.pop("real").with_format(None)
    is_real = np.array(rows["origin"][:]) == "real"
    derived = list(splits.values())
    if not is_real.all():
        derived.append(rows.select(np.flatnonzero(~is_real)))
    return rows.select(np.flatnonzero(is_real)), derived or None


def _of_sessions(rows: Dataset, sessions: pd.DataFrame) -> Dataset:
    wanted = pd.Series(rows.with_format(None)["session"][:], dtype=str).isin(sessions["session"])
    return rows.select(np.flatnonzero(wanted))


def _with_recordings(sessions: pd.DataFrame, clips: Clips) -> pd.DataFrame:
    """The sessions that have a clip, with the types that their files turned out to hold."""
    found = {
        kind: sessions["session"].isin(clips.table["session"][clips.of_expert(kind)])
        for kind in RECORDING_TYPES
    }
    heard = np.any(list(found.values()), axis=0)
    if not heard.any():
        raise ValueError("The corpus has no usable recording.")
    sessions = sessions.assign(**{f"has_{kind}": has for kind, has in found.items()})
    measures = clips.measures()
    sessions = sessions.drop(columns=measures.columns, errors="ignore").join(measures, on="session")
    return sessions[heard].reset_index(drop=True)


def _enrich(data: TrainingData, real: Dataset, given: list[Dataset] | None, recipe: Recipe) -> None:
    workers = min(os.cpu_count() or 1, MAX_WORKERS) if len(real) >= MIN_ROWS_FOR_WORKERS else None

    def add(split: Dataset, problems: list[Problem]) -> None:
        split = _of_sessions(split, pd.concat([problem.sessions for problem in problems]))
        if refused := data.clips.add(split):
            raise ValueError(
                "\n".join(["Derived recordings are damaged:", *map(str, refused.values())])
            )
        data.licences = sorted({*data.licences, *licences_of(split)})
        for problem in problems:
            problem.splits.append(len(data.clips.splits) - 1)

    if not recipe.synthetic_only:
        for problem in data.problems:
            problem.splits.append(0)
    for split in given or []:
        if recipe.synthetic_only:
            split = split.select(np.flatnonzero(np.array(split["origin"][:]) == "synthetic"))
        add(split, data.problems)
    if given is None and recipe.augmentation and not recipe.synthetic_only:
        add(augment(real, recipe.augmentation, num_proc=workers), data.problems)
    for problem in data.problems if given is None and recipe.synthesis else []:
        sessions = problem.sessions
        folds = dict(sessions[["speaker", "fold"]].to_numpy()) if problem is data.problem else None
        synthetic = synthesize(
            _of_sessions(real, sessions),
            recipe.synthesis,
            target=problem.target,
            classes=None if problem.target == "status" else problem.labels,
            folds=folds,
            num_proc=workers,
        )
        add(synthetic, [problem])
        if recipe.augmentation and recipe.synthetic_only:
            add(augment(synthetic, recipe.augmentation, num_proc=workers), [problem])
    if not data.clips.table["split"].isin(data.problem.splits).any():
        raise ValueError("synthetic_only needs synthetic recordings: set synthesis in the recipe.")

"""Whom a run learns from and is tested on: all that is settled before a recording is read."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from datasets import Dataset

from voice_disorder.audio.sessions import RECORDING_TYPES
from voice_disorder.audio.settings import ClipSettings
from voice_disorder.corpora import (
    assign_folds,
    combine_corpora,
    of_types,
    own_split,
    session_table,
    with_target,
)
from voice_disorder.corpora.records import column_hint, value_hint
from voice_disorder.corpora.sessions import check_one_value, with_same_recordings
from voice_disorder.corpora.splits import TEST, TRAIN, check_apart, split_in_name, with_split_names
from voice_disorder.corpora.text import counted, listed
from voice_disorder.enrich.rows import undecoded
from voice_disorder.enrich.settings import SynthesisSettings
from voice_disorder.enrich.synthesizers.base import synthesizer_class
from voice_disorder.model.task import STATUS, Task
from voice_disorder.training.recipe import RatingRecipe, Recipe

logger = logging.getLogger(__name__)

MIN_TRAINING_SPEAKERS = 2  # of a class: one to learn from, and one to validate on


@dataclass
class Problem:
    """A task, the sessions that have its target in `label`, and the splits to learn it from."""

    task: Task
    sessions: pd.DataFrame
    splits: list[int] = field(default_factory=list)


@dataclass
class Cohort:
    real: Dataset  # the recordings of the problems' sessions
    given: list[Dataset] | None  # the caller's derived rows; None if the recipe is to make them
    everyone: pd.DataFrame  # every session, with or without the target
    problems: list[Problem]  # the target's, then detection if that is learnt first
    sides: pd.Series | None  # by speaker, with the study's own split
    ratings: dict[str, RatingRecipe]
    notes: list[str]

    @property
    def test_speakers(self) -> set[str]:
        return set() if self.sides is None else set(self.sides.index[self.sides == TEST])

    def folds(self, recipe: Recipe, together: Iterable[tuple[str, str]] = ()) -> np.ndarray:
        """The fold of each of the target's sessions or, with the study's own split, its side."""
        sessions, task = self.problems[0].sessions, self.problems[0].task
        if self.sides is None:
            return assign_folds(sessions, recipe.folds, recipe.seed, together)
        check_apart(self.sides, self.everyone, together)
        folds = sessions["speaker"].map(self.sides)
        if empty := {TRAIN, TEST} - set(folds):
            raise ValueError(f"No usable session of the {min(empty)} split has a {task.target}.")
        sizes = sessions["speaker"].where(folds == TRAIN).groupby(sessions["label"]).nunique()
        if task.labels and sizes.min() < (MIN_TRAINING_SPEAKERS if recipe.calibrate else 1):
            raise ValueError(
                f"The class {sizes.idxmin()} has {counted(sizes.min(), 'training speaker')}, which "
                "is too few. Add speakers, or leave it out by naming the others in classes=[...]."
            )
        return folds.to_numpy(object)


def choose_cohort(
    corpus: Dataset | Mapping[str, Dataset], recipe: Recipe, settings: ClipSettings
) -> Cohort:
    """Say who is in and who is left out, and refuse a recipe that this corpus cannot serve."""
    real, given = _real_and_derived(corpus)
    _check_own_types(real, recipe)
    real, notes = of_types(real, recipe.experts, settings)
    if given:
        given = [of_types(split, recipe.experts, settings)[0] for split in given]
    for note in notes:
        advice = "To learn from one, name it in experts=[...], or pass pool_vowels=true for vowels."
        logger.warning("%s %s", note, advice)
    if not len(real):
        raise ValueError(f"No recording is of the types {listed(recipe.experts)}.")

    everyone, sides = session_table(real), own_split(real, recipe.split)
    check_one_value(real, recipe.target)
    wanted = recipe.same_recordings if isinstance(recipe.same_recordings, list) else ()
    alike, unlike = (
        with_same_recordings(everyone, real, wanted) if recipe.same_recordings else (everyone, [])
    )
    min_speakers, tested = 1 if "fold" in everyone else recipe.folds, []
    if sides is not None:
        min_speakers, tested = MIN_TRAINING_SPEAKERS, list(sides.index[sides == TEST])
    sessions, labels, unlabelled = with_target(
        alike, recipe.target, recipe.classes, min_speakers, tested
    )
    notes += unlike + unlabelled
    problems = [Problem(Task.of(recipe.target, labels), sessions)]
    logger.info(_summary(problems[0]))
    if unlike or unlabelled:  # the notes go into the report, which names nobody
        names = everyone["session"][~everyone["session"].isin(sessions["session"])]
        logger.warning(
            " ".join([*unlike, *unlabelled, *[f"They are {listed(names)}."] * bool(len(names))])
        )

    synthesis = recipe.synthesis if given is None else None
    if not labels and (recipe.detection_first or synthesis):
        needy = "detection_first" if recipe.detection_first else "synthesis"
        raise ValueError(f"{needy} needs a target with classes, not a number.")
    if (recipe.sensitivity or recipe.specificity) and not problems[0].task.has_threshold:
        raise ValueError(
            f"A sensitivity or specificity needs a target of two classes, and {recipe.target} "
            f"has {len(labels) or 'numbers'}. Choose or join two with classes=."
        )
    if synthesis:
        _check_synthesizer(real, synthesis)
    if recipe.detection_first:
        problems.append(Problem(Task.of(STATUS), with_target(everyone, STATUS)[0]))
    ratings = _ratings_in(sessions, recipe) if labels else {}
    real = of_sessions(real, pd.concat([problem.sessions for problem in problems]))
    cohort = Cohort(real, given, everyone, problems, sides, ratings, notes)
    sizes = (
        sessions["speaker"].groupby(cohort.folds(recipe)).nunique()
    )  # too small a class fails here
    if sides is not None:
        logger.info(
            "The corpus's own split has %d training and %d test speakers. "
            "For folds, pass split=null.",
            sizes[TRAIN],
            sizes[TEST],
        )
    return cohort


def _summary(problem: Problem) -> str:
    sessions, task = problem.sessions, problem.task
    sizes = sessions["label"].value_counts()
    values = (
        listed((f"{label}: {sizes.get(label, 0):,}" for label in task.labels), 20)
        if task.labels
        else f"a number from {sizes.index.min():g} to {sizes.index.max():g}"
    )
    speakers = counted(sessions["speaker"].nunique(), "speaker")
    return f"{task.target}: {counted(len(sessions), 'session')} of {speakers} ({values})."


def _check_synthesizer(real: Dataset, settings: SynthesisSettings) -> None:
    """A licence, checkpoint or language that it lacks is named before any recording is read."""
    synthesizer = synthesizer_class(settings.synthesizer)(settings)
    for kind, corpus in set(zip(real["recording_type"][:], real["corpus"][:], strict=True)):
        if kind in RECORDING_TYPES:
            synthesizer.cache_key(kind, corpus)


def _real_and_derived(
    corpus: Dataset | Mapping[str, Dataset],
) -> tuple[Dataset, list[Dataset] | None]:
    """The derived rows are None where the caller brought none, and the recipe is to make them."""
    if isinstance(corpus, Mapping) and "real" not in corpus:
        if not all(map(split_in_name, corpus)):
            raise ValueError(
                f"The splits are {', '.join(corpus)}. Name them 'train' and 'test', or name the "
                "one with the real recordings 'real'."
            )
        corpus = combine_corpora(with_split_names(list(corpus.values()), list(map(Path, corpus))))
    given = corpus if isinstance(corpus, Mapping) else {"real": corpus}
    splits = {name: undecoded(split) for name, split in given.items()}
    rows = splits.pop("real")
    for name, split in splits.items():
        if "real" in split["origin"][:]:
            raise ValueError(f"The split {name!r} holds real rows, which belong in 'real'.")
    is_real = np.array(rows["origin"][:]) == "real"
    derived = list(splits.values())
    if not is_real.all():
        derived.append(rows.select(np.flatnonzero(~is_real)))
    return rows.select(np.flatnonzero(is_real)), derived or None


def _check_own_types(real: Dataset, recipe: Recipe) -> None:
    found = sorted(filter(None, set(real["recording_type"][:])))
    if missing := [name for name in recipe.own_types if name not in found]:
        raise ValueError(
            f"experts names {missing[0]}, but no recording has that type. The corpus has: "
            f"{listed(found) or 'none that is named'}. Name its file column with "
            f"{column_hint(missing[0])}, or its task with {value_hint('TASK', missing[0])}."
        )


def _ratings_in(sessions: pd.DataFrame, recipe: Recipe) -> dict[str, RatingRecipe]:
    found = {}
    for name, rating in (recipe.ratings or {}).items():
        if rating is None or rating.column not in sessions:
            continue
        values = pd.to_numeric(sessions[rating.column], errors="coerce")
        wrong = sessions[rating.column].notna() & ~values.between(rating.minimum, rating.maximum)
        if wrong.any():
            raise ValueError(
                f"{rating.column} must be a number from {rating.minimum:g} to {rating.maximum:g}, "
                f"but is {sessions[rating.column][wrong].iloc[0]} for "
                f"{sessions['session'][wrong].iloc[0]}. Mend it, or pass ratings.{name}=null."
            )
        sessions[rating.column] = values.astype(float)
        if values.notna().any():
            found[name] = rating
    return found


def of_sessions(rows: Dataset, sessions: pd.DataFrame) -> Dataset:
    wanted = pd.Series(rows["session"][:], dtype=str).isin(sessions["session"])
    return rows.select(np.flatnonzero(wanted))

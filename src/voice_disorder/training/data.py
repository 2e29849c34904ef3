"""All that a run learns from: sessions with labels and folds, and their real and derived clips."""

import logging
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd
from datasets import Dataset

from voice_disorder.audio.sessions import RECORDING_TYPES
from voice_disorder.corpora import (
    find_duplicates,
    speaker_groups,
)
from voice_disorder.corpora.records import NAME_HINT
from voice_disorder.enrich import augment, licences_of, synthesize, usable_rows
from voice_disorder.evaluation.recordings import with_recording_facts
from voice_disorder.model.answer import SPOILT
from voice_disorder.model.feature_extraction import VoiceDisorderFeatureExtractor
from voice_disorder.model.task import HEALTHY, PATHOLOGICAL, STATUS, Task
from voice_disorder.training.clips import Clips, expert_types
from voice_disorder.training.cohort import Problem, choose_cohort, of_sessions
from voice_disorder.training.processes import processes
from voice_disorder.training.recipe import RatingRecipe, Recipe

logger = logging.getLogger(__name__)

MIN_ROWS_FOR_WORKERS = 200
MAX_WORKERS = 8
MIN_RATED_SPEAKERS = 20
SPOILT_RECORDINGS = 400  # for each condition
# A class counts as much as the others of its corpus once it has many more speakers than this.
FEW_SPEAKERS = 5


@dataclass
class TrainingData:
    problem: Problem
    detection: Problem | None  # learnt first, if the recipe says so
    clips: Clips
    groups: pd.Series  # by speaker: a name shared by those who may be one person
    together: list[tuple[str, str]]
    ratings: dict[str, RatingRecipe]  # those of the recipe that the corpus has
    notes: list[str]
    has_given_splits: bool
    test_speakers: set[str]  # of the study's own split; nothing learns from them
    licences: list[str] = field(default_factory=list)
    inherited: list[str] = field(default_factory=list)  # the experts whose heads are trained on
    spoilt: dict[str, int] = field(default_factory=dict)  # by condition, its split

    @property
    def problems(self) -> list[Problem]:
        return [problem for problem in (self.detection, self.problem) if problem]

    @property
    def training_speakers(self) -> set[str]:
        """Those of the final model."""
        return set(self.groups.index) - self.test_speakers

    def trained_on(self, problem: Problem) -> pd.DataFrame:
        """The final model's sessions."""
        return problem.sessions[~problem.sessions["speaker"].isin(self.test_speakers)]

    def speakers_apart_from(self, sessions: pd.DataFrame) -> set[str]:
        held_out = self.groups[sessions["speaker"]]
        return set(self.groups.index[~self.groups.isin(held_out)]) - self.test_speakers

    def clips_of(self, speakers: set[str]) -> pd.DataFrame:
        """The clips that owe nothing to anyone else."""
        table = self.clips.table
        return table[
            usable_rows(table["source_speakers"], speakers) & table["speaker"].isin(speakers)
        ]

    def examples(self, problem: Problem, clips: pd.DataFrame) -> pd.DataFrame:
        """These clips with their `corpus`, `label`, `weight` and `take`, and each rating's column.

        A take is what a session gave of one type, with the copies that should score the same.
        """
        sessions = problem.sessions.set_index("session")
        clips = clips[clips["split"].isin(problem.splits) & clips["session"].isin(sessions.index)]
        columns = ["corpus", "label", *(rating.column for rating in self.ratings.values())]
        own = sessions.reindex(columns=list(dict.fromkeys(columns))).loc[clips["session"]]
        made_hoarse = (clips["origin"] != "real") & clips["status"].isin([PATHOLOGICAL])
        made_hoarse &= sessions[STATUS][clips["session"]].isin([HEALTHY]).to_numpy()
        examples = clips.join(own.set_axis(clips.index)).assign(made_hoarse=made_hoarse)
        if problem.task.target == STATUS:
            examples.loc[made_hoarse, "label"] = PATHOLOGICAL
            examples.loc[made_hoarse, columns[2:]] = np.nan
        else:
            examples = examples[~made_hoarse]
        voices = examples["source_speakers"].map(tuple)
        takes = examples.groupby(["session", "recording_type", "made_hoarse", voices], sort=False)
        return examples.assign(weight=_weights(examples, problem.task), take=takes.ngroup())


def heard_by(expert: str, sessions: pd.DataFrame) -> pd.Series:
    """Which sessions have a recording for this expert."""
    columns = [f"has_{kind}" for kind in expert_types(expert)]
    return sessions.reindex(columns=columns, fill_value=False).any(axis=1)


def _weights(examples: pd.DataFrame, task: Task) -> pd.Series:
    """For each recording type, the classes weigh alike in every corpus and in all together.

    Otherwise an expert gains by knowing the corpus, or that its own recording exists. Rows that
    would teach detection only their source weigh nothing.
    """
    if not task.labels:
        return pd.Series(1.0, examples.index)
    corpus = examples.groupby(["recording_type", "corpus"])["speaker"].transform("nunique")
    cell = examples.groupby(["recording_type", "corpus", "label"])["speaker"]
    speakers = cell.transform("nunique")
    weights = corpus * speakers / (speakers + FEW_SPEAKERS) / cell.transform("size")
    if task.target == STATUS:
        weights = weights[~_lack_controls(examples)]
    weights /= weights.groupby([examples["recording_type"], examples["label"]]).transform("sum")
    weights /= weights.groupby(examples["recording_type"]).transform("mean")
    return weights.reindex(examples.index, fill_value=0.0)


def _lack_controls(examples: pd.DataFrame) -> pd.Series:
    """The rows of a corpus that has nothing to set against them, where another has both classes.

    Healthy voices get hoarse copies, but no patient's voice can be made healthy, and no synthesizer
    makes a study's own type.
    """
    kinds, labels = examples["recording_type"], examples["label"]
    real_labels = labels.where(~examples["made_hoarse"])
    cells = [kinds, examples["corpus"]]
    has_both = real_labels.groupby(cells).transform("nunique") > 1
    is_one_sided = labels.groupby(cells).transform("nunique") == 1
    is_uncovered = (labels == PATHOLOGICAL) | ~kinds.isin(RECORDING_TYPES)
    return is_one_sided & is_uncovered & has_both.groupby(kinds).transform("any")


def read_training_data(
    corpus: Dataset | Mapping[str, Dataset],
    recipe: Recipe,
    extractor: VoiceDisorderFeatureExtractor,
) -> TrainingData:
    cohort = choose_cohort(corpus, recipe, extractor.settings)
    real, problems, notes = cohort.real, cohort.problems, cohort.notes
    clips = Clips(extractor)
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
    if not len(real):
        raise ValueError("The corpus has no usable recording.")

    with processes().main_process_first():
        together = find_duplicates(real)
    if together:
        notes.append(
            f"Speakers who share a recording were kept in one fold (pairs: {len(together)})."
        )
    groups = speaker_groups(cohort.everyone, together).set_axis(cohort.everyone["speaker"])
    groups = groups[~groups.index.duplicated()]
    for problem in problems:
        problem.sessions = with_recording_facts(problem.sessions, pd.DataFrame(clips.facts))
    sessions = problems[0].sessions
    sessions["fold"] = cohort.folds(recipe, together)
    pattern = recipe.unscored_sessions or ""
    sessions["is_scored"] = [not fnmatchcase(name, pattern) for name in sessions["session"]]
    sessions["speaker_group"] = sessions["speaker"].map(groups)
    detection = problems[1] if recipe.detection_first else None
    data = TrainingData(
        problems[0],
        detection,
        clips,
        groups,
        together,
        cohort.ratings,
        notes,
        cohort.given is not None,
        cohort.test_speakers,
    )
    real = of_sessions(real, pd.concat(map(data.trained_on, problems)))
    with processes().main_process_first():
        _enrich(data, real, cohort.given, recipe)
    for problem in problems:
        for note in _patients_only_notes(data, problem):
            logger.warning(note)
            notes.append(note)
    return data


def _patients_only_notes(data: TrainingData, problem: Problem) -> Iterator[str]:
    if problem.task.target != STATUS:
        return
    examples = data.examples(problem, data.clips_of(data.training_speakers))
    corpora = examples.groupby("corpus")
    for name in corpora.groups:
        own = corpora.get_group(name)
        if not (own["label"] == PATHOLOGICAL).all():
            continue
        use = (
            "No corpus has both classes, so the model may learn the source in place of the voice."
            if own["weight"].any()
            else "They teach ratings but not detection, which would learn their source from them."
        )
        yield (
            f"{name} has patients only. {use} If another corpus holds their controls, read the "
            f"two as one with {NAME_HINT}."
        )


def _enrich(data: TrainingData, real: Dataset, given: list[Dataset] | None, recipe: Recipe) -> None:
    workers = min(os.cpu_count() or 1, MAX_WORKERS) if len(real) >= MIN_ROWS_FOR_WORKERS else None

    def add(split: Dataset, problems: list[Problem]) -> int:
        split = of_sessions(split, pd.concat([problem.sessions for problem in data.problems]))
        if refused := data.clips.add(split):
            raise ValueError(
                "\n".join(
                    [
                        "Derived recordings are missing. Make them again:",
                        *map(str, refused.values()),
                    ]
                )
            )
        data.licences = sorted({*data.licences, *licences_of(split)})
        for problem in problems:
            problem.splits.append(len(data.clips.splits) - 1)
        return len(data.clips.splits) - 1

    if not recipe.synthetic_only:
        for problem in data.problems:
            problem.splits.append(0)
    for split in given or []:
        if recipe.synthetic_only:
            split = split.select(np.flatnonzero(np.array(split["origin"][:]) == "synthetic"))
        add(split, data.problems)
    augmentation = recipe.augmentation if given is None else None
    if augmentation and not recipe.synthetic_only:
        add(augment(real, augmentation, num_proc=workers), data.problems)
        share = min(1, SPOILT_RECORDINGS / len(real))
        some = {"copies": 1, "share": share, "vowel_share": share}
        for condition in SPOILT if recipe.check_conditions and recipe.mode == "frozen" else ():
            spoilt = augment(real, augmentation, method=condition, num_proc=workers, **some)
            data.spoilt[condition] = add(spoilt, [])
    for problem in data.problems:
        task, sessions = problem.task, data.trained_on(problem)
        folds = dict(sessions[["speaker", "fold"]].to_numpy()) if problem is data.problem else None
        folds = folds and dict.fromkeys(folds, 0) if data.test_speakers else folds
        # A voice that was made hoarse has no diagnosis, and no known rating.
        wanted = (
            task.target == STATUS
            and not data.examples(problem, data.clips.table)["made_hoarse"].any()
        )
        hoarse = recipe.hoarse_pairs if wanted else None
        for settings in filter(None, (recipe.synthesis if given is None else None, hoarse)):
            synthetic = synthesize(
                of_sessions(real, sessions),
                settings,
                target=task.target,
                classes=None if task.target == STATUS else recipe.class_groups or list(task.labels),
                folds=folds,
                num_proc=workers,
            )
            add(synthetic, [problem])
            # Hoarse voices are a corpus's only patients, so they need bad channels too.
            # A network gives them fresh ones itself.
            needs_channels = recipe.synthetic_only or (settings is hoarse and not recipe.network)
            if augmentation and len(synthetic) and needs_channels:
                add(augment(synthetic, augmentation, num_proc=workers), [problem])
    if not data.clips.table["split"].isin(data.problem.splits).any():
        raise ValueError("synthetic_only needs synthetic recordings: set synthesis in the recipe.")

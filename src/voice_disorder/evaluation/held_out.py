"""Recognising a model's training speakers, and choosing a model that was not trained on them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors

from voice_disorder.corpora import CREDITS, same_ids
from voice_disorder.corpora.splits import TEST, TRAIN
from voice_disorder.corpora.text import counted
from voice_disorder.evaluation.metrics.scope import column
from voice_disorder.evaluation.recordings import SIGNATURE_RANGE_DB, SIGNATURE_STEP_DB, SIGNATURES
from voice_disorder.evaluation.report.verdicts import joined
from voice_disorder.storage import as_spreadsheet_text, digest

SIGNATURES_FILE = "signatures.csv"
SAME_RECORDING_DB = 0.8  # root mean square, between two signatures
SAME_ABOVE_FLOOR_DB = 1.2
SAMPLED_SIGNATURES = 12

# For each speaker of the corpus, the folds of the training speakers that it may be.
Folds = dict[str, set[str]]


@dataclass
class Plan:
    """`models` and `folds` have an entry per session; a fold is missing for a new speaker."""

    models: pd.Series
    folds: pd.Series
    notes: list[str] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Run:
    folder: Path
    sessions: pd.DataFrame  # folds.csv, with what the run's other tables add to it

    def fold_model(self, fold: str) -> Path:
        return self.folder / "folds" / fold / "model"


def sample_signatures(sessions: pd.DataFrame) -> dict[str, list[str]]:
    """For `config.training["signatures"]`: a few recordings of each corpus, to know it by.

    A config is published, so of a user's own signatures it holds only digests. These tell nothing
    to anyone who lacks the recordings.
    """
    sample = {}
    for name, corpus in sessions.groupby("corpus"):
        signatures = _signatures(corpus) if name in CREDITS else _signatures(corpus).map(digest)
        step = max(1, len(signatures) // SAMPLED_SIGNATURES)
        sample[str(name)] = signatures[::step][:SAMPLED_SIGNATURES].tolist()
    return sample


def corpora_trained_on(sessions: pd.DataFrame, training: Mapping[str, Any]) -> list[str]:
    """Those of a model's training corpora that are among `sessions`, by name or by recording.

    Args:
        sessions: A row per session, with the columns that `with_recording_facts` adds.
        training: The model's `config.training`.
    """
    here = {name.casefold() for name in sessions["corpus"].unique()}
    names = [*training.get("corpora", []), *training.get("base_corpora", [])]
    found = {name for name in names if name.casefold() in here}
    ours = _signatures(sessions)
    digests = set(ours.map(digest))
    for name, sample in training.get("signatures", {}).items():
        spectra = pd.Series(sample if name in CREDITS else [], dtype=object)
        if digests.intersection(sample) or any(_same_recordings(ours, spectra)):
            found.add(name)
    return sorted(found)


def shares_speakers(sessions: pd.DataFrame, source: str) -> bool:
    """Whether the run of the model at `source` has any of these speakers, by id or by recording."""
    run = _find_run(source)
    return run is not None and bool(
        _known_speakers(sessions, run) or same_ids(sessions, run.sessions)
    )


def training_split(sessions: pd.DataFrame, source: str) -> pd.Series:
    """Which sessions' speakers the run of the model at `source` had in its own training split."""
    run = _find_run(source)
    trained = [] if run is None else run.sessions["speaker"][run.sessions["fold"] == TRAIN]
    return sessions["speaker"].map(as_spreadsheet_text).isin(trained)


def plan_scoring(sessions: pd.DataFrame, source: str, training: Mapping[str, Any]) -> Plan:
    """`training` is the `config.training` of the model at `source`."""
    plan = Plan(
        models=pd.Series(source, sessions.index, dtype=object),
        folds=pd.Series(None, sessions.index, dtype=object),
    )
    unchecked = set(corpora_trained_on(sessions, training))
    if run := _find_run(source):
        _hold_out(plan, sessions, run)
        listed = {speaker.partition(":")[0] for speaker in run.sessions["speaker"]}
        unchecked -= listed - set(training.get("base_corpora", []))
    if unchecked:
        plan.caveats.append(
            f"This may not be a test: the model was trained on {joined(sorted(unchecked))}, and "
            "there is no list of its speakers to check against. If it was trained on any of these "
            "speakers, the figures are too good. Evaluate on other speakers, or give the folder "
            "of the training run as the model."
        )
    elif not run or "base_corpora" in training:
        model = "The model that training started from" if run else "The model"
        plan.notes.append(
            f"{model} has no list of its training speakers. The figures hold only if none of "
            "them is in this corpus."
        )
    return plan


def _hold_out(plan: Plan, sessions: pd.DataFrame, run: Run) -> None:
    known, suspected = _known_speakers(sessions, run), defaultdict[str, set[str]](set)
    folds_of = run.sessions.groupby("speaker")["fold"].agg(set)
    for ours, theirs in same_ids(sessions, run.sessions):
        if ours not in known:
            suspected[ours] |= folds_of[theirs]
    known_folds, suspected_folds = _with_fold_model(known, run), _with_fold_model(suspected, run)
    if stranded := sorted(known.keys() - known_folds.keys()):
        raise ValueError(
            f"This would not be a test: the model was trained on {len(stranded):,} of these "
            f"speakers, such as {stranded[0]}, and {run.folder / 'folds'} holds no model that "
            "was trained without them. Evaluate on other speakers, or train with cross-validation."
        )
    plan.folds = sessions["speaker"].map(known_folds | suspected_folds).astype(object)
    for fold in plan.folds.dropna().unique():
        plan.models[plan.folds == fold] = str(run.fold_model(fold))

    speakers = counted(sessions["speaker"].nunique(), "speaker")
    if known:
        plan.notes.append(
            f"The run was trained on {len(known):,} of the {speakers}. Each of those is scored "
            "with the fold model that was trained without them, not with the final model."
        )
    if suspected_folds:
        plan.notes.append(
            f"{len(suspected_folds):,} of the {speakers} may be training speakers: their ids "
            "differ only in the corpus's name. Each is scored with the fold model that was "
            "trained without that id, not with the final model."
        )
    if doubtful := len(suspected) - len(suspected_folds):
        plan.caveats.append(
            f"This may not be a test: {doubtful:,} of the {speakers} may be training speakers, "
            "as their ids differ only in the corpus's name, and the run has no fold model to "
            "score them with. If they are the same people, the figures are too good."
        )
    if _signatures(run.sessions).empty:
        plan.notes.append(f"The run has no {SIGNATURES_FILE}, so speakers were told by id alone.")
    elif not known and not suspected:
        plan.notes.append("No speaker id or recording here is among those of the training run.")


def _with_fold_model(speakers: Folds, run: Run) -> dict[str, str]:
    """Every fold's model was trained on a speaker who turns up in two folds."""
    folds = {fold for folds in speakers.values() for fold in folds}
    saved = {fold for fold in folds if (run.fold_model(fold) / "model.safetensors").is_file()}
    return {
        speaker: min(folds)
        for speaker, folds in speakers.items()
        if len(folds) == 1 and folds <= saved
    }


def _known_speakers(sessions: pd.DataFrame, run: Run) -> Folds:
    """Speakers with a training speaker's id, or with a recording that was trained on."""
    folds: Folds = defaultdict(set)
    by_id = run.sessions.groupby("speaker")["fold"].agg(set).to_dict()
    for speaker in sessions["speaker"].unique():
        if (written := as_spreadsheet_text(speaker)) in by_id:
            folds[speaker] |= by_id[written]
    for ours, theirs in _same_recordings(_signatures(sessions), _signatures(run.sessions)):
        folds[sessions["speaker"][ours]].add(run.sessions["fold"][theirs])
    return dict(folds)


def _signatures(sessions: pd.DataFrame) -> pd.Series:
    """A row per recording, under its session's index."""
    cells = column(sessions, SIGNATURES).astype(object)
    return cells.dropna().map(str.split).explode().sort_index(kind="stable")


def _same_recordings(ours: pd.Series, theirs: pd.Series) -> Iterator[tuple[int, int]]:
    """The index of each of our signatures that matches one of theirs, with the nearest one's."""
    if ours.empty or theirs.empty:
        return
    queries, known = (
        SIGNATURE_STEP_DB * np.array([list(bytes.fromhex(text)) for text in texts], float)
        for texts in (ours, theirs)
    )
    centred = [each - each.mean(axis=1, keepdims=True) for each in (queries, known)]
    distances, nearest = NearestNeighbors(n_neighbors=1).fit(centred[1]).kneighbors(centred[0])
    matches = known[nearest[:, 0]]
    # Most of an /i/ lies under the signature's floor, where any two agree.
    above_floor = np.minimum(queries, matches) < SIGNATURE_RANGE_DB
    same = distances[:, 0] < SAME_RECORDING_DB * np.sqrt(known.shape[1])
    same &= np.std(queries - matches, axis=1, where=above_floor) < SAME_ABOVE_FLOOR_DB
    yield from zip(ours.index[same], theirs.index[nearest[same, 0]], strict=True)


def _find_run(model_folder: str) -> Run | None:
    """The run whose `model/` or `folds/<k>/model/` this is."""
    if not (model := Path(model_folder).resolve()).is_dir():
        return None
    for folder in model.parents[:3]:
        is_its_own = model.parent == folder or model.is_relative_to(folder / "folds")
        if is_its_own and (folder / "folds.csv").is_file():
            return Run(folder, _training_sessions(folder))
    return None


def _training_sessions(folder: Path) -> pd.DataFrame:
    names = ["session", "speaker", "fold"]
    sessions = _read(folder / "folds.csv", names)[names].fillna({"fold": ""})
    sessions = sessions[sessions["fold"] != TEST].reset_index(drop=True)  # of the study's own split
    if (folder / "predictions.csv").is_file():
        facts = _read(folder / "predictions.csv", ["session"]).filter(["session", "age", "sex"])
        sessions = sessions.merge(facts, "left", on="session")
    if (folder / SIGNATURES_FILE).is_file():
        by_type = _read(folder / SIGNATURES_FILE, ["session"]).set_index("session")
        joined_cells = by_type.fillna("").agg(" ".join, axis=1).str.strip().replace("", None)
        sessions[SIGNATURES] = sessions["session"].map(joined_cells)
    return sessions


def _read(path: Path, required: list[str]) -> pd.DataFrame:
    damaged = f"{path} is not as training wrote it, so its speakers cannot be checked"
    try:
        table = pd.read_csv(path, dtype=str, keep_default_na=False, na_values=[""])
    except ValueError as error:
        raise ValueError(f"{damaged}: {error}") from error
    if missing := [name for name in required if name not in table]:
        raise ValueError(f"{damaged}: it lacks the column {missing[0]!r}.")
    return table

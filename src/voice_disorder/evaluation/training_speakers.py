"""Which of a corpus's speakers a training run has heard, as far as its folder tells."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from voice_disorder.evaluation.metrics.baselines import MEASURES
from voice_disorder.evaluation.outcomes import EXPERTS, column, numbers
from voice_disorder.storage import as_spreadsheet_text

SAME_MEASURE = 1e-5  # seconds or decibels: rounding error, and nothing more
MAX_YEARS_BETWEEN_VISITS = 10
MAX_CONTRADICTED_SHARE = 0.2

# For each speaker of the corpus, the folds of the training speakers that it may be.
Folds = dict[str, set[str]]


@dataclass(frozen=True)
class Run:
    folder: Path
    sessions: pd.DataFrame  # folds.csv, with what predictions.csv adds to it

    def fold_model(self, fold: str) -> Path:
        return self.folder / "folds" / fold / "model"


def find_run(model_folder: str) -> Run | None:
    """The run whose `model/` or `folds/<k>/model/` this is."""
    if not Path(model_folder).is_dir():
        return None
    for folder in Path(model_folder).resolve().parents[:3]:
        if (folder / "folds.csv").is_file() and _holds(folder, Path(model_folder).resolve()):
            return Run(folder, _training_sessions(folder))
    return None


def _holds(run: Path, model: Path) -> bool:
    return model.parent == run or model.is_relative_to(run / "folds")


def _training_sessions(folder: Path) -> pd.DataFrame:
    sessions = _read(folder / "folds.csv", ["session", "speaker", "fold"]).fillna({"fold": ""})
    if (folder / "predictions.csv").is_file():
        details = _read(folder / "predictions.csv", ["session"])
        details = details.drop(columns=["speaker", "fold"], errors="ignore")
        sessions = sessions[["session", "speaker", "fold"]].merge(details, "left", on="session")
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


def known_speakers(sessions: pd.DataFrame, run: Run) -> Folds:
    """Speakers with a training speaker's id, or with a recording that was trained on."""
    folds: Folds = defaultdict(set)
    by_id = run.sessions.groupby("speaker")["fold"].agg(set).to_dict()
    for speaker in sessions["speaker"].unique():
        if (written := as_spreadsheet_text(speaker)) in by_id:
            folds[speaker] |= by_id[written]
    for expert in EXPERTS:
        ours, theirs = _fingerprints(sessions, expert), _fingerprints(run.sessions, expert)
        if ours.empty or theirs.empty:
            continue
        matches = KDTree(theirs).query_ball_point(ours, SAME_MEASURE, p=np.inf)
        for speaker, rows in zip(sessions["speaker"][ours.index], matches, strict=True):
            if rows:
                folds[speaker] |= set(run.sessions["fold"][theirs.index[rows]])
    return dict(folds)


def _fingerprints(sessions: pd.DataFrame, expert: str) -> pd.DataFrame:
    """Duration, level and noise floor together tell a recording under any name."""
    measures = {name: numbers(sessions, f"{expert}_{name}") for name in MEASURES.values()}
    return pd.DataFrame(measures, index=sessions.index).dropna()


def namesakes(sessions: pd.DataFrame, run: Run) -> Folds:
    """Speakers whose id differs from a training speaker's only in the corpus's name.

    Two clinics may both count from 1, so a pair of corpora is cleared when the sexes or ages
    under their shared ids disagree.
    """
    theirs = _people(run.sessions).assign(fold=run.sessions["fold"])
    pairs = _people(sessions).merge(theirs.drop_duplicates("speaker"), on="id", suffixes=("", "_"))
    pairs = pairs.drop_duplicates(["speaker", "speaker_"])
    sexes_known = pairs["sex"].notna() & pairs["sex_"].notna()
    gap = (pairs["age"] - pairs["age_"]).abs()
    contradicted = (sexes_known & (pairs["sex"] != pairs["sex_"])) | (
        gap > MAX_YEARS_BETWEEN_VISITS
    )
    pairs["contradicted"] = contradicted.astype(float).where(sexes_known | gap.notna())
    share = pairs.groupby(["corpus", "corpus_"])["contradicted"].transform("mean").fillna(0)
    return pairs[share <= MAX_CONTRADICTED_SHARE].groupby("speaker")["fold"].agg(set).to_dict()


def _people(sessions: pd.DataFrame) -> pd.DataFrame:
    parts = [speaker.partition(":") for speaker in sessions["speaker"]]
    return pd.DataFrame(
        {
            "speaker": sessions["speaker"],
            "corpus": [corpus for corpus, _, _ in parts],
            "id": [own or corpus for corpus, _, own in parts],
            "sex": column(sessions, "sex").astype(object),
            "age": numbers(sessions, "age"),
        }
    )

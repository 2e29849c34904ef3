"""Metadata baselines: how well the target can be told without hearing the voice."""

import warnings
from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer, SplineTransformer
from sklearn.utils.class_weight import compute_sample_weight

from voice_disorder.corpora import speaker_groups
from voice_disorder.corpora.text import folded
from voice_disorder.evaluation.metrics.bootstrap import Draws
from voice_disorder.evaluation.metrics.classes import Outcomes, class_draws, class_indices
from voice_disorder.evaluation.metrics.ratings import agreement_draws
from voice_disorder.evaluation.metrics.scope import (
    can_be_judged,
    column,
    numbers,
    recording_types,
    site_names,
)
from voice_disorder.model.task import Task

BASELINE_NAMES = {
    "age": "age",
    "sex": "sex",
    "corpus": "corpus",
    "site": "site",
    "date": "recording date",
    "duration": "duration",
    "level": "level",
    "noise_floor": "noise floor",
    "recording_conditions": "recording conditions",
    "recordings_present": "presence of recordings",
}
# By baseline, the attribute of a prepared recording.
CONDITIONS = {"duration": "duration_s", "level": "level_dbfs", "noise_floor": "noise_floor_dbfs"}
FOLDS, NEVER_TESTED = 5, -1
KNOTS = np.linspace(0, 1, 9)
MAX_CATEGORIES = 50
MAX_QUANTILES = 100
PENALTY = 0.1


def baseline_draws(
    sessions: pd.DataFrame,
    task: Task,
    weights: np.ndarray,
    seed: int,
    names: Collection[str] = tuple(BASELINE_NAMES),
    training: pd.DataFrame | None = None,
) -> dict[str, Draws]:
    """Cross-validate a linear model on each kind of metadata alone.

    `names` may also hold `age_and_sex`, for the two together. The target is no baseline for itself.

    A test split may be too small to learn from, so each is also fitted on the `training` split,
    and the stronger counts. The training split alone would miss a confound of the test split's own.
    """
    groups = sessions["speaker_group"] if "speaker_group" in sessions else speaker_groups(sessions)
    names = [name for name in names if folded(task.target) not in name.split("_and_")]
    metadata = _metadata(sessions, names)  # of those that can tell these sessions apart
    baselines: dict[str, Draws] = {}
    if can_be_judged(sessions, task) and groups.nunique() >= FOLDS:
        truth = _truth(sessions, task)
        folds = _folds(truth if task.labels else truth > np.median(truth), groups, seed)
        for name, values in metadata.items():
            baselines[name] = _draws(values, truth, folds, task, weights)
    if training is not None and sessions["label"].nunique() > 1:
        both = pd.concat([sessions, training], ignore_index=True)
        truth, folds = _truth(both, task), np.where(both.index < len(sessions), 0, NEVER_TESTED)
        for name, values in _metadata(both, metadata.keys()).items():
            draws = _draws(values, truth, folds, task, weights)
            baselines[name] = _stronger(baselines[name], draws) if name in baselines else draws
    return baselines


def _stronger(one: Draws, other: Draws) -> Draws:
    """Metric by metric, since a report and a comparison go by different ones."""
    return {
        key: (min if key == "rmse" else max)(one[key], other[key], key=lambda draws: draws[0])
        for key in one
    }


def _truth(sessions: pd.DataFrame, task: Task) -> np.ndarray:
    return class_indices(sessions["label"], task) if task.labels else numbers(sessions, "label")


def _draws(
    values: np.ndarray, truth: np.ndarray, folds: np.ndarray, task: Task, weights: np.ndarray
) -> Draws:
    """Each fold's model has its own offset, which leans against the fold that it did not see.

    So the AUC compares sessions within a fold only. Metadata can be ignored: chance is the floor.
    """
    scores, is_tested = np.zeros((len(truth), len(task.labels) or 1)), folds != NEVER_TESTED
    for fold in np.unique(folds[is_tested]):
        test = folds == fold
        seen = np.unique(truth[~test]) if task.labels else [0]
        scores[np.ix_(test, seen)] = _fit_and_score(values, truth, test, task)
    truth, scores, folds = truth[is_tested], scores[is_tested], folds[is_tested]
    if task.labels:
        outcomes = Outcomes(truth, scores, scores.argmax(axis=1), task.positive)
        draws = class_draws(outcomes, weights, groups=folds)
        del draws["sensitivity"], draws["specificity"]
        # Guessing each class as often as it occurs gives both.
        chance = dict.fromkeys(("balanced_accuracy", "macro_f1"), 1 / len(np.unique(truth)))
        chance["auc"] = 0.5
    else:
        draws, chance = agreement_draws(truth, scores[:, 0], weights), {"pearson": 0}
    return draws | {key: np.maximum(draws[key], at) for key, at in chance.items()}


def _folds(strata: np.ndarray, groups: pd.Series, seed: int) -> np.ndarray:
    folds = np.zeros(len(strata), int)
    splitter = StratifiedGroupKFold(FOLDS, shuffle=True, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of a rare class
        for fold, (_, test) in enumerate(splitter.split(strata, strata, groups.to_numpy(str))):
            folds[test] = fold
    return folds


def _metadata(sessions: pd.DataFrame, names: Collection[str]) -> dict[str, np.ndarray]:
    """By baseline, a row per session: numbers with NaN for unknown, or a category as text."""
    dates = pd.to_datetime(column(sessions, "date"), errors="coerce", format="ISO8601", utc=True)
    days = (dates - pd.Timestamp(0, tz="UTC")).dt.days.to_numpy(float, na_value=np.nan)
    types = recording_types(sessions)
    measured = {"age": [numbers(sessions, "age")], "date": [days]}
    is_female = column(sessions, "sex").map({"female": 1.0, "male": 0.0}).to_numpy(float)
    if np.isfinite(is_female).any() and np.isfinite(measured["age"]).any():
        measured["age_and_sex"] = [*measured["age"], is_female]
    for name, suffix in CONDITIONS.items():
        measured[name] = [numbers(sessions, f"{kind}_{suffix}") for kind in types]
    measured["recording_conditions"] = [values for name in CONDITIONS for values in measured[name]]
    found = {}
    for name, columns in measured.items():
        if varying := [values for values in columns if pd.Series(values).nunique() > 1]:
            found[name] = np.column_stack(varying)

    sites = site_names(sessions).fillna(sessions["corpus"])
    categories = {"sex": column(sessions, "sex"), "corpus": sessions["corpus"]}
    if sites.nunique() > sessions["corpus"].nunique():
        categories["site"] = sites
    categories = {name: values for name, values in categories.items() if values.nunique() > 1}
    categories["recordings_present"] = sum(
        2**place * sessions[f"has_{kind}"] for place, kind in enumerate(types)
    )
    found |= {
        name: values.to_numpy(object).astype(str)[:, None] for name, values in categories.items()
    }
    return {name: found[name] for name in names if name in found}


def _encodings(values: np.ndarray, training: np.ndarray) -> Iterator[np.ndarray]:
    """Categories one-hot. Numbers as quantiles, and as a broken line through those.

    The line finds what rises and falls, such as controls recorded in two campaigns.
    """
    if values.dtype.kind == "U":
        encoder = OneHotEncoder(
            max_categories=MAX_CATEGORIES, handle_unknown="ignore", sparse_output=False
        )
        yield encoder.fit(values[training]).transform(values)
        return
    ranker = QuantileTransformer(n_quantiles=min(MAX_QUANTILES, training.sum()), subsample=None)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of an empty column
        quantiles = np.nan_to_num(ranker.fit(values[training]).transform(values), nan=0.5)
    yield quantiles - 0.5
    knots = np.tile(KNOTS[:, None], values.shape[1])
    yield SplineTransformer(degree=1, knots=knots).fit_transform(quantiles)


def _fit_and_score(
    values: np.ndarray, truth: np.ndarray, test: np.ndarray, task: Task
) -> np.ndarray:
    """The test rows' predicted numbers, or their scores for the classes in the training rows."""
    fit = _classified if task.labels else _regressed
    candidates = [fit(inputs, truth[~test], ~test) for inputs in _encodings(values, ~test)]
    # A bend must pay for its parameters on the training speakers (Schwarz's criterion).
    return min(candidates, key=lambda candidate: candidate[0])[1][test]


def _classified(
    inputs: np.ndarray, truth: np.ndarray, training: np.ndarray
) -> tuple[float, np.ndarray]:
    classes, targets = np.unique(truth, return_inverse=True)
    if len(classes) < 2 or not np.ptp(inputs[training], axis=0).any():
        return 0, np.full((len(inputs), len(classes)), 1 / len(classes))
    balance = compute_sample_weight("balanced", truth)
    classifier = LogisticRegression(C=1 / PENALTY, solver="newton-cholesky", tol=1e-3)
    # Metadata that says exactly nothing leaves the solver no step to take.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        scores = classifier.fit(inputs[training], truth, balance).predict_proba(inputs)
    loss = -np.average(np.log(scores[training][np.arange(len(targets)), targets]), weights=balance)
    rows = balance.sum() ** 2 / (balance**2).sum()
    return 2 * rows * loss + inputs.shape[1] * (len(classes) - 1) * np.log(rows), scores


def _regressed(
    inputs: np.ndarray, truth: np.ndarray, training: np.ndarray
) -> tuple[float, np.ndarray]:
    values = Ridge(PENALTY).fit(inputs[training], truth).predict(inputs)
    error = max(np.mean((values[training] - truth) ** 2), np.finfo(float).tiny)
    return len(truth) * np.log(error) + inputs.shape[1] * np.log(len(truth)), values[:, None]

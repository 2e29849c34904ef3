"""Results by age band, sex and diagnosis."""

from typing import Any

import numpy as np
import pandas as pd

from voice_disorder.evaluation.metrics.bootstrap import (
    class_auc_draws,
    estimate,
    metric_draws,
    share_draws,
)
from voice_disorder.evaluation.outcomes import Outcomes, Task, column, numbers
from voice_disorder.evaluation.scope import MIN_SPEAKERS

AGE_BANDS = {"under 18": 0, "18–29": 18, "30–44": 30, "45–59": 45, "60 and over": 60}
MAX_DIAGNOSES = 15
OTHER_DIAGNOSES = "other or unnamed"

Groups = dict[str, dict[str, Any]]


def subgroups(
    scored: pd.DataFrame, task: Task, outcomes: Outcomes, weights: np.ndarray
) -> dict[str, Groups]:
    edges = [*AGE_BANDS.values(), np.inf]
    bands = pd.cut(numbers(scored, "age"), edges, right=False, labels=list(AGE_BANDS))
    by_diagnosis = _by_class if task.positive is None else _by_diagnosis
    return {
        "age": _by_value(bands, scored, outcomes, weights),
        "sex": _by_value(pd.Categorical(column(scored, "sex")), scored, outcomes, weights),
        "diagnosis": by_diagnosis(scored, task, outcomes, weights),
    }


def _large_enough(scored: pd.DataFrame, rows: np.ndarray) -> bool:
    return scored["speaker"][rows].nunique() >= MIN_SPEAKERS


def _size(scored: pd.DataFrame, rows: np.ndarray) -> dict[str, Any]:
    return {"sessions": int(rows.sum()), "speakers": scored["speaker"][rows].nunique()}


def _by_value(
    values: pd.Categorical, scored: pd.DataFrame, outcomes: Outcomes, weights: np.ndarray
) -> Groups:
    groups = {}
    for code, name in enumerate(values.categories):
        rows = values.codes == code
        if _large_enough(scored, rows):
            draws = metric_draws(outcomes[rows], weights[rows])
            groups[str(name)] = _size(scored, rows) | {
                metric: estimate(values) for metric, values in draws.items()
            }
    return groups


def _against(
    cases: np.ndarray, controls: np.ndarray, label: int, outcomes: Outcomes, weights: np.ndarray
) -> dict[str, Any]:
    rows = cases | controls
    auc = class_auc_draws(cases[rows], outcomes.scores[rows, label], weights[rows])
    return {
        "auc": estimate(auc),
        "sensitivity": estimate(share_draws(outcomes.correct[cases], weights[cases])),
    }


def _by_class(scored: pd.DataFrame, task: Task, outcomes: Outcomes, weights: np.ndarray) -> Groups:
    truth = outcomes.truth
    return {
        task.labels[label]: _size(scored, truth == label)
        | _against(truth == label, truth != label, label, outcomes, weights)
        for label in outcomes.ranked_classes
    }


def _by_diagnosis(
    scored: pd.DataFrame, task: Task, outcomes: Outcomes, weights: np.ndarray
) -> Groups:
    """Each diagnosis against all healthy sessions. A session counts under each that it has."""
    [positive] = outcomes.ranked_classes
    patients = outcomes.truth == positive
    diagnoses = column(scored, "diagnosis").reset_index(drop=True)[patients].explode().dropna()
    members = {}
    for name in diagnoses.value_counts().index[:MAX_DIAGNOSES]:
        rows = np.isin(np.arange(len(scored)), diagnoses.index[diagnoses == name])
        if _large_enough(scored, rows):
            members[str(name)] = rows
    others = patients & ~np.any([*members.values()], axis=0)
    if members and _large_enough(scored, others):
        members[OTHER_DIAGNOSES] = others
    return {
        name: _size(scored, rows) | _against(rows, ~patients, positive, outcomes, weights)
        for name, rows in members.items()
    }

"""The metrics of detection and classification, and whether the scores mean what they say."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from voice_disorder.evaluation.metrics.bootstrap import (
    Draws,
    Estimate,
    estimate,
    mean_of_defined,
    ratio,
    total,
    weight_below,
)
from voice_disorder.evaluation.metrics.scope import column, numbers, recording_types
from voice_disorder.model.task import Task

BINS = 6  # of the reliability plot
MAX_AGE_GAP_YEARS = 5
_GAP = MAX_AGE_GAP_YEARS + 1e-9  # 35.2 − 30.2 is a hair over 5 in floating point
_CASES_AT_ONCE = 256


@dataclass(frozen=True)
class Outcomes:
    """A row per session. Classes are indices into the task's labels."""

    truth: np.ndarray
    scores: np.ndarray
    predicted: np.ndarray
    positive: int | None

    def __getitem__(self, rows: np.ndarray) -> "Outcomes":
        return Outcomes(self.truth[rows], self.scores[rows], self.predicted[rows], self.positive)

    @property
    def correct(self) -> np.ndarray:
        return self.truth == self.predicted

    @property
    def confidence(self) -> np.ndarray:
        """The score of the label that was given."""
        return self.scores[np.arange(len(self.truth)), self.predicted]

    @property
    def ranked_classes(self) -> list[int]:
        """The classes whose one-against-the-rest AUCs are averaged."""
        return np.unique(self.truth).tolist() if self.positive is None else [self.positive]


def class_indices(labels: pd.Series, task: Task) -> np.ndarray:
    return pd.Index(task.labels).get_indexer(labels)


def gated_outcomes(scored: pd.DataFrame, task: Task) -> Outcomes:
    scores = scored[[f"score_{label}" for label in task.labels]].to_numpy(float)
    truth, predicted = (class_indices(scored[name], task) for name in ("label", "predicted"))
    return Outcomes(truth, scores, predicted, task.positive)


def expert_outcomes(scored: pd.DataFrame, task: Task) -> dict[str, tuple[np.ndarray, Outcomes]]:
    """For each expert, the rows that it scored and its own answers on them."""
    truth = class_indices(scored["label"], task)
    experts = {}
    for expert in recording_types(scored):
        scores = np.column_stack([numbers(scored, f"{expert}_score_{x}") for x in task.labels])
        rows = np.isfinite(scores).all(axis=1)
        if rows.any():
            scores = scores[rows]
            experts[expert] = rows, Outcomes(truth[rows], scores, scores.argmax(1), task.positive)
    return experts


def class_draws(outcomes: Outcomes, weights: np.ndarray, groups: np.ndarray | None = None) -> Draws:
    """With `groups`, the AUC compares sessions within one group only."""
    classes = np.arange(outcomes.scores.shape[1])[:, None]
    is_actual, is_called = outcomes.truth == classes, outcomes.predicted == classes
    actual, called, hits = (
        (members.astype(np.float32) @ weights).astype(float)
        for members in (is_actual, is_called, is_actual & is_called)
    )
    sessions = actual.sum(axis=0)
    recall = ratio(hits, actual)
    specificity = ratio(sessions - actual - called + hits, sessions - actual)
    f1 = np.where(actual > 0, ratio(2 * hits, actual + called), np.nan)
    several_classes = (actual > 0).sum(axis=0) > 1
    if len(classes) > 2:
        sensitivity = mean_of_defined(recall)
        specificity = mean_of_defined(np.where(actual > 0, specificity, np.nan))
    else:  # of two classes, the second is the one that is looked for
        sensitivity, specificity = recall[1], specificity[1]
    return {
        "auc": mean_of_defined(
            auc_draws(outcomes.truth == c, outcomes.scores[:, c], weights, groups)
            for c in outcomes.ranked_classes
        ),
        "balanced_accuracy": np.where(several_classes, mean_of_defined(recall), np.nan),
        "accuracy": ratio(hits.sum(axis=0), sessions),
        "sensitivity": sensitivity,
        "specificity": specificity,
        "macro_f1": np.where(several_classes, mean_of_defined(f1), np.nan),
    }


def class_estimates(draws: Draws, sessions: pd.DataFrame, task: Task) -> dict[str, Estimate | None]:
    """A mean over classes is as certain as if each had the speakers of the smallest."""
    sizes = sessions.groupby("label")["speaker"].nunique()
    speakers = dict.fromkeys(draws, len(sizes) * sizes.min())
    speakers["accuracy"] = sessions["speaker"].nunique()
    if len(task.labels) == 2:
        speakers["specificity"], speakers["sensitivity"] = map(sizes.get, task.labels)
    return {metric: estimate(values, speakers[metric]) for metric, values in draws.items()}


def auc_draws(
    is_case: np.ndarray, scores: np.ndarray, weights: np.ndarray, groups: np.ndarray | None = None
) -> np.ndarray:
    """The share of case–control pairs in the right order; with `groups`, of pairs within one."""
    groups = np.zeros(len(scores)) if groups is None else groups
    ordered, pairs = np.zeros((2, weights.shape[1]))
    for group in np.unique(groups):
        cases, controls = (groups == group) & is_case, (groups == group) & ~is_case
        case_weights, control_weights = weights[cases], weights[controls]
        below = weight_below(scores[cases], scores[controls], control_weights)
        ordered += total(case_weights * below)
        pairs += total(case_weights) * total(control_weights)
    return ratio(ordered, pairs)


def matched_auc_draws(
    sessions: pd.DataFrame, outcomes: Outcomes, weights: np.ndarray
) -> np.ndarray:
    """The AUC over pairs that age, sex and corpus cannot tell apart."""
    ages, sexes = numbers(sessions, "age"), column(sessions, "sex")
    known = np.isfinite(ages) & sexes.notna().to_numpy()
    strata = pd.factorize(sessions["corpus"].astype(str) + "/" + sexes.astype(str))[0]
    by_age = np.flatnonzero(known)[np.argsort(ages[known])]
    members = [by_age[strata[by_age] == stratum] for stratum in np.unique(strata[known])]
    return mean_of_defined(
        _matched_pairs(members, ages, outcomes.truth == c, outcomes.scores[:, c], weights)
        for c in outcomes.ranked_classes
    )


def _matched_pairs(
    strata: list[np.ndarray],
    ages: np.ndarray,
    is_case: np.ndarray,
    scores: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """Each run of cases meets only the controls near its ages, once for all resamples."""
    ordered, pairs = np.zeros((2, weights.shape[1]))
    for rows in strata:
        all_cases, controls = rows[is_case[rows]], rows[~is_case[rows]]
        control_ages, control_weights = ages[controls], weights[controls]
        for start in range(0, len(all_cases), _CASES_AT_ONCE):
            cases = all_cases[start : start + _CASES_AT_ONCE]
            span = ages[cases[0]] - _GAP, ages[cases[-1]] + _GAP
            near = slice(*np.searchsorted(control_ages, span))
            matched = np.abs(ages[cases, None] - control_ages[near]) <= _GAP
            wins = matched * (np.sign(scores[cases, None] - scores[controls[near]]) + 1) / 2
            ordered += total(weights[cases] * (wins.astype(np.float32) @ control_weights[near]))
            pairs += total(weights[cases] * (matched.astype(np.float32) @ control_weights[near]))
    return ratio(ordered, pairs)


def reliability(outcomes: Outcomes) -> list[dict[str, float]]:
    """Equal-count bins of the score, each with how often it came true.

    Detection bins the score of the positive class; classification, that of the label given.
    Equal scores share a bin, so the order of the rows cannot matter.
    """
    if outcomes.positive is None:
        scores, came_true = outcomes.confidence, outcomes.correct
    else:
        scores = outcomes.scores[:, outcomes.positive]
        came_true = outcomes.truth == outcomes.positive
    bins = ((rankdata(scores) - 0.5) * BINS / len(scores)).astype(int)
    return [
        {
            "sessions": int((bins == index).sum()),
            "score": float(scores[bins == index].mean()),
            "observed": float(came_true[bins == index].mean()),
        }
        for index in np.unique(bins)
    ]


def calibration_error(bins: list[dict[str, float]]) -> float:
    gaps = [abs(group["score"] - group["observed"]) for group in bins]
    return float(np.average(gaps, weights=[group["sessions"] for group in bins]))


def answered(outcomes: Outcomes, uncertain: np.ndarray) -> dict[str, float | None]:
    correct = outcomes.correct[~uncertain]
    return {
        "share": len(correct) / len(uncertain),
        "accuracy": float(correct.mean()) if len(correct) else None,
    }


def accuracy_by_share_answered(outcomes: Outcomes) -> tuple[np.ndarray, np.ndarray]:
    """Answer the most confident sessions first, equally confident ones together."""
    _, step, counts = np.unique(-outcomes.confidence, return_inverse=True, return_counts=True)
    sessions = np.cumsum(counts)
    return sessions / sessions[-1], np.cumsum(np.bincount(step, outcomes.correct)) / sessions

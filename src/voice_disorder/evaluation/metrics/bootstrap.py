"""The bootstrap over speakers, with every resample computed at once.

A resample is a column of weights: how often each session's speaker was drawn. Column 0 is the
sample itself. A statistic comes back as *draws*, a value per column, NaN where it is undefined.
"""

from collections.abc import Iterable
from typing import TypedDict

import numpy as np
import pandas as pd

from voice_disorder.evaluation.outcomes import Outcomes

RESAMPLES = 1000


class Estimate(TypedDict):
    """A value and its 95% interval."""

    value: float
    low: float
    high: float


def speaker_weights(speakers: pd.Series, seed: int) -> np.ndarray:
    codes, distinct = pd.factorize(speakers, sort=True)
    count, rng = len(distinct), np.random.default_rng(seed)
    drawn = np.ones((RESAMPLES + 1, count), np.float32)
    for resample in drawn[1:]:
        resample[:] = np.bincount(rng.integers(count, size=count), minlength=count)
    return np.ascontiguousarray(drawn.T)[codes]


def estimate(draws: np.ndarray, value: float | None = None) -> Estimate | None:
    """The percentile interval around `value`, by default the sample's own."""
    value = draws[0] if value is None else value
    if np.isnan(value):
        return None
    low, high = np.nanpercentile(draws[1:], [2.5, 97.5])
    return Estimate(value=float(value), low=float(low), high=float(high))


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    undefined = np.full(np.shape(numerator), np.nan)
    return np.divide(numerator, denominator, out=undefined, where=denominator > 0)


def mean_of_defined(draws: Iterable[np.ndarray]) -> np.ndarray:
    stacked = np.array(list(draws))
    return ratio(np.nansum(stacked, axis=0), np.isfinite(stacked).sum(axis=0))


def total(weights: np.ndarray) -> np.ndarray:
    return weights.sum(axis=0, dtype=float)


def share_draws(chosen: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return ratio(total(weights[chosen]), total(weights))


def weight_below(queries: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each query, the weight of the values under it, with ties counting half."""
    order = np.argsort(values)
    running = np.zeros((len(values) + 1, weights.shape[1]), np.float32)
    np.cumsum(weights[order], axis=0, out=running[1:])
    below = running[np.searchsorted(values[order], queries, "left")]
    below += running[np.searchsorted(values[order], queries, "right")]
    return below / 2


def class_auc_draws(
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


def auc_draws(
    outcomes: Outcomes, weights: np.ndarray, groups: np.ndarray | None = None
) -> np.ndarray:
    return mean_of_defined(
        class_auc_draws(outcomes.truth == c, outcomes.scores[:, c], weights, groups)
        for c in outcomes.ranked_classes
    )


def metric_draws(
    outcomes: Outcomes, weights: np.ndarray, groups: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """What `VoiceDisorderMetric` computes, on every resample."""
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
    if outcomes.positive is None:
        sensitivity = mean_of_defined(recall)
        specificity = mean_of_defined(np.where(actual > 0, specificity, np.nan))
    else:
        sensitivity, specificity = recall[outcomes.positive], specificity[outcomes.positive]
    return {
        "auc": auc_draws(outcomes, weights, groups),
        "balanced_accuracy": np.where(several_classes, mean_of_defined(recall), np.nan),
        "accuracy": ratio(hits.sum(axis=0), sessions),
        "sensitivity": sensitivity,
        "specificity": specificity,
        "macro_f1": np.where(several_classes, mean_of_defined(f1), np.nan),
    }

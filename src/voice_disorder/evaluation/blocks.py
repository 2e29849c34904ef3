"""A block is every figure for one set of sessions: a corpus, a site, or all of them."""

from typing import Any

import numpy as np
import pandas as pd

from voice_disorder.evaluation.confidence import answered, calibration_error, reliability
from voice_disorder.evaluation.matching import matched_auc_draws
from voice_disorder.evaluation.metric import METRICS, point_metrics
from voice_disorder.evaluation.metrics.baselines import baseline_draws
from voice_disorder.evaluation.metrics.bootstrap import (
    Estimate,
    estimate,
    metric_draws,
    speaker_weights,
)
from voice_disorder.evaluation.outcomes import (
    Outcomes,
    Task,
    column,
    expert_outcomes,
    gated_outcomes,
)
from voice_disorder.evaluation.scope import is_paired
from voice_disorder.evaluation.severity import severity
from voice_disorder.evaluation.subgroups import subgroups

Block = dict[str, Any]


def scoped_block(scored: pd.DataFrame, in_scope: np.ndarray, task: Task, seed: int) -> Block:
    """The figures on the sessions in scope and, where that drops some, on all of them too."""
    block = measure(scored[in_scope], task, seed)
    if task.positive is not None and is_paired(scored)[in_scope].all():
        block["scope"] = "paired"
    if not in_scope.all():
        block["all_sessions"] = measure(scored, task, seed, in_detail=False)
    return block


def measure(scored: pd.DataFrame, task: Task, seed: int, *, in_detail: bool = True) -> Block:
    weights = speaker_weights(scored["speaker"], seed)
    gated = gated_outcomes(scored, task)
    draws = _draws(scored, gated, weights)
    bins = reliability(gated)
    confusion = np.zeros((len(task.labels),) * 2, int)
    np.add.at(confusion, (gated.truth, gated.predicted), 1)
    block = {
        "sessions": len(scored),
        "speakers": scored["speaker"].nunique(),
        "scope": "all",
        "classes": dict(zip(task.labels, confusion.sum(axis=1).tolist(), strict=True)),
        "class_speakers": {
            label: scored["speaker"][scored["label"] == label].nunique() for label in task.labels
        },
        "metrics": _estimates(gated, draws),
        "baselines": {
            name: {metric: estimate(values) for metric, values in baseline.items()}
            | {"model_lead": estimate(draws["auc"] - baseline["auc"])}
            for name, baseline in baseline_draws(scored, task, weights, seed).items()
        },
        "confusion": confusion.tolist(),
        "calibration_error": calibration_error(bins),
        "reliability": bins,
        "answered": answered(gated, scored["uncertain"].to_numpy(bool)),
    }
    if not in_detail:
        return block
    experts = expert_outcomes(scored, task)
    return block | {
        "folds": _over_folds(scored, gated),
        "experts": {
            name: _estimates(outcomes, _draws(scored[heard], outcomes, weights[heard]))
            for name, (heard, outcomes) in experts.items()
        },
        "expert_sessions": {name: int(heard.sum()) for name, (heard, _) in experts.items()},
        "expert_folds": {
            name: _over_folds(scored[heard], outcomes)
            for name, (heard, outcomes) in experts.items()
        },
        "subgroups": subgroups(scored, task, gated, weights),
        "severity": severity(scored, gated, weights),
    }


def _draws(scored: pd.DataFrame, outcomes: Outcomes, weights: np.ndarray) -> dict[str, np.ndarray]:
    matched = matched_auc_draws(scored, outcomes, weights)
    return metric_draws(outcomes, weights) | {"matched_auc": matched}


def _estimates(outcomes: Outcomes, draws: dict[str, np.ndarray]) -> dict[str, Estimate | None]:
    points = point_metrics(outcomes)
    return {metric: estimate(values, points.get(metric)) for metric, values in draws.items()}


def _over_folds(scored: pd.DataFrame, outcomes: Outcomes) -> dict[str, dict[str, float] | None]:
    """The mean and sample standard deviation over the folds in which a metric is defined."""
    if column(scored, "fold").isna().any() or scored["fold"].nunique() < 2:
        return {}
    folds = scored.groupby("fold").indices.values()
    table = pd.DataFrame([point_metrics(outcomes[rows]) for rows in folds], columns=METRICS)
    return {
        str(metric): {"mean": values.mean(), "std": values.std(), "folds": int(values.count())}
        if values.count() > 1
        else None
        for metric, values in table.items()
    }

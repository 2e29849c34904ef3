"""Whether one model is better than another on the same sessions."""

import numpy as np
import pandas as pd

from voice_disorder.evaluation.matching import matched_auc_draws
from voice_disorder.evaluation.metric import METRICS
from voice_disorder.evaluation.metrics.bootstrap import (
    Estimate,
    estimate,
    metric_draws,
    speaker_weights,
)
from voice_disorder.evaluation.outcomes import (
    DETECTION_TARGET,
    POSITIVE_LABEL,
    Task,
    gated_outcomes,
)
from voice_disorder.evaluation.scope import in_scope


def paired_difference(
    scored_a: pd.DataFrame, scored_b: pd.DataFrame, metric: str, labels: list[str], seed: int = 0
) -> Estimate:
    """b minus a, on the report's scope, with both measured on the same resamples of speakers."""
    if metric not in (choices := (*METRICS, "matched_auc")):
        raise ValueError(f"Unknown metric {metric!r}. Choose from {', '.join(choices)}.")
    a, b = (table.sort_values("session", ignore_index=True) for table in (scored_a, scored_b))
    if any(a[name].tolist() != b[name].tolist() for name in ("session", "label")):
        raise ValueError("A paired comparison needs the same sessions and labels in both tables.")
    detection = set(labels) == {"healthy", POSITIVE_LABEL}
    task = Task(DETECTION_TARGET if detection else "diagnosis", list(labels))
    counted = in_scope(a, task.target)
    weights = speaker_weights(a["speaker"][counted], seed)

    def draws(scored: pd.DataFrame) -> np.ndarray:
        outcomes = gated_outcomes(scored, task)
        if metric == "matched_auc":
            return matched_auc_draws(scored, outcomes, weights)
        return metric_draws(outcomes, weights)[metric]

    difference = estimate(draws(b[counted]) - draws(a[counted]))
    if difference is None:
        raise ValueError(f"{metric} is undefined on these sessions: no two classes to compare.")
    return difference

"""Whether the scores mean what they say, and what abstaining buys."""

import numpy as np
from scipy.stats import rankdata

from voice_disorder.evaluation.metrics.classes import Outcomes

BINS = 6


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

"""How the detection score follows the clinicians' severity ratings."""

import re
from typing import Any

import numpy as np
import pandas as pd

from voice_disorder.evaluation.metrics.bootstrap import estimate, ratio, total, weight_below
from voice_disorder.evaluation.outcomes import Outcomes, numbers
from voice_disorder.evaluation.scope import MIN_SPEAKERS

RATING_HEADER = re.compile(r"severity|grbas|cape.?v|^grade$", re.IGNORECASE)
CAPE_V_SEVERITY_HEADER = re.compile(r"cape.?v(.*(severity|overall).*)?", re.IGNORECASE)
SEVERE_CAPE_V = 60


def severity(scored: pd.DataFrame, outcomes: Outcomes, weights: np.ndarray) -> dict[str, Any]:
    if outcomes.positive is None:
        return {}
    scores, flagged = outcomes.scores[:, outcomes.positive], outcomes.predicted == outcomes.positive
    results: dict[str, Any] = {}
    for header in filter(RATING_HEADER.search, scored.columns):
        ratings = numbers(scored, header)
        rated = np.isfinite(ratings)
        if scored["speaker"][rated].nunique() < MIN_SPEAKERS:
            continue
        correlation = spearman_draws(scores[rated], ratings[rated], weights[rated])
        results[header] = {"sessions": int(rated.sum()), "spearman": estimate(correlation)}
        severe = ratings > SEVERE_CAPE_V
        if CAPE_V_SEVERITY_HEADER.fullmatch(header) and severe.any():
            results[header]["over_60"] = {
                "sessions": int(severe.sum()),
                "flagged": int(flagged[severe].sum()),
                "share": float(flagged[severe].mean()),
            }
    return results


def spearman_draws(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> np.ndarray:
    middle = weights.sum(axis=0) / 2
    x, y = (weight_below(values, values, weights) - middle for values in (first, second))
    return ratio(total(weights * x * y), np.sqrt(total(weights * x * x) * total(weights * y * y)))

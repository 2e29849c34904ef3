"""The AUC over pairs that age, sex and corpus cannot tell apart."""

import numpy as np
import pandas as pd

from voice_disorder.evaluation.metrics.bootstrap import mean_of_defined, ratio, total
from voice_disorder.evaluation.outcomes import Outcomes, column, numbers

MAX_AGE_GAP_YEARS = 5
_GAP = MAX_AGE_GAP_YEARS + 1e-9  # 35.2 − 30.2 is a hair over 5 in floating point
_CASES_AT_ONCE = 256


def matched_auc_draws(
    sessions: pd.DataFrame, outcomes: Outcomes, weights: np.ndarray
) -> np.ndarray:
    ages, sexes = numbers(sessions, "age"), column(sessions, "sex")
    known = np.isfinite(ages) & sexes.notna().to_numpy()
    strata = pd.factorize(sessions["corpus"].astype(str) + "/" + sexes.astype(str))[0]
    by_age = np.flatnonzero(known)[np.argsort(ages[known])]
    members = [by_age[strata[by_age] == stratum] for stratum in np.unique(strata[known])]
    return mean_of_defined(
        _class_draws(members, ages, outcomes.truth == c, outcomes.scores[:, c], weights)
        for c in outcomes.ranked_classes
    )


def _class_draws(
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

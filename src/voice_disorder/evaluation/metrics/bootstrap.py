"""The bootstrap over speakers, with every resample computed at once.

A resample is a column of weights: how often each session's speaker was drawn. Column 0 is the
sample itself. A statistic comes back as *draws*, a value per column, NaN where it is undefined.
"""

from collections.abc import Iterable
from typing import TypedDict

import numpy as np
import pandas as pd

RESAMPLES = 1000
TAIL = 0.025

Draws = dict[str, np.ndarray]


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


def estimate(draws: np.ndarray, speakers: int | None = None) -> Estimate | None:
    """The sample's value and the percentile interval; None where the value is undefined.

    For a figure between 0 and 1, give the number of `speakers` that it rests on. Resampling
    speakers who all agree would claim certainty, so an interval that reaches either end is made
    at least as wide as the exact binomial one for no exception.
    """
    if np.isnan(draws[0]):
        return None
    low, high = np.nanpercentile(draws[1:], [100 * TAIL, 100 - 100 * TAIL])
    if speakers:
        bound = TAIL ** (1 / speakers)
        low, high = (
            min(low, bound) if high == 1 else low,
            max(high, 1 - bound) if low == 0 else high,
        )
    return Estimate(value=float(draws[0]), low=float(low), high=float(high))


def share(
    hits: np.ndarray, among: np.ndarray, sessions: pd.DataFrame, weights: np.ndarray
) -> Estimate | None:
    """The share of the rows `among` that are `hits`."""
    draws = ratio(total(weights[among & hits]), total(weights[among]))
    return estimate(draws, sessions["speaker"][among].nunique())


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    undefined = np.full(np.shape(numerator), np.nan)
    return np.divide(numerator, denominator, out=undefined, where=denominator > 0)


def total(weights: np.ndarray) -> np.ndarray:
    return weights.sum(axis=0, dtype=float)


def mean_draws(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return ratio(values @ weights, total(weights))


def mean_of_defined(draws: Iterable[np.ndarray]) -> np.ndarray:
    stacked = np.array(list(draws))
    return ratio(np.nansum(stacked, axis=0), np.isfinite(stacked).sum(axis=0))


def weight_below(queries: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each query, the weight of the values under it, with ties counting half."""
    order = np.argsort(values)
    running = np.zeros((len(values) + 1, weights.shape[1]), np.float32)
    np.cumsum(weights[order], axis=0, out=running[1:])
    below = running[np.searchsorted(values[order], queries, "left")]
    below += running[np.searchsorted(values[order], queries, "right")]
    return below / 2

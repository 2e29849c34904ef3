"""How predicted numbers agree with true ones: a numeric target, and ratings against a panel."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from voice_disorder.corpora.text import folded
from voice_disorder.evaluation.metrics.bootstrap import (
    Draws,
    Estimate,
    estimate,
    mean_draws,
    ratio,
    speaker_weights,
    total,
    weight_below,
)
from voice_disorder.evaluation.metrics.scope import MIN_SPEAKERS, numbers, site_names, size_of

RATER_COLUMNS = ["speaker", "scale", "rater", "rating"]
ROUNDING = 1e-9  # of a variance, as a share of the mean square


def agreement_draws(truth: np.ndarray, values: np.ndarray, weights: np.ndarray) -> Draws:
    """Pearson's r, the root mean squared error and Lin's concordance."""
    x, y = truth - truth[0], values - values[0]  # small sums keep a variance's digits
    mean_x, mean_y, xx, yy, xy = (mean_draws(v, weights) for v in (x, y, x * x, y * y, x * y))
    var_x, var_y, covariance = xx - mean_x**2, yy - mean_y**2, xy - mean_x * mean_y
    varies = (var_x > ROUNDING * xx) & (var_y > ROUNDING * yy)
    bias = mean_draws(values - truth, weights)
    return {
        "pearson": ratio(covariance, np.sqrt(np.where(varies, var_x * var_y, 0))).clip(-1, 1),
        "rmse": np.sqrt(mean_draws((values - truth) ** 2, weights)),
        "concordance": ratio(2 * covariance, var_x + var_y + bias**2),
    }


def number_draws(
    scored: pd.DataFrame, weights: np.ndarray, truth: str = "label", predicted: str = "prediction"
) -> Draws:
    """The agreement of two columns, and how often the predicted interval holds the truth."""
    actual = numbers(scored, truth)
    low, high = (numbers(scored, f"{predicted}_{end}") for end in ("low", "high"))
    covered = np.where(np.isnan(low + high), np.nan, (low <= actual) & (actual <= high))
    draws = agreement_draws(actual, numbers(scored, predicted), weights)
    if scored["speaker"].nunique() < MIN_SPEAKERS:
        draws["pearson"][:] = draws["concordance"][:] = np.nan
    return draws | {"coverage": mean_draws(covered, weights)}


def number_estimates(draws: Draws, sessions: pd.DataFrame) -> dict[str, Estimate | None]:
    speakers = {"coverage": sessions["speaker"].nunique()}
    return {metric: estimate(values, speakers.get(metric)) for metric, values in draws.items()}


def spearman_draws(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> np.ndarray:
    middle = weights.sum(axis=0) / 2
    x, y = (weight_below(values, values, weights) - middle for values in (first, second))
    return ratio(total(weights * x * y), np.sqrt(total(weights * x * x) * total(weights * y * y)))


def against_panel(
    scored: pd.DataFrame,
    columns: Mapping[str, tuple[str, str]],
    raters: pd.DataFrame | None,
    seed: int,
) -> dict[str, Any]:
    """`columns` gives each rating's true and predicted column. Unrated sessions are passed over."""
    results = {}
    for name, (truth, predicted) in columns.items():
        rated = scored[np.isfinite(numbers(scored, truth) + numbers(scored, predicted))]
        if rated["speaker"].nunique() < MIN_SPEAKERS:
            continue
        weights = speaker_weights(rated["speaker"], seed)
        results[name] = {
            "column": truth,
            **size_of(rated),
            **number_estimates(number_draws(rated, weights, truth, predicted), rated),
            "pearson_within_sites": _within_sites(rated, [truth, predicted], weights),
            "clinician": None if raters is None else _one_clinician(rated, raters, truth, seed),
        }
    return results


def _within_sites(rated: pd.DataFrame, names: list[str], weights: np.ndarray) -> Estimate | None:
    """The correlation that is left once each site's means are taken away."""
    sites = site_names(rated).fillna(rated["corpus"]).to_numpy()
    if len(set(sites)) < 2:
        return None
    values = pd.DataFrame({name: numbers(rated, name) for name in names})
    truth, predicted = (values - values.groupby(sites).transform("mean")).to_numpy().T
    return estimate(agreement_draws(truth, predicted, weights)["pearson"])


def _one_clinician(
    rated: pd.DataFrame, raters: pd.DataFrame, scale: str, seed: int
) -> dict[str, Any] | None:
    """Each single rating of these speakers against the mean of the other raters' ratings."""
    ids = {folded(own) for speaker in rated["speaker"] for own in (speaker, *speaker.split(":", 1))}
    given = raters[raters["speaker"].isin(ids) & (raters["scale"] == folded(scale))]
    everyone, own = (given.groupby(by)["rating"] for by in ("speaker", ["speaker", "rater"]))
    others = everyone.transform("size") - own.transform("size")
    panel = ((everyone.transform("sum") - own.transform("sum")) / others)[others > 0]
    given = given[others > 0]
    if given["speaker"].nunique() < MIN_SPEAKERS:
        return None
    weights = speaker_weights(given["speaker"], seed)
    draws = agreement_draws(panel.to_numpy(float), given["rating"].to_numpy(float), weights)
    return {"speakers": given["speaker"].nunique(), **number_estimates(draws, given)}


def read_raters(path: str | Path) -> pd.DataFrame:
    """A CSV file with a row per single rating: `speaker`, `scale`, `rater` and `rating`."""
    try:
        table = pd.read_csv(path, dtype=str, keep_default_na=False).rename(columns=folded)
    except ValueError as error:
        raise ValueError(f"{path} cannot be read as a CSV file in UTF-8: {error}") from error
    if missing := [name for name in RATER_COLUMNS if name not in table]:
        raise ValueError(
            f"{path} lacks the column {missing[0]!r}. It needs a row per rating, with commas "
            f"between the columns {', '.join(RATER_COLUMNS)}."
        )
    table = table[RATER_COLUMNS].map(folded).query("rating != ''")
    ratings = numbers(table, "rating")
    if len(unreadable := table["rating"][np.isnan(ratings)]):
        raise ValueError(f"{path} holds the rating {unreadable.iloc[0]!r}, which is not a number.")
    return table.assign(rating=ratings)

"""Ratings in training: what the experts are taught, and the weights and intervals set after."""

import math
from collections.abc import Iterable
from itertools import combinations

import numpy as np
import pandas as pd
import torch

from voice_disorder.audio.sessions import RECORDING_TYPES
from voice_disorder.model.answer import SHARED_EXPERT
from voice_disorder.model.gates import RatingScale
from voice_disorder.model.modeling import VoiceDisorderModel
from voice_disorder.model.task import HEALTHY
from voice_disorder.training.data import TrainingData

# Together, the healthy sessions without a rating count as this share of the rated ones.
PRESUMED_WEIGHT = 0.3
COVERAGE, MIN_INTERVAL_SESSIONS = 0.9, 10
MAX_STRETCH = 1.5


def rated_speakers(sessions: pd.DataFrame, column: str, experts: Iterable[str]) -> int:
    """How many rated speakers the expert with the fewest of them has."""
    rated = sessions[sessions[column].notna()]
    return min(
        (rated if name == SHARED_EXPERT else rated[rated[f"has_{name}"]])["speaker"].nunique()
        for name in experts
    )


def true_ratings(model: VoiceDisorderModel, data: TrainingData, rows: pd.DataFrame) -> np.ndarray:
    """[row, rating], NaN where unrated, as in all of a rating that the model has inherited."""
    if not model.config.labels:
        return np.array(rows[["label"]], float)
    own = {name: rows[rating.column] for name, rating in data.ratings.items()}
    return np.array(
        pd.DataFrame(own, rows.index).reindex(columns=list(model.config.ratings)), float
    )


def rating_targets(
    model: VoiceDisorderModel, data: TrainingData, examples: pd.DataFrame
) -> tuple[np.ndarray, np.ndarray]:
    """Each example's ratings, and their weights, which are 0 where there is none.

    Healthy sessions without a rating get the presumed one, or a model would give an everyday
    recording the rating of a clinic's average patient.
    """
    truth, takes, corpora = (
        true_ratings(model, data, examples),
        examples["take"],
        examples["corpus"],
    )
    weights = np.isfinite(truth).astype(float)
    for index, name in enumerate(model.config.ratings):
        presumed = data.ratings[name].presumed if name in data.ratings else None
        unrated = (examples["label"] == HEALTHY).to_numpy() & np.isnan(truth[:, index])
        if presumed is not None and unrated.any():
            # Each corpus counts alike.
            sizes = takes[unrated].groupby(corpora[unrated]).transform("nunique").to_numpy()
            total = PRESUMED_WEIGHT * takes[weights[:, index] > 0].nunique()
            share = total / corpora[unrated].nunique() / sizes
            truth[unrated, index], weights[unrated, index] = presumed, share.clip(max=1)
    return truth, weights


def calibrate_ratings(
    model: VoiceDisorderModel, rated: np.ndarray, truth: np.ndarray, rescale: bool = True
) -> None:
    """Weigh the experts, undo the ridge's pull towards the mean, and set the 90% intervals.

    `rated` is [session, recording type, rating], from models that never saw the speakers. `truth`
    is [session, rating], NaN where unrated. Pass `rescale=False` if the rated are all patients:
    a line through them alone would make every healthy voice one of them.
    """
    for index, scale in enumerate(model.config.ratings.values()):
        known = np.isfinite(truth[:, index])
        experts, actual = rated[known, :, index], truth[known, index]
        if len(actual) < MIN_INTERVAL_SESSIONS:
            continue
        candidates = [np.array([share, 1 - share]) for share in np.linspace(0.2, 0.8, 7)]
        weights = min(candidates, key=lambda each: _line(_mean(experts, each), actual)[2])
        scale["weights"] = dict(zip(RECORDING_TYPES, weights.round(3).tolist(), strict=True))
        slope, intercept, _ = _line(_mean(experts, weights), actual) if rescale else (1.0, 0.0, 0.0)
        bottom, size = scale["minimum"], scale["maximum"] - scale["minimum"]
        with torch.no_grad():
            for expert in model.experts.values():
                expert.rater.weight[index] *= slope
                expert.rater.bias[index] *= slope
                expert.rater.bias[index] += (intercept + (slope - 1) * bottom) / size
        _set_half_widths(scale, experts * slope + intercept, weights, actual)


def _mean(experts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.nansum(experts * weights, axis=1) / (np.isfinite(experts) * weights).sum(axis=1)


def _line(predicted: np.ndarray, actual: np.ndarray) -> tuple[float, float, float]:
    """The slope and intercept that best give `actual`, and their squared error."""
    covariance = np.cov(predicted, actual)
    slope = float(np.clip(covariance[0, 1] / (covariance[0, 0] + 1e-12), 0, MAX_STRETCH))
    intercept = float(actual.mean() - slope * predicted.mean())
    return slope, intercept, float(np.square(actual - slope * predicted - intercept).sum())


def _set_half_widths(
    scale: RatingScale, experts: np.ndarray, weights: np.ndarray, actual: np.ndarray
) -> None:
    """Split conformal intervals that widen with the rating, for each set of recording types."""
    scale["half_width"] = {}
    columns = range(len(RECORDING_TYPES))
    for heard in (list(each) for count in columns for each in combinations(columns, count + 1)):
        rows = np.isfinite(experts[:, heard]).all(axis=1)
        if (count := int(rows.sum())) < MIN_INTERVAL_SESSIONS:
            continue
        values = _mean(experts[rows][:, heard], weights[heard]).clip(
            scale["minimum"], scale["maximum"]
        )
        errors = np.abs(actual[rows] - values)
        # At the bottom of the scale, the interval keeps at least half of its usual width.
        steepest = errors.mean() / 2 / max(values.mean() - scale["minimum"], 1e-12)
        slope = min(_line(values, errors)[0], steepest)
        intercept = errors.mean() - slope * values.mean()
        ratios = np.sort(errors / (intercept + slope * values + 1e-12))
        factor = ratios[math.ceil(COVERAGE * (count + 1)) - 1]
        key = "+".join(RECORDING_TYPES[column] for column in heard)
        scale["half_width"][key] = [float(intercept * factor), float(slope * factor)]

"""What the label can be told from without hearing the voice."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.utils.class_weight import compute_sample_weight

from voice_disorder.evaluation.metrics.bootstrap import metric_draws
from voice_disorder.evaluation.outcomes import EXPERTS, Outcomes, Task, column, numbers, site_names

BASELINE_NAMES = {
    "age": "age",
    "sex": "sex",
    "corpus": "corpus",
    "site": "site",
    "date": "recording date",
    "duration": "duration",
    "level": "level",
    "noise_floor": "noise floor",
    "recording_conditions": "duration with level and noise floor",
    "recordings_present": "presence of recordings",
}
MEASURES = {"duration": "duration_s", "level": "level_dbfs", "noise_floor": "noise_floor_dbfs"}
FOLDS = 5
KNOTS = np.linspace(0, 1, 9)
MAX_CATEGORIES = 50


@dataclass(frozen=True)
class Cue:
    values: np.ndarray  # a row per session: measurements with NaN for unknown, or one-hot
    categorical: bool = False


def baseline_draws(
    sessions: pd.DataFrame, task: Task, weights: np.ndarray, seed: int
) -> dict[str, dict[str, np.ndarray]]:
    """Cross-validate a classifier on each cue alone.

    Each fold's classifier has its own offset, which leans against the fold that it did not see.
    So the AUC compares sessions within a fold only. A cue can always be ignored, so chance is
    the floor.
    """
    truth = task.indices(sessions["label"])
    classes = len(np.unique(truth))
    if classes < 2 or sessions["speaker"].nunique() < 2:
        return {}
    folds = _speaker_folds(sessions, seed)
    baselines = {}
    for name, cue in _cues(sessions).items():
        scores = np.zeros((len(truth), len(task.labels)))
        for fold in np.unique(folds):
            test = folds == fold
            scores[np.ix_(test, np.unique(truth[~test]))] = _fit_and_score(cue, truth, test)
        outcomes = Outcomes(truth, scores, scores.argmax(axis=1), task.positive)
        draws = metric_draws(outcomes, weights, groups=folds)
        baselines[name] = {
            "auc": np.maximum(draws["auc"], 0.5),
            "balanced_accuracy": np.maximum(draws["balanced_accuracy"], 1 / classes),
            "accuracy": draws["accuracy"],
            "macro_f1": draws["macro_f1"],
        }
    return baselines


def _speaker_folds(sessions: pd.DataFrame, seed: int) -> np.ndarray:
    """Deal the speakers out class by class, so that every fold has every class it can."""
    labels = sessions.groupby("speaker")["label"].min()
    dealt = labels.sample(frac=1, random_state=seed).sort_values(kind="stable").index
    return dealt.get_indexer(sessions["speaker"]) % FOLDS


def _cues(sessions: pd.DataFrame) -> dict[str, Cue]:
    dates = pd.to_datetime(column(sessions, "date"), errors="coerce", format="ISO8601", utc=True)
    days = (dates - pd.Timestamp(0, tz="UTC")).dt.days.to_numpy(float, na_value=np.nan)
    measured = {"age": [numbers(sessions, "age")], "date": [days]}
    for name, suffix in MEASURES.items():
        measured[name] = [numbers(sessions, f"{expert}_{suffix}") for expert in EXPERTS]
    measured["recording_conditions"] = [values for name in MEASURES for values in measured[name]]
    cues = {}
    for name, columns in measured.items():
        if varying := [values for values in columns if pd.Series(values).nunique() > 1]:
            cues[name] = Cue(np.column_stack(varying))

    sites = site_names(sessions).fillna(sessions["corpus"])
    categories = {"sex": column(sessions, "sex"), "corpus": sessions["corpus"]}
    if sites.nunique() > sessions["corpus"].nunique():
        categories["site"] = sites
    cues |= {name: _one_hot(values) for name, values in categories.items() if values.nunique() > 1}
    present = sessions["has_sentence"].astype(int) + 2 * sessions["has_vowel"].astype(int)
    cues["recordings_present"] = _one_hot(present)
    return {name: cues[name] for name in BASELINE_NAMES if name in cues}


def _one_hot(values: pd.Series) -> Cue:
    commonest = values.value_counts().index[:MAX_CATEGORIES]
    codes = commonest.get_indexer(values)
    return Cue((codes[:, None] == np.arange(len(commonest))).astype(float), categorical=True)


def _fit_and_score(cue: Cue, truth: np.ndarray, test: np.ndarray) -> np.ndarray:
    """The test rows' scores for the classes in the training rows."""
    training = truth[~test]
    classes, targets = np.unique(training, return_inverse=True)
    if len(classes) < 2 or not np.ptp(np.nan_to_num(cue.values[~test]), axis=0).any():
        return np.full((test.sum(), len(classes)), 1 / len(classes))
    balance = compute_sample_weight("balanced", training)
    effective_rows = balance.sum() ** 2 / (balance**2).sum()
    candidates = []
    for inputs in [cue.values] if cue.categorical else _straight_and_bent(cue.values, ~test):
        classifier = LogisticRegression(C=10, solver="newton-cholesky", tol=1e-3)
        with warnings.catch_warnings():
            # A cue that says exactly nothing leaves the solver no step to take.
            warnings.simplefilter("ignore", ConvergenceWarning)
            scores = classifier.fit(inputs[~test], training, balance).predict_proba(inputs)
        # A bend must pay for its parameters on the training speakers (Schwarz's criterion).
        loss = -np.average(np.log(scores[~test][np.arange(len(targets)), targets]), weights=balance)
        parameters = inputs.shape[1] * (len(classes) - 1)
        criterion = 2 * effective_rows * loss + parameters * np.log(effective_rows)
        candidates.append((criterion, scores[test]))
    return min(candidates, key=lambda candidate: candidate[0])[1]


def _straight_and_bent(values: np.ndarray, training: np.ndarray) -> list[np.ndarray]:
    """Quantiles among the training rows, and a broken line through them.

    The second finds cues that rise and fall, such as controls recorded in two campaigns.
    """
    quantiles = np.full(values.shape, 0.5)
    for index, measurements in enumerate(values.T):
        known = np.isfinite(measurements)
        if (known & training).any():
            levels, counts = np.unique(measurements[known & training], return_counts=True)
            midranks = (np.cumsum(counts) - counts / 2) / counts.sum()
            quantiles[known, index] = np.interp(measurements[known], levels, midranks)
    hats = np.maximum(0, 1 - np.abs(quantiles[..., None] - KNOTS) / KNOTS[1])
    return [quantiles - 0.5, hats.reshape(len(values), -1)]

"""Results by age, sex, diagnosis and severity, and the false alarms among healthy speakers."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from voice_disorder.evaluation.metrics.bootstrap import Estimate, estimate, share
from voice_disorder.evaluation.metrics.classes import Outcomes, auc_draws
from voice_disorder.evaluation.metrics.ratings import spearman_draws
from voice_disorder.evaluation.metrics.scope import MIN_SPEAKERS, column, numbers, size_of
from voice_disorder.model.task import HEALTHY, PATHOLOGICAL, Task

AGE_BANDS = {"under 18": 0, "18–29": 18, "30–44": 30, "45–59": 45, "60 and over": 60}
MAX_DIAGNOSES = 15
OTHER_DIAGNOSES = "other or unnamed"

RATING_HEADER = re.compile(r"severity|grbas|cape.?v|^grade$", re.IGNORECASE)
CAPE_V_SEVERITY_HEADER = re.compile(r"cape.?v(.*(severity|overall).*)?", re.IGNORECASE)
# The columns in which a model's own ratings and scores stand.
MODEL_COLUMN = re.compile(r"((sentence|vowel)_)?(rating_|score_|predict(ed$|ion)|uncertain$)")
MILD, MODERATE, SEVERE = 15, 35, 60  # where CAPE-V's bands begin
NORMAL_SEVERITY = 25

Groups = dict[str, dict[str, Any]]


def by_age_and_sex(
    scored: pd.DataFrame, metrics_of: Callable[[np.ndarray], Mapping[str, Estimate | None]]
) -> dict[str, Groups]:
    """`metrics_of` is given the rows of each group that is large enough."""
    edges = [*AGE_BANDS.values(), np.inf]
    kinds = {
        "age": pd.cut(numbers(scored, "age"), edges, right=False, labels=list(AGE_BANDS)),
        "sex": pd.Categorical(column(scored, "sex")),
    }
    return {
        kind: {
            str(name): {**size_of(scored[rows]), **metrics_of(rows)}
            for code, name in enumerate(values.categories)
            if _large_enough(scored, rows := values.codes == code)
        }
        for kind, values in kinds.items()
    }


def by_diagnosis(
    scored: pd.DataFrame, task: Task, outcomes: Outcomes, weights: np.ndarray
) -> Groups:
    """Each class against the rest. In detection, each diagnosis against all healthy sessions."""

    def against(cases: np.ndarray, label: int) -> dict[str, Any]:
        controls = outcomes.truth != label
        rows = cases | controls
        auc = auc_draws(cases[rows], outcomes.scores[rows, label], weights[rows])
        fewest = min(scored["speaker"][group].nunique() for group in (cases, controls))
        return {
            **size_of(scored[cases]),
            "auc": estimate(auc, 2 * fewest),
            "sensitivity": share(outcomes.correct, cases, scored, weights),
        }

    if task.positive is None:
        return {task.labels[c]: against(outcomes.truth == c, c) for c in outcomes.ranked_classes}
    patients = outcomes.truth == task.positive
    diagnoses = column(scored, "diagnosis").reset_index(drop=True)[patients].explode().dropna()
    members = {}
    for name in diagnoses.value_counts().index[:MAX_DIAGNOSES]:
        rows = np.isin(np.arange(len(scored)), diagnoses.index[diagnoses == name])
        if _large_enough(scored, rows):
            members[str(name)] = rows
    others = patients & ~np.any([*members.values()], axis=0)
    if members and _large_enough(scored, others):
        members[OTHER_DIAGNOSES] = others
    return {name: against(rows, task.positive) for name, rows in members.items()}


def by_severity(scored: pd.DataFrame, weights: np.ndarray, severity_column: str | None) -> Groups:
    """How detection follows each column of clinicians' ratings, and CAPE-V severity's bands."""
    scores = numbers(scored, f"score_{PATHOLOGICAL}")
    patients, flagged = (scored[name].to_numpy() == PATHOLOGICAL for name in ("label", "predicted"))
    results: Groups = {}
    for header in scored.columns:
        if MODEL_COLUMN.match(header) or not (
            header == severity_column or RATING_HEADER.search(header)
        ):
            continue
        ratings = numbers(scored, header)
        if not _large_enough(scored, rated := np.isfinite(ratings)):
            continue
        correlation = spearman_draws(scores[rated], ratings[rated], weights[rated])
        results[header] = {"sessions": int(rated.sum()), "spearman": estimate(correlation)}
        if header != severity_column and not CAPE_V_SEVERITY_HEADER.fullmatch(header):
            continue
        bands = {
            f"under {MILD}": ratings < MILD,
            f"{MILD}–{MODERATE}": (ratings >= MILD) & (ratings <= MODERATE),
            f"{MODERATE}–{SEVERE}": (ratings > MODERATE) & (ratings <= SEVERE),
            f"over {SEVERE}": ratings > SEVERE,
            f"over {MODERATE}": ratings > MODERATE,
        }
        results[header]["bands"] = {
            name: {
                **size_of(scored[patients & band]),
                "sensitivity": share(flagged, patients & band, scored, weights),
            }
            for name, band in bands.items()
        }
        if len(severe := flagged[ratings > SEVERE]):
            counts = {"sessions": len(severe), "flagged": int(severe.sum())}
            results[header]["over_60"] = {**counts, "share": float(severe.mean())}
    return results


def false_alarms(scored: pd.DataFrame, weights: np.ndarray) -> Groups:
    """What healthy speakers are told, from a session with speech and from a vowel alone."""
    healthy, speech = scored["label"].to_numpy() == HEALTHY, scored["has_sentence"].to_numpy(bool)
    names = ["predicted", "uncertain", "rating_severity"]
    whole = pd.DataFrame({name: column(scored, name).to_numpy(object) for name in names})
    vowel = pd.DataFrame({name: column(scored, f"vowel_{name}").to_numpy(object) for name in names})
    vowel.loc[~speech] = whole.loc[~speech]
    has_vowel = scored["has_vowel"].to_numpy(bool) & vowel["predicted"].notna().to_numpy()
    results: Groups = {}
    for kind, answers, rows in [
        ("with_speech", whole, healthy & speech),
        ("vowel_alone", vowel, healthy & has_vowel),
    ]:
        if not rows.any():
            continue
        flagged = answers["predicted"].isin([PATHOLOGICAL]).to_numpy()
        sure = ~answers["uncertain"].isin([True]).to_numpy()
        severity = numbers(answers, "rating_severity")
        results[kind] = {
            **size_of(scored[rows]),
            "flagged": share(flagged, rows, scored, weights),
            "surely_flagged": share(flagged & sure, rows, scored, weights),
            "sure": share(sure, rows, scored, weights),
            f"severity_under_{NORMAL_SEVERITY}": share(
                severity < NORMAL_SEVERITY,
                rows & np.isfinite(severity[rows]).all(),
                scored,
                weights,
            ),
        }
    return results


def _large_enough(scored: pd.DataFrame, rows: np.ndarray) -> bool:
    return scored["speaker"][rows].nunique() >= MIN_SPEAKERS

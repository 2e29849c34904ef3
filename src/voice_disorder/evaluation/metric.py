"""The point metrics, as an `evaluate` metric that needs no Hub."""

import tempfile
from functools import cache

import datasets
import evaluate
import numpy as np
from sklearn.metrics import confusion_matrix, roc_auc_score

from voice_disorder.evaluation.outcomes import Outcomes

METRICS = ("auc", "balanced_accuracy", "accuracy", "sensitivity", "specificity", "macro_f1")


class VoiceDisorderMetric(evaluate.Metric):
    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(
            description="Metrics for detecting and classifying voice disorders.",
            citation="",
            inputs_description=(
                "predictions and references are class indices, and scores has a column per class. "
                "positive is the class to detect; without it, AUC, sensitivity and specificity "
                "are averaged over the classes in references. An undefined metric is NaN."
            ),
            features=datasets.Features(
                predictions=datasets.Value("int32"),
                references=datasets.Value("int32"),
                scores=datasets.List(datasets.Value("float64")),
            ),
        )

    def _compute(
        self,
        predictions: list[int],
        references: list[int],
        scores: list[list[float]],
        positive: int | None = None,
    ) -> dict[str, float]:
        truth, by_class = np.array(references), np.array(scores).T
        confusion = confusion_matrix(truth, np.array(predictions), labels=range(len(by_class)))
        hits, actual, called = confusion.diagonal(), confusion.sum(1), confusion.sum(0)
        others = len(references) - actual
        present = np.flatnonzero(actual)
        ranked = present if positive is None else np.array([positive])
        with np.errstate(invalid="ignore"):
            recall, f1 = hits / actual, 2 * hits / (actual + called)
            specificity = (others - called + hits) / others
        values = dict.fromkeys(METRICS, np.nan) | {
            "accuracy": hits.sum() / len(references),
            "sensitivity": recall[ranked].mean(),
            "specificity": specificity[ranked].mean(),
        }
        if len(present) > 1:
            values["auc"] = np.mean([roc_auc_score(truth == c, by_class[c]) for c in ranked])
            values["balanced_accuracy"] = recall[present].mean()
            values["macro_f1"] = f1[present].mean()
        return {name: float(value) for name, value in values.items()}


@cache
def _metric() -> VoiceDisorderMetric:
    # evaluate makes its cache folder even when it keeps everything in memory.
    with tempfile.TemporaryDirectory() as unused:
        return VoiceDisorderMetric(keep_in_memory=True, cache_dir=unused, seed=0)


def point_metrics(outcomes: Outcomes) -> dict[str, float]:
    return _metric().compute(
        predictions=outcomes.predicted.tolist(),
        references=outcomes.truth.tolist(),
        scores=outcomes.scores.tolist(),
        positive=outcomes.positive,
    )

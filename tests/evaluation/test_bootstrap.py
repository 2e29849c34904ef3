import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from voice_disorder.evaluation.metric import point_metrics
from voice_disorder.evaluation.metrics.bootstrap import estimate, metric_draws, speaker_weights
from voice_disorder.evaluation.outcomes import Outcomes, Task, gated_outcomes

TASKS = [Task("status", ["healthy", "pathological"]), Task("diagnosis", ["a", "b", "c"])]


def by_scikit_learn(outcomes):
    truth, predicted = outcomes.truth, outcomes.predicted
    classes = outcomes.ranked_classes
    return {
        "auc": np.mean([metrics.roc_auc_score(truth == c, outcomes.scores[:, c]) for c in classes]),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, predicted),
        "accuracy": metrics.accuracy_score(truth, predicted),
        "sensitivity": metrics.recall_score(truth, predicted, labels=classes, average="macro"),
        "specificity": np.mean([metrics.recall_score(truth != c, predicted != c) for c in classes]),
        "macro_f1": metrics.f1_score(truth, predicted, average="macro"),
    }


@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.target)
def test_the_sample_and_its_resamples_agree_with_scikit_learn(made_up_scores, task):
    scored = made_up_scores(100, task.labels, visits=3).round(1)  # rounding makes ties
    outcomes, weights = gated_outcomes(scored, task), speaker_weights(scored["speaker"], 0)
    draws = metric_draws(outcomes, weights)
    assert point_metrics(outcomes) == pytest.approx(by_scikit_learn(outcomes))
    for resample in (0, 1, 500):
        rows = np.repeat(np.arange(len(scored)), weights[:, resample].astype(int))
        computed = {name: values[resample] for name, values in draws.items()}
        assert computed == pytest.approx(by_scikit_learn(outcomes[rows]))


def test_a_case_worked_by_hand():
    scores = np.array([0.1, 0.4, 0.6, 0.4, 0.9])
    outcomes = Outcomes(np.array([0, 0, 0, 1, 1]), np.c_[1 - scores, scores], (scores > 0.5) * 1, 1)
    assert point_metrics(outcomes) == pytest.approx(
        {
            "auc": 4.5 / 6,
            "balanced_accuracy": (1 / 2 + 2 / 3) / 2,
            "accuracy": 3 / 5,
            "sensitivity": 1 / 2,
            "specificity": 2 / 3,
            "macro_f1": (2 / 3 + 1 / 2) / 2,
        }
    )


def test_repeat_visits_do_not_narrow_an_interval(made_up_scores):
    def auc(scored):
        weights = speaker_weights(scored["speaker"], 0)
        return estimate(metric_draws(gated_outcomes(scored, TASKS[0]), weights)["auc"])

    once = made_up_scores(60)
    assert auc(pd.concat([once] * 5)) == pytest.approx(auc(once))


def test_an_interval_is_as_wide_as_theory_says():
    truth = np.arange(1000) % 2
    predicted = np.where(np.arange(1000) < 200, 1 - truth, truth)
    outcomes = Outcomes(truth, np.eye(2)[predicted], predicted, 1)
    weights = speaker_weights(pd.Series(range(1000)), 0)
    margin = 1.96 * np.sqrt(0.8 * 0.2 / 1000)
    assert estimate(metric_draws(outcomes, weights)["accuracy"]) == pytest.approx(
        {"value": 0.8, "low": 0.8 - margin, "high": 0.8 + margin}, abs=0.004
    )

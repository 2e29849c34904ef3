import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn import metrics
from transformers import EvalPrediction

from voice_disorder.evaluation.metrics.bootstrap import estimate, speaker_weights
from voice_disorder.evaluation.metrics.classes import (
    Outcomes,
    class_draws,
    class_estimates,
    gated_outcomes,
    matched_auc_draws,
)
from voice_disorder.evaluation.metrics.metric import trainer_metrics
from voice_disorder.evaluation.metrics.ratings import agreement_draws
from voice_disorder.evaluation.report.summary import with_interval
from voice_disorder.model.task import Task

TASK = Task.of("status")
TASKS = [TASK, Task.of("diagnosis", ["a", "b", "c"])]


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
    draws = class_draws(outcomes, weights)
    for resample in (0, 1, 500):
        rows = np.repeat(np.arange(len(scored)), weights[:, resample].astype(int))
        computed = {name: values[resample] for name, values in draws.items()}
        assert computed == pytest.approx(by_scikit_learn(outcomes[rows]))


def test_a_trainers_metrics_on_a_case_worked_by_hand():
    scores = np.array([0.1, 0.4, 0.6, 0.4, 0.9])
    output = EvalPrediction((np.log(np.c_[1 - scores, scores]), scores), np.array([0, 0, 0, 1, 1]))
    assert trainer_metrics(TASK)(output) == pytest.approx(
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
        return estimate(class_draws(gated_outcomes(scored, TASKS[0]), weights)["auc"])

    once = made_up_scores(60)
    assert auc(pd.concat([once] * 5)) == pytest.approx(auc(once))


def test_an_interval_is_as_wide_as_theory_says():
    truth = np.arange(1000) % 2
    predicted = np.where(np.arange(1000) < 200, 1 - truth, truth)
    outcomes = Outcomes(truth, np.eye(2)[predicted], predicted, 1)
    weights = speaker_weights(pd.Series(range(1000)), 0)
    margin = 1.96 * np.sqrt(0.8 * 0.2 / 1000)
    assert estimate(class_draws(outcomes, weights)["accuracy"]) == pytest.approx(
        {"value": 0.8, "low": 0.8 - margin, "high": 0.8 + margin}, abs=0.004
    )


def test_a_faultless_sample_is_not_called_certain(made_up_scores):
    scored = made_up_scores(64, skill=20, visits=2)
    draws = class_draws(gated_outcomes(scored, TASK), speaker_weights(scored["speaker"], 0))
    found = class_estimates(draws, scored, TASK)
    assert found["sensitivity"]["low"] == pytest.approx(binomtest(16, 16).proportion_ci().low)
    assert all(each["low"] < 0.9 and each["high"] == 1 for each in found.values())
    assert with_interval({"value": 1, "low": 0.9998, "high": 1}) == "1.0000 (0.9998–1.0000)"


def test_agreement_of_numbers_on_the_sample_and_a_resample():
    rng = np.random.default_rng(0)
    truth = rng.uniform(0, 100, 50)
    values = 0.7 * truth + rng.normal(20, 10, 50)
    weights = speaker_weights(pd.Series(range(50)), 0)
    draws = agreement_draws(truth, values, weights)
    for resample in (9, 0):
        x, y = (np.repeat(each, weights[:, resample].astype(int)) for each in (truth, values))
        spread = x.var() + y.var() + (x.mean() - y.mean()) ** 2
        expected = {
            "pearson": np.corrcoef(x, y)[0, 1],
            "rmse": metrics.root_mean_squared_error(x, y),
            "concordance": 2 * np.cov(x, y, ddof=0)[0, 1] / spread,
        }
        assert {name: each[resample] for name, each in draws.items()} == pytest.approx(expected)
    output = EvalPrediction(values[:, None], truth)
    assert trainer_metrics(Task.of("severity"))(output) == pytest.approx(expected)
    assert np.isnan(agreement_draws(truth, np.full(50, 0.1), weights)["pearson"]).all()


def test_matched_auc_counts_the_pairs_of_one_corpus_and_sex_within_five_years(made_up_scores):
    scored = pd.concat([made_up_scores(1200), made_up_scores(60, corpus="other", seed=1)])
    scored = scored.round(2).reset_index(drop=True)
    scored.loc[:20, "age"] = np.nan
    scored.loc[30:50, "sex"] = None
    weights = speaker_weights(scored["speaker"], 0)
    draws = matched_auc_draws(scored, gated_outcomes(scored, TASK), weights)

    for resample in (0, 7):
        known = scored.assign(weight=weights[:, resample]).dropna(subset=["age", "sex"])
        known = known[["corpus", "sex", "age", "label", "weight", "score_pathological"]]
        pairs = known.query("label == 'pathological'").merge(
            known.query("label == 'healthy'"), on=["corpus", "sex"]
        )
        pairs = pairs.query("abs(age_x - age_y) <= 5")
        wins = (np.sign(pairs["score_pathological_x"] - pairs["score_pathological_y"]) + 1) / 2
        expected = np.average(wins, weights=pairs["weight_x"] * pairs["weight_y"])
        assert draws[resample] == pytest.approx(expected)


def test_without_ages_there_is_no_matched_auc(made_up_scores):
    scored = made_up_scores().drop(columns="age")
    weights = speaker_weights(scored["speaker"], 0)
    assert np.isnan(matched_auc_draws(scored, gated_outcomes(scored, TASK), weights)).all()


def test_of_two_classes_the_second_is_the_one_looked_for():
    truth, predicted = np.array([0, 0, 1, 1, 1, 1]), np.array([0, 1, 1, 1, 1, 0])
    draws = class_draws(Outcomes(truth, np.eye(2)[predicted], predicted, None), np.ones((6, 1)))
    assert (draws["sensitivity"][0], draws["specificity"][0]) == (0.75, 0.5)

import numpy as np
import pytest
from sklearn.calibration import calibration_curve

from voice_disorder.evaluation.metrics.classes import (
    Outcomes,
    accuracy_by_share_answered,
    answered,
    calibration_error,
    reliability,
)


def detection(truth, scores):
    scores = np.array(scores)
    return Outcomes(np.array(truth), np.c_[1 - scores, scores], (scores > 0.5) * 1, 1)


def test_six_bins_of_equal_count_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    scores = rng.random(600)
    truth = (rng.random(600) < scores**2) * 1
    observed, predicted = calibration_curve(truth, scores, n_bins=6, strategy="quantile")
    bins = reliability(detection(truth, scores))
    assert [group["sessions"] for group in bins] == [100] * 6
    assert calibration_error(bins) == pytest.approx(np.abs(observed - predicted).mean())


def test_equal_scores_share_a_bin_whatever_the_order_of_the_rows():
    assert calibration_error(reliability(detection([0] * 6 + [1] * 6, [0.5] * 12))) == 0


def test_abstaining_by_hand():
    outcomes = detection([1, 0, 0, 1], [0.95, 0.2, 0.7, 0.45])
    assert answered(outcomes, np.array([0, 0, 0, 1], bool)) == {"share": 0.75, "accuracy": 2 / 3}
    assert answered(outcomes, np.ones(4, bool)) == {"share": 0, "accuracy": None}
    shares, accuracies = accuracy_by_share_answered(outcomes)
    assert shares == pytest.approx([0.25, 0.5, 0.75, 1])
    assert accuracies == pytest.approx([1, 1, 2 / 3, 0.5])

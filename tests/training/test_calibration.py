import numpy as np
import pytest
import torch
from tiny import tiny_model

from voice_disorder.model.gates import decide
from voice_disorder.training.calibration import calibrate, calibrated, min_confidence
from voice_disorder.training.recipe import load_recipe


def sessions(seed, count=4000, same_evidence=False):
    """Mostly patients. The true log-odds are known; the sentence expert gives 3 times them + 2."""
    rng = np.random.default_rng(seed)
    labels = (rng.random(count) < 0.8).astype(int)
    evidence = rng.normal(labels[:, None] * 2 - 1, 1.2, (count, 2)) * 2 / 1.2**2
    evidence = evidence[:, [0, 0]] if same_evidence else evidence
    odds = torch.tensor(evidence * [3, 1] + [2, 0], dtype=torch.float32)
    return torch.stack([-odds / 2, odds / 2], dim=-1), labels, evidence


def calibrated_model(backbone, same_evidence=False, **settings):
    model = tiny_model(backbone, gate="sum")
    calibrate(model, *sessions(0, same_evidence=same_evidence)[:2], load_recipe(settings))
    return model


def test_scores_become_the_true_odds_at_equal_prevalence(tiny_backbone):
    logits, _, evidence = sessions(1)
    odds = calibrated(calibrated_model(tiny_backbone), logits).diff(dim=-1)[..., 0].numpy()
    assert np.abs(odds - evidence).mean(axis=0).max() < 0.15


@pytest.mark.parametrize(("same_evidence", "total"), [(False, 2), (True, 1)])
def test_the_gate_does_not_count_evidence_twice(tiny_backbone, same_evidence, total):
    weights = calibrated_model(tiny_backbone, same_evidence).config.gate_weights
    assert sum(weights.values()) == pytest.approx(total, abs=0.15)


@pytest.mark.parametrize(("point", "label"), [("sensitivity", 1), ("specificity", 0)])
def test_the_operating_point_and_error_rate_hold_on_new_speakers(tiny_backbone, point, label):
    model = calibrated_model(tiny_backbone, error_rate=0.03, **{point: 0.95})
    logits, labels, _ = sessions(1, count=20_000)
    predicted, confidence = decide(
        model.gate(calibrated(model, logits)).numpy(), model.config.threshold
    )
    right, sure = predicted == labels, confidence >= model.config.min_confidence
    assert right[labels == label].mean() == pytest.approx(0.95, abs=0.015)
    assert 0.96 < right[sure].mean() < 0.985


def test_a_model_that_guesses_is_never_sure():
    rng = np.random.default_rng(0)
    assert min_confidence(rng.uniform(0.5, 1, 300), rng.random(300) < 0.5, 0.1) > 1

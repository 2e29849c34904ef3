import numpy as np

from voice_disorder.model.gates import decide, logit_shares

NAN = float("nan")
LOGITS = np.array([[[0.0, 1], [3, 0]], [[NAN, NAN], [0, 0.5]], [[0, 40], [0, 30]]])


def gated(gate, **weights):
    return (np.nan_to_num(LOGITS) * logit_shares(LOGITS, gate, weights)).sum(axis=1).tolist()


def test_the_expert_with_the_lower_entropy_answers():
    assert gated("entropy") == [[3, 0], [0, 0.5], [0, 40]]


def test_weights_apply_to_the_sum_but_not_to_a_lone_expert():
    assert gated("sum", vowel=0.5) == [[1.5, 1], [0, 0.5], [0, 55]]


def test_confidence_is_measured_from_the_threshold():
    logits = np.log([[0.7, 0.3], [0.9, 0.1]])
    labels, confidence = decide(logits, 0.29)
    assert labels.tolist() == [1, 0]
    assert confidence[0] < 0.52 < confidence[1]
    assert decide(logits, 0.0)[0].tolist() == [1, 1]
    assert decide(logits, 1.0)[0].tolist() == [0, 0]

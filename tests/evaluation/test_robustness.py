import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from voice_disorder.audio.sessions import Session
from voice_disorder.corpora import load_corpus, session_table
from voice_disorder.evaluation import robustness
from voice_disorder.evaluation.metrics.bootstrap import speaker_weights
from voice_disorder.screening.loading import load_pipeline


def test_changes_by_hand():
    scored = pd.DataFrame(
        {"speaker": range(30), "corpus": ["a"] * 10 + ["b"] * 20, "predicted": "healthy"}
    )
    after = pd.Series(["pathological", "pathological", None] + ["healthy"] * 27)
    result = robustness.label_changes(scored, after, speaker_weights(scored["speaker"], 0))
    assert (result["sessions"], result["refused"], result["label_changes"]) == (30, 1, 0.1)
    assert result["low"] < 0.1 < result["high"] < 0.3
    assert result["by_corpus"]["a"]["label_changes"] == 0.3
    unchanged = result["by_corpus"]["b"]
    assert unchanged["label_changes"] == 0
    assert unchanged["high"] == pytest.approx(binomtest(0, 20).proportion_ci().high)


def test_each_perturbation_is_credited_with_its_own_changes(clinic, tiny_model, monkeypatch):
    def scaled(gain):
        return lambda samples, rate, _: {"array": gain * samples, "sampling_rate": rate}

    monkeypatch.setattr(robustness, "PERTURBATIONS", {"none": scaled(1), "muted": scaled(0)})
    corpus = load_corpus(clinic).select(range(6))
    labels = [answer["label"] for answer in load_pipeline(tiny_model)(corpus)]
    labels[0] = "healthy" if labels[0] == "pathological" else "pathological"
    scored = session_table(corpus).assign(model=str(tiny_model), predicted=labels)
    results = robustness.measure_robustness(corpus, scored, names=["none", "muted"])
    assert (results["none"]["label_changes"], results["none"]["refused"]) == (1 / 3, 0)
    assert (results["muted"]["label_changes"], results["muted"]["refused"]) == (1, 3)


def test_noise_is_seeded_and_reaches_every_recording(clinic):
    recordings = [(clinic / f"s000-{kind}.wav", kind) for kind in ("sentence", "vowel")]

    def noisy(name, seed):
        *_, session = robustness.perturbed(Session(recordings, name), seed)
        return [source["array"] for source, _ in session.recordings]

    assert all(map(np.array_equal, noisy("a", 0), noisy("a", 0)))
    assert not any(map(np.array_equal, noisy("a", 0), noisy("a", 1)))
    assert not any(map(np.array_equal, noisy("a", 0), noisy("b", 0)))

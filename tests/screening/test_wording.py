import pytest
import torch

from voice_disorder import VoiceDisorderConfig
from voice_disorder.measures.voice import MEASURES
from voice_disorder.model.gates import decide
from voice_disorder.screening import wording


def detection(score, label, uncertain=False):
    def scores(value):
        return {"healthy": 1 - value, "pathological": value}

    experts = {"sentence": scores(0.8), "vowel": scores(0.4)}
    answer = {"label": label, "scores": scores(score), "uncertain": uncertain, "warnings": []}
    return answer | {"expert": "sentence", "experts": experts}


@pytest.mark.parametrize(
    ("answer", "headline"),
    [
        (detection(0.1, "healthy"), "No signs of a voice disorder"),
        (detection(0.9, "pathological"), "Signs of a voice disorder"),
        (detection(0.6, "pathological", uncertain=True), "Uncertain"),
    ],
)
def test_each_outcome_has_its_headline_the_disorder_score_and_the_caveat(answer, headline):
    text = wording.as_text(answer, VoiceDisorderConfig())
    assert text.splitlines()[0] == headline
    assert f"Disorder score: {answer['scores']['pathological']:.2f}" in text
    assert "Sentence expert: 0.80, leans to a disorder (weighed most)\n" in text
    assert "Vowel expert: 0.40, leans to healthy\n" in text
    assert wording.CAVEAT in " ".join(text.split())


def test_only_a_calibrated_model_is_called_calibrated():
    answer = detection(0.9, "pathological")
    assert "calibrated" not in wording.verdict_of(answer, VoiceDisorderConfig()).score_meaning
    trained = VoiceDisorderConfig(training={"prevalence": 0.2})
    assert "where 20% have one" in wording.verdict_of(answer, trained).score_meaning


@pytest.mark.parametrize("threshold", [0.5, 0.2])
def test_the_drawn_band_ends_where_the_pipeline_becomes_sure(threshold):
    edges = torch.tensor(wording.uncertain_band(threshold, 0.75))
    labels, confidence = decide(torch.stack([1 - edges, edges], dim=1).log().numpy(), threshold)
    assert labels.tolist() == [0, 1]
    assert confidence.tolist() == pytest.approx([0.75, 0.75], abs=1e-5)


def test_no_score_reads_as_certainty_and_no_missing_measure_as_zero():
    assert [wording.format_score(score) for score in (0, 0.5, 0.999)] == ["<0.01", "0.50", ">0.99"]
    assert wording.format_measure(MEASURES[2], None) == "undefined"

import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit
from tiny import tiny_model as build_model
from transformers import pipeline

from voice_disorder import calibrate, load_corpus, train
from voice_disorder.cli.main import main
from voice_disorder.evaluation.run import evaluate_model
from voice_disorder.training.fitting.calibration import calibrate_scores, log_odds
from voice_disorder.training.recipe import load_recipe
from voice_disorder.training.site import healthy_limit, set_to_site, summary_lines


def site(healthy, patients, seed=0, shift=3.0):
    """Each expert's logits are the true log-odds, which the site's microphone raises by `shift`."""
    labels = np.repeat([0, 1], [healthy, patients])
    evidence = np.random.default_rng(seed).normal(labels[:, None] * 2 - 1, 2**0.5, (len(labels), 2))
    odds = torch.tensor(evidence + shift, dtype=torch.float32)
    sessions = pd.DataFrame({"label": np.array(["healthy", "pathological"])[labels]})
    return torch.stack([-odds / 2, odds / 2], dim=-1), sessions.assign(speaker_group=sessions.index)


@pytest.mark.parametrize(
    ("speakers", "share", "rank"), [(30, 0.9, 28), (19, 0.9, 18), (30, 0.95, 30)]
)
def test_the_rate_holds_for_further_speakers_however_scores_are_spread(speakers, share, rank):
    skewed = np.random.default_rng(0).exponential(size=(2000, speakers))
    limits = np.array([healthy_limit(odds, np.arange(speakers), share) for odds in skewed])
    assert ((expit(skewed) < limits[:, None]).sum(axis=1) >= rank).all()
    specificity = 1 - (1 - limits) / limits  # the exponential's distribution function
    assert specificity.mean() == pytest.approx(rank / (speakers + 1), abs=0.004)


def test_a_speaker_with_many_sessions_counts_once():
    odds = np.linspace(-3, 3, 30)
    speakers = np.r_[np.arange(30), [0] * 200]
    assert healthy_limit(odds[speakers], speakers, 0.9) == healthy_limit(odds, np.arange(30), 0.9)


def test_healthy_voices_move_the_threshold_and_the_cost_comes_from_training(tiny_backbone):
    model, (logits, tested) = build_model(tiny_backbone, gate="sum"), site(1000, 1000, shift=0)
    calibrate_scores(model, logits, (tested["label"] != "healthy").to_numpy(int), load_recipe())
    before = log_odds(model, logits)
    record = set_to_site(model, *site(30, 0, seed=1, shift=0.5), 0.9)
    assert (log_odds(model, logits) == before).all() and not record["scores_fitted"]
    assert record["specificity"] == pytest.approx(
        {"value": 28 / 31, "low": 0.779, "high": 0.979}, abs=0.001
    )
    caught = np.mean(expit(before[1000:]) >= model.config.threshold)
    assert record["sensitivity"]["value"] == pytest.approx(caught, abs=0.03)
    assert record["before"]["sensitivity"] > caught + 0.1
    assert "tested on elsewhere" in " ".join(summary_lines(record))


def test_patients_fit_the_scores_too(tiny_backbone):
    model = build_model(tiny_backbone, gate="sum", gate_weights={"vowel_alone": 0.5})
    record = set_to_site(model, *site(60, 40), 0.9)
    scores = expit(log_odds(model, site(2000, 2000, seed=1)[0]))
    assert scores.mean() == pytest.approx(0.5, abs=0.05) and record["before"]["specificity"] < 0.1
    assert np.mean(scores[:2000] < record["threshold"]) == pytest.approx(0.9, abs=0.07)
    caught = np.mean(scores[2000:] >= record["threshold"])
    assert record["sensitivity"]["low"] < caught < record["sensitivity"]["high"]
    assert "vowel_alone" not in model.config.gate_weights


def test_an_expert_that_the_site_does_not_use_stays_as_it_is(tiny_backbone):
    model, (logits, sessions) = build_model(tiny_backbone, gate="sum"), site(30, 30)
    logits[:, 0] = torch.nan
    assert set_to_site(model, logits, sessions, 0.9)["recording_types"] == ["vowel"]
    sentence, vowel = (model.experts[name].calibration_bias for name in ("sentence", "vowel"))
    assert not sentence.any() and vowel.diff() < -1


def test_the_saved_model_keeps_the_rate_and_its_card_says_so(clinic, tmp_path, capsys):
    output = tmp_path / "ours"
    assert main(["calibrate", str(clinic), "--output", str(output), "--specificity", "0.75"]) == 0
    assert "set on 12 healthy speakers" in capsys.readouterr().out
    metrics = evaluate_model(load_corpus(clinic), output, tmp_path / "results")
    scored = pd.read_csv(tmp_path / "results/predictions.csv").query("status == 'healthy'")
    assert (scored["predicted"] == "healthy").sum() == 10  # the 10th of 13 places
    assert not metrics["held_out"]
    card = (output / "README.md").read_text(encoding="utf-8")
    assert (
        card.index("## Calibrated for one site") < card.index("77% is") < card.index("## Results")
    )
    assert "The threshold was set so that" not in card
    assert not any(b"clinic:" in file.read_bytes() for file in output.iterdir())


def test_a_folder_of_healthy_vowels_needs_no_table(clinic, tiny_model, tmp_path, caplog):
    (voices := tmp_path / "volunteers").mkdir()
    for index in range(0, 22, 2):
        shutil.copy(clinic / f"s{index:03}-vowel.wav", voices)
    (voices / "s099-vowel.wav").write_bytes(b"broken")
    first, second, options = tmp_path / "first", tmp_path / "second", {"all_healthy": True}
    record = calibrate(voices, tiny_model, output=first, **options)
    assert record["healthy_speakers"] == 11 and "s099-vowel.wav" in caplog.text
    assert "not known" in " ".join(summary_lines(record))
    answers = pipeline(model=str(first))(sorted(voices.iterdir())[:-1])
    assert {answer["label"] for answer in answers} == {"healthy"}
    assert answers[0]["model"]["threshold"] == record["threshold"]

    assert not calibrate(voices, first, output=second, **options)["may_be_trained_on"]
    assert (second / "README.md").read_text(encoding="utf-8").count("## Calibrated") == 1
    with pytest.raises(FileExistsError, match="--overwrite"):
        calibrate(voices, tiny_model, output=first, **options)
    with pytest.raises(ValueError, match="part of the input"):
        calibrate(voices, first, output=first, overwrite=True, **options)


@pytest.mark.parametrize(
    ("specificity", "message"), [(0.95, "needs 19 healthy speakers.*are 12"), (90, "not 90")]
)
def test_a_rate_that_the_voices_cannot_show_is_refused(clinic, tmp_path, specificity, message):
    with pytest.raises(ValueError, match=message):
        calibrate(clinic, output=tmp_path / "ours", specificity=specificity)
    assert not (tmp_path / "ours").exists()


def test_training_speakers_are_refused(corpus, quick, tmp_path):
    train(corpus, quick | {"final_model": True}, output=tmp_path / "run")
    with pytest.raises(ValueError, match="trained on some of these speakers"):
        calibrate(corpus, tmp_path / "run", output=tmp_path / "ours")


def test_patients_are_never_taken_for_healthy(clinic, tmp_path):
    with pytest.raises(ValueError, match="Not all speakers are healthy: clinic:s001"):
        calibrate(clinic, output=tmp_path / "ours", all_healthy=True)
    shutil.copy(clinic / "s001-vowel.wav", tmp_path)
    with pytest.raises(ValueError, match=r"No session has a status.*--all-healthy"):
        calibrate(tmp_path, output=tmp_path / "ours")

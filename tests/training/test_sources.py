"""The default recipe on a rated clinic and on corpora of healthy speakers alone."""

import numpy as np
import pandas as pd
import pytest
import soundfile
from numpy.random import default_rng
from scipy.signal import lfilter
from signals import MAKERS, write_clinic
from transformers import pipeline

from voice_disorder import load_corpus, train

RATE = 16_000
# Each source has a microphone of its own.
MICROPHONES = {"phones": [1, -0.9], "laptops": [1, 0.9]}


def recorded(source, kind, seed, hoarseness=0.0):
    return lfilter(MICROPHONES[source], 2, MAKERS[kind](seed=seed, hoarseness=hoarseness))


def session(samples):
    return {"sentence": {"array": samples, "sampling_rate": RATE}}


@pytest.fixture(scope="module")
def run(quick, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    table = pd.read_csv(write_clinic(folder / "clinic", speakers=28) / "metadata.csv")
    severity = table["diagnosis"].map({"nodules": 50, "palsy": 85}).fillna(8) + table["age"] % 5
    table.assign(capev_severity=severity).to_csv(folder / "clinic/metadata.csv", index=False)
    for first, source in enumerate(MICROPHONES, 1):
        (folder / source).mkdir()
        lines = ["file_name,speaker,recording_type,status"]
        for seed in range(100 * first, 100 * first + 12):
            soundfile.write(
                folder / source / f"{seed}.wav", recorded(source, "sentence", seed), RATE
            )
            lines.append(f"{seed}.wav,p{seed},sentence,healthy")
        (folder / source / "metadata.csv").write_text("\n".join(lines))
    corpus = load_corpus([folder / name for name in ("clinic", *MICROPHONES)])
    changes = {"augmentation": {"method": "channel"}, "experts": ["sentence"], "expert.steps": 60}
    return folder / "run", train(corpus, quick, output=folder / "run", overrides=changes)


@pytest.fixture(scope="module")
def screen(run):
    return pipeline("voice-disorder", model=str(run[0]))


@pytest.mark.parametrize("source", MICROPHONES)
def test_a_healthy_corpus_does_not_teach_that_its_microphone_is_healthy(screen, source):
    clear, hoarse = (
        screen([session(recorded(source, "sentence", seed, degree)) for seed in range(900, 910)])
        for degree in (0, 0.8)
    )
    assert sum(answer["label"] == "healthy" for answer in clear) >= 7
    assert all(answer["label"] == "pathological" for answer in hoarse)
    assert np.median([answer["ratings"]["severity"]["value"] for answer in clear]) < 25
    assert np.median([answer["ratings"]["severity"]["value"] for answer in hoarse]) > 35


def test_the_threshold_and_the_report_come_from_sources_left_out(run, screen):
    metrics, config = run[1], screen.model.config
    assert config.training["false_alarm_rate"] and config.threshold >= 0.5
    assert list(config.ratings) == ["severity"]
    assert metrics["left_out"]["phones"]["false_alarms"]["with_speech"]["sessions"] == 12
    assert metrics["by_corpus"]["clinic"]["ratings"]["severity"]["pearson"]["value"] > 0.85


def test_a_noisy_recording_is_uncertain_and_says_why(screen):
    voices = [MAKERS["sentence"](seed=seed) for seed in range(900, 906)]
    noisy = [x + default_rng(0).normal(0, x.std() * 0.8, len(x)) for x in voices]
    for recordings, expected in ((voices, 0), (noisy, 1)):
        answers = screen([session(samples) for samples in recordings])
        warned = [a for a in answers if "noisy" in [warning["code"] for warning in a["warnings"]]]
        assert len(warned) / len(answers) == pytest.approx(expected, abs=0.2)
        assert all(answer["uncertain"] for answer in warned)


def test_the_classifier_reads_the_deepest_means_and_the_ratings_read_everything(screen):
    expert = screen.model.experts["sentence"]
    sizes = expert.summary.part_sizes(screen.model.backbones[expert.settings["backbone"]].width)
    parts = expert.classifier.weight.split(list(sizes.values()), dim=1)
    read = [name for name, part in zip(sizes, parts, strict=True) if part.any()]
    assert read == [f"{layer}.mean" for layer in expert.summary.layers[-2:]] + ["periodicity"]
    assert expert.rater.weight.any(dim=0).all()

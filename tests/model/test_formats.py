"""Models saved by a release must open in every later one. Never regenerate these folders."""

import json
from pathlib import Path

import pytest
from transformers import pipeline

from voice_disorder.model.configuration import FORMAT_VERSION

SAVED = Path(__file__).parent / "saved"


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_released_format_gives_its_scores(version, clinic):
    folder = SAVED / f"format-{version}"
    session = {kind: clinic / f"s001-{kind}.wav" for kind in ("sentence", "vowel")}
    answer = pipeline("voice-disorder", model=str(folder))(session)
    expected = json.loads((folder / "answer.json").read_text())
    assert answer["scores"] == pytest.approx(expected["scores"], abs=1e-3)
    assert (answer["label"], answer["uncertain"]) == (expected["label"], expected["uncertain"])
    assert list(answer["ratings"]) == list(expected.get("ratings", {}))
    for name, rating in answer["ratings"].items():
        assert rating == pytest.approx(expected["ratings"][name], abs=0.1)


def test_a_released_model_keeps_its_digest():
    """Reports of earlier visits are compared only if they name the same one."""
    screen = pipeline("voice-disorder", model=str(SAVED / "format-1"))
    assert screen.identity["digest"] == "e594ba64b29eb24c"

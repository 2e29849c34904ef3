import json
import subprocess
import sys

import pandas as pd
import pytest

from voice_disorder.cli.parser import main, parse


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "voice_disorder", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "predict" in done.stdout
    assert not any(f" {name}\n" in done.stderr for name in ("torch", "numpy", "transformers"))


@pytest.mark.parametrize(
    "line",
    [
        "train r.yaml folds=3 seed=1 --data a b --output o",
        "train r.yaml --data a b --output o folds=3 seed=1",
        "train --data a b r.yaml folds=3 seed=1 --output o",
        "train --output o r.yaml --data a b folds=3 seed=1",
        "train --data a --data b --output o r.yaml folds=3 --overwrite seed=1",
    ],
)
def test_overrides_may_stand_anywhere(line):
    arguments = parse(line.split())
    assert (arguments.recipe, arguments.data) == ("r.yaml", ["a", "b"])
    assert arguments.overrides == ["folds=3", "seed=1"]


def test_an_unknown_key_is_refused_before_the_corpus_is_read(tmp_path, capsys):
    assert main(["train", "--data", "missing", "--output", str(tmp_path / "run"), "fods=3"]) == 1
    assert capsys.readouterr().err == (
        "voice-disorder: The recipe has the unknown key 'fods'. Did you mean 'folds'?\n"
    )
    assert not (tmp_path / "run").exists()


def test_predict_takes_a_session_or_a_folder(clinic, tiny_model, tmp_path, capsys):
    files = [str(clinic / f"s000-{kind}.wav") for kind in ("sentence", "vowel")]
    predict = ["predict", "--model", str(tiny_model)]
    assert main([*predict, "--sentence", files[0], "--vowel", files[1], "--json"]) == 0
    answer = json.loads(capsys.readouterr().out)
    assert main([*predict, *files, "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == answer
    assert main([*predict, str(clinic), "--output", str(tmp_path / "scores.csv")]) == 0
    first = pd.read_csv(tmp_path / "scores.csv").iloc[0]
    assert first["score_healthy"] == pytest.approx(answer["scores"]["healthy"], abs=1e-4)


@pytest.mark.parametrize(
    "line",
    [
        "predict",
        "predict missing.wav --model {model}",
        "predict a.wav --model ./nowhere",
        "predict a.wav --model {model} --device gpu",
    ],
)
def test_a_users_fault_is_one_line(line, tiny_model, capsys):
    assert main(line.format(model=tiny_model).split()) != 0
    assert len(capsys.readouterr().err.splitlines()) == 1


def test_a_damaged_model_is_one_line(clinic, tiny_model, tmp_path, capsys):
    for file in tiny_model.iterdir():
        content = file.read_bytes()
        (tmp_path / file.name).write_bytes(content[:-9] if "safetensors" in file.name else content)
    assert main(["predict", str(clinic / "s000-vowel.wav"), "--model", str(tmp_path)]) == 1
    assert "is damaged" in capsys.readouterr().err.splitlines()[-1]

"""The tutorial's commands, as they stand in it, on a generated clinic and a tiny default model."""

import re
import shlex
from pathlib import Path

import pandas as pd
from loopback_hub import running_hub
from signals import MAKERS, write_voice

from voice_disorder.cli.main import main

TUTORIAL = (Path(__file__).parents[1] / "docs" / "tutorial.md").read_text(encoding="utf-8")


def write_clinic(folder):
    rows = []
    for number in range(20):
        name, diagnosis = f"PT{number:03}", ["N", "nodules", "N", "Y"][number % 4]
        rows.append([name, "FM"[number // 4 % 2], 30 + number, diagnosis])
        for kind in MAKERS:
            path = folder / "recordings" / f"{name}-{kind}.wav"
            write_voice(path, kind, hoarseness=0.8 * (number % 2), seed=number, seconds=1)
    sheet = pd.DataFrame(rows, columns=["Participant ID", "Gender", "Age", "Diagnosis"])
    sheet.to_excel(folder / "patients.xlsx", index=False)
    for kind in MAKERS:
        write_voice(folder / "new" / f"{kind}.wav", kind, hoarseness=0.8, seed=99)


def test_the_tutorial_runs(tiny_model, tmp_path, monkeypatch):
    write_clinic(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("voice_disorder.screening.loading.DEFAULT_MODEL", tiny_model)
    names = {}
    with running_hub(tmp_path / "hf-home") as hub:
        for language, code in re.findall(r"```(sh|python)\n(.*?)```", TUTORIAL, re.DOTALL):
            if language == "python":
                exec(code, names)
                continue
            for program, *arguments in map(shlex.split, code.splitlines()):
                assert program == "voice-disorder" and main(arguments) == 0, arguments
        assert sorted(hub.repos) == [
            ("dataset", "org/clinic-voices"),
            ("model", "org/clinic-model"),
        ]
        assert all(repo.private for repo in hub.repos.values())
    assert names["answer"]["label"] == "pathological"
    assert set(pd.read_csv("scores.csv")["label"]) == {"pathological"}
    assert len(pd.read_csv("runs/clinic/predictions.csv")) == 20

import errno
import os
import resource
import shutil
from pathlib import Path

import pytest
from transformers import AutoModel, pipeline

from voice_disorder import VoiceDisorderModel
from voice_disorder.screening.loading import load_model


@pytest.fixture
def folder(tiny_model, tmp_path):
    return shutil.copytree(tiny_model, tmp_path / "model")


@pytest.fixture
def newer(tiny_model):
    model = load_model(tiny_model)
    model.config.threshold = 0.25
    model.experts["vowel"].calibration_scale.fill_(4)
    return model


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_a_write_that_fails_keeps_the_earlier_model(folder, newer):
    before, limits = contents(folder), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before["model.safetensors"]) // 2, limits[1]))
    try:
        with pytest.raises(OSError, match=r"^The model could not be saved in .*too large.*\.$"):
            newer.save_pretrained(folder)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(folder) == before


def test_a_disk_that_is_found_full_late_does_too(folder, newer, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = contents(folder)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"^The model could not be saved in .*No space left"):
        newer.save_pretrained(folder)
    assert contents(folder) == before


def test_a_kill_at_any_step_leaves_no_mixture_that_loads(folder, newer, tmp_path, monkeypatch):
    """A copy of the folder taken before a step is what a kill at that step would leave."""
    left = []

    def watched(step):
        def copy_first(*arguments):
            left.append(shutil.copytree(folder, tmp_path / f"killed-{len(left)}"))
            return step(*arguments)

        return copy_first

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", watched(Path.replace))
        patch.setattr(os, "fsync", watched(os.fsync))
        newer.save_pretrained(folder)

    first_move = len(left) // 2
    for killed in (left[0], left[first_move - 1]):
        model = load_model(killed)
        assert (model.config.threshold, model.experts["vowel"].calibration_scale) == (0.5, 1)
    assert not any((killed / "model.safetensors").exists() for killed in left[first_move:])
    for load in (
        load_model,
        AutoModel.from_pretrained,
        VoiceDisorderModel.from_pretrained,
        lambda killed: pipeline("voice-disorder", model=str(killed)),
    ):
        with pytest.raises((OSError, ValueError)):
            load(left[-1])
    newer.save_pretrained(left[-1])
    assert contents(left[-1]) == contents(folder)


@pytest.mark.parametrize("name", ["loading.py", "README.md", "config.json"])
def test_a_users_files_are_not_overwritten(newer, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(FileExistsError, match=name):
        newer.save_pretrained(tmp_path)
    assert (tmp_path / name).read_text() == "mine"


def test_an_earlier_models_code_and_card_do_not_linger(folder, newer):
    (folder / "notes.txt").write_text("mine")
    newer.card = None
    newer.save_pretrained(folder, with_code=False)
    expected = {"config.json", "preprocessor_config.json", "model.safetensors", "notes.txt"}
    assert contents(folder).keys() == expected
    assert b"auto_map" not in contents(folder)["config.json"]

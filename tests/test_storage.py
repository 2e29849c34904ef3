import errno
import os
import shutil
import stat

import pytest

from voice_disorder.storage import (
    DiskError,
    check_output,
    replacing,
    replacing_folder,
    write_text,
)


def test_only_the_owner_can_read_what_is_written(tmp_path):
    file = tmp_path / "scores.csv"
    file.touch(0o666)
    write_text(file, "P01,0.9\n")
    assert file.read_text() == "P01,0.9\n"
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_a_full_disk_is_named_and_keeps_the_old_file(tmp_path):
    file = tmp_path / "scores.csv"
    file.write_text("old")
    with pytest.raises(DiskError, match=r"scores\.csv: the disk is full"), replacing(file) as new:
        new.write_text("ne")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_a_folder_stays_until_its_successor_is_whole(tmp_path):
    model = tmp_path / "model"
    write_text(model / "old", "")
    with pytest.raises(KeyboardInterrupt), replacing_folder(model) as scratch:
        (scratch / "half").touch()
        raise KeyboardInterrupt
    assert os.listdir(model) == ["old"]
    with replacing_folder(model) as scratch:
        (scratch / "new").touch()
        assert os.listdir(model) == ["old"]
    assert (os.listdir(tmp_path), os.listdir(model)) == (["model"], ["new"])


@pytest.mark.parametrize(("number", "cause"), [(errno.EROFS, "read-only"), (errno.ENOSPC, "full")])
def test_a_disk_that_takes_nothing_is_found_before_the_work(tmp_path, monkeypatch, number, cause):
    def refuse(handle):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(os, "fsync", refuse)
    with pytest.raises(DiskError, match=f"results: the disk is {cause}"):
        check_output(tmp_path / "results" / "scores.csv", overwrite=False)


def test_outputs_that_would_lose_something_or_not_fit_are_refused(tmp_path):
    table = tmp_path / "clinic.csv"
    table.touch()
    with pytest.raises(FileExistsError, match="--overwrite"):
        check_output(tmp_path / "new.csv", table, overwrite=False)
    with pytest.raises(ValueError, match="part of the input"):
        check_output(table, overwrite=True, inputs=["missing.wav", str(table)])
    with pytest.raises(NotADirectoryError):
        check_output(table / "a" / "scores.csv", overwrite=True)
    with pytest.raises(DiskError, match="nearly full"):
        check_output(table, overwrite=True, needed_bytes=2 * shutil.disk_usage(tmp_path).total)
    check_output(table, tmp_path / "a" / "b.csv", overwrite=True)
    assert os.listdir(tmp_path) == ["clinic.csv"]

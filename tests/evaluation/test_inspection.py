import shutil

import pandas as pd
import pytest

from voice_disorder.corpora import read_corpus
from voice_disorder.evaluation.inspection import inspect_corpora


def copy_of(clinic, folder, edit=lambda table: table):
    folder.mkdir()
    table = edit(pd.read_csv(clinic / "metadata.csv"))
    for name in table["file_name"]:
        shutil.copy(clinic / name, folder)
    table.to_csv(folder / "metadata.csv", index=False)
    return folder


def inspect(*folders, **options):
    return "\n".join(inspect_corpora([read_corpus(folder) for folder in folders], **options))


def test_bad_files_duplicates_and_confounds_are_all_told_at_once(clinic, tmp_path):
    def patients_are_older(table):
        return table.assign(age=table["age"] // 2 + 40 * (table["status"] == "pathological"))

    folder = copy_of(clinic, tmp_path / "clinic", patients_are_older)
    (folder / "s000-vowel.wav").write_text("not audio")
    (folder / "s001-vowel.wav").write_bytes(b"")
    shutil.copy(folder / "s002-sentence.wav", folder / "s004-sentence.wav")
    text = inspect(folder)
    assert "s000-vowel.wav" in text and "s001-vowel.wav" in text
    assert "  clinic:s002 and clinic:s004" in text
    assert "the label can be told without the voice: from age alone (1.000)" in text
    assert "2 of the 24 sessions lack the sentence or the vowel" in text


def test_patients_pooled_with_public_controls(clinic, tmp_path):
    patients = copy_of(clinic, tmp_path / "ward", lambda t: t[t["status"] == "pathological"])
    controls = copy_of(clinic, tmp_path / "public", lambda t: t[t["status"] == "healthy"])
    text = inspect(patients, controls)
    assert "On all corpora together, the corpus gives the label away (AUC 1.000" in text
    assert "No recording is filed under two speakers." in text


def test_a_corpus_without_labels_is_still_checked(clinic, tmp_path):
    unlabelled = copy_of(
        clinic, tmp_path / "c", lambda t: t.drop(columns=["status", "diagnosis"])[:4]
    )
    text = inspect(unlabelled)
    assert "Checked 4 recordings: 0 refused." in text
    assert "The confounds could not be checked. No session has a status." in text


def test_classes_of_a_diagnosis_are_checked_too(clinic, tmp_path):
    def without_palsy_sentences(table):
        return table[(table["diagnosis"] != "palsy") | (table["recording_type"] == "vowel")]

    text = inspect(copy_of(clinic, tmp_path / "c", without_palsy_sentences), target="diagnosis")
    assert "presence of recordings alone (1.000)" in text


@pytest.mark.real_data
def test_the_traps_of_pvqd_are_found(shared):
    text = inspect(shared / "corpora" / "pvqd")
    assert "On pvqd, the site gives the label away (AUC 0.9" in text
    assert "pvqd:PT007 and pvqd:PT070" in text


def test_a_number_is_checked_too(clinic, tmp_path):
    folder = copy_of(clinic, tmp_path / "c", lambda table: table.assign(rating=table["age"] / 3))
    assert "from age alone (0.9" in inspect(folder, target="rating")

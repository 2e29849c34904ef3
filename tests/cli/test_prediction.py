import csv
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from signals import write_voice
from tiny import save_tiny_model

from voice_disorder import VoiceDisorderPipeline
from voice_disorder.audio.examples import SAMPLING_RATE, synthetic_sentence, synthetic_vowel
from voice_disorder.cli.predict import predict_corpus, predict_session
from voice_disorder.corpora import TableOptions
from voice_disorder.screening.loading import load_pipeline


@pytest.fixture(scope="module")
def pipe(tiny_model):
    return load_pipeline(tiny_model)


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classifier") / "model"
    return save_tiny_model(folder, labels=("=palsy", "=nodules"), target="diagnosis")


@pytest.fixture
def folder(tmp_path):
    for seed, name in enumerate("abc"):
        write_voice(tmp_path / "voices" / f"{name}.wav", "vowel", seed=seed, seconds=0.8)
    return tmp_path / "voices"


@pytest.fixture
def session(tmp_path):
    return [[str(write_voice(tmp_path / f"{kind}.wav", kind))] for kind in ("sentence", "vowel")]


def read_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_a_session_in_words_and_as_json(session, tiny_model, pipe, capsys):
    answer = pipe({"sentence": session[0], "vowel": session[1]}, threshold=0)
    assert predict_session(*session, [], model=tiny_model, threshold=0) == 0
    text = capsys.readouterr().out
    assert text.startswith("Signs of a voice disorder\n")
    assert f"Disorder score: {answer['scores']['pathological']:.2f}" in text
    assert predict_session(*session, [], model=tiny_model, threshold=0, as_json=True) == 0
    assert json.loads(capsys.readouterr().out) == answer


def test_a_refused_session_gives_the_reason_and_no_report(tmp_path, tiny_model, capsys):
    missing, report = [str(tmp_path / "gone.wav")], tmp_path / "report.html"
    assert predict_session([], missing, [], model=tiny_model, report=report) == 1
    printed = capsys.readouterr()
    assert printed.out == "" and "gone.wav: there is no such file" in printed.err
    assert not report.exists()
    assert predict_session([], missing, [], model=tiny_model, as_json=True) == 1
    assert json.loads(capsys.readouterr().out)["error"]["code"] == "not_found"


def test_a_report_replaces_a_file_only_when_asked(session, tiny_model, tmp_path):
    report = tmp_path / "report.html"
    report.write_text("earlier")
    with pytest.raises(FileExistsError, match="--overwrite"):
        predict_session(*session, [], model=tiny_model, report=report)
    with pytest.raises(ValueError, match=r"\.html"):
        predict_session(*session, [], model=tiny_model, report=session[0][0], overwrite=True)
    assert report.read_text() == "earlier"
    predict_session(*session, [], model=tiny_model, report=report, overwrite=True, threshold=1)
    page = report.read_text(encoding="utf-8")
    assert "No signs of a voice disorder" in page and "Shimmer" in page
    assert "sentence.wav" in page and str(tmp_path) not in page


def test_a_report_needs_neither_gradio_nor_praat(session, tiny_model, tmp_path):
    script = (
        "import sys; sys.modules.update(gradio=None, parselmouth=None, starlette=None)\n"
        "from voice_disorder.cli.predict import predict_session\n"
        "predict_session([], [], [sys.argv[1]], model=sys.argv[2], report=sys.argv[3])"
    )
    arguments = [session[1][0], tiny_model, tmp_path / "report.html"]
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True)
    assert b"voice-disorder[measures]" in done.stderr and done.returncode == 0
    assert 'alt="Spectrogram"' in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_measures_without_praat_stop_before_any_work(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "parselmouth", None)
    with pytest.raises(ValueError, match=r"voice-disorder\[measures\]"):
        predict_corpus(folder, None, measures=True)


def test_a_mixed_file_is_measured_on_each_types_own_stretch(tmp_path, tiny_model, capsys):
    parts = {"vowel": synthetic_vowel(seed=3, seconds=3), "sentence": synthetic_sentence(seed=4)}
    pause = np.random.default_rng(0).normal(0, 1e-4, SAMPLING_RATE)
    parts["mixed"] = np.r_[parts["vowel"], pause, parts["sentence"]]
    measured = {}
    for name, samples in parts.items():
        soundfile.write(path := str(tmp_path / f"{name}.wav"), samples, SAMPLING_RATE)
        predict_session([], [], [path], model=tiny_model, measures=True, as_json=True)
        measured[name] = json.loads(capsys.readouterr().out)["measures"]
    for kind in ("sentence", "vowel"):
        assert measured["mixed"][kind] == pytest.approx(measured[kind][kind], rel=0.1)


def test_a_folder_is_scored_past_a_bad_file_and_nothing_is_stored(
    folder, tiny_model, pipe, tmp_path, monkeypatch
):
    monkeypatch.setenv("VOICE_DISORDER_CACHE", str(tmp_path / "cache"))
    (folder / "b.wav").write_text("not a sound")
    before, output = set(tmp_path.rglob("*")), tmp_path / "scores.csv"
    assert predict_corpus(folder, output, model=tiny_model, measures=True) == 1
    assert set(tmp_path.rglob("*")) - before == {output}
    first, bad, last = read_rows(output)
    assert (bad["error_code"], bad["label"], bad["score_healthy"]) == ("not_audio", "", "")
    assert "b.wav: it is not audio" in bad["error"]
    for row, name in [(first, "a.wav"), (last, "c.wav")]:
        answer = pipe(folder / name)
        assert (row["files"], row["label"], row["error"]) == (
            str(folder / name),
            answer["label"],
            "",
        )
        assert float(row["score_pathological"]) == pytest.approx(answer["scores"]["pathological"])
        assert 105 < float(row["vowel_f0_hz"]) < 230
        assert row["sentence_f0_hz"] == row["sentence_score_healthy"] == ""


def test_a_row_is_on_disk_before_the_next_is_scored(folder, tiny_model, tmp_path, monkeypatch):
    output, seen, postprocess = tmp_path / "scores.csv", [], VoiceDisorderPipeline.postprocess

    def watching(*args, **kwargs):
        seen.append(len(read_rows(output)))
        return postprocess(*args, **kwargs)

    monkeypatch.setattr(VoiceDisorderPipeline, "postprocess", watching)
    assert predict_corpus(folder, output, model=tiny_model, device="cpu") == 0
    assert seen == [0, 1, 2]


def test_visits_come_in_order_as_json_lines(folder, tiny_model, capsys):
    table = folder / "visits.csv"
    table.write_text(
        "speaker,file,date\n007,a.wav,2024-06-01\n008,gone.wav,2024-02-01\n007,b.wav,2023-01-15\n"
    )
    assert predict_corpus(table, None, model=tiny_model, as_json=True) == 1
    lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [(line["speaker"], line["date"], line["files"]) for line in lines] == [
        ("voices:007", "2023-01-15", [str(folder / "b.wav")]),
        ("voices:007", "2024-06-01", [str(folder / "a.wav")]),
        ("voices:008", "2024-02-01", [str(folder / "gone.wav")]),
    ]
    assert lines[2]["error"]["code"] == "not_found"


def test_a_classifier_says_what_it_assumes_and_formulas_stay_text(
    folder, classifier, tmp_path, capsys, caplog
):
    output = tmp_path / "scores.csv"
    predict_corpus(folder, output, model=classifier)
    row = read_rows(output)[0]
    assert row["label"] in ("'=palsy", "'=nodules")
    assert "assumes that there is a disorder" in row["warnings"]
    assert "assumes that there is a disorder" in caplog.text
    predict_session([], [], [str(folder / "a.wav")], model=classifier)
    assert "assumes that there is a disorder" in " ".join(capsys.readouterr().out.split())


def test_earlier_scores_are_replaced_only_when_asked_and_able(folder, tiny_model):
    output = folder / "scores.csv"
    predict_corpus(folder, output, model=tiny_model, threshold=0)
    earlier = output.read_text()
    with pytest.raises(FileExistsError, match="--overwrite"):
        predict_corpus(folder, output, model=tiny_model)
    with pytest.raises(ValueError, match="between 0 and 1"):
        predict_corpus(folder, output, model=tiny_model, threshold=50, overwrite=True)
    assert output.read_text() == earlier
    assert predict_corpus(folder, output, model=tiny_model, threshold=1, overwrite=True) == 0
    assert [row["label"] for row in read_rows(output)] == ["healthy"] * 3


def test_the_input_table_is_never_overwritten(folder, tiny_model, tmp_path):
    table, text = folder / "metadata.csv", "file_name,speaker\na.wav,1\n"
    table.write_text(text)
    outside = shutil.copy(table, tmp_path / "sheet.csv")
    os.symlink(table, tmp_path / "link.csv")
    for source, output, options in [
        (table, table, None),
        (folder, table, None),
        (folder, tmp_path / "link.csv", None),
        (folder, outside, TableOptions(table=outside)),
    ]:
        with pytest.raises(ValueError, match="part of the input"):
            predict_corpus(source, output, options=options, model=tiny_model, overwrite=True)
        assert output.read_text() == text


def test_an_ending_that_promises_another_format_is_refused(folder, tmp_path):
    with pytest.raises(ValueError, match=r"\.csv"):
        predict_corpus(folder, tmp_path / "scores.xlsx")

import csv
import shutil

import pytest
from signals import write_voice

from voice_disorder.cli.main import main


def run(source, output, model, *options):
    return main(["visits", str(source), "--output", str(output), "--model", str(model), *options])


def changes(output):
    with (output / "changes.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_a_bare_folder_gives_a_page_per_patient_and_a_row_per_later_visit(tmp_path, tiny_model):
    folder, output = tmp_path / "clinic", tmp_path / "out"
    takes = {"P01_pre": 1, "P01_post": 0, "P02_pre": 0.8, "P02_post": 0.8, "P03_pre": 0}
    for seed, (name, hoarseness) in enumerate(takes.items()):
        write_voice(folder / f"{name}.wav", "vowel", hoarseness=hoarseness, seed=seed, seconds=1.2)
    assert run(folder, output, tiny_model, "--language", "de") == 0
    improved, stable = changes(output)
    assert list(improved.values())[:4] == ["clinic:P01", "pre", "post", "better"]
    assert float(improved["vowel_cpps_db_change"]) > float(improved["noise"])
    assert stable["verdict"] == "unchanged"
    pages = {file.stem: file.read_text(encoding="utf-8") for file in output.glob("*.html")}
    assert pages.keys() == {"P01", "P02", "P03"}
    assert "Besser" in pages["P01"] and "<line" in pages["P01"] and "Tag zu Tag" in pages["P01"]
    assert "nur einen Termin" in pages["P03"]
    assert run(folder, output, tiny_model) == 1 and changes(output) == [improved, stable]


def test_a_table_gives_dates_and_microphones_and_its_text_stays_text(tmp_path, tiny_model):
    write_voice(tmp_path / "a.wav", "vowel", seconds=1.2)
    for name in ("b", "c"):
        shutil.copy(tmp_path / "a.wav", tmp_path / f"{name}.wav")
    (tmp_path / "d.wav").write_text("no audio")
    (tmp_path / "visits.csv").write_text(
        "file,speaker,date,Microphone\n"
        "a.wav,<u>Ann,2026-05-01,phone\nb.wav,<u>Ann,2026-01-01,headset\n"
        "c.wav,u+Ann,2026-01-01,\nd.wav,u+Ann,2026-02-01,\n"
    )
    assert run(tmp_path / "visits.csv", tmp_path / "out", tiny_model) == 1
    moved, refused = changes(tmp_path / "out")
    assert (moved["from"], moved["to"]) == ("2026-01-01", "2026-05-01")
    assert moved["verdict"] == refused["verdict"] == "not_comparable"
    assert "microphones" in moved["reason"] and "refused" in refused["reason"]
    first, second = (
        (tmp_path / "out" / name).read_text(encoding="utf-8")
        for name in ("u-Ann.html", "u-Ann.2.html")
    )
    assert "&lt;u&gt;Ann" in first and "<u>" not in first
    assert "d.wav: it is not audio" in second and str(tmp_path) not in second


@pytest.mark.parametrize("names", [["P01"], ["P01", "P02"]])
def test_without_a_second_visit_it_says_how_to_name_them(tmp_path, tiny_model, capsys, names):
    for name in names:
        write_voice(tmp_path / "clinic" / f"{name}.wav", "vowel", seconds=0.5)
    assert run(tmp_path / "clinic", tmp_path / "out", tiny_model) == 1
    assert "P01_pre.wav" in capsys.readouterr().err and not (tmp_path / "out").exists()

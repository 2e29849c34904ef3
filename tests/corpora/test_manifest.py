import csv
import stat
from pathlib import Path

import pytest
from signals import write_voice

from voice_disorder.cli.main import main
from voice_disorder.corpora import TableOptions, load_corpus, read_corpus, read_for_scoring

STUDY = (
    "Patient,When,Vowel,Loud,Group,Diagnosis,Age,Order,Notes\n"
    '007,week 4,a.wav,b.wav,PD,"tremor; palsy (left, old)",41.5,AB,=1+1\n'
    "007,end,c.wav,,HC,normal,42,AB,-\n"
    "-8,week 4,d.wav,,,,,BA,"
)
OPTIONS = TableOptions(columns={"visit": "When", "vowel_loud": "Loud"})


def read_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def write_rows(path, rows):
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=";")
        writer.writeheader()
        writer.writerows(rows)


def without(corpus, *columns):
    return corpus.remove_columns(["source_digest", *columns]).to_list()


@pytest.fixture
def study(put):
    return put("a.wav", "b.wav", "c.wav", "d.wav", table=STUDY)


def test_a_manifest_reads_as_its_source_with_no_option(study, tmp_path):
    original = read_corpus(study, OPTIONS, manifest=tmp_path / "m.csv").dataset
    rows = read_rows(tmp_path / "m.csv")
    assert list(rows[0].items())[:6] == [
        ("file", str(Path("clinic/a.wav"))),
        ("speaker", "007"),
        ("visit", "week 4"),
        ("order", "1"),
        ("type", "vowel"),
        ("status", "pathological"),
    ]
    assert rows[0]["Notes"] == "'=1+1"
    again = load_corpus(tmp_path / "m.csv").rename_column("table_Order", "Order")
    assert without(again) == without(original)
    assert again[0]["source_digest"], "a folder's name must not be pushed"
    assert stat.S_IMODE((tmp_path / "m.csv").stat().st_mode) == 0o600


def test_what_is_mended_counts(study, tmp_path, facts):
    read_corpus(study, OPTIONS, manifest=(manifest := tmp_path / "m.csv"))
    rows = read_rows(manifest)
    rows[0]["order"] = rows[1]["order"] = "3"
    rows[2]["status"] = "pathological"
    rows[3] |= {"speaker": "007", "visit": "week 0", "order": "1"}
    write_rows(manifest, rows)
    assert facts(read_for_scoring(manifest), "session", "status") == [
        ("007/week 0", None),
        ("007/end", "pathological"),
        *[("007/week 4", "pathological")] * 2,
    ]


def test_the_order_counts_in_a_table_with_only_the_first_four_columns(put, facts):
    table = "file,speaker,visit,order\na.wav,p,week\u00a04,2\nb.wav,p,start,1"
    assert facts(read_for_scoring(put(table=table)), "visit") == ["start", "week 4"]


def test_what_is_not_known_is_left_empty_and_still_asked_about(put, tmp_path):
    home, manifest = put("P1_pre.wav", "P1_week4.wav"), tmp_path / "m.csv"
    with pytest.raises(ValueError, match="not understood"):
        read_corpus(home, manifest=manifest)
    assert [row["speaker"] for row in read_rows(manifest)] == ["P1", ""]
    with pytest.raises(ValueError, match="empty in row 3"):
        load_corpus(manifest)

    read_corpus(home, TableOptions(pattern="{speaker}_{visit}"), manifest=manifest)
    assert [row["order"] for row in read_rows(manifest)] == ["", ""]
    with pytest.raises(ValueError, match="no known order"):
        read_for_scoring(manifest)


def test_audio_without_a_path_is_saved_beside_the_manifest(tmp_path, write_zip, folder):
    archive = write_zip(tmp_path / "ward.zip", {"P1_vowel.wav": b"1", "x/P2_vowel.wav": b"2"})
    read_corpus(archive, TableOptions(pattern="**/{speaker}_*"), manifest=tmp_path / "m.csv")
    corpus = load_corpus(tmp_path / "m.csv")
    assert [Path(cell["path"]).read_bytes() for cell in corpus["audio"]] == [b"1", b"2"]

    write_voice(folder / "long.wav", "vowel", seconds=2)
    (folder / "t.csv").write_text("file,speaker,start,end\nlong.wav,p,1.5,2")
    cut = read_corpus(folder, manifest=tmp_path / "cut.csv").dataset[0]["audio"]["bytes"]
    assert Path(load_corpus(tmp_path / "cut.csv")[0]["audio"]["path"]).read_bytes() == cut


def test_manifests_in_one_folder_keep_their_corpora_apart(put, tmp_path):
    for name, speaker in {"north": "01", "south": "01", "books": "libri_103"}.items():
        home = put("a.wav", table=f"file_name,speaker\na.wav,{speaker}", into=tmp_path / name)
        read_corpus(home, manifest=tmp_path / f"{name}.csv")
    corpus = load_corpus(sorted(tmp_path.glob("*.csv")))
    assert corpus["speaker"] == ["librispeech:libri_103", "north:01", "south:01"]


def test_inspect_writes_a_manifest_and_replaces_only_what_it_may(folder, tmp_path, capsys):
    write_voice(folder / "P1_vowel.wav", "vowel", seconds=0.8)
    manifest = folder / "manifest.csv"
    command = ["inspect", str(folder), "--manifest", str(manifest)]
    assert main(command) == 0
    assert [row["file"] for row in read_rows(manifest)] == ["P1_vowel.wav"]
    assert main(command) == 1 and "--overwrite" in capsys.readouterr().err
    assert main([*command, "--overwrite"]) == 1 and "part of the input" in capsys.readouterr().err

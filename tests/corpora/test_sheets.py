import csv
import io
import json
from datetime import datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from voice_disorder.corpora import TableOptions, load_corpus
from voice_disorder.corpora.files import File
from voice_disorder.corpora.importing import sheet as sheets

SEEDED = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
HEADERS = [
    ["file_name", "File", "FILE NAME ", "Audio path"],
    ["speaker", "Patient ID", "participant_id", "Subject"],
    ["recording_type", "Task"],
    ["status", "Group", "LABEL"],
    ["diagnosis", "Diagnosis "],
    ["age", "Age (years)"],
    ["sex", "Gender"],
]
SPELLINGS = {
    "healthy": ["healthy", "Control", "NORMAL"],
    "pathological": ["pathological", "Patient", "disordered"],
    "female": ["F", "female", "w"],
    "male": ["m", "Male"],
    None: ["", "N/A", "-"],
}
PEOPLE = st.lists(
    st.tuples(
        st.from_regex(r"(P|0|Ö)[0-9]{2}", fullmatch=True),
        st.sampled_from(["healthy", "pathological", None]),
        st.sampled_from([[], ["Reinke Ödem"], ["nodules", "Parkinson’s"], ["palsy (left, old)"]]),
        st.sampled_from([None, 7.0, 41.5, 80.25]),
        st.sampled_from(["female", "male", None]),
    ),
    min_size=1,
    max_size=5,
    unique_by=lambda person: person[0],
)


@SEEDED
@given(people=PEOPLE, data=st.data())
def test_a_table_reads_the_same_however_it_is_saved(
    people, data, put, facts, write_workbook, tmp_path_factory
):
    def pick(options):
        return data.draw(st.sampled_from(options))

    home, rows, expected = tmp_path_factory.mktemp("clinic"), [], []
    decimal_mark, prefix = pick(".,"), pick(["audio/", "audio\\", "", "N:\\2024\\audio\\"])
    for speaker, status, disorders, age, sex in people:
        diagnosis = [] if status == "healthy" else disorders
        for kind in ("vowel", "sentence"):
            name = f"{speaker} {kind}.wav"
            put(f"audio/{name}", into=home)
            typed_age = "" if age is None else str(age).replace(".", decimal_mark)
            said = [pick(SPELLINGS[status]), ", ".join(diagnosis), typed_age, pick(SPELLINGS[sex])]
            rows.append([prefix + name, speaker + pick(["", " "]), kind.title(), *said])
            expected.append((name, speaker, kind, status, diagnosis, age, sex))
    order = data.draw(st.permutations(range(len(HEADERS))))
    rows = [[row[at] for at in order] for row in [[pick(h) for h in HEADERS], *rows]]
    rows.insert(pick(range(len(rows))), [])
    rows = pick([[], [["Voice clinic"], ["Date", "2024-05-01"], []]]) + rows
    rows += pick([[], [[], ["Total", "12"], ["MEAN", "", "44,5"]], [["Exported on Monday"]]])
    if pick([True, False, False]):
        write_workbook(home / "table.xlsx", Notes=[["Read me"]], Data=rows)
    else:
        text = io.StringIO()
        dialect = {"delimiter": pick(",;\t"), "quoting": pick([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])}
        csv.writer(text, lineterminator=pick(["\n", "\r\n"]), **dialect).writerows(rows)
        encoding = pick(["utf-8", "utf-8-sig", "utf-16"])
        put(table=text.getvalue(), table_name="table.csv", encoding=encoding, into=home)

    columns = ("audio", "speaker", "recording_type", "status", "diagnosis", "age", "sex")
    assert facts(load_corpus(home), *columns) == expected


@SEEDED
@given(st.lists(st.sampled_from(["a.wav", "p1", "1", "healthy", "vowel", "é", *',,,;\n\n"\\ .\0'])))
def test_any_text_gives_a_corpus_or_a_message(put, pieces):
    home = put("a.wav", table="file,speaker,status,date,age\n" + "".join(pieces))
    try:
        statuses = set(load_corpus(home)["status"])
    except ValueError as error:
        assert type(error) is ValueError
        assert "clinic" in str(error)
    else:
        assert statuses <= ({"healthy", None} if "healthy" in pieces else {None})


def test_a_workbook_keeps_the_zeros_and_dates_that_it_shows(put, folder, facts):
    book = openpyxl.Workbook()
    book.active.append(["ID", "File", "Date"])
    book.active.append([7, "a.wav", datetime(2024, 2, 1)])
    book.active["A2"].number_format = "000"
    book.save(put("a.wav") / "sheet.xlsx")
    put("~$sheet.xlsx")
    assert facts(load_corpus(folder), "speaker", "date") == [("007", "2024-02-01")]


def test_one_of_several_sheets_must_be_chosen(put, facts, write_workbook):
    header = ["file", "speaker"]
    table = write_workbook(
        put("a.wav", "b.wav") / "t.xlsx", Old=[header, ["a.wav", "p"]], New=[header, ["b.wav", "q"]]
    )
    with pytest.raises(ValueError, match=r"Old, New.*--sheet"):
        load_corpus(table)
    assert facts(load_corpus(table, sheet="new"), "audio") == ["b.wav"]
    with pytest.raises(ValueError, match="no sheet 'Other'"):
        load_corpus(table, sheet="Other")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.csv", "", "is empty"),
        ("t.csv", "file,speaker\n", "no rows"),
        ("t.csv", "file,speaker,age,status\na.wav,p,41,5,healthy\n", "more cells .* line 2"),
        ("t.csv", 'file,speaker\na.wav,"p\nb.wav,q\n', "quotation mark"),
        ("t.csv", "file,speaker\n" + "x" * 200_000, "too long"),
        ("t.csv", "\0\1\2", "not readable text"),
        ("t.xlsx", "file,speaker\n", "not an xlsx workbook"),
        ("t.xls", "x", "Save it as xlsx"),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_table_is_refused_with_its_cause(put, name, text, message):
    with pytest.raises(ValueError, match=message):
        load_corpus(put(table=text, table_name=name) / name)


def test_oversized_tables_are_refused(put, folder, write_zip, monkeypatch):
    padded = write_zip(folder / "t.xlsx", {"xl/sharedStrings.xml": b" " * 51 * 2**20})
    with pytest.raises(ValueError, match="too large"):
        load_corpus(padded)
    monkeypatch.setattr(sheets, "MAX_ROWS", 100)
    with pytest.raises(ValueError, match="too large"):
        load_corpus(put(table="file,speaker\n" + "a.wav,p\n" * 102) / "metadata.csv")


@pytest.mark.parametrize(
    "text",
    [
        "Code,Tondatei,Kohorte,Bemerkung\nP1,a.wav,control\nP2,b.wav,patient,x\nP3,c.wav,control",
        "Name,Cohort,Notes\nP1,control,x\nP2,patient,y",
        "Name,Cohort,Notes\nP1,patient,x\nP2,control,y",
        "Name,Cohort\nP1,patient",
        "Pathology,Name\nnormal,P1\ncyst,P2",
    ],
)
def test_a_row_that_says_patient_is_not_the_header(put, text):
    sheet = sheets.read_sheet(File.at(put(table=text) / "metadata.csv"), TableOptions())
    assert sheet.headers == text.partition("\n")[0].split(",")


@pytest.mark.parametrize(("name", "encoding"), [("Müller", "mac_roman"), ("Dvořák", "cp1250")])
def test_an_encoding_is_named_and_never_guessed(put, facts, name, encoding):
    home = put("a.wav", table=f"file,speaker\na.wav,{name}", encoding=encoding)
    with pytest.raises(ValueError, match=r"not UTF-8 text in line 2.*--encoding"):
        load_corpus(home)
    assert facts(load_corpus(home, encoding=encoding), "speaker") == [name]


def test_an_audio_folders_layouts_are_read(put, tmp_path, facts):
    rows = [{"file_name": "a.wav", "speaker": "p", "label": "healthy"}]
    lines = put("a.wav", table=json.dumps(rows[0]), table_name="metadata.jsonl")
    packed = put("a.wav", into=tmp_path / "packed")
    pq.write_table(pa.Table.from_pylist(rows), packed / "metadata.parquet")
    for home in (lines, packed):
        assert facts(load_corpus(home), "speaker", "status") == [("p", "healthy")]

    for split, row in (("train", "p,healthy"), ("test", "q,patient")):
        put("a.wav", table=f"file_name,speaker,label\na.wav,{row}", into=tmp_path / "set" / split)
    corpus = load_corpus(tmp_path / "set")
    assert [(row["audio"]["path"], row["speaker"]) for row in corpus] == [
        (str(tmp_path / "set/test/a.wav"), "set:q"),
        (str(tmp_path / "set/train/a.wav"), "set:p"),
    ]

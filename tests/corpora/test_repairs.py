import re

import openpyxl
import pytest

from voice_disorder.corpora import load_corpus, read_corpus, read_for_scoring


@pytest.mark.parametrize(
    ("ids", "named"),
    [
        (["1.23457E+11", "1.23457E+11"], "'1.23457E+11' (row 2)"),
        (["1.23457E11", "P2"], "'1.23457E11' (row 2)"),
        (["123457000000", "987654000000"], "'123457000000' (row 2)"),
        (["13-1", "01-Mar"], "'01-Mar' (row 3)"),
        (["13-1", "Mar-01"], "'Mar-01' (row 3)"),
        (["13-1", "2024-03-01"], "'2024-03-01' (row 3)"),
        (["xxx", "xxx"], "(row 2)"),
        (["P1", "ditto"], "'ditto' (row 3)"),
        (["P1", "〃"], "(row 3)"),
        (["P1", "same as above"], "(row 3)"),
        (["anonymous", "anonymous"], "(row 2)"),
        (["1.1", "1.9", "1.1", "1.11"], "'1.1' (row 2), '1.1' (row 4)"),
    ],
)
def test_ids_that_would_merge_people_are_named(put, ids, named):
    rows = [f"{number}.wav,{text}" for number, text in enumerate(ids)]
    with pytest.raises(ValueError, match=re.escape(named)):
        read_for_scoring(put(table="\n".join(["file,speaker", *rows])))


def test_a_workbooks_numbers_are_ids_as_it_shows_them(folder, facts):
    book = openpyxl.Workbook()
    for row in (["Patient", "File"], [1.1, "a.wav"], [1.10, "b.wav"], [123456789012, "c.wav"]):
        book.active.append(row)
    book.save(table := folder / "t.xlsx")
    with pytest.raises(ValueError, match=r"row 2.*row 3.*as text"):
        load_corpus(table)
    book.active["A3"].number_format = "0.00"
    book.save(table)
    assert facts(load_corpus(table), "speaker") == ["1.1", "1.10", "123456789012"]


def test_formulas_without_saved_values_are_named(folder, write_workbook):
    rows = [["Patient", "File", "Group"], ["p", "a.wav", '=IF(1,"patient")']]
    with pytest.raises(ValueError, match="'Group' has formulas without saved values in row 2"):
        load_corpus(write_workbook(folder / "t.xlsx", Data=rows))
    rows[0][2] = "VHI"
    assert (
        "'VHI' has formulas" in read_corpus(write_workbook(folder / "t.xlsx", Data=rows)).notes[0]
    )


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("1,,Control,41,\n1,,,,a.wav", [("healthy", 41)]),
        ("1,enrol,Patient,52,\n1,pre,,,a.wav\n1,post,,,b.wav", [("pathological", 52)] * 2),
        (
            "1,pre,Patient,,\n1,post,,,a.wav\n2,pre,Control,,b.wav",
            [(None, None), ("healthy", None)],
        ),
    ],
)
def test_facts_on_a_row_without_a_recording_are_kept(put, facts, rows, expected):
    table = f"record_id,redcap_event_name,group,age,vowel_upload\n{rows}"
    assert facts(load_corpus(put("a.wav", "b.wav", table=table)), "status", "age") == expected

from pathlib import Path

import pytest

from voice_disorder.corpora import load_corpus, read_corpus, read_for_scoring


def found(corpus, folder):
    paths = [Path(cell["path"]) for cell in corpus["audio"]]
    return [path.relative_to(folder).as_posix() if path.exists() else None for path in paths]


@pytest.mark.parametrize("read", [load_corpus, read_for_scoring])
def test_a_name_that_everyone_has_is_sought_in_the_speakers_own_folder(put, folder, read):
    rows = [f"P{number},vowel.wav,sentence.wav" for number in (1, 2, 3)]
    names = ["P1/vowel.wav", "P1/sentence.wav", "P2/sentence.wav"]
    put(*names, table="\n".join(["Patient ID,Vowel,Sentence", *rows]))
    assert found(read(folder), folder) == [*names[:2], None, names[2], None, None]


@pytest.mark.parametrize(
    ("name", "row", "is_found"),
    [
        ("healthy/01.wav", "P1,C:\\rec\\pathological\\01.wav,patient,", False),
        ("healthy/01.wav", "P1,C:\\rec\\pathological\\01.wav,,", False),
        ("P9/a.wav", "P1,a.wav,patient,\nP9,,,", False),
        ("P1/pre/a.wav", "P1,a.wav,patient,post", False),
        ("pre/a.wav", "P1,C:\\post\\a.wav,patient,", False),
        ("healthy/01.wav", "P1,C:\\rec\\Healthy\\01.wav,control,", True),
        ("patients/a.wav", "P1,a.wav,control,", True),
        ("a.wav", "P1,C:\\rec\\pathological\\a.wav,patient,", True),
        ("P1/pre/a.wav", "P1,a.wav,patient,pre-op", True),
        ("1/17.wav", "17,17.wav,patient,\n1,,,", True),
    ],
)
def test_a_namesake_is_taken_only_if_its_folders_fit_the_row(put, folder, name, row, is_found):
    put(name, table=f"Patient ID,File,Group,Visit\n{row}")
    assert found(load_corpus(folder), folder) == [name if is_found else None]


def test_a_namesake_in_the_other_classs_folder_is_refused(put):
    table = "Patient,File,Group\nP1,01.wav,patient"
    with pytest.raises(ValueError, match="lies among the healthy"):
        load_corpus(put("healthy/01.wav", "pathological/02.wav", table=table))


def test_scoring_never_gives_one_file_to_two_speakers(put):
    with pytest.raises(ValueError, match=r"a\.wav is given to p"):
        read_for_scoring(put("a.wav", table="file,speaker\na.wav,p\na.wav,q"))


@pytest.mark.parametrize("header", ["Sentence", "Rainbow"])
@pytest.mark.parametrize("remark", ["none", "not recorded", "Refused", "n/a"])
def test_a_remark_in_a_file_column_is_no_file(put, facts, header, remark):
    table = f"Patient,Vowel,{header}\np,a.wav,b.wav\nq,c.wav,{remark}\nr,d.wav,{remark}"
    corpus = read_for_scoring(put("a.wav", "b.wav", "c.wav", "d.wav", table=table))
    assert facts(corpus, "audio") == ["a.wav", "b.wav", "c.wav", "d.wav"]


def test_remarks_are_reported_and_names_stay_missing(put, facts):
    table = "Patient,Vowel,Sentence\np,a.wav,b.wav\nq,c.wav,too tired\nr,r_vowel,none.wav"
    reading = read_corpus(put("a.wav", "b.wav", "c.wav", table=table))
    assert facts(reading.dataset, "audio")[3:] == ["r_vowel", "none.wav"]
    assert reading.left_out == {"cells that name no file": ["'too tired' (row 3)"]}

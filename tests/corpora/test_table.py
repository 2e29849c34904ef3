import re

import pytest

from voice_disorder.corpora import (
    TableOptions,
    load_corpus,
    read_corpus,
    read_for_scoring,
)


def test_a_plain_table_gives_the_standard_columns(clinic):
    corpus = load_corpus(clinic)
    assert len(corpus) == 48
    assert corpus.cache_files == []
    assert corpus.features["audio"].decode is False
    assert corpus[2] == {
        "audio": {"bytes": None, "path": str(clinic / "s001-sentence.wav")},
        "recording_type": "sentence",
        "corpus": "clinic",
        "speaker": "clinic:s001",
        "session": "clinic:s001",
        "status": "pathological",
        "diagnosis": ["nodules"],
        "age": 32.0,
        "sex": "female",
        "site": None,
        "date": None,
        "origin": "real",
        "source_speakers": ["clinic:s001"],
        "source_digest": corpus[0]["source_digest"],
    }
    assert load_corpus(clinic / "metadata.csv").to_list() == corpus.to_list()


def test_other_columns_are_kept_and_never_replace_a_standard_one(put, facts):
    table = "file;speaker;VHI;room;origin;fold\na.wav;p;1,5;007;Peru;2\nb.wav;q;;12;;1"
    corpus = load_corpus(put("a.wav", "b.wav", table=table))
    assert facts(corpus, "VHI", "room", "origin", "table_origin", "fold", "recording_type") == [
        (1.5, "007", "real", "Peru", 2, None),
        (None, "12", "real", None, 1, None),
    ]


def test_a_row_per_patient_with_a_column_per_recording(put, facts):
    table = "ID,/a/,Vowel 2,Sentence file,Group\n01,a.wav,b.wav,c.wav,control\n02,d.wav; e.wav,-,,"
    corpus = load_corpus(put(*(f"{name}.wav" for name in "abcde"), table=table))
    assert facts(corpus, "audio", "session", "recording_type", "status") == [
        ("a.wav", "01", "vowel", "healthy"),
        ("b.wav", "01", "vowel", "healthy"),
        ("c.wav", "01", "sentence", "healthy"),
        ("d.wav", "02", "vowel", None),
        ("e.wav", "02", "vowel", None),
    ]


@pytest.mark.parametrize("headers", ["Vowel post,Vowel pre", "VowelPost,VowelPre"])
def test_columns_for_before_and_after_are_separate_sessions(put, facts, headers):
    home = put("a.wav", "b.wav", table=f"Patient,{headers}\np,b,a")
    assert facts(read_for_scoring(home), "audio", "session") == [
        ("a.wav", "p/pre"),
        ("b.wav", "p/post"),
    ]


def test_any_column_and_value_can_be_mapped(put, facts):
    table = "Datei,Pat Nr,Befund,Art,G\na.wav,1,1,V,2\nb.wav,2,0,T,1\nc.wav,2,0,Husten,1"
    corpus = load_corpus(
        put("a.wav", "b.wav", "c.wav", table=table),
        columns={"speaker": "pat nr", "status": "Befund", "recording_type": "Art", "sex": "G"},
        values={"1": "pathological", "0": "healthy", "sex:1": "male", "2": "female"}
        | {"v": "vowel", "T": "sentence", "Husten": "skip"},
    )
    assert facts(corpus, "status", "recording_type", "sex") == [
        ("pathological", "vowel", "female"),
        ("healthy", "sentence", "male"),
    ]


def test_a_diagnosis_gives_the_status_only_where_there_is_no_status_column(put, facts):
    names = ("a.wav", "b.wav", "c.wav")
    home = put(*names, table="file,speaker,Diagnosis\na.wav,p,Normal\nb.wav,q,MTD; cyst\nc.wav,r,")
    assert facts(load_corpus(home), "status", "diagnosis") == [
        ("healthy", []),
        ("pathological", ["MTD", "cyst"]),
        (None, []),
    ]
    put(table="file,speaker,status,diagnosis\na.wav,p,healthy,none\nb.wav,q,,cyst")
    assert facts(load_corpus(home), "status", "diagnosis") == [("healthy", []), (None, ["cyst"])]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("file,speaker,label\na.wav,p,0\nb.wav,q,1", "'0', '1' could mean"),
        ("file,speaker,label\na.wav,p,+\nb.wav,q,-", "'+' could mean"),
        ("file,speaker,status\na.wav,p,healthy?", '--value "healthy?=MEANING"'),
        ("file,speaker,status\na.wav,p,not healthy", "'not healthy' could mean"),
        ("file,speaker,Group\na.wav,p,control\nb.wav,q,cyst", '--column diagnosis="Group"'),
        ("file,speaker,diagnosis\na.wav,p,N\nb.wav,q,Y", "'N', 'Y' could mean"),
        ("file,speaker,diagnosis\na.wav,p,no lesion\nb.wav,q,cyst", "'no lesion' could mean"),
        ("file,speaker,status,group\na.wav,p,healthy,patient", '--column status="status"'),
        ("file,speaker,status,status\na.wav,p,healthy,patient", "Rename one"),
        ("file,status\na.wav,healthy", '--column speaker="HEADER"'),
        ("file,speaker\na.wav,p\nb.wav,", "empty in row 3"),
        ("id,file\n1,a.wav\n2,b.wav", "may number the recordings"),
        ("id,file,task\nr7,a.wav,vowel\nr9,b.wav,sentence", "may number the recordings"),
        ("file,speaker,task\na.wav,p,vowl", '--value "vowl=TYPE"'),
        ("file,speaker,task\na.wav,p,3", '--value "3=TYPE"'),
        ("file,speaker\na.wav,p\na.wav,q", "a.wav is given to p (row 2) and to q (row 3)"),
        (
            "file,speaker,status\na.wav,p,healthy\nb.wav,P ,patient",
            "p has the status healthy (row 2) and pathological (row 3)",
        ),
        ("file,speaker,sex\na.wav,p,f\nb.wav,p,m", "p has the sex female (row 2) and male"),
        ("file,speaker,visit,fold\na.wav,p,1,0\nb.wav,p,2,1", "puts p in several folds"),
        ("file,speaker,date\na.wav,p,01/02/2024", "could be 2024-01-02 or 2024-02-01"),
        ("file,speaker,date\na.wav,p,spring", "'spring' is not a date"),
    ],
)
def test_nothing_is_guessed(put, table, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        load_corpus(put("a.wav", "b.wav", table=table))


def test_a_mapping_that_fits_nothing_is_refused(put):
    home = put("a.wav", table="file,speaker,label\na.wav,p,1")
    with pytest.raises(ValueError, match="no column 'Nr'"):
        load_corpus(home, columns={"speaker": "Nr"})
    with pytest.raises(ValueError, match="not a standard column"):
        load_corpus(home, columns={"speeker": "speaker"})
    with pytest.raises(ValueError, match="'1' could mean"):
        load_corpus(home, values={"1": "patological"})


def test_ids_in_another_case_or_spacing_are_one_speaker(put, facts):
    table = "file,speaker\na.wav,PT01\nb.wav,pt 01\nc.wav,PT1"
    reading = read_corpus(put("a.wav", "b.wav", "c.wav", table=table))
    assert facts(reading.dataset, "speaker") == ["PT01", "PT01", "PT1"]
    assert "PT01 = pt 01" in reading.notes[0]
    assert "PT01 and PT1" in reading.notes[1]


@pytest.mark.parametrize(
    ("column", "visits"),
    [
        ("Visit", ["2023-12-31", "2024-01-02", "2024-02-01"]),
        ("Date", ["31/12/2023", "02/01/2024", "01/02/2024"]),
        ("Date", ["12/31/2023", "1/2/2024", "2/1/2024"]),
        ("Date", ["5 Dec 2023", "02.01.24", "2024-02-01 10:30"]),
    ],
)
def test_dates_are_separate_sessions_and_are_scored_in_order(put, facts, column, visits):
    rows = [f"c.wav,p,{visits[2]}", f"x.wav,q,{visits[0]}"]
    rows += [f"a.wav,p,{visits[0]}", f"b.wav,p,{visits[1]}"]
    home = put(
        "a.wav", "b.wav", "c.wav", "x.wav", table="\n".join([f"file,speaker,{column}", *rows])
    )
    corpus = load_corpus(home)
    assert facts(corpus, "audio") == ["c.wav", "x.wav", "a.wav", "b.wav"]
    assert len(set(corpus["session"])) == 4
    assert facts(read_for_scoring(home), "audio") == ["a.wav", "b.wav", "c.wav", "x.wav"]


def test_one_stated_date_settles_the_others(put, facts):
    home = put("a.wav", "b.wav", table="file,speaker,date\na.wav,p,01/02/2024\nb.wav,p,03/04/2024")
    corpus = load_corpus(home, values={"01/02/2024": "2024-02-01"})
    assert facts(corpus, "date") == ["2024-02-01", "2024-04-03"]
    assert facts(load_corpus(home, columns={"date": ""}), "session") == ["p", "p"]


def test_a_missing_file_is_not_replaced_by_another_speakers(put, folder):
    table = "file,speaker\nC:\\x\\p\\a.wav,p\nC:\\x\\q\\a.wav,q\nr/a.wav,r\nA.WAV,s"
    corpus = load_corpus(put("p/a.wav", "s/a.wav", table=table))
    paths = [folder / "p/a.wav", folder / "C:/x/q/a.wav", folder / "r/a.wav", folder / "s/a.wav"]
    assert [cell["path"] for cell in corpus["audio"]] == list(map(str, paths))


def test_the_table_and_the_audio_may_lie_apart(put, folder, facts):
    put("sound/a.wav", "sound/b.wav", table="file,speaker\na.wav,p", table_name="sheets/t.csv")
    by_table = read_corpus(folder / "sheets/t.csv", TableOptions(audio_folder=folder / "sound"))
    by_audio = load_corpus(folder / "sound", table=folder / "sheets/t.csv")
    assert by_table.dataset["speaker"] == load_corpus(folder)["speaker"] == ["clinic:p"]
    assert by_audio[0]["audio"]["path"] == str(folder / "sound/a.wav")
    assert by_table.left_out == {"recordings that the table does not name": ["b.wav"]}


def test_one_of_several_tables_must_be_chosen(put, folder, facts):
    put("a.wav", table="file,speaker\na.wav,p", table_name="old.csv")
    put(table="file,speaker\na.wav,q", table_name="new.csv")
    with pytest.raises(ValueError, match=r"new\.csv, old\.csv.*--table"):
        load_corpus(folder)
    assert facts(load_corpus(folder, table=folder / "new.csv"), "speaker") == ["q"]


def test_scoring_needs_only_files(put, facts):
    home = put("a.wav", table="File,Label\na.wav,1\ngone.wav,0")
    assert facts(read_for_scoring(home), "audio", "session", "status") == [
        ("a.wav", "a.wav", None),
        ("gone.wav", "gone.wav", None),
    ]
    corpus = load_corpus(home, file_per_speaker=True, values={"1": "patient", "0": "healthy"})
    assert facts(corpus, "speaker", "status") == [
        ("a.wav", "pathological"),
        ("gone.wav", "healthy"),
    ]


@pytest.mark.parametrize(
    ("header", "cells", "column", "values"),
    [
        ("Age (months)", ["18", "66"], "age", [1.5, 5.5]),
        ("age_in_months", ["240", "6 years"], "age", [20, 6]),
        ("Age", ["18 months", "4 y 6 mo"], "age", [1.5, 4.5]),
        ("Age", ["4.15E+01", "\uff15\uff12"], "age", [41.5, 52]),
        ("Age", ["40-49", "4;6"], "age", [None, None]),
        ("Sexo", ["H", "M"], "sex", ["male", "female"]),
        ("Sexe", ["H", "F"], "sex", ["male", "female"]),
        ("Sexo", ["M", "F"], "sex", ["male", "female"]),
        ("Sex", ["M", "V"], "sex", [None, None]),
    ],
)
def test_ages_and_sexes_are_read_with_their_column(put, facts, header, cells, column, values):
    home = put(table="file,speaker,{}\na.wav,p,{}\nb.wav,q,{}".format(header, *cells))
    assert facts(load_corpus(home), column) == values


def test_a_healthy_speaker_with_a_disorder_is_asked_about(put, facts):
    home = put(table="file,speaker,status,diagnosis\na.wav,p,healthy,\nb.wav,p,,nodules")
    with pytest.raises(ValueError, match="healthy speakers a disorder: 'nodules'"):
        load_corpus(home)
    assert facts(load_corpus(home, columns={"diagnosis": ""}), "status") == ["healthy"] * 2


@pytest.mark.parametrize(
    ("names", "table"),
    [
        (["p1/vowel.wav", "p1/2.wav", "p1/cough.wav"], "ID\np1"),
        (["a.wav", "b.wav", "glide.wav"], "Patient,File\np,a.wav\np,b.wav\np,glide.wav"),
        (["a.wav", "b.wav", "c.wav"], "Patient,Vowel,Sentence,Noise\np,a.wav,b.wav,c.wav"),
        (["healthy/p/a.wav", "healthy/p/b.wav", "healthy/p/ddk.wav"], None),
    ],
)
def test_other_tasks_do_not_join_the_session(put, facts, names, table):
    reading = read_corpus(put(*names, table=table))
    assert sorted(facts(reading.dataset, "audio")) == sorted(n.split("/")[-1] for n in names[:2])
    assert list(reading.left_out.values()) == [names[2:]]


@pytest.mark.parametrize(
    ("table", "options", "types"),
    [
        ("File,Patient,Task\na.wav,p,/a/\nb.wav,p,Sustained /i/\nc.wav,p,DDK 2", {}, "vowel i ddk"),
        (
            "File,Patient,Task\na.wav,p,vowel u\nb.wav,p,Free talk\nc.wav,p,3",
            {"values": {"3": "ddk"}},
            "u free_talk ddk",
        ),
        ("Patient,Vowel A,vowel_i,Cough\np,a.wav,b.wav,c.wav", {}, "vowel i cough"),
        ("Patient,Vowel I,Vowel II,Sentence\np,a.wav,b.wav,c.wav", {}, "vowel vowel sentence"),
        ("Patient,a,i,Fast\np,a.wav,b.wav,c.wav", {"columns": {"ddk": "Fast"}}, "ddk i vowel"),
    ],
)
def test_a_table_names_its_own_recording_types(put, facts, table, options, types):
    corpus = load_corpus(put("a.wav", "b.wav", "c.wav", table=table), **options)
    assert sorted(facts(corpus, "recording_type")) == sorted(types.split())


def test_a_task_in_a_files_name_is_kept_once_it_is_given_a_type(put, facts):
    home = put("p1/vowel_i.wav", "p1/pataka.wav", table="ID\np1")
    assert facts(load_corpus(home, values={"pataka": "ddk"}), "recording_type") == ["ddk", "i"]


def test_a_file_column_that_names_no_known_type_is_pointed_out(put):
    [note] = read_corpus(put("a.wav", "b.wav", table="Patient,Vowel,Fast\np,a.wav,b.wav")).notes
    assert '--column fast="Fast"' in note

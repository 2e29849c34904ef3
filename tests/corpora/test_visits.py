import openpyxl
import pytest

from voice_disorder.corpora import load_corpus, read_corpus, read_for_scoring

FILES = ("a.wav", "b.wav", "c.wav", "d.wav")
HALF_EMPTY = (
    "Patient,{0},File,Task\nP1,{1},a.wav,vowel\nP1,,b.wav,sentence\n"
    "P1,{2},c.wav,vowel\nP1,,d.wav,sentence"
)


def test_cells_merged_downwards_hold_for_every_row(put, facts):
    book = openpyxl.Workbook()
    for line in HALF_EMPTY.format("Visit", "pre", "post").splitlines():
        book.active.append(line.split(","))
    for cells in ("A2:A5", "B2:B3", "B4:B5"):
        book.active.merge_cells(cells)
    book.save(table := put(*FILES) / "sheet.xlsx")
    assert facts(load_corpus(table), "session") == ["P1/pre"] * 2 + ["P1/post"] * 2


@pytest.mark.parametrize("column", [("Visit", "pre", "post"), ("Date", "2024-01-03", "2024-06-03")])
def test_empty_visits_among_stated_ones_are_refused(put, column):
    with pytest.raises(ValueError, match="no visit or date in row 3, 5"):
        read_for_scoring(put(*FILES, table=HALF_EMPTY.format(*column)))


@pytest.mark.parametrize(
    ("rows", "sessions"),
    [
        ("p,a.wav,pre,2024-01-03\np,b.wav,,2024-01-03", ["p/pre", "p/pre"]),
        ("p,a.wav,pre,2024-01-03\np,b.wav,pre,", ["p/pre", "p/pre"]),
        ("p,a.wav,pre,\nq,b.wav,,\nq,c.wav,,", ["p/pre", "q", "q"]),
        ("p,a.wav,,2024-01-03\np,b.wav,,", ["p/2024-01-03", "p"]),
        ("p,a.wav,pre,\np,post.wav,,", ["p/pre", "p/post"]),
        (
            "p,pre.wav,,2024-01-03\np,post.wav,,2024-01-03",
            ["p/2024-01-03/pre", "p/2024-01-03/post"],
        ),
    ],
)
def test_empty_visits_that_leave_no_doubt_are_read(put, facts, rows, sessions):
    home = put(*FILES, "pre.wav", "post.wav", table=f"Patient,File,Visit,Date\n{rows}")
    assert facts(load_corpus(home), "session") == sessions


@pytest.mark.parametrize(
    ("header", "first", "second", "sessions"),
    [
        ("Assessment date", "2024-01-03", "2024-06-03", 2),
        ("Date of exam", "13/01/2024", "03/06/2024", 2),
        ("Date of Service", "2024-01-03", "2024-06-03", 2),
        ("Recording Date/Time", "2024-01-03 10:00", "2024-06-03 10:00", 2),
        ("Recording Date/Time", "2024-01-03 10:00", "2024-01-03 10:05", 1),
        ("Visit type", "initial", "review", 2),
        ("Appointment", "1", "2", 2),
        ("Pre/Post", "pre", "post", 2),
        ("When", "pre-op", "6 months", 2),
        ("Assessment date", "01/02/2024", "01/02/2024", 1),
        ("Date of birth", "1980-01-03", "1980-03-01", 1),
        ("Date of surgery", "2024-01-03", "2024-06-03", 1),
        ("Rate", "44100", "48000", 1),
    ],
)
def test_other_headers_for_visits(put, header, first, second, sessions):
    table = f"Patient,File,{header}\np,a.wav,{first}\np,b.wav,{second}"
    assert len(set(load_corpus(put(*FILES, table=table))["session"])) == sessions


@pytest.mark.parametrize(
    ("table", "name"),
    [
        ("Patient,File,When\np,a.wav,2024-01-03\np,b.wav,2024-06-03", "date"),
        ("Patient,File,Session,When\np,a.wav,1,pre\np,b.wav,1,post", "visit"),
    ],
)
def test_an_unused_column_that_may_divide_a_session_is_asked_about(put, table, name):
    home = put(*FILES, table=table)
    with pytest.raises(ValueError, match=f'--column {name}="When"'):
        load_corpus(home)
    assert len(set(load_corpus(home, columns={name: "When"})["session"])) == 2
    assert len(set(load_corpus(home, columns={"visit": ""})["session"])) == 1


@pytest.mark.parametrize(
    ("headers", "sessions"),
    [
        ("Post-op 1 month,Post-op 6 months", 2),
        ("Vowel T1,Vowel T2", 2),
        ("Follow-up 1,Follow-up 2", 2),
        ("Vowel 2023,Vowel 2024", 2),
        ("Vowel T1,Sentence T1", 1),
        ("Vowel 1,Vowel 2", 1),
        ("V1,V2", 1),
    ],
)
def test_visits_in_headers(put, headers, sessions):
    home = put(*FILES, table=f"Patient,{headers}\np,a.wav,b.wav")
    assert len(set(load_corpus(home)["session"])) == sessions


@pytest.mark.parametrize(
    ("names", "sessions"),
    [
        (["P1_post_6m.wav", "P1_post_1m.wav"], ["P1/post 1 month", "P1/post 6 months"]),
        (["P1_T1.wav", "P1_T2.wav"], ["P1/T1", "P1/T2"]),
        (["P1_12.03.2024.wav", "P1_15.09.2023.wav"], ["P1/2023-09-15", "P1/2024-03-12"]),
        (["P1_sentence_1a.wav", "P1_sentence_1d.wav"], ["P1", "P1"]),
    ],
)
def test_visits_in_names(put, facts, names, sessions):
    assert facts(read_for_scoring(put(*names, table="Patient\nP1")), "session") == sessions


@pytest.mark.parametrize(
    "visits",
    [
        ["baseline", "3 month follow-up", "12 months"],
        ["2 weeks pre-op", "pre-op", "5 weeks", "1.5 months", "1 year", "1 year 6 months"],
        ["pre", "10d", "month 1", "3m", "follow-up"],
        ["T0", "T1", "T10"],
    ],
)
def test_visits_are_listed_by_the_time_that_has_passed(put, visits):
    rows = [f"p,{number}.wav,{visit}" for number, visit in enumerate(reversed(visits))]
    home = put(table="\n".join(["Patient,File,Visit", *rows]))
    assert list(read_for_scoring(home)["visit"]) == visits


@pytest.mark.parametrize(
    ("column", "cell", "own", "other"),
    [
        ("Visit", "pre", "P2_preop.wav", "P1_post.wav"),
        ("Visit", "1", "P2_1.wav", "P1/visit2/a.wav"),
        ("Visit", "post-op 1 month", "P2_post.wav", "P1_post_6m.wav"),
        ("Date", "2024-01-03", "export_2024-09-01/P2.wav", "P1_2024-06-03.wav"),
        ("Task", "vowel", "P2.wav", "P1_sentence.wav"),
    ],
)
def test_a_file_never_gets_a_row_that_its_name_contradicts(put, facts, column, cell, own, other):
    table = f"Patient,{column},Group\nP1,{cell},patient\nP2,{cell},control"
    reading = read_corpus(put(own, other, table=table))
    assert facts(reading.dataset, "speaker") == ["P2"]
    assert list(reading.left_out.values()) == [[other], ["P1"]]


def test_a_date_without_its_format_is_read_under_any_date_header(put, facts):
    home = put(*FILES, table="Patient,File,Assessment date\np,a.wav,45323")
    assert facts(load_corpus(home), "date") == ["2024-02-01"]


def test_scoring_takes_an_unreadable_date_as_the_visits_name(put, facts):
    table = "Patient,File,Date\np,a.wav,2024-06-03\np,b.wav,March 2024\np,c.wav,2024-01-03"
    assert facts(read_for_scoring(put(*FILES, table=table)), "session", "date") == [
        ("p/2024-01-03", "2024-01-03"),
        ("p/March 2024", None),
        ("p/2024-06-03", "2024-06-03"),
    ]


@pytest.mark.parametrize(
    ("header", "first", "second", "sessions"),
    [
        ("redcap_event_name", "baseline_arm_1", "month_3_arm_1", 2),
        ("redcap_repeat_instance", "1", "2", 2),
        ("Study phase", "A", "B", 2),
        ("Wave", "1", "2", 2),
        ("Code 2", "V1", "V2", 2),
        ("Moment", "BL", "FU1", 2),
        ("cond", "ON", "OFF", 2),
        ("L-Dopa", "on", "off", 2),
        ("Medication", "0", "1", 2),
        ("Session notes", "quiet", "door slammed", 1),
        ("Phase", "vowel", "reading", 1),
        ("Take", "V1", "V2", 1),
        ("Time", "10:00", "10:05", 1),
    ],
)
def test_coded_visits_in_columns(put, header, first, second, sessions):
    table = f"Patient,File,{header}\np,a.wav,{first}\np,b.wav,{second}"
    assert len(set(load_corpus(put(*FILES, table=table))["session"])) == sessions


@pytest.mark.parametrize(
    ("first", "second", "sessions"),
    [
        ("P01/V1/vowel.wav", "P01/V2/vowel.wav", 2),
        ("P01/2023/x.wav", "P01/2024/y.wav", 2),
        ("P01_V1.wav", "P01_V2.wav", 2),
        ("P01_BL_vowel.wav", "P01_FU_vowel.wav", 2),
        ("P01_followup1.wav", "P01_followup2.wav", 2),
        ("P01_ses-a_task-vowel.wav", "P01_ses-b_task-vowel.wav", 2),
        ("spring/P01_vowel.wav", "autumn/P01_vowel.wav", 2),
        ("P01_V1.wav", "P01_S1.wav", 1),
        ("vowel/P01.wav", "sentence/P01.wav", 1),
        ("P01/take1/vowel.wav", "P01/take2/vowel.wav", 1),
    ],
)
@pytest.mark.parametrize("table", ["Patient\nP01", "Patient,File\nP01,{}\nP01,{}"])
def test_coded_visits_in_paths(put, table, first, second, sessions):
    home = put(first, second, table=table.format(first, second))
    assert len(set(read_for_scoring(home)["session"])) == sessions


@pytest.mark.parametrize(
    "table",
    [
        "speaker,vowel_bl,vowel_fu\nP1,a.wav,b.wav",
        "speaker,vowel_2023,vowel_2024\nP1,a.wav,b.wav",
        "speaker,file\nP1,P1_M0.wav\nP1,P1_M6.wav",
        "speaker,file\nP1,P1_pretx.wav\nP1,P1_posttx.wav",
        "speaker,file\nP1,P1_pretest.wav\nP1,P1_posttest.wav",
    ],
)
def test_a_trials_own_codes_are_visits(put, table):
    assert len(set(load_corpus(put(table=table))["session"])) == 2


def coded(header, codes):
    """Two speakers, who each say a vowel under each code."""
    rows = [f"{who},{who}{n}.wav,vowel,{code}" for who in "pq" for n, code in enumerate(codes[who])]
    return "\n".join([f"Patient,File,Task,{header}", *rows])


@pytest.mark.parametrize("codes", [("A", "B"), ("0", "1"), ("placebo", "drug")])
def test_unknown_codes_under_which_a_task_comes_again_are_asked_about(put, codes):
    home = put(
        "p0.wav", "p1.wav", "q0.wav", "q1.wav", table=coded("arm", dict.fromkeys("pq", codes))
    )
    with pytest.raises(ValueError, match="column 'arm' gives p several visits"):
        read_for_scoring(home)
    assert len(set(load_corpus(home, columns={"visit": "arm"})["session"])) == 4
    assert len(set(load_corpus(home, columns={"visit": ""})["session"])) == 2


@pytest.mark.parametrize(
    ("header", "p", "q"),
    [
        ("Trial", "12", "12"),
        ("x", ("high", "low"), ("high", "low")),
        ("x", "ai", "ai"),
        ("clipped", "ny", "nn"),
        ("F0", ("101.5", "99.2"), ("180.1", "185.7")),
    ],
)
def test_what_differs_between_takes_is_no_visit(put, header, p, q):
    home = put("p0.wav", "p1.wav", "q0.wav", "q1.wav", table=coded(header, {"p": p, "q": q}))
    assert len(set(load_corpus(home)["session"])) == 2


@pytest.mark.parametrize(
    ("first", "second", "sessions"),
    [
        ("medON_vowel", "medOFF_vowel", 2),
        ("D0_vowel", "D30_vowel", 2),
        ("S1_vowel", "S2_vowel", 2),
        ("240103_vowel", "240603_vowel", 2),
        ("03012024_vowel", "03062024_vowel", 2),
        ("Jan2024_vowel", "June24_vowel", 2),
        ("S1", "S2", 1),
        ("143059_vowel", "143147_vowel", 1),
    ],
)
def test_codes_in_names_under_which_a_task_comes_again(put, first, second, sessions):
    home = put(f"P1_{first}.wav", f"P1_{second}.wav", table="ID,Group\nP1,patient")
    assert len(set(load_corpus(home)["session"])) == sessions


def test_two_whole_rows_of_a_speaker_are_asked_about(put):
    table = "Patient,Vowel,Sentence,{}\np,a.wav,b.wav,\np,c.wav,d.wav,"
    with pytest.raises(ValueError, match="in row 2, and others in row 3"):
        read_for_scoring(put(*FILES, table=table.format("Notes")))
    assert len(set(load_corpus(put(), columns={"visit": ""})["session"])) == 1
    assert len(set(load_corpus(put(table=table.format("Take")))["session"])) == 1

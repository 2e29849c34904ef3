import pytest

from voice_disorder.corpora import load_corpus, read_corpus


def test_ids_are_found_as_wholes(put, facts):
    names = ["PT012ENSS.wav", "PT0123.wav", "XPT012.wav", "pt012b_vowel.wav", "sj7/take.wav"]
    table = "ID,Group\nPT012,patient\nPT012B,control\nSJ7,control\nSJ8,0\nMEAN,3"
    reading = read_corpus(put(*names, table=table))
    assert facts(reading.dataset, "audio", "speaker", "recording_type") == [
        ("PT012ENSS.wav", "PT012", None),
        ("pt012b_vowel.wav", "PT012B", "vowel"),
        ("take.wav", "SJ7", None),
    ]
    assert reading.left_out == {
        "summary rows": ["row 6"],
        "rows without a recording": ["SJ8"],
        "recordings that the table does not name": ["PT0123.wav", "XPT012.wav"],
    }


@pytest.mark.parametrize(
    ("names", "speakers"),
    [
        (["1_1.wav", "1_2.wav", "2_1.wav", "3_1.wav", "99_2.wav"], ["1", "1", "2", "3"]),
        (["batch1/2.wav", "batch1/3.wav"], ["2", "3"]),
        (["2023/1.wav", "2023/2.wav", "2024/3.wav", "2024/4.wav"], ["1", "2", "3", "4"]),
        (["2/vowel1.wav", "3/vowel1.wav", "99/vowel1.wav"], ["2", "3"]),
        (["2024-01-03_p002.wav", "2024-01-02_p003.wav"], ["2", "3"]),
        (["3.wav", "99_1.wav", "99_2.wav"], ["3"]),
    ],
)
def test_takes_batches_and_dates_are_not_taken_for_ids(put, facts, names, speakers):
    assert facts(load_corpus(put(*names, table="Patient\n1\n2\n3\n4")), "speaker") == speakers


@pytest.mark.parametrize(
    ("names", "table", "message"),
    [
        (["1_2.wav", "2_1.wav"], "speaker\n1\n2", "which number is the id"),
        ([f"1/{take}.wav" for take in "1234"], "speaker\n1\n2\n3\n4", "which number is the id"),
        (["C1.wav", "P1.wav"], "speaker\n1", "may be different people"),
        (["A1_B2.wav"], "speaker\nA1\nB2", "more than one id"),
        (["x.wav"], "speaker\nA1", "--audio-folder"),
        (["A1.wav"], "speaker,visit\nA1,1\nA1,2", "could belong to row 2, 3"),
        (["A1.wav"], "speaker,status\nA1,healthy\na1,patient", "contradicts itself"),
        (["A1_pre.wav", "A1_post.wav"], "speaker,status\nA1,patient", "a row per visit"),
        (
            ["healthy/A1.wav", "pathological/A2.wav"],
            "speaker,status\nA1,patient\nA2,patient",
            "lies among the healthy",
        ),
    ],
)
def test_an_unclear_match_is_refused(put, names, table, message):
    with pytest.raises(ValueError, match=message):
        load_corpus(put(*names, table=table))


@pytest.mark.parametrize(
    ("column", "visits", "names"),
    [
        ("visit", ["pre", "post"], ["A1_pre.wav", "A1_post.wav"]),
        ("visit", ["1", "2"], ["A1/visit1/2.wav", "A1/visit2/1.wav"]),
        ("date", ["13/01/2024", "01/03/2024"], ["A1_20240113.wav", "A1_2024-03-01.wav"]),
    ],
)
def test_each_file_finds_the_row_of_its_visit(put, facts, column, visits, names):
    table = f"speaker,{column},status\nA1,{visits[0]},patient\nA1,{visits[1]},healthy"
    assert facts(load_corpus(put(*names, table=table)), "audio", "status") == [
        (names[0].rpartition("/")[2], "pathological"),
        (names[1].rpartition("/")[2], "healthy"),
    ]

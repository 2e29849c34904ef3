import pytest

from voice_disorder.corpora import TableOptions, load_corpus, read_corpus


def test_ids_are_found_as_wholes(put, facts):
    names = ["PT012.wav", "PT0123.wav", "XPT012.wav", "pt012b_vowel.wav", "sj7/take.wav"]
    table = "ID,Group\nPT012,patient\nPT012B,control\nSJ7,control\nSJ8,0\nMEAN,3"
    reading = read_corpus(put(*names, table=table))
    assert facts(reading.dataset, "audio", "speaker", "recording_type") == [
        ("PT012.wav", "PT012", None),
        ("pt012b_vowel.wav", "PT012B", "vowel"),
        ("take.wav", "SJ7", None),
    ]
    assert reading.left_out == {
        "summary rows": ["row 6"],
        "rows without a recording": ["SJ8"],
        "recordings that the table does not name": ["PT0123.wav", "XPT012.wav"],
    }


@pytest.mark.parametrize(
    ("names", "pattern", "speakers"),
    [
        (["batch1/2.wav", "batch1/003.wav"], None, ["2", "3"]),
        (["2/vowel1.wav", "3/vowel1.wav", "99/vowel.wav"], None, ["2", "3"]),
        (["1_1.wav", "1_2.wav", "2_1.wav", "99_2.wav"], "{speaker}_*", ["1", "1", "2"]),
        (["2024-01-03_p002.wav", "2024-01-02_p003.wav"], "{date}_p{speaker}", ["2", "3"]),
        (["PT012ENSS.wav"], r"{speaker:[A-Z]+\d+}*", ["PT012"]),
    ],
)
def test_an_id_in_another_form_is_found_by_a_pattern(put, facts, names, pattern, speakers):
    home = put(*names, table="Patient\n1\n2\n3\n4\nPT012")
    assert facts(load_corpus(home, pattern=pattern), "speaker") == speakers
    if pattern:
        with pytest.raises(ValueError, match="--pattern"):
            load_corpus(home)


@pytest.mark.parametrize(
    ("names", "table", "message"),
    [
        (["1/2.wav"], "speaker\n1\n2", "1/2.wav: not understood"),
        (["01.wav", "1.wav"], "speaker\n1", "may be different people"),
        (["A1_B2.wav"], "speaker\nA1\nB2", "not understood"),
        (["x.wav"], "speaker\nA1", "--audio-folder"),
        (["A1.wav"], "speaker,visit\nA1,1\nA1,2", "could belong to row 2, 3"),
        (["A1/visit2/a.wav"], "speaker,visit\nA1,1", "not understood"),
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
    ("column", "visits", "names", "pattern"),
    [
        ("visit", ["pre", "post"], ["A1_pre.wav", "A1_post.wav"], None),
        ("visit", ["1", "2"], ["A1/v01/2.wav", "A1/v02/1.wav"], "{speaker}/v{visit}/*"),
        (
            "date",
            ["13/01/2024", "01/03/2024"],
            ["A1_20240113.wav", "A1_2024-03-01.wav"],
            "{speaker}_{date}",
        ),
    ],
)
def test_each_file_finds_the_row_of_its_visit(put, facts, column, visits, names, pattern):
    table = f"speaker,{column},status\nA1,{visits[0]},patient\nA1,{visits[1]},healthy"
    assert facts(load_corpus(put(*names, table=table), pattern=pattern), "audio", "status") == [
        (names[0].rpartition("/")[2], "pathological"),
        (names[1].rpartition("/")[2], "healthy"),
    ]


@pytest.mark.parametrize(
    ("column", "cell", "own", "other", "pattern"),
    [
        ("Visit", "pre", "P2_pre.wav", "P1_post.wav", None),
        ("Task", "vowel", "P2.wav", "P1_sentence.wav", None),
        ("Date", "2024-01-03", "P2_20240103.wav", "P1_20240603.wav", "{speaker}_{date}"),
    ],
)
def test_a_file_never_gets_a_row_that_its_name_contradicts(
    put, facts, column, cell, own, other, pattern
):
    table = f"Patient,{column},Group\nP1,{cell},patient\nP2,{cell},control"
    reading = read_corpus(put(own, other, table=table), TableOptions(pattern=pattern))
    assert facts(reading.dataset, "speaker") == ["P2"]
    assert list(reading.left_out.values()) == [[other], ["P1"]]

import re

import pytest

from voice_disorder.corpora import TableOptions, load_corpus, read_for_scoring


@pytest.mark.parametrize(
    ("pattern", "name", "expected"),
    [
        ("{visit}/rec-{speaker}-{task}", "w4/rec-P1-a.wav", ("P1/w4", "vowel", None)),
        ("{visit}\\REC-{speaker}.wav", "top/w4/rec-P1.flac", ("P1/w4", None, None)),
        ("{speaker}-{visit}-*", "P1-follow-up-take-2.wav", ("P1/follow-up", None, None)),
        ("{speaker:.+}_{task}", "anna_meier_DDK2.wav", ("anna_meier", "ddk", None)),
        ("{speaker}/{speaker}_{date}", "P1/p1_2024_03_31.wav", ("P1/2024-03-31", None, None)),
        ("**/{group}_{patient}", "a/b/HC_007.wav", ("007", None, "healthy")),
        ("{speaker}_*", "controls/P1_x.wav", ("P1", None, "healthy")),
        ("Jörg {speaker}", "Jo\u0308rg 2.wav", ("2", None, None)),
    ],
)
def test_a_pattern_says_what_a_path_holds(put, facts, pattern, name, expected):
    corpus = load_corpus(put(name), pattern=pattern)
    assert facts(corpus, "session", "recording_type", "status") == [expected]


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("{speaker}_{task}", "P1_a_2.wav: not understood"),
        ("{speaker}*", "in two ways"),
        ("{speeker}_*", "no field {speeker}"),
        ("{speaker_*", "brace"),
        ("{speaker:(}_*", "faulty expression"),
        ("*_{task}_*", "no {speaker}"),
    ],
)
def test_a_pattern_that_does_not_settle_it_is_refused(put, pattern, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        load_corpus(put("P1_a_2.wav"), pattern=pattern)


@pytest.mark.parametrize(
    ("names", "pattern"),
    [
        (["P01_pre", "P01_week4", "P02_pre"], "{speaker}_{visit}"),
        (["pre/rec-P1-vowel", "post/rec-P1-vowel"], "{visit}/rec-{speaker}-{task}"),
        (["P01_pre", "P01_week_4"], "{speaker}_{visit:.+}"),
        (["ann_kay_pre", "ann_kay_post", "bo_lee_pre"], "{speaker:.+}_{visit}"),
        (["P01_vowel_1", "P01_vowel_2", "P01_sentence"], "{speaker}_{task:.+}"),
        (["P01_1", "P01_2", "P02_1"], "{speaker}_*"),
        (["vowel_07", "sentence_07", "vowel_08"], "{task}_{speaker}"),
        (
            ["P1/P1_2024-01-03", "P1/P1_2024-02-03", "P2/P2_2024-01-03"],
            "{speaker}/{speaker}_{date}",
        ),
    ],
)
def test_other_names_stop_with_a_pattern_that_fits_them(put, names, pattern):
    home = put(*(f"{name}.wav" for name in names))
    with pytest.raises(ValueError, match=re.escape(f'--pattern "{pattern}"')):
        read_for_scoring(home)
    assert len(set(load_corpus(home, pattern=pattern)["speaker"])) < len(names)
    assert len(set(read_for_scoring(home, TableOptions(file_per_speaker=True))["speaker"])) == len(
        names
    )


def test_the_question_shows_how_each_name_was_understood(put):
    with pytest.raises(ValueError) as error:
        read_for_scoring(put("P01_pre_vowel.wav", "P01_week4_vowel.wav"))
    assert "P01_pre_vowel.wav: speaker P01, visit pre, task vowel" in str(error.value)
    assert "P01_week4_vowel.wav: not understood" in str(error.value)


@pytest.mark.parametrize("names", [("site1_45m", "site1_52m"), ("P01pre", "P01post")])
def test_names_that_may_or_may_not_be_one_persons_are_asked_about(put, names):
    with pytest.raises(ValueError, match="--file-per-speaker"):
        read_for_scoring(put(*(f"{name}.wav" for name in names)))


def test_a_pattern_gives_a_table_what_it_lacks_and_may_not_contradict_it(put, facts):
    home = put("P1_x.wav", table="File,Group\nP1_x.wav,control")
    assert facts(load_corpus(home, pattern="{speaker}_{visit}"), "session") == ["P1/x"]
    put(table="File,Patient\nP1_x.wav,P2")
    with pytest.raises(ValueError, match=r"to P2 \(row 2\), but the pattern to P1"):
        load_corpus(home, pattern="{speaker}_{visit}")


def test_a_pattern_for_one_source_leaves_anothers_table_alone(put, facts, tmp_path):
    described = put("a.wav", table="file,speaker\na.wav,p", into=tmp_path / "other")
    corpus = load_corpus([described, put("P1_x.wav")], pattern="{speaker}_{visit}")
    assert facts(corpus, "session") == ["p", "P1/x"]


@pytest.mark.parametrize("top", ["my_data", "healthy_controls"])
@pytest.mark.parametrize(
    ("pattern", "name", "session"),
    [
        ("{speaker}_{visit:.+}", "P01_week_4", "P01/week_4"),
        ("{speaker}/{visit:.+}", "P01/week_4", "P01/week_4"),
        ("{speaker:.+}_{visit}", "anna_meier_pre", "anna_meier/pre"),
        ("**/{speaker:.+}_{visit}", "x/anna_meier_pre", "anna_meier/pre"),
    ],
)
def test_a_fields_own_expression_takes_in_no_folder(put, facts, top, pattern, name, session):
    assert facts(load_corpus(put(f"{top}/{name}.wav"), pattern=pattern), "session") == [session]


def test_an_expression_with_a_slash_makes_the_folders_part_of_an_id(put, facts):
    home, pattern = put("n/healthy/01/a.wav", "s/healthy/01/a.wav"), "{speaker:.+/.+}/*"
    with pytest.raises(ValueError, match=re.escape(pattern)):
        load_corpus(home)
    assert facts(load_corpus(home, pattern=pattern), "speaker") == ["n/healthy/01", "s/healthy/01"]


@pytest.mark.parametrize(
    ("first", "second", "table"),
    [
        ("north/healthy/P1_a.wav", "south/healthy/P1_a.wav", None),
        ("pre/patients/P1_1.wav", "post/patients/P1_2.wav", "Patient\nP1"),
        ("pre/P1_1.wav", "post/P1_2.wav", "File\n{}\n{}"),
    ],
)
def test_folders_that_a_pattern_leaves_out_pool_no_visits(put, facts, first, second, table):
    home = put(first, second, table=table and table.format(first, second))
    with pytest.raises(ValueError, match="would be one session of P1"):
        read_for_scoring(home, TableOptions(pattern="{speaker}_*"))
    assert facts(load_corpus(home, pattern="**/{speaker}_*"), "session") == ["P1", "P1"]

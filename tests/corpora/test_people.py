import pytest

from voice_disorder.corpora import load_corpus


@pytest.mark.parametrize(
    ("ids", "speakers"),
    [
        (["P05_pre", "P05_post"], ["P05", "P05"]),
        (["ben_visit1", "ben_visit2"], ["ben", "ben"]),
        (["P05", "P05 (post-op)"], ["P05", "P05"]),
        (["P05_T1", "P05_T2"], ["P05", "P05"]),
        (["Anna Post", "Ben Post"], None),
        (["C_12M", "C_13M"], None),
        (["MS_19850312", "MS_19900101"], None),
        (["2024-01-03_01", "2024-01-04_01"], None),
        (["T1", "T2"], None),
    ],
)
@pytest.mark.parametrize("has_table", [True, False])
def test_an_id_that_spells_a_visit_is_still_one_person(put, facts, ids, speakers, has_table):
    names = [f"pathological/{text}/a.wav" for text in ids]
    table = "\n".join(["speaker,file", *map(",".join, zip(ids, names, strict=True))])
    corpus = load_corpus(put(*names, table=table if has_table else None))
    assert facts(corpus, "speaker") == (speakers or ids)
    assert len(set(corpus["session"])) == 2


@pytest.mark.parametrize("ids", [(1, 2, 4, 5), (101, 102, 103, 104)])
def test_one_name_under_two_ids_is_asked_about(put, facts, ids):
    table = "ID,Name,File\n{},Anna,a.wav\n{},Anna,b.wav\n{},Ben,c.wav\n{},Ben,d.wav".format(*ids)
    home = put(table=table)
    with pytest.raises(ValueError, match='--column speaker="Name"'):
        load_corpus(home)
    assert len(set(load_corpus(home, columns={"speaker": "ID"})["speaker"])) == 4


def test_namesakes_whom_the_table_tells_apart_are_not_asked_about(put, facts):
    table = "ID,Name,DOB,File\n101,Anna,1980-01-13,a.wav\n102,Anna,1990-01-13,b.wav"
    assert facts(load_corpus(put(table=table)), "speaker") == ["101", "102"]

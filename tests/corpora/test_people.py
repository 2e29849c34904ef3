import pytest

from voice_disorder.corpora import load_corpus


def with_ids(put, ids, has_table):
    names = [f"pathological/{text}/a.wav" for text in ids]
    table = "\n".join(["speaker,file", *map(",".join, zip(ids, names, strict=True))])
    return put(*names, table=table if has_table else None)


@pytest.mark.parametrize("has_table", [True, False])
@pytest.mark.parametrize(
    "ids",
    [
        ["P05_post", "P05_pre"],
        ["ben_visit1", "ben_visit2"],
        ["P05", "P05 (post-op)"],
        ["P05_T1", "P05_T2"],
    ],
)
def test_ids_that_may_be_one_persons_visits_are_asked_about(put, facts, ids, has_table):
    home = with_ids(put, ids, has_table)
    with pytest.raises(ValueError, match="may be one person's visits"):
        load_corpus(home)
    apart = {"columns": {"speaker": "speaker"}} if has_table else {"pattern": "{speaker}/*"}
    assert facts(load_corpus(home, **apart), "speaker") == ids


@pytest.mark.parametrize("has_table", [True, False])
@pytest.mark.parametrize(
    "ids",
    [
        ["Anna Post", "Ben Post"],
        ["C_12M", "C_13M"],
        ["MS_19850312", "MS_19900101"],
        ["2024-01-03_01", "2024-01-04_01"],
        ["T1", "T2"],
        ["so762_2014", "so762_2027"],
    ],
)
def test_other_ids_are_taken_as_they_are(put, facts, ids, has_table):
    assert facts(load_corpus(with_ids(put, ids, has_table)), "speaker") == ids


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

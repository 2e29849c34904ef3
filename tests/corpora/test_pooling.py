import pytest
from datasets import concatenate_datasets

from voice_disorder.corpora import checked_corpus, combine_corpora, load_corpus, session_table


def test_folders_of_one_name_never_share_ids(put, tmp_path, caplog):
    north = put("a.wav", table="file,speaker,room\na.wav,01,7", into=tmp_path / "north/data")
    south = put("a.wav", table="file,speaker,room,x\na.wav,01,B,1", into=tmp_path / "south/data")
    corpus = load_corpus([north, south])
    assert corpus["speaker"] == corpus["session"] == ["data:01", "data-2:01"]
    assert corpus["source_speakers"] == [["data:01"], ["data-2:01"]]
    assert (corpus["room"], corpus["x"]) == (["7", "B"], [None, 1])
    assert "--name" in caplog.text
    assert load_corpus([north, south], name="one")["speaker"] == ["one:01", "one:01"]

    east = put("c.wav", table="file,speaker\nc.wav,01", into=tmp_path / "east/data")
    assert len(set(combine_corpora([corpus, load_corpus(east)])["speaker"])) == 3


def test_a_corpus_given_twice_counts_once(clinic):
    once = load_corpus(clinic).to_list()
    assert load_corpus([clinic, clinic / "metadata.csv"]).to_list() == once


def test_two_tables_in_one_folder_must_say_whether_they_share_people(put, folder):
    put("a.wav", "b.wav", table="file,speaker,status\na.wav,01,healthy", table_name="2023.csv")
    put(table="file,speaker,status\nb.wav,01,patient", table_name="2024.csv")
    tables = [folder / "2023.csv", folder / "2024.csv"]
    with pytest.raises(ValueError, match="both have clinic:01"):
        load_corpus(tables)
    with pytest.raises(ValueError, match="different speaker or status"):
        load_corpus(tables, name="one")


def test_two_clinics_stay_apart_however_they_are_joined(put, tmp_path):
    table = "file,speaker\na.wav,01"
    clinics = [load_corpus(put("a.wav", table=table, into=tmp_path / n / "data")) for n in "ns"]
    for clinic in clinics:
        clinic.info.description = "Our voices"
    joined = concatenate_datasets(clinics)
    for corpus in (combine_corpora(clinics), checked_corpus(joined)):
        assert list(session_table(corpus)["speaker"]) == ["data:01", "data-2:01"]
    with pytest.raises(ValueError, match="combine_corpora"):
        session_table(joined)
    assert checked_corpus(clinics[0]) is clinics[0]
    with pytest.raises(ValueError, match="no column speaker"):
        checked_corpus(joined.remove_columns("speaker"))


@pytest.mark.parametrize("other", ["m,30", "f,60"])
def test_one_name_does_not_make_different_people_one(put, tmp_path, other):
    homes = [
        put("a.wav", table=f"file,speaker,sex,age\na.wav,01,{facts}", into=tmp_path / name)
        for name, facts in (("north", "f,30"), ("south", other))
    ]
    with pytest.raises(ValueError, match="one:01 a different sex or age"):
        load_corpus(homes, name="one")


def test_the_fingerprint_changes_only_with_the_corpus(put):
    home = put("a.wav", table="file,speaker\na.wav,p")
    prints = [load_corpus(home)._fingerprint, load_corpus(home)._fingerprint]
    prints.append(load_corpus(put(table="file,speaker\na.wav,q"))._fingerprint)
    (home / "a.wav").write_bytes(b"another voice")
    prints.append(load_corpus(home)._fingerprint)
    assert prints[0] == prints[1]
    assert len(set(prints)) == 3

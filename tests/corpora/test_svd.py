import pytest

from voice_disorder.audio.loading import load_recording
from voice_disorder.corpora import load_corpus, read_corpus, read_for_scoring, session_table

HEADER = (
    "AufnahmeID,AufnahmeTyp,AufnahmeDatum,Diagnose,SprecherID,Geburtsdatum,Geschlecht,Pathologien"
)
ROWS = {
    1: "1,n,1998-01-01,,50,1978-01-01,w,",
    2: '2,p,1999-01-01,links,50,1978-01-01,w,"Laryngitis, Gesangsstimme"',
    3: "3,p,1999-01-01,,51,1960-01-01,m,Sängerstimme",
    87: "87,n,1999-01-01,,52,1960-01-01,m,",
    139: "139,n,1999-01-01,,53,1960-01-01,m,",
}


def overview(*sessions):
    return "\n".join([HEADER, *(ROWS[session] for session in sessions)])


def session_files(*sessions):
    names = ["sentences/{}-phrase.nsp", "sentences/{}-phrase-egg.egg", "{}-iau.nsp"]
    names += ["vowels/{}-a_n.nsp", "vowels/{}-a_h.nsp", "vowels/{}-u_n.nsp"]
    return [f"{session}/{name.format(session)}" for session in sessions for name in names]


def test_the_papers_recordings_are_kept_and_the_rest_is_accounted_for(put, facts):
    home = put(*session_files(*ROWS, 9), table=overview(*ROWS), table_name="overview.csv")
    reading = read_corpus(home)
    assert facts(reading.dataset, "audio", "recording_type")[:3] == [
        ("1-a_n.nsp", "vowel"),
        ("1-phrase.nsp", "sentence"),
        ("1-u_n.nsp", "u"),
    ]
    columns = ["session", "speaker", "status", "diagnosis", "age", "sex", "date"]
    assert session_table(reading.dataset)[columns].to_numpy().tolist() == [
        ["svd:1", "svd:50", "healthy", [], 20.0, "female", "1998-01-01"],
        ["svd:2", "svd:50", "pathological", ["Laryngitis"], 21.0, "female", "1999-01-01"],
    ]
    text = "\n".join(reading.lines())
    for part in ("damaged (1): 87.", "swapped (1): 139.", "disorder (1): 3.", "lists (1): 9."):
        assert part in text
    assert "not audio (6)" in text
    assert "other pitches (12)" in text


def test_a_session_in_several_zips_is_read_once(folder, write_zip, facts):
    for name, session in [("healthy", 1), ("Laryngitis", 2), ("Gesangsstimme", 2)]:
        members = dict.fromkeys(session_files(session), b"x") | {"overview.csv": overview(session)}
        write_zip(folder / f"{name}.zip", members)
    expected = ["1"] * 3 + ["2"] * 3
    assert facts(load_corpus(folder), "session") == expected
    assert facts(load_corpus(sorted(folder.iterdir(), reverse=True)), "session") == expected


def test_audio_without_its_overview_says_what_is_needed(folder, put, write_zip, tmp_path, facts):
    members = dict.fromkeys(["export/2-phrase.wav", "export/2-phrase-egg.wav"], b"x")
    export = write_zip(folder / "Laryngitis.zip", members)
    with pytest.raises(ValueError, match=r"overview\.csv.*--table"):
        load_corpus(export)
    assert facts(read_for_scoring(export), "audio", "session") == [("2-phrase.wav", "2")]
    put(table=overview(2), table_name="list.csv", into=tmp_path)
    assert facts(load_corpus(export, table=tmp_path / "list.csv"), "speaker") == ["50"]
    put(table=overview(2), table_name="overview.csv")
    assert facts(load_corpus(export), "speaker") == ["50"]


def test_a_clinics_table_wins_over_names_like_svds(put):
    home = put("87-phrase.wav", table="file,speaker\n87-phrase.wav,p")
    assert load_corpus(home)["speaker"] == ["clinic:p"]


@pytest.mark.real_data
def test_the_real_svd(shared):
    sessions = session_table(load_corpus(shared / "corpora/svd"))
    assert (sessions["has_sentence"] & sessions["has_vowel"]).sum() == 756
    originals = load_corpus(shared / "originals/svd", table=shared / "corpora/svd/overview.csv")
    assert len(originals) == 18
    assert {load_recording(cell).sampling_rate for cell in originals["audio"]} == {50_000}
    assert {"svd:148", "svd:1684", "svd:1096"} <= set(originals["session"])


@pytest.mark.parametrize("name", ["voice_data.csv", "summary.csv", "Tabelle1.csv"])
def test_the_index_is_known_by_its_headers(put, facts, name):
    table = (
        "AufnahmeID,AufnahmeTyp,AufnahmeDatum,SprecherID,Geburtsdatum,Pathologien\n"
        "5,n,,6,,\n6,p,,5,,Granulom\n7,p,,7,,Balbuties\n"
    )
    home = put("5-a_n.wav", "6-a_n.wav", "7-a_n.wav", table=table, table_name=name)
    assert facts(load_corpus(home), "session", "speaker", "status") == [
        ("5", "6", "healthy"),
        ("6", "5", "pathological"),
    ]

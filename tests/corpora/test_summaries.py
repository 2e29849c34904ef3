import pytest

from voice_disorder.corpora import read_corpus


@pytest.mark.parametrize(
    "table",
    [
        "Patient,File,Group\np1,p1.wav,control\np2,p2.wav,patient",
        "Patient,File,Group\np1,p1,control\np2,p2,patient",
        "Patient,Age,Group\np1,30,control\np2,40,patient",
    ],
)
def test_tallies_under_a_table_are_left_out(put, facts, table):
    tallies = "\nHealthy,1\nPathological,1,50%\nn,2\nNumber of patients,2\nFemale,1\nMax,40"
    reading = read_corpus(put("healthy/p1.wav", "pathological/p2.wav", table=table + tallies))
    assert facts(reading.dataset, "speaker", "status") == [
        ("p1", "healthy"),
        ("p2", "pathological"),
    ]
    assert reading.left_out == {"summary rows": [f"row {line}" for line in range(4, 10)]}


@pytest.mark.parametrize(
    ("table", "speakers"),
    [
        ("Patient,Diagnosis,Age\nMax,nodules,30\nAnna,healthy,20\nMin,,20", ["Max", "Anna"]),
        ("Patient,Diagnosis\nSD-A1,tremor\nP2,healthy", ["SD-A1", "P2"]),
        ("Diagnosis,Patient\nSD,P1\nhealthy,P2", ["P1", "P2"]),
        ("Group,Patient\nhealthy,1\npatient,2", ["1", "2"]),
        ("Patient,File\nMax,Max\nAnna,Anna", ["Max", "Anna"]),
    ],
)
def test_a_row_with_a_recording_is_no_summary(put, facts, table, speakers):
    home = put(*(f"{speaker}.wav" for speaker in speakers), table=table)
    assert facts(read_corpus(home).dataset, "speaker") == speakers

import pytest

from voice_disorder.corpora import load_corpus
from voice_disorder.corpora.importing.meanings import Meanings

DIAGNOSES = {
    "healthy": ["Controls (age matched)", "Kontrollgruppe", "contrôle", "controllo"],
    "unknown": ["#REF!", "#VALUE!", "#N/A"],
    None: [
        "HC - smoker",
        "asymptomatic",
        "undiagnosed",
        "n.d.",
        "Healty",
        "Gesunde",
        "正常",
        "singer",
        "withdrawn",
        "good",
        "student",
        "see notes",
        "euphonia",
        "normal larynx",
        "r/o polyp",
        "nodules resolved",
        "cyst?",
        "kein Polyp",
        "laryngoscopy booked",
        "lesion-free",
        *("web designer", "organic chemist", "cancer researcher", "mass spectrometrist"),
        *("dysphonia study", "nasal polyp", "breast cancer", "Brustkrebs", "paralympian"),
        *("polyp (in 2015)", "polyp, 2015", "nodules as a child", "cyst; 3 years ago"),
        *("post polyp", "polyp, post-op", "früher Knötchen", "tired due to reflux"),
    ],
    "pathological": [
        "Dysphonia, unspecified",
        "abnormal closure",
        "controlled reflux",
        "SD",
        "Stimmlippenpolyp",
        "Reinke-Ödem",
        "disfonía funcional",
        "L VF paralysis; singer",
        *("anterior glottic web", "Parkinson's disease", "R49.0 dysphonia", "Rekurrensparese"),
        *("paresis since 2015", "post-thyroidectomy palsy", "MTD (muscle tension dysphonia)"),
        *("nodules grade 2", "hoarseness due to smoking", "paralisi della corda vocale"),
    ],
}


@pytest.mark.parametrize(
    ("text", "status"), [(text, status) for status, texts in DIAGNOSES.items() for text in texts]
)
def test_a_diagnosis_gives_a_status_only_where_that_is_certain(text, status):
    assert Meanings({}).diagnosis(text)[0] == status


@pytest.mark.parametrize(
    "text",
    [
        "spouse of Parkinson patient",
        "hoarseness denied",
        "fear of cancer",
        "withdrawn (reflux)",
        "nodules: 0",
        "polyphonic singer",
    ],
)
def test_a_disorder_that_is_not_the_speakers_own_gives_no_status(put, text):
    with pytest.raises(ValueError, match="could mean healthy or pathological"):
        load_corpus(put(table=f"file,speaker,diagnosis\na.wav,P1,{text}"))


def test_a_patient_whose_diagnosis_says_healthy_is_reported(put, caplog):
    load_corpus(put(table="file,speaker,group,diagnosis\na.wav,P1,patient,normal"))
    assert "the diagnosis says healthy: row 2" in caplog.text


def test_a_lone_letter_is_read_by_its_header_and_its_column(put, facts):
    corpus = load_corpus(put(table="file,speaker,Age (m),Sexo\na.wav,P1,96,Hombre\nb.wav,P2,60,M"))
    assert facts(corpus, "age", "sex") == [(8, "male"), (5, "female")]

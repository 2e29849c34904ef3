import pytest

from voice_disorder.corpora.clinic.meanings import Meanings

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
    ],
}


@pytest.mark.parametrize(
    ("text", "status"), [(text, status) for status, texts in DIAGNOSES.items() for text in texts]
)
def test_a_diagnosis_gives_a_status_only_where_that_is_certain(text, status):
    assert Meanings({}).diagnosis(text)[0] == status

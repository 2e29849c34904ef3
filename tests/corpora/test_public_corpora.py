import io

import numpy as np
import pytest
import soundfile

from voice_disorder.corpora import (
    load_corpus,
    read_corpus,
    read_for_scoring,
    session_table,
    with_target,
)


def write_record(folder, name, samples, diagnosis):
    gain, baseline = 4e9, -1_000_000_000
    (folder / f"{name}.dat").write_bytes((samples * gain + baseline).astype("<i4").tobytes())
    (folder / f"{name}.hea").write_text(
        f"{name} 1 8000 {len(samples)}\n{name}.dat 32 {gain}({baseline})/NU 0 0 0 0 0 voice\n"
        f"#<age>: 32  <sex>: M <diagnoses>: {diagnosis} <medications>: none\n"
    )


def test_voiced_is_scaled_without_overflow(folder, facts):
    samples = np.linspace(-0.25, 0.75, 800)
    write_record(folder, "voice001", samples, " hyperkineti dysphonia")
    write_record(folder, "voice002", samples, "healthy")
    corpus = load_corpus(folder)
    assert corpus["speaker"] == ["voiced:voice001", "voiced:voice002"]
    assert facts(corpus, "status", "diagnosis", "age", "sex", "recording_type") == [
        ("pathological", ["hyperkinetic dysphonia"], 32, "male", "vowel"),
        ("healthy", [], 32, "male", "vowel"),
    ]
    decoded, rate = soundfile.read(io.BytesIO(corpus[0]["audio"]["bytes"]))
    assert rate == 8000
    np.testing.assert_allclose(decoded, samples, atol=1e-6)

    (folder / "voice002.dat").write_bytes(b"cut")
    with pytest.raises(ValueError, match="not as long as its header says"):
        load_corpus(folder)
    assert facts(read_for_scoring(folder), "audio") == ["voice001.wav", "voice002.dat"]
    (folder / "voice002.hea").unlink()
    with pytest.raises(ValueError, match=r"voice002\.hea"):
        load_corpus(folder)


def test_pvqd_as_it_is_published(put, folder, write_workbook, facts):
    put(
        *(
            f"Audio Files/{name}_ENSS.wav"
            for name in ("BL01", "LA1001", "LA1005", "SJ2003", "PT012")
        )
    )
    people = [["BL01", None], ["LA1001", "N"], ["LA1005", "Y"], ["PT012", "MTD"], ["Sj2003", "N"]]
    rows = [[speaker, "f", 30, diagnosis] for speaker, diagnosis in people]
    header = ["Participant ID ", "Gender", "Age", "Diagnosis "]
    write_workbook(folder / "Sheets/Demographics.xlsx", Sheet1=[header, *rows, [None, "MEAN", 30]])
    header = ["File", "Characteristics", "Average all ratings all times"]
    cape = [header, ["PT012 ", "CAPE-V Severity", 61.5], ["PT012", "CAPE-V Strain", 3]]
    write_workbook(folder / "Sheets/Ratings_both_scales.xlsx", GRBAS=[header], **{"CAPE-V": cape})
    corpus = load_corpus(folder)
    assert set(corpus["corpus"]) == {"pvqd"}
    assert facts(corpus, "session", "status", "diagnosis", "site", "capev_severity") == [
        ("BL01", None, [], "BL", None),
        ("LA1001", "healthy", [], "LA", None),
        ("LA1005", "pathological", [], "LA", None),
        ("PT012", "pathological", ["MTD"], "PT", 61.5),
        ("SJ2003", "healthy", [], "SJ", None),
    ]


def test_avfad_joins_its_sentences_and_has_macro_classes(folder, write_workbook, facts):
    people = {"ABC": (0, "Normal"), "DEF": (1110, "Nodules"), "MNO": (7130, "Paralysis")}
    for part, speaker in zip(["2_A_to_C", "3_D_to_L", "4_M"], people, strict=True):
        home = folder / f"AVFAD_01_00_00_{part}" / speaker
        home.mkdir(parents=True)
        for number in range(1, 12):
            samples = np.full(0 if (speaker, number) == ("MNO", 7) else 1000, number / 32)
            soundfile.write(home / f"{speaker}{number:03}.wav", samples, 48_000)
    soundfile.write(home / "silence.wav", np.zeros(1000), 48_000)
    with pytest.raises(ValueError, match=r"AVFAD_01_00_00\.xlsx"):
        load_corpus(folder)

    header = ["File ID", "Visit place", "Age", "Sex"]
    header += ["CMVD-I Dimension 1 (numeric system)", "CMVD-I Dimension 1 (word system)"]
    rows = [[speaker, "Aveiro", 50, "F", *diagnosis] for speaker, diagnosis in people.items()]
    write_workbook(folder / "README/AVFAD_01_00_00.xlsx", Notes=[["x"]], AVFAD=[header, *rows])
    reading = read_corpus(folder)
    assert facts(reading.dataset, "audio", "recording_type")[:4] == [
        ("ABC-sentences.wav", "sentence"),
        ("ABC001.wav", "i"),
        ("ABC002.wav", "vowel"),
        ("ABC003.wav", "u"),
    ]
    for row, numbers in [(0, [4, 5, 6, 7, 8, 9]), (8, [4, 5, 6, 8, 9])]:
        joined, rate = soundfile.read(io.BytesIO(reading.dataset[row]["audio"]["bytes"]))
        assert rate == 48_000
        np.testing.assert_allclose(joined * 32, np.repeat(numbers, 1000), atol=1e-3)
    assert reading.left_out["empty files"] == ["MNO007.wav"]
    sessions = session_table(reading.dataset)
    assert list(sessions["status"]) == ["healthy", "pathological", "pathological"]
    assert list(with_target(sessions, "macro_class")[0]["label"]) == ["structural", "neurological"]


@pytest.mark.real_data
def test_the_real_pvqd_agrees_with_its_original_sheet(shared):
    cut = session_table(load_corpus(shared / "corpora/pvqd")).set_index("session")
    sheet = shared / "originals/pvqd/Ratings Spreadsheets/Demographics.xlsx"
    original = session_table(load_corpus(sheet, audio_folder=shared / "corpora/pvqd"))
    original = original.set_index("session").loc[cut.index]
    assert cut["status"].value_counts().to_dict() == {"pathological": 98, "healthy": 50}
    columns = ["status", "diagnosis", "age", "sex", "site", "has_sentence", "has_vowel"]
    assert original[columns].equals(cut[columns])
    # The ratings workbook has no row under one speaker's id.
    assert ((original["capev_severity"] - cut["capev_severity"]).abs() < 0.06).sum() == 154
    assert len(load_corpus(shared / "originals/pvqd")) == 5


@pytest.mark.real_data
def test_the_real_voiced(shared):
    sessions = session_table(load_corpus(shared / "corpora/voiced")).set_index("session")
    assert sessions["status"].value_counts().to_dict() == {"pathological": 82, "healthy": 33}
    assert sessions.loc["voiced:voice006", "age"] == 41


@pytest.mark.parametrize(
    ("folder_name", "speaker", "name"),
    [
        ("telephone", "uams_064F", "uams"),
        ("telephone", "P1", "telephone"),
        ("books", "libri_103", "librispeech"),
        ("librispeech", "P1", "own-librispeech"),
    ],
)
def test_everyday_corpora_are_known_by_their_ids(put, tmp_path, folder_name, speaker, name):
    home = put("a.wav", table=f"file_name,speaker\na.wav,{speaker}", into=tmp_path / folder_name)
    assert load_corpus(home)["corpus"] == [name]


def test_both_extracts_of_pvqd_are_the_same_people(put, tmp_path):
    homes = []
    for vowel in ("vowel", "i"):
        tasks = {vowel: "vowel", "sentence": "sentence"}
        rows = [f"{s}-{n}.wav,{s},{t},14.5,1" for s in ("BL01", "PT002") for n, t in tasks.items()]
        table = "\n".join(["file_name,speaker,task,capev_severity,grbas_grade", *rows])
        homes.append(put(*(r.split(",")[0] for r in rows), table=table, into=tmp_path / vowel))
    corpus = load_corpus(homes)
    assert (len(corpus), len(set(corpus["session"]))) == (8, 4)
    assert set(corpus["speaker"]) == {"pvqd:BL01", "pvqd:PT002"}

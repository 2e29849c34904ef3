import errno
import io
import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import soundfile
from datasets import Audio, ClassLabel, Dataset, Features, Value, concatenate_datasets
from huggingface_hub import DatasetCard
from signals import MAKERS

from voice_disorder import load_corpus
from voice_disorder.audio.loading import load_recording
from voice_disorder.corpora.dataset import STANDARD_FEATURES
from voice_disorder.enrich import licences_of
from voice_disorder.hub import corpus as module
from voice_disorder.hub.corpus import load_pushed_corpus, push_corpus
from voice_disorder.hub.pseudonyms import bare_audio

SPEAKERS = 12


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    """Two visits each. The age tells the test who is who."""
    folder, rows = tmp_path_factory.mktemp("Rossi"), []
    for number in range(SPEAKERS):
        for date in ("2024-01-05", "2024-06-05"):
            path, speaker = folder / f"Rossi{number}-{date}.wav", f"ward:Rossi{number}"
            with soundfile.SoundFile(path, "w", 22_050, 1) as file:
                file.artist = file.title = "Mario Rossi"
                file.write(MAKERS["vowel"](seed=len(rows))[:8000])
            row = {"audio": {"bytes": None, "path": str(path)}, "recording_type": "vowel"}
            row |= {"corpus": "ward", "speaker": speaker, "session": f"{speaker}/{date}"}
            row |= {"status": "healthy", "diagnosis": [], "age": 30.0 + number, "sex": None}
            row |= {"site": None, "date": date, "origin": "real", "source_speakers": [speaker]}
            rows.append(row | {"surname": "Rossi", "grade": number % 4})
    assert b"Mario Rossi" in path.read_bytes()
    return Dataset.from_list(rows).cast_column("audio", Audio(decode=False))


def changed(dataset, **columns):
    for name, values in columns.items():
        kept = dataset.remove_columns(name) if name in dataset.features else dataset
        dataset = kept.add_column(name, values)
    return dataset


@pytest.fixture(scope="module")
def splits(real):
    sources = [["ward:Rossi0", "ward:Rossi5"], ["ward:Rossi0", "ward:Rossi99"]]
    synthetic = changed(real.take(2), origin=["synthetic"] * 2, source_speakers=sources)
    return {
        "real": real,
        "augmented": changed(real.take(4), origin=["augmented"] * 4),
        "synthetic": changed(synthetic, synthesizer=["xtts"] * 2),
        "empty": real.take(0),
    }


def test_splits_come_back_with_their_audio_and_their_ties(hub, real, splits):
    assert (
        push_corpus(splits, "org/ward", keep_columns=["age", "date"])
        == f"{hub.url}/datasets/org/ward"
    )
    assert hub.repos["dataset", "org/ward"].private
    back = load_pushed_corpus("org/ward")
    assert back.num_rows == {"real": 2 * SPEAKERS, "augmented": 4, "synthetic": 2}
    assert back["real"].features == {**STANDARD_FEATURES, "synthesizer": Value("string")}

    visits = {(row["age"], row["date"]): row for row in back["real"]}
    for row in real:
        sent, got = (load_recording(r["audio"]) for r in (row, visits[row["age"], row["date"]]))
        assert got.sampling_rate == 22_050 and np.array_equal(got.samples, sent.samples)
    speaker_of = {row["age"]: row["speaker"] for row in back["real"]}
    assert Counter(back["real"]["speaker"]) == dict.fromkeys(speaker_of.values(), 2)
    assert len(set(back["real"]["session"])) == 2 * SPEAKERS
    assert back["real"]["date"][:] == real["date"][:]
    for row in [*back["augmented"], *back["synthetic"]]:
        assert row["session"] == visits[row["age"], row["date"]]["session"]
        assert row["source_speakers"][0] == row["speaker"] == speaker_of[row["age"]]
    donor, outsider = (sources[1] for sources in back["synthetic"]["source_speakers"])
    assert donor == speaker_of[35] and outsider not in speaker_of.values()
    assert licences_of(back["synthetic"]) == ["CPML"]


def test_nothing_names_a_speaker_or_can_be_guessed(hub, splits):
    pushes = []
    for name in ("org/one", "org/two"):
        push_corpus(splits, name, keep_columns="age")
        pushes.append(load_pushed_corpus(name))
    rows = [row for split in pushes[0].values() for row in split]
    assert "Rossi" not in repr(rows) + repr(hub.files("org/one", "dataset"))
    for column in ("speaker", "session"):
        assert not set(pushes[0]["real"][column]) & set(pushes[1]["real"][column])
    assert pushes[0]["real"]["age"][:] != splits["real"]["age"][:]


def test_other_columns_travel_only_by_name(hub, real):
    with pytest.raises(ValueError, match=r"no column 'Grade'.*surname, grade"):
        push_corpus(real, "org/ward", keep_columns=["Grade"])
    with pytest.raises(ValueError, match="holds files"):
        push_corpus(changed(real, egg=real["audio"][:]), "org/ward", keep_columns=["egg"])
    assert hub.requests == []
    push_corpus(real, "org/ward", keep_columns=["grade", "age"])
    back = load_pushed_corpus("org/ward")["real"]
    assert back.column_names == [*STANDARD_FEATURES, "grade"]
    assert all(row["grade"] == (row["age"] - 30) % 4 for row in back)


def test_the_card_counts_credits_and_runs(hub, splits):
    public = changed(splits["real"], corpus=["pvqd"] * 2 * SPEAKERS)
    push_corpus(splits | {"real": public}, "org/ward")
    card = DatasetCard(hub.files("org/ward", "dataset")["README.md"].decode())
    assert card.data.license_name == "coqui-public-model-license"
    for text in ("| real | 24 | 24 | 12 | 24 | 0 |", "Walden", "Non-commercial", "not anonymous"):
        assert text in card.text
    names = {}
    exec(re.search(r"```python\n(.*?)```", card.text, re.DOTALL)[1], names)
    assert list(names["splits"]) == ["real", "augmented", "synthetic"]


def test_a_second_push_replaces_the_first(hub, real, monkeypatch):
    mixed = concatenate_datasets([real, real.take(2)])
    mixed = changed(mixed, origin=["real"] * len(real) + ["augmented"] * 2)
    with monkeypatch.context() as patch:
        patch.setattr(module, "SHARD_BYTES", 50_000)
        push_corpus(mixed, "org/ward")
    assert "data/real-00001.parquet" in hub.files("org/ward", "dataset")
    assert load_pushed_corpus("org/ward").num_rows == {"real": len(real), "augmented": 2}
    push_corpus(real.take(3), "org/ward")
    files = {".gitattributes", "README.md", "data/real-00000.parquet"}
    assert hub.files("org/ward", "dataset").keys() == files
    assert len(load_corpus("org/ward")) == 3
    hub.down = True
    assert load_pushed_corpus("org/ward").num_rows == {"real": 3}


def test_a_corpus_that_cannot_be_pushed_whole_is_not_pushed(hub, real, tmp_path, monkeypatch):
    cells = [{"bytes": None, "path": "gone.wav"}, {"bytes": b"text", "path": "notes.wav"}]
    with pytest.raises(ValueError, match=r"(?s)Nothing was pushed.*gone\.wav.*notes\.wav"):
        push_corpus(changed(real.take(3), audio=[*cells, real[0]["audio"]]), "org/ward")
    with pytest.raises(ValueError, match="no speaker"):
        push_corpus(changed(real.take(2), speaker=["ward:1", None]), "org/ward")

    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(pq, "write_table", full)
    with pytest.raises(OSError, match=r"^Nothing was pushed.*No space left"):
        push_corpus(real, "org/ward")
    assert not hub.repos

    hub.serve("org/ward", tmp_path / "nothing", "dataset")
    with pytest.raises(PermissionError, match="is public"):
        push_corpus(real, "org/ward")


def test_samples_beyond_full_scale_are_turned_down_not_clipped():
    samples = 3 * np.sin(np.arange(4000, dtype=np.float32) / 7)
    stored = bare_audio({"array": samples, "sampling_rate": 16_000})
    assert load_recording(stored).samples == pytest.approx(samples / 3, abs=1e-5)


def test_ordinary_datasets_load_with_undecoded_audio(hub, clinic, tmp_path):
    recording = (clinic / "s000-vowel.wav").read_bytes()
    features = Features(audio=Audio(), label=ClassLabel(names=["healthy", "pathological"]))
    rows = [{"audio": {"bytes": recording, "path": "a.wav"}, "label": 1}]
    for folder in ("parquet/data", "files"):
        (tmp_path / folder).mkdir(parents=True)
    for split in ("train", "test"):
        table = pa.Table.from_pylist(rows, features.arrow_schema)
        pq.write_table(table, tmp_path / f"parquet/data/{split}-00000-of-00001.parquet")
    (tmp_path / "files/a.wav").write_bytes(recording)
    (tmp_path / "files/metadata.csv").write_text("file_name,label\na.wav,1\n")
    for layout, count in {"parquet": 2, "files": 1}.items():
        hub.serve(f"lab/{layout}", tmp_path / layout, "dataset")
        loaded = [row for split in load_pushed_corpus(f"lab/{layout}").values() for row in split]
        assert [row["label"] for row in loaded] == [1] * count
        samples = load_recording(loaded[0]["audio"]).samples
        assert np.array_equal(samples, soundfile.read(io.BytesIO(recording))[0])
    corpus = load_corpus("lab/files", file_per_speaker=True, values={"1": "pathological"})
    assert corpus["status"][:] == ["pathological"]


def test_a_dataset_that_cannot_be_had_is_named_in_one_line(hub, tmp_path):
    with pytest.raises(OSError, match=r"^Could not load the dataset org/none: .*404.*token.*$"):
        load_pushed_corpus("org/none")
    (tmp_path / "card").mkdir()
    (tmp_path / "card/README.md").write_text("# Nothing here")
    hub.serve("org/empty", tmp_path / "card", "dataset")
    with pytest.raises(ValueError, match=r"^The dataset org/empty could not be read: .*$"):
        load_pushed_corpus("org/empty")
    hub.down = True
    with pytest.raises(OSError, match=r"^Could not load .*cannot be reached.*$"):
        load_pushed_corpus("org/none")


def test_by_default_nothing_singles_a_patient_out(hub, real):
    people = (
        [(31, "nodules")] * 3
        + [(38, "nodules")] * 2
        + [(age, "palsy") for age in range(20, 70, 10)]
    )
    people += [(97, "palsy since her fall in Ward 3"), (33, "cyst")]
    corpus = changed(
        real,
        age=[float(age) for age, _ in people for _ in range(2)],
        diagnosis=[[diagnosis] for _, diagnosis in people for _ in range(2)],
        site=["St Anna"] * len(real),
        source_digest=["0123"] * len(real),
    )
    push_corpus(corpus, "org/voices")
    back = load_pushed_corpus("org/voices")["real"]
    assert Counter((row["age"], *row["diagnosis"]) for row in back) == {
        (35, "nodules"): 10,
        (None, "palsy"): 10,
        (None,): 4,
    }
    assert back.column_names == list(STANDARD_FEATURES)
    sent = repr(back.remove_columns("audio")[:]) + repr(
        hub.files("org/voices", "dataset")["README.md"]
    )
    assert not re.search(r"Anna|2024-|Ward|ward", sent)
    assert len(load_corpus("org/voices")) == len(real)


def test_avfad_goes_only_to_a_private_repo_and_with_its_terms(hub, real, caplog):
    avfad = changed(real.take(2), corpus=["avfad"] * 2)
    with pytest.raises(PermissionError, match="may not be passed on"):
        push_corpus(avfad, "org/avfad", private=False)
    assert hub.requests == []
    push_corpus(avfad, "org/avfad")
    card = hub.files("org/avfad", "dataset")["README.md"].decode()
    assert "Non-commercial" in card and "Do not pass" in card and "BY-NC-ND" in caplog.text


def test_the_owners_files_and_text_stay(hub, real, splits, tmp_path):
    (tmp_path / "blank").mkdir()
    (tmp_path / "blank/README.md").write_text("---\nlicense: mit\n---\nOur words.\n")
    hub.serve("org/ward", tmp_path / "blank", "dataset", private=True)
    push_corpus(real.take(2), "org/ward")
    repo = hub.repos["dataset", "org/ward"]
    repo.commit(repo.files | {"data/ratings.parquet": b"x"})
    push_corpus(splits, "org/ward")
    card = DatasetCard(repo.files["README.md"].decode())
    assert "Our words." in card.text and "not anonymous" in card.text
    assert card.data.license == "mit" and "data/ratings.parquet" in repo.files
    assert list(load_pushed_corpus("org/ward")) == ["real", "augmented", "synthetic"]


def test_another_datasets_repo_is_refused(hub, real, tmp_path):
    (tmp_path / "other/data").mkdir(parents=True)
    (tmp_path / "other/data/train-00000.parquet").write_text("x")
    commit = hub.serve("org/other", tmp_path / "other", "dataset", private=True)
    with pytest.raises(FileExistsError, match="train-00000"):
        push_corpus(real, "org/other")
    assert hub.repos["dataset", "org/other"].head == commit


def test_two_clinics_of_one_name_never_share_a_pseudonym(hub, real):
    north, south = (changed(real.take(2), source_digest=[name] * 2) for name in ("north", "south"))
    with pytest.raises(ValueError, match="two corpora of one name"):
        push_corpus({"train": north, "test": south}, "org/name")
    push_corpus(concatenate_datasets([north, south]), "org/name")
    assert len(set(load_pushed_corpus("org/name")["real"]["speaker"])) == 2

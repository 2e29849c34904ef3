import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from datasets import Audio, ClassLabel, Dataset, DatasetInfo, Features, Value
from loopback_hub import running_hub

from voice_disorder.cli.main import main
from voice_disorder.corpora import TableOptions, load_corpus, own_split, read_for_scoring
from voice_disorder.corpora.dataset import as_reading
from voice_disorder.corpora.hub import load_pushed_corpus, read_pushed_corpus, read_splits


def split(label, speaker):
    features = Features(audio=Audio(decode=False), who=Value("string"), label=label)
    row = {"audio": {"bytes": speaker.encode(), "path": "a.wav"}, "who": speaker, "label": 0}
    return Dataset(
        pa.Table.from_pylist([row], features.arrow_schema), DatasetInfo(features=features)
    )


def read_as_table(splits, options):
    findings = read_splits(splits, "org/voices", options)
    return as_reading(findings, "org/voices", scoring=False).dataset


def test_any_audio_dataset_is_read_like_a_table():
    label = ClassLabel(names=["patient", "control"])
    splits = {"train": split(label, "01"), "test": split(label, "02")}
    with pytest.raises(ValueError, match="no speaker column"):
        read_as_table(splits, TableOptions())
    options = TableOptions(columns={"speaker": "who"})
    corpus = read_as_table(splits, options)
    assert [(row["speaker"], row["status"], row["audio"]["bytes"]) for row in corpus] == [
        ("org/voices:01", "pathological", b"01"),
        ("org/voices:02", "pathological", b"02"),
    ]
    assert own_split(corpus).to_dict() == {"org/voices:01": "train", "org/voices:02": "test"}
    with pytest.raises(ValueError, match="'0' could mean"):
        read_as_table({"train": split(Value("int8"), "01")}, options)


@pytest.mark.parametrize("scoring", [False, True])
def test_a_pushed_corpus_gives_its_real_rows(clinic, scoring):
    real = load_corpus(clinic)
    splits = {"real": real, "augmented": real.select([0])}
    reading = read_pushed_corpus(splits, TableOptions(), scoring=scoring)
    assert reading.dataset.to_list() == real.to_list()
    assert reading.left_out == {"derived splits": ["augmented (1)"]}


def test_scoring_a_hub_dataset_leaves_no_copy(folder, tmp_path, cache, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    original = folder / "train.parquet"
    pq.write_table(split(Value("int8"), "a voice").data.table, original, compression="none")
    with running_hub(tmp_path / "hf-home") as hub:
        hub.serve("org/voices", folder, kind="dataset")
        corpus = read_for_scoring("org/voices")
    assert corpus[0]["audio"]["bytes"] == b"a voice"
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert [path for path in files if b"a voice" in path.read_bytes()] == [original]


@pytest.mark.parametrize("read", [load_corpus, read_for_scoring])
def test_an_audio_folder_on_the_hub_reads_like_a_local_one(put, folder, tmp_path, cache, read):
    put(
        "train/a.wav",
        table="file_name,speaker,label\na.wav,p,healthy",
        table_name="train/metadata.csv",
    )
    with running_hub(tmp_path / "hf-home") as hub:
        hub.serve("org/voices", folder, kind="dataset")
        (row,) = read("hf://org/voices")
    assert (row["speaker"], row["status"]) == ("org/voices:p", "healthy")
    assert (row["audio"]["bytes"] or Path(row["audio"]["path"]).read_bytes()) == b"train/a.wav"


@pytest.mark.parametrize(
    "line",
    [
        "inspect {}",
        "predict {}",
        "visits {} --output out",
        "train --data {} --output out",
        "evaluate {} --output out",
        "calibrate {} --output out",
        "push {} org/name",
    ],
)
def test_a_command_asks_the_hub_only_for_a_name_with_hf(line, tmp_path, monkeypatch, capsys):
    asked = []

    def download(name, *_):
        asked.append(name)
        raise OSError("no network")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("voice_disorder.corpora.hub._download", download)
    assert main(line.format("patients/mueller-anna").split()) == 1
    assert asked == [] and "hf://org/name" in capsys.readouterr().err
    assert main(line.format("hf://org/voices@main").split()) == 1
    assert asked == ["org/voices"]


def test_a_damaged_copy_of_a_hub_dataset_is_made_again(folder, tmp_path, cache):
    pq.write_table(split(Value("int8"), "a voice").data.table, folder / "train.parquet")
    with running_hub(tmp_path / "hf-home") as hub:
        hub.serve("org/voices", folder, kind="dataset")
        load_pushed_corpus("org/voices")
        (copy,) = cache.rglob("*.arrow")
        copy.write_bytes(copy.read_bytes().replace(b"a voice", b"a noise"))
        assert load_pushed_corpus("org/voices")["train"][0]["audio"]["bytes"] == b"a voice"


def test_clearing_the_cache_leaves_no_copy_of_a_hub_dataset(folder, tmp_path, cache, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "datasets")
    original = folder / "train.parquet"
    pq.write_table(split(Value("int8"), "a voice").data.table, original, compression="none")
    with running_hub(tmp_path / "hf-home") as hub:
        hub.serve("org/voices", folder, kind="dataset")
        load_pushed_corpus("org/voices")
    assert main(["cache", "--clear"]) == 0
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert [path for path in files if b"a voice" in path.read_bytes()] == [original]

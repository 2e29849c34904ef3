import numpy as np
import pytest
from datasets import Dataset, concatenate_datasets
from scipy.signal import welch
from scipy.spatial.distance import cdist
from signals import write_voice

from voice_disorder.enrich import augment, licences_of, synthesize, usable_rows


def test_a_row_is_usable_only_if_all_its_speakers_train():
    rows = [["a"], ["a", "b"], ["a", "c"], ["c"], [], None]
    assert usable_rows(rows, {"a", "b"}).tolist() == [True, True, False, False, False, False]
    assert usable_rows([], {"a"}).dtype == bool


def test_only_xtts_rows_bring_a_licence():
    rows = Dataset.from_dict({"synthesizer": [None, "source-filter", "xtts"], "age": [1, 2, 3]})
    assert licences_of(rows) == ["CPML"]
    assert licences_of(rows.select([0, 1])) == []
    assert licences_of(rows.remove_columns("synthesizer")) == []


def test_a_copy_keeps_the_licence_and_the_speakers_of_a_synthetic_row(few, with_columns):
    row = with_columns(few.select([0]), synthesizer=["xtts"], source_speakers=[["a", "b"]])
    copies = augment(row, method="channel")
    assert licences_of(copies) == ["CPML"]
    assert copies["source_speakers"][:] == [["a", "b"]]


def test_random_labels_score_at_chance_only_because_of_the_rule(
    few, with_columns, samples_of, tmp_path
):
    """A nearest neighbour remembers speakers, so it shows any leak."""
    speakers = [f"s{number}" for number in range(60)]
    paths = [
        write_voice(tmp_path / f"{speaker}.wav", "vowel", seed=seed, seconds=0.5)
        for seed, speaker in enumerate(speakers)
    ]
    real = with_columns(
        few.select([1] * len(speakers)),
        audio=[{"bytes": None, "path": str(path)} for path in paths],
        speaker=speakers,
        session=speakers,
        source_speakers=[[speaker] for speaker in speakers],
        status=np.random.default_rng(0).permutation(["healthy", "pathological"] * 30).tolist(),
    )
    derived = concatenate_datasets([augment(real, share=1), synthesize(real, share=1)])
    tested, known = (
        [
            np.log(welch(samples / samples.std(), nperseg=512)[1][:96])
            for samples in samples_of(rows)
        ]
        for rows in (real, derived)
    )
    distances = cdist(tested, known)
    usable = [usable_rows(derived["source_speakers"][:], {*speakers} - {s}) for s in speakers]

    def accuracy(distances):
        return np.mean(np.array(derived["status"][:])[distances.argmin(1)] == real["status"][:])

    assert accuracy(distances) > 0.8
    assert accuracy(np.where(usable, distances, np.inf)) == pytest.approx(0.5, abs=0.17)

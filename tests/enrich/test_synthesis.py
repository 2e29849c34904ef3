from collections import Counter

import pytest
from datasets import DatasetDict, concatenate_datasets, load_from_disk

from voice_disorder.enrich import augment, licences_of, synthesize, usable_rows
from voice_disorder.enrich.synthesizers.base import UnusableOutputError
from voice_disorder.enrich.synthesizers.source_filter import SourceFilter


@pytest.fixture(scope="module")
def unbalanced(corpus):
    """Eight healthy speakers and four patients."""
    return corpus.select([row for row in range(32) if row < 16 or row // 2 % 2 == 0])


def counts(rows):
    return Counter(zip(rows["status"], rows["recording_type"], strict=True))


def test_every_class_gets_the_same_share(unbalanced):
    real = counts(unbalanced)
    assert counts(synthesize(unbalanced)) == {group: size // 2 for group, size in real.items()}


def test_topping_up_fills_the_smaller_class(unbalanced):
    made = counts(synthesize(unbalanced, balance="top-up"))
    assert made == {("pathological", "sentence"): 4, ("pathological", "vowel"): 4}


def test_rows_name_both_speakers_and_stay_in_their_fold(corpus):
    real = {row["speaker"]: row for row in corpus}
    folds = {speaker: number % 3 for number, speaker in enumerate(list(real)[:18])}
    synthetic = synthesize(corpus, folds=folds)

    assert len(synthetic) == 20
    for row in synthetic:
        source, donor = row["source_speakers"]
        assert source == row["speaker"] != donor
        assert (row["origin"], row["session"]) == ("synthetic", real[source]["session"])
        assert row["status"] == real[source]["status"] == real[donor]["status"]
        assert folds[source] == folds[donor]
    training = {speaker for speaker, fold in folds.items() if fold}
    usable = usable_rows(synthetic["source_speakers"], training)
    assert usable.tolist() == [speaker in training for speaker in synthetic["speaker"]]


def test_a_fold_column_guides_the_choice_of_donors(corpus, with_columns):
    rows = with_columns(corpus.select(range(16)), fold=[row // 8 for row in range(16)])
    folds = dict(zip(rows["speaker"], rows["fold"], strict=True))
    pairs = synthesize(rows, share=1)["source_speakers"][:]
    assert len(pairs) == 16
    assert all(folds[source] == folds[donor] for source, donor in pairs)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"classes": 2}, {"nodules": 6, "palsy": 2}),
        ({"classes": 2, "balance": "top-up"}, {"palsy": 8}),
        ({"classes": ["palsy", "polyp"]}, {"palsy": 2, "polyp": 2}),
    ],
)
def test_classification_draws_on_patients_of_one_diagnosis(corpus, with_columns, options, expected):
    patients = iter([["nodules"]] * 6 + [["palsy"]] * 2 + [["palsy", "nodules"]] * 2)
    diagnoses = {
        speaker: next(patients, ["polyp"]) if number % 2 else []
        for number, speaker in enumerate(corpus["speaker"][::2])
    }
    rows = with_columns(corpus, diagnosis=[diagnoses[speaker] for speaker in corpus["speaker"]])
    synthetic = synthesize(rows, target="diagnosis", **options)

    assert Counter(name for [name] in synthetic["diagnosis"]) == expected
    for row in synthetic:
        assert [diagnoses[speaker] for speaker in row["source_speakers"]] == [row["diagnosis"]] * 2


def test_derived_rows_are_never_sources(few):
    mixed = concatenate_datasets([augment(few, method="channel"), few])
    assert synthesize(mixed).to_list() == synthesize(few).to_list()


def test_workers_and_order_change_nothing(few, files_of, tmp_path, monkeypatch):
    first = files_of(synthesize(few, share=1))
    monkeypatch.setenv("VOICE_DISORDER_CACHE", str(tmp_path / "empty"))
    assert files_of(synthesize(few.select(range(7, -1, -1)), share=1, num_proc=2))[::-1] == first


def test_a_second_call_makes_nothing(few, monkeypatch):
    first = synthesize(few)
    monkeypatch.setattr(SourceFilter, "speak", None)
    assert synthesize(few).to_list() == first.to_list()


def test_the_splits_share_their_columns_and_outlive_the_cache(few, tmp_path, cache):
    splits = DatasetDict(real=few, augmented=augment(few, share=1), synthetic=synthesize(few))
    assert splits["real"].features == splits["augmented"].features == splits["synthetic"].features
    assert licences_of(splits["synthetic"]) == []
    splits.save_to_disk(tmp_path / "saved")
    cache.rename(tmp_path / "gone")
    assert load_from_disk(tmp_path / "saved")["synthetic"][0]["audio"]["bytes"][:4] == b"fLaC"


def test_dropped_recordings_are_counted_and_replaced(unbalanced, monkeypatch, caplog):
    calls = []

    def fail_at_first(self, request, rng):
        calls.append(request)
        if len(calls) <= 3:
            raise UnusableOutputError("babbling")
        return request.source

    monkeypatch.setattr(SourceFilter, "speak", fail_at_first)
    for _ in range(2):
        caplog.clear()
        assert len(synthesize(unbalanced)) == 12
        assert "Dropped 3 synthetic recordings: 3 healthy (babbling)" in caplog.text
    assert len(calls) == 15


def test_a_class_of_one_speaker_is_reported(few, caplog):
    assert set(synthesize(few.select(range(6)), share=1)["status"]) == {"healthy"}
    assert "no other speaker in its class" in caplog.text
    assert "fell short by 1 pathological sentences" in caplog.text


def test_unknown_types_are_recognised(few, with_columns):
    untyped = with_columns(few, recording_type=[None] * len(few))
    assert synthesize(untyped, share=1)["recording_type"][:] == few["recording_type"][:]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"synthesizer": "parrot"}, "source-filter, xtts"),
        ({"target": "grade"}, "no column 'grade'"),
        ({"target": "site"}, "at least 2 classes"),
        ({"share": 50}, "share"),
        ({"folds": {"nobody": 0}}, "named in `folds`"),
    ],
)
def test_bad_arguments_are_explained(few, options, message):
    with pytest.raises(ValueError, match=message):
        synthesize(few, **options)

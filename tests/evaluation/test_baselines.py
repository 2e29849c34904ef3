import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from voice_disorder.evaluation.metrics.baselines import baseline_draws
from voice_disorder.evaluation.metrics.bootstrap import speaker_weights
from voice_disorder.model.task import Task

DETECTION = Task.of("status")


def aucs(sessions, task=DETECTION, **options):
    draws = baseline_draws(sessions, task, speaker_weights(sessions["speaker"], 0), 0, **options)
    return {name: values["auc"][0] for name, values in draws.items()}


def test_a_confound_is_found_where_there_is_one_and_nowhere_else(made_up_scores):
    sessions = made_up_scores(600)
    ill = sessions["label"] == "pathological"
    sessions["age"] += 20 * ill
    sessions["vowel_level_dbfs"] = np.random.default_rng(1).normal(-20, 3, 600) - 4 * ill
    sessions["vowel_duration_s"] = np.random.default_rng(2).normal(2, 0.3, 600)
    found = aucs(sessions)
    assert found["age"] == pytest.approx(roc_auc_score(ill, sessions["age"]), abs=0.02)
    assert found["level"] == pytest.approx(
        roc_auc_score(ill, -sessions["vowel_level_dbfs"]), abs=0.02
    )
    assert max(found["sex"], found["duration"], found["recordings_present"]) < 0.56
    assert not {"date", "site", "corpus", "noise_floor"} & set(found)


def test_controls_recorded_before_and_after_the_patients_are_found(made_up_scores):
    sessions = made_up_scores(400)
    rng = np.random.default_rng(0)
    days = np.where(sessions["label"] == "healthy", rng.choice([0, 800], 400), 400)
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(days + rng.integers(300, size=400), "D")
    assert aucs(sessions.assign(date=dates.strftime("%Y-%m-%d")))["date"] > 0.95


def test_a_test_split_keeps_a_confound_that_its_training_split_lacks(made_up_scores):
    tested = made_up_scores(100, corpus="elsewhere")
    tested["age"] += 70 * (tested["label"] == "pathological")
    training = made_up_scores(200, seed=1)
    training["age"] -= 10 * (training["label"] == "pathological")
    assert aucs(tested, training=training)["age"] > 0.99


def test_each_metric_is_that_of_the_stronger_fit(made_up_scores):
    """The training split ranks the ages rightly, but its threshold is above them all."""
    task = Task.of("group", ["HC", "PD"])
    tested, training = (made_up_scores(n, task.labels, seed=n, corpus=str(n)) for n in (20, 200))
    tested["age"] = tested["age"] / 10 + 2 * (tested["label"] == "PD")
    training["age"] += 70 * (training["label"] == "PD")
    weights = speaker_weights(tested["speaker"], 0)
    alone, both = (
        baseline_draws(tested, task, weights, 0, ["age"], given)["age"]
        for given in (None, training)
    )
    assert both["macro_f1"][0] == alone["macro_f1"][0] > 0.5
    assert both["auc"][0] >= max(alone["auc"][0], roc_auc_score(tested["label"], tested["age"]))


def test_metadata_that_says_nothing_has_the_macro_f1_of_chance(made_up_scores):
    task = Task.of("diagnosis", ["palsy", "polyp", "oedema"])
    sessions = made_up_scores(60, task.labels)
    draws = baseline_draws(sessions, task, speaker_weights(sessions["speaker"], 0), 0)
    assert draws["recordings_present"]["macro_f1"][0] == pytest.approx(1 / 3)


def test_a_baseline_cannot_learn_who_the_speakers_are(made_up_scores):
    sessions = made_up_scores(400, visits=10)
    assert aucs(sessions.assign(site=sessions["speaker"]))["site"] == 0.5


def test_a_missing_sentence_identifies_a_class(made_up_scores):
    task = Task.of("diagnosis", ["palsy", "polyp", "oedema"])
    sessions = made_up_scores(150, task.labels)
    sessions["has_sentence"] = sessions["label"] != "palsy"
    # Palsy is told from the rest; the others beat palsy and tie with each other.
    assert aucs(sessions, task)["recordings_present"] == pytest.approx((1 + 0.75 + 0.75) / 3)


def test_speakers_who_share_a_recording_share_a_fold(made_up_scores):
    sessions = made_up_scores(400, visits=10)
    people = sessions["speaker"]
    sessions = sessions.assign(site=people, speaker=sessions["session"])
    assert aucs(sessions)["site"] == 1
    assert aucs(sessions.assign(speaker_group=people))["site"] == 0.5

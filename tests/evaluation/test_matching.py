import numpy as np
import pandas as pd
import pytest

from voice_disorder.evaluation.matching import matched_auc_draws
from voice_disorder.evaluation.metrics.bootstrap import speaker_weights
from voice_disorder.evaluation.outcomes import Task, gated_outcomes

TASK = Task("status", ["healthy", "pathological"])


def test_matched_auc_counts_the_pairs_of_one_corpus_and_sex_within_five_years(made_up_scores):
    scored = pd.concat([made_up_scores(1200), made_up_scores(60, corpus="other", seed=1)])
    scored = scored.round(2).reset_index(drop=True)
    scored.loc[:20, "age"] = np.nan
    scored.loc[30:50, "sex"] = None
    weights = speaker_weights(scored["speaker"], 0)
    draws = matched_auc_draws(scored, gated_outcomes(scored, TASK), weights)

    for resample in (0, 7):
        known = scored.assign(weight=weights[:, resample]).dropna(subset=["age", "sex"])
        known = known[["corpus", "sex", "age", "label", "weight", "score_pathological"]]
        pairs = known.query("label == 'pathological'").merge(
            known.query("label == 'healthy'"), on=["corpus", "sex"]
        )
        pairs = pairs.query("abs(age_x - age_y) <= 5")
        wins = (np.sign(pairs["score_pathological_x"] - pairs["score_pathological_y"]) + 1) / 2
        expected = np.average(wins, weights=pairs["weight_x"] * pairs["weight_y"])
        assert draws[resample] == pytest.approx(expected)


def test_without_ages_there_is_no_matched_auc(made_up_scores):
    scored = made_up_scores().drop(columns="age")
    weights = speaker_weights(scored["speaker"], 0)
    assert np.isnan(matched_auc_draws(scored, gated_outcomes(scored, TASK), weights)).all()

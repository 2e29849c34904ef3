"""Which sessions the figures are computed on."""

import numpy as np
import pandas as pd

from voice_disorder.evaluation.outcomes import DETECTION_TARGET

MIN_PAIRED_SHARE = 0.4
MIN_SPEAKERS = 5  # fewer say nothing about a group, and could single a person out


def is_paired(sessions: pd.DataFrame) -> np.ndarray:
    return sessions["has_sentence"].to_numpy(bool) & sessions["has_vowel"].to_numpy(bool)


def paired_corpora(sessions: pd.DataFrame) -> list[str]:
    """The corpora in which a session normally has both a sentence and a vowel."""
    names = []
    for name, corpus in sessions.groupby("corpus", sort=False):
        paired = corpus[is_paired(corpus)]
        speakers = paired.groupby("label")["speaker"].nunique()
        enough = speakers.reindex(corpus["label"].unique(), fill_value=0).min() >= MIN_SPEAKERS
        if len(paired) == len(corpus) or (enough and len(paired) >= MIN_PAIRED_SHARE * len(corpus)):
            names.append(str(name))
    return names


def in_scope(sessions: pd.DataFrame, target: str = DETECTION_TARGET) -> np.ndarray:
    """Detection drops a paired corpus's other sessions, where absence can leak the label."""
    if target != DETECTION_TARGET:
        return np.ones(len(sessions), bool)
    return is_paired(sessions) | ~sessions["corpus"].isin(paired_corpora(sessions)).to_numpy()


def sites_with_several_classes(sessions: pd.DataFrame, sites: pd.Series) -> list[str]:
    """The sites that can be judged on their own, unless they are their whole corpus."""
    names = []
    for name, site in sessions.groupby(sites):
        whole_corpus = len(site) == (sessions["corpus"] == site["corpus"].iloc[0]).sum()
        classes = (site.groupby("label")["speaker"].nunique() >= MIN_SPEAKERS).sum()
        if classes > 1 and not whole_corpus:
            names.append(str(name))
    return names

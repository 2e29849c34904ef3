"""Whether the same voice gets the same label through another phone, room or codec."""

from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from datasets import Dataset

from voice_disorder.audio.loading import load_recording
from voice_disorder.audio.sessions import Session
from voice_disorder.enrich.channel import PERTURBATIONS
from voice_disorder.enrich.seeding import generator
from voice_disorder.evaluation.answers import stream_answers
from voice_disorder.evaluation.metrics.bootstrap import share_draws, speaker_weights


def measure_robustness(
    corpus: Dataset,
    scored: pd.DataFrame,
    device: Any = None,
    seed: int = 0,
    names: Sequence[str] = tuple(PERTURBATIONS),
) -> dict[str, Any]:
    """`scored` has each session's `model` and the label that it `predicted`."""
    answers = stream_answers(
        corpus,
        scored,
        device,
        "Scoring changed recordings",
        lambda session: perturbed(session, seed, names),
        len(names),
    )
    labels: dict[str, dict[str, str | None]] = {name: {} for name in names}
    for name, answer in zip(cycle(names), answers):
        labels[name][answer["session"]] = answer.get("label")
    weights = speaker_weights(scored["speaker"], seed)
    return {
        name: label_changes(scored, scored["session"].map(after), weights)
        for name, after in labels.items()
    }


def perturbed(
    session: Session, seed: int, names: Sequence[str] = tuple(PERTURBATIONS)
) -> Iterator[Session]:
    """The session under each perturbation, with noise that depends on no other session."""
    waveforms = [(load_recording(source), kind) for source, kind in session.recordings]
    for name in names:
        perturb, rng = PERTURBATIONS[name], generator(seed, name, session.name)
        changed = [(perturb(w.samples, w.sampling_rate, rng), kind) for w, kind in waveforms]
        yield Session(changed, session.name)


def label_changes(scored: pd.DataFrame, after: pd.Series, weights: np.ndarray) -> dict[str, Any]:
    """`after` is each session's new label, missing where it was refused."""
    refused = after.isna().to_numpy()
    changed = refused | (after.to_numpy(object) != scored["predicted"].to_numpy(object))

    def among(rows: np.ndarray) -> dict[str, Any]:
        draws = share_draws(changed[rows], weights[rows])
        low, high = np.nanpercentile(draws[1:], [2.5, 97.5])
        # Resampling sessions that all agree would claim certainty; the binomial bound does not.
        bound = 0.025 ** (1 / scored["speaker"][rows].nunique())
        return {
            "sessions": int(rows.sum()),
            "refused": int(refused[rows].sum()),
            "label_changes": float(draws[0]),
            "low": float(bound if changed[rows].all() else low),
            "high": float(high if changed[rows].any() else 1 - bound),
        }

    corpora = scored["corpus"].to_numpy(object)
    by_corpus = {name: among(corpora == name) for name in dict.fromkeys(corpora)}
    return among(np.ones(len(scored), bool)) | {"by_corpus": by_corpus}

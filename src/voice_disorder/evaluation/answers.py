"""Scoring sessions with the models planned for them, one model in memory at a time."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pandas as pd
from datasets import Dataset
from tqdm.auto import tqdm

from voice_disorder.audio.sessions import DatasetSessions, Session
from voice_disorder.evaluation.recordings import real_rows
from voice_disorder.screening.loading import load_pipeline

Answer = dict[str, Any]


def stream_answers(
    corpus: Dataset,
    sessions: pd.DataFrame,
    device: Any,
    description: str,
    versions: Callable[[Session], Iterable[Session]] = lambda session: [session],
    versions_each: int = 1,
) -> Iterator[Answer]:
    """`sessions` has a `model` column. The versions of a session are answered one after another."""
    total = len(sessions) * versions_each
    with tqdm(
        desc=description, total=total, unit="session", delay=2, leave=False, mininterval=1
    ) as progress:
        for model, members in sessions.groupby("model"):
            pipeline = load_pipeline(str(model), device)
            originals = DatasetSessions(real_rows(corpus, members))
            inputs = (version for session in originals for version in versions(session))
            for answer in pipeline.stream(inputs, on_error="record"):
                progress.update()
                yield answer
            del pipeline


def as_row(answer: Answer) -> dict[str, Any]:
    row = {
        "session": answer["session"],
        "predicted": answer["label"],
        "uncertain": answer["uncertain"],
    }
    row |= {f"score_{label}": score for label, score in answer["scores"].items()}
    for expert, scores in answer["experts"].items():
        row |= {f"{expert}_score_{label}": score for label, score in scores.items()}
    return row

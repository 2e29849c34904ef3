"""An answer as a row of a table: the same cells in `predict`, `evaluate` and `train`."""

from collections.abc import Mapping
from typing import Any

from voice_disorder.audio.sessions import RECORDING_TYPES
from voice_disorder.model.task import PATHOLOGICAL, Detection, Task

BOUNDS = {"value": "", "low": "_low", "high": "_high"}


def answer_row(
    answer: Mapping[str, Any], target: str, label_column: str = "predicted"
) -> dict[str, object]:
    """Flatten what the model said about a session.

    Args:
        answer: The pipeline's answer for a session that was scored.
        target: The model's target. A numeric one is written as `prediction`.
        label_column: The name under which the label is written, if there is one.

    Example:
        >>> answer_row(screen("a.wav"), "status")["score_pathological"]
    """
    row: dict[str, object] = {"session": answer["session"]} if "session" in answer else {}
    if answer["label"] is not None:
        row[label_column] = answer["label"]
    row["uncertain"] = answer["uncertain"]
    row |= {f"score_{label}": score for label, score in answer["scores"].items()}
    for kind, scores in answer["experts"].items():
        row |= {f"{kind}_score_{label}": score for label, score in scores.items()}
    for name, rating in answer.get("ratings", {}).items():
        column = rating_column(name, target if answer["label"] is None else None)
        row |= {column + ending: rating[bound] for bound, ending in BOUNDS.items()}
    return row


def has_disorder_score(task: Task) -> bool:
    """Two classes under other names, such as `HC` and `PD`, are spoken of by those names."""
    return isinstance(task, Detection) and PATHOLOGICAL in task.labels


def rating_column(name: str, number: str | None) -> str:
    """`number` is the task's."""
    return "prediction" if name == number else f"rating_{name}"


def measure_cells(measures: Mapping[str, Any]) -> dict[str, float | None]:
    """The numbers in `answer["measures"]`, by their columns' names. None is undefined."""
    groups = {kind: measures.get(kind, {}) for kind in RECORDING_TYPES}
    return {"avqi": measures["avqi"]} | {
        f"{prefix}_{key}": value
        for prefix, values in (groups | {"avqi": measures["avqi_parts"]}).items()
        for key, value in values.items()
    }

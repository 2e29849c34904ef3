"""Finished runs side by side, each measured on the sessions that all of them scored."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from voice_disorder.corpora.text import folded
from voice_disorder.evaluation.metrics import scope
from voice_disorder.evaluation.metrics.baselines import baseline_draws
from voice_disorder.evaluation.metrics.bootstrap import Draws, estimate, speaker_weights
from voice_disorder.evaluation.results import TRAINING_FILE, over_folds, task_draws, task_estimates
from voice_disorder.model.task import Task
from voice_disorder.storage import as_spreadsheet_text

BASELINES = ("age", "age_and_sex", "recordings_present")
SEED = 0

Folder = str | os.PathLike[str]


@dataclass(frozen=True)
class Run:
    name: str
    task: Task
    held_out: bool
    scored: pd.DataFrame  # predictions.csv, by session, with the truth in `label`
    training: pd.DataFrame | None  # likewise the training split, if `scored` is a test split

    @property
    def question(self) -> tuple[str, tuple[str, ...]]:
        """A target names its column in any case."""
        return folded(self.task.target), self.task.labels

    @property
    def truths(self) -> set[tuple[str, object]]:
        return set(self.scored["label"].items())


def compare_runs(
    runs: Sequence[Folder] | Mapping[str, Folder], against: Mapping[str, str] | None = None
) -> pd.DataFrame:
    """A row of figures for each folder that `train` or `evaluate` wrote, as in table.csv.

    Runs of one target are measured on the sessions that all of them scored, so a row's change is
    the difference between its figure and another row's.

    Args:
        runs: The folders, or by name the folders.
        against: By name, the run to give its change from. By default, the first of its target.

    Example:
        >>> compare_runs({"Frozen": "runs/frozen", "LoRA": "runs/lora"})[["run", "auc", "change"]]
    """
    folders = runs if isinstance(runs, Mapping) else name_folders(runs)
    if not folders:
        raise ValueError("There is no run to compare.")
    if unknown := {*(against or {}), *(against or {}).values()} - set(folders):
        raise ValueError(f"There is no run {min(unknown)!r}. The runs: {'; '.join(folders)}")
    rows: dict[str, dict[str, Any]] = {}
    for group in _comparable([_read_run(name, folder) for name, folder in folders.items()]):
        first = {run.name: group[0].name for run in group[1:]}
        rows |= _rows(group, first if against is None else against)
    return pd.DataFrame([rows[name] for name in folders])


def name_folders(folders: Sequence[Folder]) -> dict[str, Folder]:
    """Each under as few of its path's last parts as tell it from the others."""
    paths = [Path(os.path.abspath(Path(folder).expanduser())) for folder in folders]
    for depth in range(1, max((len(path.parts) for path in paths), default=1) + 1):
        names = [Path(*path.parts[-depth:]).as_posix() for path in paths]
        if len(set(names)) == len(names):
            return dict(zip(names, folders, strict=True))
    raise ValueError("A run is named twice.")


def _read_run(name: str, folder: Folder) -> Run:
    path = Path(folder).expanduser()
    if not all((path / file).is_file() for file in ("metrics.json", "predictions.csv")):
        raise FileNotFoundError(
            f"{folder} holds no finished run: compare needs the metrics.json and predictions.csv "
            "of train or evaluate. A table of recipes needs --data."
        )
    try:
        metrics = json.loads((path / "metrics.json").read_text(encoding="utf-8"))
        task = Task.of(metrics["target"], metrics["labels"])
        scored, split = _read_sessions(path / "predictions.csv", task), path / TRAINING_FILE
        training = _read_sessions(split, task) if split.is_file() else None
        return Run(name, task, metrics["held_out"], scored, training)
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(
            f"The results in {folder} are not as train or evaluate wrote them: {error!r}."
        ) from error


def _read_sessions(file: Path, task: Task) -> pd.DataFrame:
    target = str(as_spreadsheet_text(task.target))
    as_text = dict.fromkeys(("session", "speaker", "corpus", target, "predicted"), str)
    table = pd.read_csv(file, converters=as_text)
    table = table.set_index("session", drop=False).rename_axis(None)
    if not task.labels:
        return table.assign(label=table[target].astype(float))
    labels = {as_spreadsheet_text(label): label for label in task.labels}
    table["label"] = table[target]
    for name in table.columns.intersection(["label", "predicted"]):
        table[name] = [labels[cell] for cell in table[name]]
    return table


def _comparable(runs: list[Run]) -> list[list[Run]]:
    """Groups of runs that have one task, and sessions in common."""
    groups: list[list[Run]] = []
    for run in runs:
        alike = (g for g in groups if g[0].question == run.question and _shared_sessions([*g, run]))
        if group := next(alike, None):
            group.append(run)
        else:
            groups.append([run])
    return groups


def _shared_sessions(runs: list[Run]) -> list[str]:
    return sorted(session for session, _ in set.intersection(*(run.truths for run in runs)))


def _rows(group: list[Run], against: Mapping[str, str]) -> dict[str, dict[str, Any]]:
    task, shared = group[0].task, group[0].scored.loc[_shared_sessions(group)]
    sessions = shared[scope.is_counted(shared, task)]
    weights, metric = speaker_weights(sessions["speaker"], SEED), task.main_metric
    draws: dict[str, Draws] = {}
    rows: dict[str, dict[str, Any]] = {}
    for run in group:
        scored = run.scored.loc[sessions.index]
        draws[run.name] = task_draws(scored, task, weights, matched=False)
        row = {"run": run.name, "target": task.target, "held_out": run.held_out}
        row |= scope.size_of(scored) | {"main_metric": metric}
        spreads = over_folds(scored, task)
        for name, figure in task_estimates(draws[run.name], scored, task).items():
            row |= _columns(name, figure)
            if spread := spreads.get(name):
                row |= {f"{name}_fold_mean": spread["mean"], f"{name}_fold_std": spread["std"]}
        # Each run's own, since runs differ in their recording types and training speakers.
        baselines = baseline_draws(scored, task, weights, SEED, BASELINES, run.training)
        row |= {f"baseline_{name}": each[metric][0] for name, each in baselines.items()}
        rows[run.name] = row | ({"positive_class": task.labels[1]} if task.has_threshold else {})
    for name, row in rows.items():
        row["against"] = other = against.get(name)
        if other in draws:
            row |= _columns("change", estimate(draws[name][metric] - draws[other][metric]))
    return rows


def _columns(name: str, figure: Mapping[str, Any] | None) -> dict[str, float]:
    if figure is None:
        return {}
    return {name: figure["value"], f"{name}_low": figure["low"], f"{name}_high": figure["high"]}

"""A table of recipes: its rows, and their results side by side."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from datasets import Dataset

from voice_disorder.evaluation import paired_difference
from voice_disorder.model.task import Task
from voice_disorder.training.folder import RunFolder
from voice_disorder.training.processes import processes
from voice_disorder.training.recipe import (
    Recipe,
    find_recipe,
    load_recipe,
    parse_yaml,
    trainer_keys,
)
from voice_disorder.training.run import run_recipe

logger = logging.getLogger(__name__)

# A table is about figures, and a fine-tuned model per fold and row would fill a disk.
NO_MODELS = {"keep_fold_models": False, "final_model": False, "leave_one_corpus_out": False}


@dataclass(frozen=True)
class Row:
    name: str
    recipe: Recipe
    against: str | None  # the row that it is compared with

    @property
    def folder_name(self) -> str:
        words = self.name.lower().replace("*", " star").replace("++", " plus")
        return "-".join(re.findall(r"\w+", words))


def load_table(
    source: str,
    overrides: Mapping[str, Any] | None = None,
    corpus: str | None = None,
    only: Sequence[str] | None = None,
) -> list[Row]:
    """Every row, checked before any is run. `corpus` fills in the table's `{corpus}`."""
    path = find_recipe(source, Path())
    table = parse_yaml(path.read_bytes(), f"The table {path}")
    if not isinstance(table, dict) or not isinstance(table.get("rows"), dict):
        raise ValueError(f"{source} is not a table of recipes: it has no rows. Use train for it.")
    if unknown := set(table) - {"rows", "corpus"}:
        raise ValueError(f"The table {source} has the unknown key {min(unknown)!r}.")
    if corpus and "corpus" not in table:
        raise ValueError(f"The table {source} does not depend on the corpus: leave out --corpus.")
    rows: list[Row] = []
    for name, given in table["rows"].items():
        if not isinstance(given, dict):
            raise ValueError(f"The row {name!r} must be a recipe, such as {{extends: a.yaml}}.")
        settings: dict[str, Any] = NO_MODELS | given
        against = settings.pop("against", None)
        if against and against not in [row.name for row in rows]:
            raise ValueError(f"The row {name!r} is set against {against!r}, which is not above it.")
        parents = settings.get("extends") or []
        settings["extends"] = [
            str(parent).replace("{corpus}", corpus or table.get("corpus", ""))
            for parent in (parents if isinstance(parents, list) else [parents])
        ]
        own = load_recipe(settings, folder=path.parent)
        # Accepting a licence for the table must not switch synthesis on for its baselines.
        off = tuple(
            f"{part}."
            for part in ("augmentation", "synthesis", "hoarse_pairs")
            if not getattr(own, part)
        )
        changes = {
            key: value for key, value in (overrides or {}).items() if not key.startswith(off)
        }
        if changes.get("mode", own.mode) == "frozen":  # the Trainer's keys are for the other rows
            changes = {k: v for k, v in changes.items() if k not in trainer_keys(changes)}
        rows.append(Row(str(name), load_recipe(settings, changes, path.parent), against))
    if len({row.folder_name for row in rows} - {""}) < len(rows):
        raise ValueError(f"The rows of {source} need names that differ in letters or digits.")
    if unknown := set(only or []) - {row.name for row in rows}:
        raise ValueError(f"There is no row {min(unknown)!r}. The rows: {'; '.join(table['rows'])}")
    return [row for row in rows if not only or row.name in only]


COLUMNS = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "auc": "AUC",
    "macro_f1": "Macro F1",
    "pearson": "r",
    "rmse": "RMSE",
}
LEGEND = (
    "Mean ± standard deviation over folds. *Presence* is the AUC of a baseline that knows only "
    "which recordings exist. A change is in AUC for detection, macro F1 for classes and r for a "
    "number, pooled over folds, on the sessions that both rows scored, with its 95% interval from "
    "a paired bootstrap over speakers."
)


def compare(corpus: Dataset, rows: list[Row], output: Path, overwrite: bool = False) -> str:
    """Run each row in its own folder, unless it has been run, and return a Markdown table."""
    output = output.expanduser()
    folders = [
        RunFolder(output / row.folder_name, row.recipe, overwrite, reuse=True) for row in rows
    ]
    results = {}
    for row, folder in zip(rows, folders, strict=True):
        logger.info("Row: %s", row.name)
        results[row.name] = run_recipe(corpus, row.recipe, folder)
    if not processes().is_main_process:
        return ""
    scored = {
        row.name: read_predictions(output / row.folder_name, row.recipe.target) for row in rows
    }
    shown_metrics = [
        m for m in COLUMNS if any(m in r["overall"]["metrics"] for r in results.values())
    ]
    lines = [["Row", "Sessions", *map(COLUMNS.__getitem__, shown_metrics), "Presence", "Change"]]
    lines.append(["---"] * len(lines[0]))
    for row in rows:
        block = results[row.name]["overall"]
        presence = (block["baselines"].get("recordings_present") or {}).get("auc")
        change = "–"
        if row.against in scored:
            labels = results[row.name]["labels"]
            metric = Task.of(row.recipe.target, labels).main_metric
            change = f"{difference(scored[row.against], scored[row.name], metric, labels)} "
            change += f"against {row.against}"
        figures = [_over_folds(block, metric) for metric in shown_metrics]
        shown = f"{presence['value']:.3f}" if presence else "–"
        lines.append([row.name, str(block["sessions"]), *figures, shown, change])
    cells = ([cell.replace("*", r"\*").replace("|", r"\|") for cell in line] for line in lines)
    return "".join(f"| {' | '.join(line)} |\n" for line in cells) + f"\n{LEGEND}\n"


def read_predictions(run: Path, target: str) -> pd.DataFrame:
    """A run's predictions.csv, in the form in which they were scored."""
    as_text = dict.fromkeys(("session", "speaker", "corpus", target, "predicted"), str)
    table = pd.read_csv(run / "predictions.csv", converters=as_text)
    return table.assign(label=table[target].astype(float if "prediction" in table else str))


def difference(before: pd.DataFrame, after: pd.DataFrame, metric: str, labels: list[str]) -> str:
    shared = set(before["session"]) & set(after["session"])
    if not shared:
        return "no shared session"
    a, b = (table[table["session"].isin(shared)] for table in (before, after))
    estimate = paired_difference(a, b, metric, labels)
    return f"{estimate['value']:+.3f} ({estimate['low']:+.3f} to {estimate['high']:+.3f})"


def _over_folds(block: dict[str, Any], metric: str) -> str:
    if spread := block["folds"].get(metric):
        return f"{spread['mean']:.3f} ± {spread['std']:.3f}"
    pooled = block["metrics"].get(metric)
    return f"{pooled['value']:.3f}" if pooled else "–"

"""A table of recipes: reading its rows, and running them."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from datasets import Dataset

from voice_disorder.evaluation.comparison import compare_runs
from voice_disorder.training.folder import RunFolder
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


def run_rows(corpus: Dataset, rows: list[Row], output: Path, overwrite: bool = False) -> None:
    """Run each row in its own folder, unless it has been run."""
    folders = [
        RunFolder(output / row.folder_name, row.recipe, overwrite, reuse=True) for row in rows
    ]
    for row, folder in zip(rows, folders, strict=True):
        logger.info("Row: %s", row.name)
        run_recipe(corpus, row.recipe, folder)


def compare_rows(rows: list[Row], output: Path) -> pd.DataFrame:
    """The figures of rows that have been run."""
    folders = {row.name: output / row.folder_name for row in rows}
    return compare_runs(folders, {row.name: row.against for row in rows if row.against in folders})

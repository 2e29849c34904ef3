"""A run's folder: whose results it holds, and which of them are done."""

import json
import shutil
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from voice_disorder.storage import write_table, write_text
from voice_disorder.training.recipe import Recipe

# The state comes last, so that a kill while clearing leaves a folder that is still known as a run.
CONTENTS = (
    *("model", "folds", "left_out", "folds.csv", "recipe.yaml"),
    *("predictions.csv", "metrics.json", "report.html", "run.json"),
)
OVERWRITE = "Choose another output, or pass --overwrite (overwrite=True) to replace it."


class RunFolder:
    def __init__(self, path: Path, recipe: Recipe, overwrite: bool, reuse: bool = False) -> None:
        """Refuse at once, and without writing, a folder that this run may not use.

        With `reuse`, a finished run of the same recipe and data counts as one to resume.
        """
        self.path, self.overwrite = path, overwrite
        self.recipe = yaml.safe_dump(
            recipe.model_dump(mode="json"), sort_keys=False, allow_unicode=True
        )
        if path.is_file():
            raise NotADirectoryError(f"The output {path} is a file, not a folder.")
        if recipe.start_from and Path(recipe.start_from).expanduser().resolve().is_relative_to(
            path.resolve()
        ):
            raise ValueError(f"The model to start from lies in {path}. Choose another output.")
        self.state = self._read_state()
        if "fingerprint" not in self.state:
            if taken := [name for name in CONTENTS if (path / name).exists()]:
                raise FileExistsError(
                    f"{path} is not a run's folder, and a run would replace its {taken[0]}. "
                    "Choose another output."
                )
        elif self.state["finished"] and not (overwrite or reuse):
            raise FileExistsError(f"{path} holds a finished run. {OVERWRITE}")
        elif self.state["recipe"] != self.recipe and not overwrite:
            raise FileExistsError(f"{path} holds a run of another recipe. {OVERWRITE}")

    def check(self, fingerprint: str) -> None:
        if not self.overwrite and self.state.get("fingerprint", fingerprint) != fingerprint:
            raise FileExistsError(
                f"{self.path} holds a run on other recordings, labels or weights. {OVERWRITE}"
            )

    def begin(self, fingerprint: str, sessions: pd.DataFrame, processes: int) -> None:
        if self._read_state() != self.state:
            raise FileExistsError(f"Another run has begun in {self.path}. Choose another output.")
        same = {"fingerprint": fingerprint, "recipe": self.recipe, "finished": False}
        if self.overwrite and not same.items() <= self.state.items():
            # Until all is cleared, no run can take what is left for its own.
            self._write_state(fingerprint="", recipe="", finished=False)
            for entry in (self.path / name for name in CONTENTS[:-1]):
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink(missing_ok=True)
        self._write_state(**same, processes=processes)
        write_text(self.path / "recipe.yaml", self.recipe)
        write_table(self.path / "folds.csv", sessions[["session", "speaker", "fold"]])

    def scores(self, part: str) -> pd.DataFrame | None:
        file = self.path / part / "scores.json"
        return pd.DataFrame(json.loads(file.read_text(encoding="utf-8"))) if file.exists() else None

    def write_scores(self, part: str, scores: pd.DataFrame) -> None:
        """This marks the part as done, so it is written after the part's model."""
        columns = scores.astype(object).where(scores.notna(), None).to_dict("list")
        write_text(self.path / part / "scores.json", json.dumps(columns))

    def finish(self) -> None:
        self._write_state(finished=True)

    def _read_state(self) -> dict[str, Any]:
        file = self.path / "run.json"
        return json.loads(file.read_text(encoding="utf-8")) if file.is_file() else {}

    def _write_state(self, **changes: object) -> None:
        self.state |= changes
        write_text(self.path / "run.json", json.dumps(self.state, indent=1) + "\n")

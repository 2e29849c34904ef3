"""A run's folder: whose results it holds, and which of them are done."""

import json
import shutil
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from voice_disorder.evaluation.results import TRAINING_FILE
from voice_disorder.storage import check_writable, replace_folder, write_table, write_text
from voice_disorder.training.recipe import Recipe

UNFINISHED, STATE, FOLDS = "unfinished", "run.json", "folds.csv"
# In the order in which they are moved into place. Without folds.csv, `evaluate` trusts no fold.
CONTENTS = (
    *("model", "config.json", "folds", "left_out", "final", "recipe.yaml", "predictions.csv"),
    *("signatures.csv", TRAINING_FILE, "metrics.json", "report.html", FOLDS, STATE),
)
NEEDED_BYTES = 20_000_000
OVERWRITE = "Choose another output, or pass --overwrite (overwrite=True) to replace it."


class RunFolder:
    """A run is built in `unfinished/`, so that an earlier one stays until the new one is whole."""

    def __init__(self, path: Path, recipe: Recipe, overwrite: bool, reuse: bool = False) -> None:
        """Refuse at once, and without writing, a folder that this run may not use.

        With `reuse`, a finished run of the same recipe and data stands for this one.
        """
        self.path, self.work, self.overwrite = path, path / UNFINISHED, overwrite
        self.recipe = yaml.safe_dump(
            recipe.model_dump(mode="json"), sort_keys=False, allow_unicode=True
        )
        check_writable(path, NEEDED_BYTES)
        start = recipe.start_from and Path(recipe.start_from).expanduser().resolve()
        if start and start.exists() and start.is_relative_to(path.resolve()):
            raise ValueError(f"The model to start from lies in {path}. Choose another output.")
        self.finished, self.begun = self._states()
        foreign = [] if self.finished or self.begun else [*CONTENTS, UNFINISHED]
        if taken := [name for name in foreign if (path / name).exists()]:
            raise FileExistsError(
                f"{path} is not a run's folder, and a run would replace its {taken[0]}. "
                "Choose another output."
            )
        if self.finished and not (overwrite or reuse):
            raise FileExistsError(f"{path} holds a finished run. {OVERWRITE}")
        self._refuse_other("recipe", self.recipe, "of another recipe")

    def earlier_metrics(self, fingerprint: str) -> dict[str, Any] | None:
        """Those of a finished run that stands for this one. A run on other data is refused."""
        self._refuse_other("fingerprint", fingerprint, "on other recordings, labels or weights")
        return _read(self.path / "metrics.json") if self.finished and not self.overwrite else None

    def begin(self, fingerprint: str, sessions: pd.DataFrame, processes: int) -> None:
        if self._states() != (self.finished, self.begun):
            raise FileExistsError(f"Another run has begun in {self.path}. Choose another output.")
        same = {"fingerprint": fingerprint, "recipe": self.recipe}
        if self.begun and not same.items() <= self.begun.items():
            # Until all is cleared, no run can take what is left for its own.
            write_text(self.work / STATE, json.dumps(dict.fromkeys(same, "")))
            for name in CONTENTS[:-1]:
                _remove(self.work / name)
        write_text(self.work / STATE, json.dumps(same | {"processes": processes}, indent=1) + "\n")
        write_text(self.work / "recipe.yaml", self.recipe)
        write_table(self.work / FOLDS, sessions[["session", "speaker", "fold"]])

    def scores(self, part: str) -> pd.DataFrame | None:
        columns = _read(self.work / part / "scores.json")
        return pd.DataFrame(columns) if columns else None

    def write_scores(self, part: str, scores: pd.DataFrame) -> None:
        """This marks the part as done, so it is written after the part's model."""
        columns = scores.astype(object).where(scores.notna(), None).to_dict("list")
        write_text(self.work / part / "scores.json", json.dumps(columns))
        self._drop_checkpoints(part)

    def losses(self) -> pd.DataFrame | None:
        """What the `Trainer` logged for each expert of each model; None if none was fine-tuned."""
        rows = [
            entry | {"expert": state.parent.name.replace("-", " expert, "), "part": str(state)}
            for pattern in ("folds/*/*", "final/*")
            for state in sorted(self.work.glob(f"{pattern}/trainer_state.json"))
            for entry in _read(state)["log_history"]
            if entry.keys() & {"loss", "eval_loss"}
        ]
        columns = ["expert", "part", "step", "loss", "eval_loss"]
        return pd.DataFrame(rows, columns=columns) if rows else None

    def finish(self) -> None:
        self._drop_checkpoints("final")
        (self.path / FOLDS).unlink(missing_ok=True)
        for name in CONTENTS:
            new, old = self.work / name, self.path / name
            if new.is_dir():
                replace_folder(new, old)
            elif new.exists():
                new.replace(old)
            else:
                _remove(old)
        shutil.rmtree(self.work)

    def _drop_checkpoints(self, part: str) -> None:
        for checkpoint in (self.work / part).glob("*/checkpoint-*"):
            shutil.rmtree(checkpoint)

    def _states(self) -> tuple[dict[str, Any], dict[str, Any]]:
        finished, begun = (_read(folder / STATE) for folder in (self.path, self.work))
        return finished if "fingerprint" in finished else {}, begun

    def _refuse_other(self, key: str, value: str, other: str) -> None:
        if not self.overwrite and (self.finished or self.begun).get(key, value) != value:
            raise FileExistsError(f"{self.path} holds a run {other}. {OVERWRITE}")


def _read(file: Path) -> dict[str, Any]:
    return json.loads(file.read_text(encoding="utf-8")) if file.is_file() else {}


def _remove(entry: Path) -> None:
    shutil.rmtree(entry) if entry.is_dir() else entry.unlink(missing_ok=True)

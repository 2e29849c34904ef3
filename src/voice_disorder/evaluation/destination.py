"""Where `evaluate` may write. Checked before any work, so that none is wasted."""

import os
from pathlib import Path

from voice_disorder.evaluation.results import OUTPUT_FILES

REFUSALS_FILE = "refused.csv"
RUN_FILES = ("run.json", "folds.csv")


def check_destination(output: Path, overwrite: bool) -> None:
    if any((output / name).exists() for name in RUN_FILES):
        raise FileExistsError(
            f"{output} is a training run, whose results are never replaced by an evaluation. "
            f"Choose another folder, such as {output / 'evaluation'}."
        )
    if (output / "model.safetensors").exists():
        raise FileExistsError(
            f"{output} holds a model, and a model's folder must name no speakers, since it may be "
            "shared. Choose another folder for the results."
        )
    existing = [name for name in (*OUTPUT_FILES, REFUSALS_FILE) if (output / name).exists()]
    if existing and not overwrite:
        raise FileExistsError(
            f"{output} already holds {existing[0]}. Choose another folder, or replace the results "
            "with --overwrite (overwrite=True in Python)."
        )
    nearest = next(path for path in (output, *output.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise NotADirectoryError(f"{nearest} is a file. The results need a folder.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise PermissionError(f"You may not write in {nearest}. Choose another folder.")

"""The table that `predict` writes: its columns, and a file that survives a kill."""

import csv
import io
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from voice_disorder.audio.sessions import RECORDING_TYPES
from voice_disorder.measures.voice import measures_for
from voice_disorder.storage import as_spreadsheet_text


def score_columns(config: Any, facts: list[str], measures: bool) -> list[str]:
    kinds = [kind for kind in RECORDING_TYPES if config.expert_for(kind)]
    return [
        *("session", *facts, "label", "uncertain"),
        *(f"score_{label}" for label in config.labels),
        "expert",
        *(f"{kind}_score_{label}" for kind in kinds for label in config.labels),
        *(f"{kind}_{each.key}" for kind in kinds if measures for each in measures_for(kind)),
        *("files", "warnings", "error_code", "error"),
    ]


def score_row(record: dict[str, Any]) -> dict[str, Any]:
    """The pipeline's answer, with its session's facts and measures, flattened to cells."""
    row = record | {"files": "; ".join(record["files"])}
    if "error" in record:
        return row | {"error_code": record["error"]["code"], "error": record["error"]["message"]}
    row["warnings"] = " ".join(warning["message"] for warning in record["warnings"])
    row |= {f"score_{label}": score for label, score in record["scores"].items()}
    for kind, scores in record["experts"].items():
        row |= {f"{kind}_score_{label}": score for label, score in scores.items()}
    for kind, values in record.get("measures", {}).items():
        for key, value in values.items():
            row[f"{kind}_{key}"] = "undefined" if value is None else round(value, 3)
    return row


def csv_line(cells: Iterable[Any]) -> str:
    line = io.StringIO()
    # With the default terminator the writer quotes a cell that holds either kind of line break.
    csv.writer(line).writerow(map(as_spreadsheet_text, cells))
    return line.getvalue().removesuffix("\r\n") + "\n"


@contextmanager
def line_writer(path: Path | None) -> Iterator[Callable[[str], None]]:
    """Each line reaches the file at once, and whole or not at all. None is standard output."""
    if path is None:
        yield lambda line: print(line, end="", flush=True)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb", buffering=0) as file:

        def write(line: str) -> None:
            start, rest = file.tell(), line.encode("utf-8", "backslashreplace")
            try:
                while rest:
                    rest = rest[file.write(rest) :]
            except OSError as error:
                file.truncate(start)
                raise OSError(
                    f"Cannot write to {path}: {error.strerror}. The rows so far are kept."
                ) from error

        yield write


def check_output(
    output: Path, inputs: Iterable[Any], *, overwrite: bool, input_folders: Iterable[Any] = ()
) -> None:
    """Refuse an existing output unless asked, and one that is part of the input even then."""
    if not output.exists():
        return
    if output.is_dir():
        raise IsADirectoryError(f"{output} is a folder. Name a file to write.")
    paths = map(os.path.expanduser, inputs)
    folders = [Path(folder).expanduser().resolve() for folder in input_folders]
    # A table among the recordings may be the one that describes them.
    is_inside = any(output.resolve().is_relative_to(folder) for folder in folders)
    if any(os.path.exists(path) and output.samefile(path) for path in paths) or (
        is_inside and not _holds_scores(output)
    ):
        raise ValueError(f"{output} is part of the input. Write to another file.")
    if not overwrite:
        raise FileExistsError(f"{output} exists. Choose another name, or pass --overwrite.")


def _holds_scores(path: Path) -> bool:
    with path.open("rb") as file:
        first = file.readline(100_000).rstrip()
    return not first or first.endswith(b",error_code,error") or first.startswith(b'{"session": ')

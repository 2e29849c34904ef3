"""The table that `predict` writes: its columns, and a file that survives a kill."""

import csv
import io
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from voice_disorder.audio.sessions import RECORDING_TYPES
from voice_disorder.measures.catalogue import AVQI, AVQI_PARTS, measures_for
from voice_disorder.model.answer import Rules
from voice_disorder.screening.rows import BOUNDS, answer_row, measure_cells, rating_column
from voice_disorder.screening.wording import held_vowels
from voice_disorder.storage import (
    PRIVATE_FILE,
    DiskError,
    as_spreadsheet_text,
    digest,
    naming_disk_faults,
)

# By the key of an answer's `model`.
MODEL_COLUMNS = {key: f"model_{key}" for key in ("name", "digest", "threshold", "prevalence")}


def score_columns(
    rules: Rules, kinds: Sequence[str], facts: Sequence[str], measures: bool
) -> list[str]:
    """`kinds` are the recording types that the model scores."""
    labels, number = rules.task.labels, rules.task.number
    columns = [
        *("session", *facts, *["label"] * bool(labels), "uncertain"),
        *(f"score_{label}" for label in labels),
        *(rating_column(name, number) + end for name in rules.ratings for end in BOUNDS.values()),
        "expert",
        *(f"{kind}_score_{label}" for kind in kinds for label in labels),
    ]
    if measures:
        measured = [kind for kind in kinds if kind in RECORDING_TYPES]
        columns += [f"{kind}_{each.key}" for kind in measured for each in measures_for(kind)]
        columns += [AVQI.key, *(f"avqi_{each.key}" for each in AVQI_PARTS)]
        columns += ["held_vowels", "not_comparable", "cautions"]
    return [*columns, *MODEL_COLUMNS.values(), "files", "warnings", "error_code", "error"]


def score_row(record: Mapping[str, Any], target: str) -> dict[str, object]:
    """An answer or a refusal, with its session's facts and `files`, flattened to cells."""
    row = {**record, "files": "; ".join(record["files"])}
    if "error" in record:
        return row | {"error_code": record["error"]["code"], "error": record["error"]["message"]}
    row |= answer_row(record, target, label_column="label")
    row |= {MODEL_COLUMNS[key]: value for key, value in record["model"].items()}
    row["warnings"] = " ".join(warning["message"] for warning in record["warnings"])
    if measures := record.get("measures"):
        for column, value in measure_cells(measures).items():
            row[column] = "undefined" if value is None else round(value, 3)
        spoilt = [column for caution in measures["cautions"] for column in caution["measures"]]
        row["not_comparable"] = " ".join(dict.fromkeys(spoilt))
        row["cautions"] = " ".join(caution["message"] for caution in measures["cautions"])
        row["held_vowels"] = held_vowels(measures)
        row[AVQI.key] = row[AVQI.key] if measures["avqi_parts"] else None
    return row


def csv_line(cells: Iterable[object]) -> str:
    line = io.StringIO()
    # With the default terminator the writer quotes a cell that holds either kind of line break.
    csv.writer(line).writerow(map(as_spreadsheet_text, cells))
    return line.getvalue().removesuffix("\r\n") + "\n"


class ResumableFile:
    """Lines that reach the disk one by one, and that a later run can go on from.

    Until the last is written, a journal beside the file lists what each line was made from.

    Args:
        path: The file.
        keys: A digest of everything that decides each line. The first line is the header.
    """

    def __init__(self, path: Path, keys: Sequence[str]) -> None:
        self.path, self.keys = path, keys
        self.journal = path.with_name(f".{path.name}.unfinished")
        self.entries = self._finished_entries()

    @property
    def done(self) -> int:
        """How many lines an interrupted run has left that this one would write alike."""
        return len(self.entries)

    @property
    def refused(self) -> int:
        return sum(entry[3] == "refused" for entry in self.entries)

    def start_over(self) -> None:
        self.entries = []

    def _finished_entries(self) -> list[list[str]]:
        if not (self.journal.is_file() and self.path.is_file()):
            return []
        # What follows the last line break was cut short.
        lines = self.journal.read_text(encoding="ascii", errors="replace").split("\n")[:-1]
        entries = []
        with self.path.open("rb") as file:
            for key, entry in zip(self.keys, map(str.split, lines), strict=False):
                if len(entry) != 4 or entry[0] != key or not entry[1].isdigit():
                    break
                if digest(file.read(int(entry[1]))) != entry[2]:
                    return []  # someone has edited the file, which is theirs now
                entries.append(entry)
        return entries

    @contextmanager
    def writing(self) -> Iterator["ResumableFile"]:
        kept = "".join(" ".join(entry) + "\n" for entry in self.entries)
        size = sum(int(entry[1]) for entry in self.entries)
        with (
            naming_disk_faults(self.path),
            _cut_to(self.journal, len(kept)) as self._journal,
            _cut_to(self.path, size) as self._file,
        ):
            yield self
            os.fsync(self._file.fileno())
        self.journal.unlink()

    def write(self, line: str, refused: bool = False) -> None:
        """The line reaches the file whole or not at all."""
        content, start = line.encode("utf-8", "backslashreplace"), self._file.tell()
        outcome = "refused" if refused else "written"
        entry = [self.keys[self.done], str(len(content)), digest(content), outcome]
        try:
            with naming_disk_faults(self.path):
                _write_all(self._file, content)
                _write_all(self._journal, f"{' '.join(entry)}\n".encode())
        except DiskError as error:
            self._file.truncate(start)
            raise DiskError(
                f"{error} The rows so far are kept, and the same command goes on from them."
            ) from error
        self.entries.append(entry)


def _cut_to(path: Path, size: int) -> BinaryIO:
    path.parent.mkdir(parents=True, exist_ok=True)
    if not size:
        path.unlink(missing_ok=True)  # whoever could read the old file cannot read the new
        path.touch(PRIVATE_FILE)
    os.truncate(path, size)
    return path.open("ab", buffering=0)


def _write_all(file: BinaryIO, content: bytes) -> None:
    while content:
        content = content[file.write(content) :]

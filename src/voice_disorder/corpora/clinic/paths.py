"""Joining rows to recordings where the table names its files."""

import os
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from voice_disorder.corpora.clinic.columns import Entry, Layout, names_audio, says_no_file
from voice_disorder.corpora.clinic.folders import class_folders
from voice_disorder.corpora.clinic.meanings import Meanings
from voice_disorder.corpora.clinic.sheet import Sheet
from voice_disorder.corpora.clinic.visits import (
    DATE_IN_NAME,
    Timing,
    timing_of_path,
    visit_in_header,
    visit_in_name,
)
from voice_disorder.corpora.clinic.vocabulary import STATUSES, is_unknown, key
from voice_disorder.corpora.files import File
from voice_disorder.corpora.records import ELECTROGLOTTOGRAMS, EMPTY_ROWS, Findings
from voice_disorder.corpora.source import Source
from voice_disorder.corpora.text import counted, folded, listed, words

ABSOLUTE = re.compile(r"([A-Za-z]:)?/")
Parts = tuple[str, ...]


# These also name a folder that holds everyone, or a pitch.
VAGUE_CLASSES = {"patient", "patients", "normal"}
REMARKS = "cells that name no file"


@dataclass(frozen=True)
class Owner:
    """What a row says of whose recording it names."""

    speaker: str
    status: str | None
    timing: Timing


class Locator:
    """Paths count from the audio folder or the table, and may come from another computer.

    A file that is not where its cell says is looked for, but never in another's folder.
    """

    def __init__(self, source: Source, table: File, cells: Iterable[tuple[str, str]]) -> None:
        """`cells` are the table's file cells, each with its row's speaker."""
        self.source = source
        given = source.options.audio_folder or source.table
        self.base = source.audio_root if given else table.path.parent
        self.on_disk = self.base.is_dir()
        claims = {(_parts(cell), _id(speaker)) for cell, speaker in cells}
        paths = {parts for parts, _ in claims}
        self.claims_to_name = Counter(parts[-1:] for parts, _ in claims)
        self.uses_of_ending = Counter(parts[at:] for parts in paths for at in range(len(parts)))
        self.ids = {speaker for _, speaker in claims if speaker}
        self.meanings = Meanings(source.options.values)
        self.refused: list[str] = []  # namesakes of missing files

    def has(self, cell: str) -> bool:
        return _parts(cell) in self._by_ending

    def find(self, cell: str, owner: Owner) -> File | None:
        if self.on_disk and os.path.isfile(path := self.expected(cell).path):
            return File.at(path)
        parts = _parts(cell)
        if found := self._by_whole_path.get(parts):
            return self._only(found, cell, owner.speaker)
        ending, found = self._namesakes(cell)
        is_shared = self.uses_of_ending[ending] > 1 and ending != parts
        fitting = [file for file in found if self._fits(file, parts, ending, owner, is_shared)]
        if not fitting:
            self.refused += [file.name for file in found]
            return None
        return self._only(fitting, cell, owner.speaker)

    def _namesakes(self, cell: str) -> tuple[Parts, list[File]]:
        """The files whose path ends as the cell's does, and that ending."""
        parts = _parts(cell)
        # The cell may hold more folders than there are here, or fewer.
        for start in range(1, len(parts)):
            if found := self._by_whole_path.get(parts[start:]):
                return parts[start:], found
        if parts in self._by_ending or not ABSOLUTE.match(_as_posix(cell)):
            return parts, self._by_ending.get(parts, [])
        # Another computer's folders, renamed since. Only a name that is unique will do.
        found = self._by_ending.get(parts[-1:], [])
        is_unique = len(found) == 1 and self.uses_of_ending[parts[-1:]] == 1
        return parts[-1:], found if is_unique else []

    def _fits(self, file: File, cell: Parts, ending: Parts, owner: Owner, is_shared: bool) -> bool:
        """Whether the folders that the cell does not spell agree with its row."""
        folders, own = file.parts[: -len(ending)], _id(owner.speaker)
        if any(_holds(folder, own) for folder in file.parts[:-1]):
            is_own = True
        else:  # in a name that several speakers have, a number is a take
            is_own = _holds(file.path.stem, own) and self.claims_to_name[cell[-1:]] == 1
            if is_shared or (not is_own and any(self._is_anothers(f, own) for f in folders)):
                return False
        status = self._status(folders) or (self._classes.get(file) if folders else None)
        claimed = self._status(cell[:-1]) or (None if is_own else owner.status)
        if status and claimed in STATUSES.values() and status != claimed:
            return False
        timing = timing_of_path((*folders, ""), owner.speaker)
        spelt = timing_of_path((*cell[:-1], ""), owner.speaker)
        return not timing.excludes(owner.timing) and not timing.excludes(spelt)

    def _is_anothers(self, folder: str, own: Parts) -> bool:
        """A folder named for another row's speaker, or like one: P9 is not P2's."""
        runs = _id(folder)
        letters = [[run if run.isalpha() else "" for run in name] for name in (runs, own)]
        is_alike = letters[0] == letters[1] and any(letters[0])
        starts = {runs[:end] for end in range(1, len(runs) + 1)}
        # With ids that are numbers, 03_march is nobody's.
        names = {start for start in starts if start == runs or not start[0].isdecimal()}
        return bool(own) and (is_alike or not self.ids.isdisjoint(names))

    def _status(self, folders: Parts) -> str | None:
        meant = (self.meanings.status(name) for name in folders if key(name) not in VAGUE_CLASSES)
        return next((status for status in meant if status in STATUSES.values()), None)

    @cached_property
    def _classes(self) -> dict[File, str]:
        return class_folders([file for file in self.source.files if file.is_audio], self.meanings)

    def expected(self, cell: str) -> File:
        """Where the file should be, to name it when it is missing."""
        text = _as_posix(cell)
        text = os.path.expanduser(text) if text.startswith("~/") else text
        return File.at(Path(os.path.normpath(self.base / text)))

    def _only(self, found: list[File], cell: str, speaker: str) -> File:
        if len(found) > 1:
            exact = [file for file in found if file.name.endswith(_as_posix(cell))] or found
            found = [file for file in exact if _id(speaker) in map(_id, file.parts)] or exact
        if len(found) > 1:
            raise ValueError(
                f"{cell!r} could be {listed(file.name for file in found)}. "
                "Write its folder and its suffix in the table."
            )
        return found[0]

    @cached_property
    def _spellings(self) -> list[tuple[Parts, File]]:
        """Every recording's path from the base, with and without its suffix."""
        spellings = []
        for file in self.source.files:
            if file.is_audio or file.is_electroglottogram:
                inside = file.path.is_relative_to(self.base)
                parts = _parts(str(file.path.relative_to(self.base)) if inside else file.name)
                stem = posixpath.splitext(parts[-1])[0]
                spellings.append((parts, file))
                if not names_audio(stem):
                    spellings.append(((*parts[:-1], stem), file))
        return spellings

    @cached_property
    def _by_whole_path(self) -> dict[Parts, list[File]]:
        index = defaultdict(list)
        for parts, file in self._spellings:
            index[parts].append(file)
        return index

    @cached_property
    def _by_ending(self) -> dict[Parts, list[File]]:
        index = defaultdict(list)
        for parts, file in self._spellings:
            for start in range(len(parts)):
                index[parts[start:]].append(file)
        return index


def _id(text: str) -> Parts:
    return tuple(run.lstrip("0") or "0" for run in words(text))


def _holds(name: str, speaker: Parts) -> bool:
    """Whether a name holds the id. A bare number must lead it: visit1 is not speaker 1's."""
    runs = _id(name)
    starts = [0] if "".join(speaker).isdecimal() else range(len(runs))
    return bool(speaker) and any(runs[at : at + len(speaker)] == speaker for at in starts)


def _as_posix(cell: str) -> str:
    return cell.strip('"').replace("\\", "/").replace("\0", "")


def _parts(cell: str) -> Parts:
    return tuple(folded(part) for part in _as_posix(cell).split("/") if part not in ("", ".", ".."))


def listed_entries(source: Source, sheet: Sheet, layout: Layout, findings: Findings) -> list[Entry]:
    texts = [text for column in layout.files for text in sheet.column(column)]
    speakers = [layout.cell(cells, "speaker") for _, cells in sheet.rows]
    locator = Locator(source, sheet.file, zip(texts, speakers * len(layout.files), strict=True))
    has_suffixes, meanings = any(map(names_audio, texts)), Meanings(source.options.values)
    header_visits = {column: visit_in_header(sheet.headers[column]) for column in layout.files}
    label = "status" if "status" in layout.standard else "diagnosis"
    statuses = {
        text: meanings.status(text) if label == "status" else meanings.diagnosis(text)[0]
        for text in {layout.cell(cells, label) for _, cells in sheet.rows}
    }
    timing_of = cache(Timing.of_cells)
    entries, missing = [], []
    for (line, cells), speaker in zip(sheet.rows, speakers, strict=True):
        named, status = False, statuses[layout.cell(cells, label)]
        for column, recording_type in layout.files.items():
            timing = timing_of(
                header_visits[column] or layout.cell(cells, "visit"), layout.cell(cells, "date")
            )
            for text in _file_names(cells[column]):
                file = locator.find(text, Owner(speaker, status, timing))
                if not file and _is_remark(text, cells, layout, has_suffixes):
                    if sum(map(bool, cells)) > 1:
                        findings.left_out[REMARKS].append(f"{text!r} (row {line})")
                    continue
                named = True
                if file is None:
                    file = locator.expected(text)
                    missing.append(text)
                if file.is_electroglottogram:
                    findings.left_out[ELECTROGLOTTOGRAMS].append(file.path.name)
                    continue
                visit = header_visits[column] or _visit_beyond_row(text, cells, layout)
                entries.append(Entry(line, cells, file, text, recording_type, visit))
        if not named:
            findings.left_out[EMPTY_ROWS].append(speaker or f"row {line}")
    if missing:
        findings.notes.append(f"Not found: {counted(len(missing), 'file')}: {listed(missing, 20)}.")
    if missing and locator.refused:
        findings.notes.append(
            "Not taken in their place, as they may be another speaker's, class's or visit's: "
            f"{listed(dict.fromkeys(locator.refused))}. If one is meant, write its folder in the "
            "table."
        )
    return entries


def _is_remark(text: str, cells: list[str], layout: Layout, has_suffixes: bool) -> bool:
    """Whether a cell that fits no file is a remark, and not the name of a missing one."""
    if says_no_file(text):
        return True
    if names_audio(text) or not has_suffixes:
        return False
    is_prose = text == "0" or not re.search(r"[\d_/\\]|\.\w", text)
    return sum(map(bool, cells)) == 1 or (is_prose and len(layout.files) > 1)


def _visit_beyond_row(name: str, cells: list[str], layout: Layout) -> str:
    """A row's visit settles it. A date does not: one day can hold a before and an after."""
    if not is_unknown(layout.cell(cells, "visit")):
        return ""
    if not is_unknown(layout.cell(cells, "date")):
        name = DATE_IN_NAME.sub("_", name)
    return visit_in_name(name, layout.cell(cells, "speaker"))


def _file_names(cell: str) -> list[str]:
    """A cell may list several takes."""
    parts = [part.strip() for part in re.split(r"[;,|\n]", cell)]
    if all(map(names_audio, parts)):
        return parts
    return [] if is_unknown(cell) and not names_audio(cell) else [cell]

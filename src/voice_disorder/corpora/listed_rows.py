"""Joining rows to recordings where the table names its files."""

import re
from functools import cache

from voice_disorder.corpora.cells import is_unknown
from voice_disorder.corpora.describing import Entry
from voice_disorder.corpora.layout import Layout, names_audio, says_no_file
from voice_disorder.corpora.locating import Locator, Owner
from voice_disorder.corpora.meanings import Meanings
from voice_disorder.corpora.reading import ELECTROGLOTTOGRAMS, EMPTY_ROWS, Findings
from voice_disorder.corpora.sheets import Sheet
from voice_disorder.corpora.source import Source
from voice_disorder.corpora.text import counted, listed
from voice_disorder.corpora.timing import Timing
from voice_disorder.corpora.visits import DATE_IN_NAME, visit_in_header, visit_in_name

REMARKS = "cells that name no file"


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

"""Joining rows to recordings where the table's ids are in the names of the files."""

import re
from collections import defaultdict

from voice_disorder.corpora.cells import is_unknown, possible_dates
from voice_disorder.corpora.describing import Entry
from voice_disorder.corpora.folders import class_folders
from voice_disorder.corpora.layout import Layout
from voice_disorder.corpora.listing import File
from voice_disorder.corpora.matching import match_files
from voice_disorder.corpora.meanings import Meanings
from voice_disorder.corpora.options import AUDIO_FOLDER_HINT, column_hint
from voice_disorder.corpora.reading import EMPTY_ROWS, Findings
from voice_disorder.corpora.sheets import Line, Sheet
from voice_disorder.corpora.source import Source
from voice_disorder.corpora.text import folded, listed, spelling_key, words
from voice_disorder.corpora.timing import Timing, timing_of_path
from voice_disorder.corpora.visits import date_in_name, visit_in_name
from voice_disorder.corpora.vocabulary import type_in_name

OTHER_VISITS = "recordings whose name gives another visit, date or type than their speaker's rows"


def matched_entries(
    source: Source, sheet: Sheet, layout: Layout, findings: Findings
) -> list[Entry]:
    if "speaker" not in layout.standard:
        raise ValueError(
            f"{sheet.file.path} has neither a file nor a speaker column among "
            f"{listed(map(repr, filter(None, sheet.headers)), 30)}. Name them with "
            f"{column_hint('file')} and {column_hint('speaker')}."
        )
    rows: dict[str, list[Line]] = defaultdict(list)
    spellings: dict[str, str] = {}
    for row in sheet.rows:
        if not is_unknown(speaker := layout.cell(row[1], "speaker")):
            rows[spellings.setdefault(spelling_key(speaker), speaker)].append(row)
    audio = [file for file in source.files if file.is_audio]
    matched = match_files(rows, audio)
    if not matched:
        raise ValueError(
            f"{sheet.file.path} has no file column, and no recording in {source.audio_root} has "
            f"one of its ids ({listed(rows, 3)}) in its name. Say where the recordings are with "
            f"{AUDIO_FOLDER_HINT}, or name the file column with {column_hint('file')}."
        )
    classes = class_folders(audio, Meanings(source.options.values))
    entries, visits = [], defaultdict(set)
    for file, speaker in matched.items():
        kind, visit = (
            type_in_name(file.path.stem) or type_in_name(file.name),
            visit_in_name(file.name, speaker),
        )
        own_rows = _rows_of(file, rows[speaker], layout, source)
        if not own_rows:
            findings.left_out[OTHER_VISITS].append(file.name)
        for line, cells in own_rows:
            entries.append(Entry(line, cells, file, file.name, kind, visit, classes.get(file)))
            visits[line].add(visit)
    labelled = not source.scoring and layout.standard.keys() & {"status", "diagnosis"}
    if labelled and (torn := [entry.name for entry in entries if len(visits[entry.line]) > 1]):
        raise ValueError(
            f"{listed(torn)} are named as different visits, but {sheet.file.path} has one label "
            "for them. Give it a row per visit, with a visit or date column."
        )
    findings.left_out[EMPTY_ROWS] = [
        layout.cell(cells, "speaker") or f"row {line}"
        for line, cells in sheet.rows
        if line not in visits
    ]
    return sorted(entries, key=lambda entry: entry.line)


def _rows_of(file: File, rows: list[Line], layout: Layout, source: Source) -> list[Line]:
    """Those of a speaker's rows whose visit, date and recording type fit the file's name."""
    name, speaker = f" {' '.join(words(file.name))} ", layout.cell(rows[0][1], "speaker")
    name = name.replace(f" {' '.join(words(speaker))} ", " ")
    meanings, named_visit = Meanings(source.options.values), visit_in_name(file.name)
    timing, kind = timing_of_path(file.parts, speaker), type_in_name(file.name)

    def timing_of(cells: list[str]) -> Timing:
        return Timing.of_cells(layout.cell(cells, "visit"), layout.cell(cells, "date"))

    def is_other_type(cells: list[str]) -> bool:
        stated = meanings.recording_type(layout.cell(cells, "recording_type"))
        return {kind, stated} == {"sentence", "vowel"}

    rows = [r for r in rows if not timing.excludes(timing_of(r[1])) and not is_other_type(r[1])]
    if timing.days is not None:  # "post 6 months" before "post"
        rows = [row for row in rows if timing_of(row[1]).days == timing.days] or rows

    def fits(column: str, text: str) -> bool:
        if column == "date":
            return bool({date_in_name(file.name), *timing.dates} & possible_dates(text))
        if column == "recording_type":
            return type_in_name(file.name) == meanings.recording_type(text)
        if text.isdecimal():  # a bare number in a name may be a take
            return bool(re.search(rf" (visit|session|ses|v|t) 0*{int(text[:9])} ", name))
        return f" {' '.join(words(text))} " in name or visit_in_name(text) == named_visit != ""

    telling = [
        (column, index)
        for column in ("date", "visit", "recording_type")
        if (index := layout.standard.get(column)) is not None
    ]
    for column, index in telling:
        rows = [row for row in rows if fits(column, row[1][index])] or rows
    if len({tuple(folded(cells[index]) for _, index in telling) for _, cells in rows}) > 1:
        raise ValueError(
            f"{file.name} could belong to row {listed(line for line, _ in rows)} of the table. Put "
            "the visit, or the date as year-month-day, in its name, or add a file column."
        )
    return rows

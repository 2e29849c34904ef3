"""The user's own table: finding it, and joining its rows to the recordings."""

import posixpath
import re
from dataclasses import replace

from voice_disorder.corpora.clinic.columns import Layout, find_layout, names_audio
from voice_disorder.corpora.clinic.ids import OTHER_VISITS, match_files, matched_entries
from voice_disorder.corpora.clinic.meanings import own_type
from voice_disorder.corpora.clinic.paths import Locator, listed_entries
from voice_disorder.corpora.clinic.repairs import check_cells, with_record_facts
from voice_disorder.corpora.clinic.rows import Describer
from voice_disorder.corpora.clinic.sheet import Line, Sheet
from voice_disorder.corpora.clinic.stretches import cut_stretches
from voice_disorder.corpora.clinic.vocabulary import (
    SEXES,
    STATUSES,
    SUMMARY_WORDS,
    TALLY_WORDS,
    header_meaning,
    key,
)
from voice_disorder.corpora.files import File
from voice_disorder.corpora.records import (
    ELECTROGLOTTOGRAMS,
    OTHER_TASKS,
    TABLE_HINT,
    Findings,
    column_hint,
)
from voice_disorder.corpora.source import Source
from voice_disorder.corpora.splits import SPLIT, split_in_name
from voice_disorder.corpora.text import folded, listed, words

SUMMARY_ROWS = "summary rows"
UNNAMED = "recordings that the table does not name"
FIGURE = re.compile(r"[(+\-±~=#]*\s*\d|.{0,40}[:=]\s*\d")
ALSO_NAMES = {"max", "min", "sd", "media", "grand"}  # of people or of disorders
GROUPS = STATUSES | SEXES


def read_table(source: Source) -> Findings | None:
    sheet = find_sheet(source)
    if sheet is None:
        return None
    findings = read_rows(source, sheet)
    if UNNAMED in findings.left_out:  # the folder was searched
        findings.note_passed_over(source.files)
    return findings


def find_sheet(source: Source) -> Sheet | None:
    """The table that was named, or the one in the folder that describes recordings."""
    if source.table:
        return source.sheet(source.table)
    named = source.metadata_tables
    for depth in sorted({len(table.parts) for table in named or source.tables}):
        level = [table for table in named or source.tables if len(table.parts) == depth]
        found = level if named else [t for t in level if _describes_recordings(source, t)]
        if splits := _split_names(found):
            return _joined_splits([source.sheet(table) for table in found], splits)
        if len(found) > 1:
            raise ValueError(
                f"{source.path} holds several tables: {listed(table.name for table in found)}. "
                f"Choose one with {TABLE_HINT}."
            )
        if found:
            return source.sheet(found[0])
    return None


def _split_names(tables: list[File]) -> list[str]:
    """The splits of train.csv and test.csv, or of train/ and test/; none if they are not that."""
    folders = {table.path.parent for table in tables}
    are_apart = len(folders) == len(tables) and len({folder.parent for folder in folders}) == 1
    if len(tables) < 2 or not (are_apart or len(folders) == 1):
        return []
    names = [split_in_name(t.path.parent.name if are_apart else t.path.stem) for t in tables]
    return list(map(str, names)) if all(names) else []


def _joined_splits(sheets: list[Sheet], splits: list[str]) -> Sheet:
    """One table, in which an id means one person, with each row's split and the rows running on."""
    headers = list(
        {folded(header): header for sheet in sheets for header in sheet.headers}.values()
    )
    headers += [SPLIT] * (SPLIT not in map(folded, headers))
    first = sheets[0].file.path
    are_apart = first.parent != sheets[1].file.path.parent
    rows: list[Line] = []
    for sheet, split in zip(sheets, splits, strict=True):
        folder = sheet.file.path.parent.name if are_apart else ""
        for record in sheet.records():
            cells = [({SPLIT: split} | record).get(folded(header), "") for header in headers]
            paths = [posixpath.join(folder, cell) if names_audio(cell) else cell for cell in cells]
            rows.append((len(rows) + 2, paths))
    beside = first.parent if are_apart else first
    file = File.at(
        beside.with_name(f"{first.name if are_apart else 'tables'} of {','.join(splits)}")
    )
    return Sheet(file, headers, rows, {text for sheet in sheets for text in sheet.decimals})


def _describes_recordings(source: Source, table: File) -> bool:
    try:
        sheet = source.sheet(table)
    except ValueError as error:
        raise ValueError(
            f"{error} If it is not about these recordings, move it away or name the table that is "
            f"with {TABLE_HINT}."
        ) from error
    return (
        any(header_meaning(header) in ("file", "speaker") for header in sheet.headers)
        or any(header and sheet.has(header) for header in source.options.columns.values())
        or any(names_audio(cell) for _, cells in sheet.rows[:20] for cell in cells)
    )


def _untyped_columns(sheet: Sheet, layout: Layout) -> list[str]:
    """Beside columns that name their type, one such as "Fast" may be a task of its own."""
    if "recording_type" in layout.standard or not any(layout.files.values()):
        return []
    headers = [sheet.headers[column] for column, kind in layout.files.items() if kind is None]
    return [
        f"The recordings under {header!r} are taken for sentences or vowels, by their sound. For a "
        f"type of their own, pass {column_hint(name, header)}."
        for header in headers
        if header_meaning(header) != "file" and (name := own_type(header))
    ]


def read_rows(source: Source, sheet: Sheet) -> Findings:
    findings = Findings(table=sheet.file.path)
    summaries = summary_lines(source, sheet)
    findings.left_out[SUMMARY_ROWS] = [f"row {line}" for line in sorted(summaries)]
    sheet = replace(sheet, rows=[row for row in sheet.rows if row[0] not in summaries])
    if not sheet.rows:
        raise ValueError(f"{sheet.file.path} has a header but no rows.")
    layout = find_layout(sheet, source.options)
    check_cells(sheet, layout, findings)
    if layout.files:
        sheet = with_record_facts(sheet, layout)
        findings.notes += _untyped_columns(sheet, layout)
    entries = (listed_entries if layout.files else matched_entries)(source, sheet, layout, findings)
    describer = Describer(sheet, layout, source.options, findings)
    describer.describe(cut_stretches(entries, sheet, layout))
    if not layout.files or not source.table or source.options.audio_folder:
        used = {entry.audio.path for entry in entries}
        unused = [file for file in source.files if file.path not in used]
        explained = {*findings.left_out[OTHER_VISITS], *findings.left_out[OTHER_TASKS]}
        findings.left_out[UNNAMED] = [
            file.name for file in unused if file.is_audio and file.name not in explained
        ]
        findings.left_out[ELECTROGLOTTOGRAMS] += [
            f.path.name for f in unused if f.is_electroglottogram
        ]
    return findings


def summary_lines(source: Source, sheet: Sheet) -> set[int]:
    """The rows that read like a summary and have no recording of their own: Max may be a person."""
    suspects = [row for row in sheet.rows if _reads_like_summary(row[1])]
    if not suspects:
        return set()
    lines = {line for line, _ in suspects}
    others = [row for row in sheet.rows if row[0] not in lines]
    layout = find_layout(replace(sheet, rows=others or suspects), source.options)
    if layout.files:
        return lines - _naming_a_file(source, sheet, layout, suspects, others)
    if "speaker" in layout.standard:
        return lines - _naming_a_person(source, layout.standard["speaker"], suspects, others)
    return lines


def _reads_like_summary(cells: list[str]) -> bool:
    label, *rest = filter(None, cells)
    word, *more = words(label) or [""]
    if word in SUMMARY_WORDS and not any(map(str.isdecimal, more[:1])):
        is_named_so = not any(key(text) in GROUPS for text in rest)
    elif word in TALLY_WORDS or word in GROUPS:
        is_tally = not any(map(str.isdigit, label)) and bool(rest) and all(map(FIGURE.match, rest))
        is_named_so = is_tally and (len(word) > 1 or not more) and len(rest) <= 2
    else:
        is_named_so = False
    is_named_so |= bool(re.match(r"(n|total|count)\s*[=:]\s*\d", label, re.IGNORECASE))
    return is_named_so and not any(map(names_audio, cells))


def _naming_a_file(
    source: Source, sheet: Sheet, layout: Layout, suspects: list[Line], others: list[Line]
) -> set[int]:
    named = {cells[column] for _, cells in others for column in layout.files}
    if any(map(names_audio, named)):  # then a count is not a name without its suffix
        named |= {text for _, cells in suspects for text in cells if FIGURE.match(text)}
    locator = Locator(source, sheet.file, [])
    return {
        line
        for line, cells in suspects
        for column in layout.files
        if cells[column] not in named and locator.has(cells[column])
    }


def _naming_a_person(
    source: Source, column: int, suspects: list[Line], others: list[Line]
) -> set[int]:
    real, in_doubt = set(), {}
    first_lines: dict[str, int] = {}
    for line, cells in sorted(others + suspects):
        first_lines.setdefault(folded(cells[column]), line)
    for line, cells in suspects:
        label, speaker = next(filter(None, cells)), cells[column]
        word = "".join(words(label)[:1])
        if speaker == label:
            in_doubt[line] = speaker
        elif speaker and (word in ALSO_NAMES or word in GROUPS):
            # The label is a diagnosis or a group, unless a count stands where the id does.
            is_count = FIGURE.match(speaker) and first_lines[folded(speaker)] < line
            if not is_count or sum(map(bool, cells)) > 2:
                real.add(line)
    if in_doubt:
        audio = [file for file in source.files if file.is_audio]
        ids = {folded(cells[column]): cells[column] for _, cells in others if cells[column]}
        taken = match_files(ids.values(), audio)
        rest = [file for file in audio if file not in taken]
        for line, speaker in in_doubt.items():
            # "Healthy" names a folder, and "Total" nobody.
            word, *more = words(speaker)
            may_be_person = word in ALSO_NAMES or (more and word not in TALLY_WORDS)
            if may_be_person and match_files([speaker], rest):
                real.add(line)
    return real

"""The user's own table: finding it, and joining its rows to the recordings."""

from dataclasses import replace

from voice_disorder.corpora.describing import Describer
from voice_disorder.corpora.layout import find_layout, names_audio
from voice_disorder.corpora.listed_rows import listed_entries
from voice_disorder.corpora.listing import File
from voice_disorder.corpora.matched_rows import OTHER_VISITS, matched_entries
from voice_disorder.corpora.options import TABLE_HINT
from voice_disorder.corpora.passed_over import note_passed_over
from voice_disorder.corpora.reading import ELECTROGLOTTOGRAMS, Findings
from voice_disorder.corpora.sheets import Sheet
from voice_disorder.corpora.source import Source
from voice_disorder.corpora.summaries import summary_lines
from voice_disorder.corpora.text import listed
from voice_disorder.corpora.vocabulary import header_meaning

SUMMARY_ROWS = "summary rows"
UNNAMED = "recordings that the table does not name"


def read_table(source: Source) -> Findings | None:
    sheet = find_sheet(source)
    if sheet is None:
        return None
    findings = read_rows(source, sheet)
    if UNNAMED in findings.left_out:  # the folder was searched
        note_passed_over(source.files, findings)
    return findings


def find_sheet(source: Source) -> Sheet | None:
    """The table that was named, or the one in the folder that describes recordings."""
    if source.table:
        return source.sheet(source.table)
    named = source.metadata_tables
    for depth in sorted({len(table.parts) for table in named or source.tables}):
        level = [table for table in named or source.tables if len(table.parts) == depth]
        found = level if named else [t for t in level if _describes_recordings(source, t)]
        if len(found) > 1:
            raise ValueError(
                f"{source.path} holds several tables: {listed(table.name for table in found)}. "
                f"Choose one with {TABLE_HINT}."
            )
        if found:
            return source.sheet(found[0])
    return None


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


def read_rows(source: Source, sheet: Sheet) -> Findings:
    findings = Findings(table=sheet.file.path)
    summaries = summary_lines(source, sheet)
    findings.left_out[SUMMARY_ROWS] = [f"row {line}" for line in sorted(summaries)]
    sheet = replace(sheet, rows=[row for row in sheet.rows if row[0] not in summaries])
    if not sheet.rows:
        raise ValueError(f"{sheet.file.path} has a header but no rows.")
    layout = find_layout(sheet, source.options)
    entries = (listed_entries if layout.files else matched_entries)(source, sheet, layout, findings)
    Describer(sheet, layout, source.options, findings, source.scoring).describe(entries)
    if not layout.files or not source.table or source.options.audio_folder:
        used = {entry.audio.path for entry in entries}
        unused = [file for file in source.files if file.path not in used]
        explained = set(findings.left_out[OTHER_VISITS])
        findings.left_out[UNNAMED] = [
            file.name for file in unused if file.is_audio and file.name not in explained
        ]
        findings.left_out[ELECTROGLOTTOGRAMS] += [
            f.path.name for f in unused if f.is_electroglottogram
        ]
    return findings

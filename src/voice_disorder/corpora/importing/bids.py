"""A dataset in the Brain Imaging Data Structure, whose names and tables are specified."""

import re
from collections import defaultdict
from dataclasses import replace

from voice_disorder.corpora.files import File
from voice_disorder.corpora.importing.columns import Entry, find_layout
from voice_disorder.corpora.importing.meanings import SKIP, Meanings
from voice_disorder.corpora.importing.rows import Describer
from voice_disorder.corpora.importing.sheet import Sheet
from voice_disorder.corpora.importing.vocabulary import TASK_LABELS, is_unknown, type_in_name
from voice_disorder.corpora.records import EMPTY_ROWS, UNREAD_TABLES, Findings
from voice_disorder.corpora.source import Source
from voice_disorder.corpora.text import spaced, words

ENTITY = re.compile(r"(?:^|[_/])(sub|ses|task)-([^_/.]+)")
SUBJECT = re.compile(r"sub-[^_.]")
PARTICIPANTS, DESCRIPTION = "participants.tsv", "dataset_description.json"
NOT_RAW = {"derivatives", "sourcedata", "stimuli", "code"}
CAPPED_AGE = "89+"
Cells = dict[str, str]  # by header


def read_bids(source: Source) -> Findings | None:
    if source.options.pattern or source.metadata_tables:
        return None
    if source.table and source.table.path.name != PARTICIPANTS:
        return None
    raw = [file for file in source.files if NOT_RAW.isdisjoint(file.parts[:-1])]
    audio = [file for file in raw if file.is_audio and SUBJECT.match(file.path.name)]
    strays = [file.name for file in raw if file.is_audio and not SUBJECT.match(file.path.name)]
    is_declared = source.table or any(f.path.name in (PARTICIPANTS, DESCRIPTION) for f in raw)
    has_other_files = strays or source.tables
    if not audio or (has_other_files and not is_declared):
        return None

    tables = [file for file in raw if file.path.name == PARTICIPANTS]
    table = source.table or (tables[0] if tables else File.at(source.path))
    people = _rows(source, table, "participant_id") if source.table or tables else {}
    sheet, entries = _joined(source, table, audio, people, raw)
    columns = {"speaker": "participant_id", "visit": "", "recording_type": "", "file": ""}
    if sheet.has("acq_time"):
        columns["date"] = "acq_time"
    options = replace(
        source.options,
        columns=columns | dict(source.options.columns),
        visits=[name.removeprefix("ses-") for name in source.options.visits],
    )
    findings = Findings(table=table.path)
    Describer(sheet, find_layout(sheet, options), options, findings).describe(entries)
    recorded = {entry.said["speaker"] for entry in entries}
    findings.left_out[EMPTY_ROWS] = [speaker for speaker in people if speaker not in recorded]
    findings.left_out["recordings without a BIDS name"] = strays
    findings.left_out["recordings that are not BIDS's raw data"] = [
        file.name
        for file in source.files
        if file.is_audio and NOT_RAW.intersection(file.parts[:-1])
    ]
    findings.left_out[UNREAD_TABLES] = []  # BIDS keeps many that say nothing of a voice
    findings.note_passed_over(raw)
    return findings


def _joined(
    source: Source, table: File, audio: list[File], people: dict[str, Cells], raw: list[File]
) -> tuple[Sheet, list[Entry]]:
    """A row per recording, with its participant's cells and, over those, its session's."""
    sessions: dict[str, dict[str, Cells]] = defaultdict(dict)
    for file in raw:
        if match := re.fullmatch(r"(sub-[^_]+)_sessions\.tsv", file.path.name):
            sessions[match[1]] = _rows(source, file, "session_id")
    meanings, entries, records = Meanings(source.options.values), [], []
    for file in audio:
        labels = dict(ENTITY.findall(file.name))
        speaker, visit = f"sub-{labels['sub']}", labels.get("ses", "")
        listed, session = sessions[speaker], f"ses-{visit}"
        records.append(
            {"participant_id": speaker} | people.get(speaker, {}) | listed.get(session, {})
        )
        entry = Entry(None, [], file, file.name, _type(labels.get("task", ""), meanings))
        entry.said, entry.is_declared = {"speaker": speaker, "visit": visit}, True
        entry.visit_row = list(listed).index(session) if session in listed else None
        entries.append(entry)
    headers = list(dict.fromkeys(header for record in records for header in record))
    for entry, record in zip(entries, records, strict=True):
        entry.cells = [record.get(header, "") for header in headers]
    return Sheet(table, headers, list(enumerate(entry.cells for entry in entries))), entries


def _rows(source: Source, table: File, id_header: str) -> dict[str, Cells]:
    """A table's filled cells, by the id that BIDS requires once in each row."""
    sheet, rows = source.sheet(table), {}
    prefix = "sub-" if id_header == "participant_id" else "ses-"
    for line, cells in sheet.rows:
        row = {h: t for h, t in zip(sheet.headers, cells, strict=True) if not is_unknown(t)}
        name = prefix + row.pop(id_header, "").removeprefix(prefix)
        if name == prefix or name in rows:
            raise ValueError(f"{table.path}: row {line} needs a {id_header} of its own.")
        if row.get("age") == CAPPED_AGE:
            row["age"] = CAPPED_AGE.removesuffix("+")
        rows[name] = row
    return rows


def _type(label: str, meanings: Meanings) -> str | None:
    """A task that is no sentence or vowel is left out, unless `values` gives it a type."""
    named = (TASK_LABELS[word] for word in words(spaced(label)) if word in TASK_LABELS)
    return meanings.recording_type(label) or type_in_name(spaced(label)) or next(named, SKIP)

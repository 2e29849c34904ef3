"""The Saarbrücken Voice Database: Zenodo's folders and zips, and the older web export."""

import re
from collections import defaultdict
from datetime import date

from voice_disorder.corpora.files import File
from voice_disorder.corpora.importing.cells import parse_dates
from voice_disorder.corpora.records import ELECTROGLOTTOGRAMS, TABLE_HINT, Findings, Recording
from voice_disorder.corpora.source import Source, with_zips_opened

FILE_NAME = re.compile(r"([1-9]\d{0,3})-(phrase|iau|[aiu]_(?:n|h|l|lhl))(-egg)?")
KEPT_TYPES = {"phrase": "sentence", "a_n": "vowel", "i_n": "i", "u_n": "u"}
HEADERS = ("AufnahmeID", "AufnahmeTyp", "SprecherID")
SWAPPED = {139, 141, 980, 1697}
DAMAGED = {87, 713, 1372, 1573, 2070, 2077, 2081, 2088, 2426, 2428, 2448, 2450, 2451, 2457}
# Filed as pathological, though nothing is wrong at the larynx: singers, and disorders of fluency,
# articulation and resonance.
NO_VOICE_DISORDER = {
    *("Gesangsstimme", "Sängerstimme", "Balbuties", "Non-fluency-Syndrom", "Poltersyndrom"),
    *("Sigmatismus", "Orofaciale Dyspraxie", "Velopharyngoplastik"),
    *("Rhinophonie aperta", "Rhinophonie clausa", "Rhinophonie mixta"),
}
INDEX_NAMES = ("overview.csv", "voice_data.csv", "summary.csv")


def read_svd(source: Source) -> Findings | None:
    named = [source.table] if source.table else source.metadata_tables
    if named and not source.sheet(named[0]).has(*HEADERS):
        return None
    if not any(FILE_NAME.fullmatch(file.path.stem) for file in source.files):
        if source.table:
            raise ValueError(f"{source.audio_root} holds none of SVD's recordings.")
        return None
    files = with_zips_opened(source.files)
    overviews = _overviews(source, files)
    if not overviews:
        audio = [file for file in source.files if file.is_audio]
        is_svd = all(FILE_NAME.fullmatch(file.path.stem) for file in audio)
        if source.tables or source.options.file_per_speaker or not is_svd:
            return None
        if not source.scoring:
            raise ValueError(
                f"{source.path} looks like SVD's audio, whose file names give neither the speaker "
                "nor the diagnosis. Both are in the overview.csv of Zenodo's healthy.zip and of "
                f"each pathology's zip. Put those in the folder, or name one with {TABLE_HINT}."
            )
    sessions = _sessions(source, overviews)

    findings, seen = Findings("svd"), set()
    matches = [(match, file) for file in files if (match := FILE_NAME.fullmatch(file.path.stem))]
    for match, file in sorted(matches, key=lambda pair: (int(pair[0][1]), pair[0][2])):
        session, kind = match[1], match[2]
        if file.is_electroglottogram:
            findings.left_out[ELECTROGLOTTOGRAMS].append(file.path.name)
        elif not file.is_audio or (session, kind) in seen:
            continue  # a session with several pathologies is in several zips
        elif kind not in KEPT_TYPES:
            findings.left_out["vowels at other pitches"].append(file.path.name)
        elif session not in sessions and source.scoring:
            # A speaker's number could be mistaken for this session's.
            findings.recordings.append(Recording(file, f"of-{session}", session, KEPT_TYPES[kind]))
        elif reason := _reason_to_leave_out(session, sessions.get(session)):
            findings.left_out[reason].append(session)
        else:
            findings.recordings.append(_recording(file, KEPT_TYPES[kind], sessions[session]))
        if file.is_audio:
            seen.add((session, kind))
    findings.left_out["files that are not named as SVD's are"] = [
        file.name for file in files if file.is_audio and not FILE_NAME.fullmatch(file.path.stem)
    ]
    _number_sessions(findings.recordings)
    return findings


def _number_sessions(recordings: list[Recording]) -> None:
    """Put each speaker's sessions in order: by date, and on one day by their numbers."""
    orders: dict[str, dict[str, int]] = defaultdict(dict)
    for recording in sorted(recordings, key=lambda each: (each.date or "", int(each.session))):
        own = orders[recording.speaker]
        recording.order = own.setdefault(recording.session, len(own) + 1)


def _overviews(source: Source, files: list[File]) -> list[File]:
    if source.table or source.metadata_tables:
        return source.metadata_tables or source.tables
    tables = source.tables + [file for file in files if file.suffix in (".csv", ".xlsx")]
    if not tables:  # data.zip has none of its own
        beside = [File.at(source.path.parent / name) for name in INDEX_NAMES]
        tables = [table for table in beside if table.exists]
    return source.with_headers(tables, *HEADERS)


def _sessions(source: Source, overviews: list[File]) -> dict[str, dict[str, str]]:
    sessions: dict[str, dict[str, str]] = {}
    for overview in overviews:
        rows = [row for row in source.sheet(overview).records() if row["aufnahmeid"].isdecimal()]
        columns = ("aufnahmedatum", "geburtsdatum")
        texts = [row.get(column, "") for row in rows for column in columns]
        dates = parse_dates(texts, str(overview.path), {})
        for row in rows:
            row |= {column: dates[row.get(column, "")] or "" for column in columns}
            session, row["aufnahmetyp"] = row["aufnahmeid"], row["aufnahmetyp"].lower()
            if row["aufnahmetyp"] not in ("n", "p") or not row["sprecherid"].isdecimal():
                raise ValueError(
                    f"{overview.path}: session {session} needs n or p as its AufnahmeTyp and a "
                    "number as its SprecherID. Use the overview.csv as Zenodo has it."
                )
            first = sessions.setdefault(session, row)
            if any(first[column] != row[column] for column in ("aufnahmetyp", "sprecherid")):
                raise ValueError(
                    f"{overview.path} gives session {session} another speaker or status than an "
                    "earlier row or overview does. Remove the wrong one."
                )
            first["pathologien"] = ", ".join(dict.fromkeys(_pathologies(first) + _pathologies(row)))
    return sessions


def _pathologies(row: dict[str, str]) -> list[str]:
    return [name.strip() for name in row.get("pathologien", "").split(",") if name.strip()]


def _reason_to_leave_out(session: str, row: dict[str, str] | None) -> str | None:
    if int(session) in SWAPPED:
        return "sessions whose audio and electroglottogram are swapped"
    if int(session) in DAMAGED:
        return "sessions reported as damaged"
    if row is None:
        return "sessions that no overview.csv lists"
    if _pathologies(row) and NO_VOICE_DISORDER.issuperset(_pathologies(row)):
        return (
            "sessions of singers and others who are filed as pathological without a voice disorder"
        )
    return None


def _recording(file: File, recording_type: str, row: dict[str, str]) -> Recording:
    age = None
    if row["aufnahmedatum"] and row["geburtsdatum"]:
        lived = date.fromisoformat(row["aufnahmedatum"]) - date.fromisoformat(row["geburtsdatum"])
        age = round(lived.days / 365.25, 1) if lived.days > 0 else None
    return Recording(
        file,
        speaker=row["sprecherid"],
        session=row["aufnahmeid"],
        recording_type=recording_type,
        status="healthy" if row["aufnahmetyp"] == "n" else "pathological",
        diagnosis=[name for name in _pathologies(row) if name not in NO_VOICE_DISORDER],
        age=age,
        sex={"w": "female", "m": "male"}.get(row.get("geschlecht", "").lower()),
        date=row["aufnahmedatum"] or None,
    )

"""From a table's rows, each joined to its audio, to recordings with checked facts."""

import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from voice_disorder.corpora.clinic.cells import (
    not_a_date,
    parse_age,
    parse_dates,
    possible_dates,
    typed_column,
)
from voice_disorder.corpora.clinic.columns import Entry, Layout, own_header
from voice_disorder.corpora.clinic.meanings import SKIP, Meanings, own_type, unknown_labels
from voice_disorder.corpora.clinic.people import (
    assign_sessions,
    check_empty_visits,
    settle_sessions,
    unify_speakers,
    without_visits,
)
from voice_disorder.corpora.clinic.sheet import Sheet
from voice_disorder.corpora.clinic.visit_columns import check_unused_column
from voice_disorder.corpora.clinic.vocabulary import (
    BIRTH_WORDS,
    NAME_HEADERS,
    PATIENT_CODES,
    TAKE_WORDS,
    VAGUE_HEADERS,
    is_unknown,
    key,
    type_in_name,
)
from voice_disorder.corpora.records import (
    FILE_PER_SPEAKER_HINT,
    OTHER_TASKS,
    Findings,
    Recording,
    TableOptions,
    column_hint,
    value_hint,
)
from voice_disorder.corpora.text import folded, listed, words
from voice_disorder.model.task import STATUS

T = TypeVar("T")


class Describer:
    """Reads one column at a time, so that a message can list all that is wrong with it."""

    def __init__(
        self, sheet: Sheet, layout: Layout, options: TableOptions, findings: Findings
    ) -> None:
        self.sheet, self.layout, self.options = sheet, layout, options
        self.findings = findings
        self.meanings = Meanings(options.values)

    def describe(self, entries: list[Entry]) -> None:
        """Add a recording to the findings for each entry that is to be used."""
        types = self._types(entries)
        skipped = [entry.name for entry, kind in zip(entries, types, strict=True) if kind == SKIP]
        self.findings.left_out[OTHER_TASKS] += skipped
        self.entries = [entry for entry, kind in zip(entries, types, strict=True) if kind != SKIP]
        types = [None if kind in ("mixed", "unknown") else kind for kind in types if kind != SKIP]
        speakers, id_visits = self._speakers(types)
        statuses, diagnoses = self._labels()
        sites = [None if is_unknown(text) else text for text in self._texts("site")]
        facts = zip(
            types,
            statuses,
            diagnoses,
            self._ages(),
            self._sexes(),
            sites,
            self._dates(),
            strict=True,
        )
        recordings = [
            Recording(entry.audio, speaker, speaker, *fact)
            for entry, speaker, fact in zip(self.entries, speakers, facts, strict=True)
        ]
        kept = {name: self.layout.standard[name] for name in ("visit", "fold") if self._has(name)}
        for name, column in (kept | self.layout.other).items():
            texts = [entry.cells[column] for entry in self.entries]
            if name == "fold":
                texts = ["" if is_unknown(text) else folded(text) for text in texts]
            for recording, value in zip(recordings, typed_column(texts), strict=True):
                recording.other[name] = value
        self._keep_own_words(recordings)
        self._assign_sessions(recordings, id_visits)
        lines = [entry.line for entry in self.entries]
        settle_sessions(recordings, lines, str(self.sheet.file.path), self.findings)
        self._check_healthy(recordings)

    def _keep_own_words(self, recordings: list[Recording]) -> None:
        """Keep the labels as they are written too, for a study that predicts `PD` against `HC`."""
        for name in filter(self._has, ("status", "diagnosis")):
            header, texts = self._header(name), self._texts(name)
            if name == "diagnosis" and folded(header) == name:
                # The standard column has the disorders. It lacks only the word for a healthy voice.
                meant = _each(self.meanings.status, texts)
                texts = [text if meant[text] == "healthy" else "" for text in texts]
            if any(texts) and folded(header) != STATUS:
                known = ["" if is_unknown(text) else text for text in texts]
                header = own_header(name if folded(header) == name else header, self.layout)
                for recording, value in zip(recordings, typed_column(known), strict=True):
                    recording.other[header] = value

    def _assign_sessions(self, recordings: list[Recording], id_visits: list[str]) -> None:
        visits = ["" if is_unknown(text) else text for text in self._texts("visit")]
        days = [
            recording.date or ("" if is_unknown(text) else text)
            for recording, text in zip(recordings, self._texts("date"), strict=True)
        ]
        named = [
            entry.visit if visit in entry.visit else f"{visit} {entry.visit}".strip()
            for entry, visit in zip(self.entries, id_visits, strict=True)
        ]
        repeats = self._repeats(recordings, list(zip(visits, days, named, strict=True)))
        named = [f"{name} {repeat}".strip() for name, repeat in zip(named, repeats, strict=True)]
        assign_sessions(recordings, visits, days, named, self.findings)
        if any(visits) or any(days):
            # An id such as P1, beside P1_post, is a visit of its own.
            split = {r.speaker for r, visit in zip(recordings, id_visits, strict=True) if visit}
            unnamed = [
                not (day or name or recording.speaker in split) and (not visit or any(days))
                for recording, visit, day, name in zip(recordings, visits, days, named, strict=True)
            ]
            lines = [entry.line for entry in self.entries]
            check_empty_visits(recordings, lines, unnamed, str(self.sheet.file.path))
        if "visit" not in self.layout.asked:
            has_dates = any(days) or "date" in self.layout.asked
            for column in self.layout.other.values():
                texts = [entry.cells[column] for entry in self.entries]
                check_unused_column(self.sheet, column, recordings, texts, has_dates)
            if not any(TAKE_WORDS.intersection(words(header)) for header in self.layout.other):
                self._check_one_whole_row(recordings)

    def _check_one_whole_row(self, recordings: list[Recording]) -> None:
        """A further row with all of a session's tasks is as likely a visit as a second take."""
        rows: dict[tuple[str, int], dict[str, Path]] = defaultdict(dict)
        for recording, entry in zip(recordings, self.entries, strict=True):
            if entry.recording_type:
                rows[recording.session, entry.line][entry.recording_type] = recording.audio.path
        first_rows: dict[str, tuple[int, dict[str, Path]]] = {}
        for (session, line), files in rows.items():
            first_line, first = first_rows.setdefault(session, (line, files))
            is_again = first.keys() == files.keys() and not first.items() & files.items()
            if len(self.layout.files) > 1 and len(files) > 1 and is_again:
                raise ValueError(
                    f"{self.sheet.file.path} gives {session} all its recordings in row "
                    f"{first_line}, and others in row {line}. If they are separate visits, add a "
                    f"visit or date column; if they are takes, pass {column_hint('visit', '')}."
                )

    def _repeats(self, recordings: list[Recording], visits: list[tuple[str, ...]]) -> list[str]:
        """The instances of a REDCap form are visits, where they repeat a task."""
        column = self.layout.other.get("redcap_repeat_instance")
        if column is None:
            return [""] * len(recordings)
        found: dict[object, set[str]] = defaultdict(set)
        sessions = [(r.speaker, visit) for r, visit in zip(recordings, visits, strict=True)]
        numbers = [entry.cells[column] for entry in self.entries]
        repeating = set()
        for session, recording, number in zip(sessions, recordings, numbers, strict=True):
            found[session, recording.recording_type].add(number)
            if len(found[session, recording.recording_type]) > 1:
                repeating.add(session)
        return [
            f"instance {number}" if number and session in repeating else ""
            for session, number in zip(sessions, numbers, strict=True)
        ]

    def _check_healthy(self, recordings: list[Recording]) -> None:
        meant = _each(self.meanings.diagnosis, [n for r in recordings for n in r.diagnosis])
        if torn := {
            f"{name!r} ({recording.session}, row {entry.line})": None
            for entry, recording in zip(self.entries, recordings, strict=True)
            for name in recording.diagnosis
            if recording.status == "healthy" and meant[name][0] == "pathological"
        }:
            self.findings.objections.append(
                f"{self._where('diagnosis')} gives healthy speakers a disorder: {listed(torn)}. "
                f"Mend the rows, or ignore the column with {column_hint('diagnosis', '')}."
            )

    def _has(self, name: str) -> bool:
        return name in self.layout.standard

    def _header(self, name: str) -> str:
        return self.sheet.headers[self.layout.standard[name]]

    def _where(self, name: str) -> str:
        return f"{self.sheet.file.path}, column {self._header(name)!r}"

    def _texts(self, name: str, entries: list[Entry] | None = None) -> list[str]:
        column = self.layout.standard.get(name)
        entries = self.entries if entries is None else entries
        return ["" if column is None else entry.cells[column] for entry in entries]

    def _types(self, entries: list[Entry]) -> list[str | None]:
        texts = self._texts("recording_type", entries)
        meant = _each(lambda text: self.meanings.recording_type(text) or own_type(text), texts)
        if strange := sorted(text for text, kind in meant.items() if kind is None):
            raise ValueError(
                f"{self._where('recording_type')}: {listed(map(repr, strange), 20)} is not a "
                "recording type. Say what each is, with sentence, vowel, mixed, skip or a name of "
                "your own as TYPE: "
                f"{value_hint(strange[0], 'TYPE')}."
            )
        types = [
            meant[text] if text else entry.recording_type
            for entry, text in zip(entries, texts, strict=True)
        ]
        # A cough that a row names with nothing else is left for the checks on its sound.
        owners = [
            " ".join(words(speaker)) or f"row {entry.line}"
            for entry, speaker in zip(entries, self._texts("speaker", entries), strict=True)
        ]
        paths = [re.split(r"[/\\]", entry.name) for entry in entries]
        tasks = self.meanings.tasks_in_names(paths, owners)
        named = [kind or task for kind, task in zip(types, tasks, strict=True)]
        heard = {owner for owner, kind in zip(owners, named, strict=True) if kind != SKIP}
        return [
            SKIP if task == SKIP and owner in heard else kind
            for kind, task, owner in zip(types, named, owners, strict=True)
        ]

    def _speakers(self, types: list[str | None]) -> tuple[list[str], list[str]]:
        """Each entry's speaker, and any visit that its id spells out."""
        texts = ["" if is_unknown(text) else text for text in self._texts("speaker")]
        if not self._has("speaker") and not self.options.file_per_speaker:
            self.findings.objections.append(
                f"{self.sheet.file.path} has no speaker column among "
                f"{listed(map(repr, filter(None, self.sheet.headers)), 30)}. Without it one voice "
                f"could be in both training and test. Name it with {column_hint('speaker')}, or, "
                f"if no two rows are the same person, pass {FILE_PER_SPEAKER_HINT}."
            )
        empty = [entry.line for entry, text in zip(self.entries, texts, strict=True) if not text]
        if empty and self._has("speaker"):
            self.findings.objections.append(
                f"{self._where('speaker')} is empty in row {listed(dict.fromkeys(empty), 20)}. "
                "Write the speaker in every row."
            )
        if self._has("speaker"):
            self._check_not_row_numbers(texts, types)
        first_files: dict[int, str] = {}
        for entry in self.entries:
            first_files.setdefault(entry.line, entry.name)
        split = without_visits(texts, self.findings)
        unified = unify_speakers([person for person, _ in split], self.findings)
        speakers = [
            text or first_files[e.line] for e, text in zip(self.entries, unified, strict=True)
        ]
        return speakers, [visit for _, visit in split]

    def _check_not_row_numbers(self, texts: list[str], types: list[str | None]) -> None:
        """A bare "ID" may number the recordings, and then says nothing of who spoke."""
        header = self._header("speaker")
        is_vouched_for = header in self.options.columns.values() or self.options.file_per_speaker
        if is_vouched_for or key(header) not in VAGUE_HEADERS:
            return
        self._check_one_id_per_name(texts)
        if "redcap" in key("".join(self.sheet.headers)):  # whose records are people
            return
        if len(self.layout.files) != 1 or len(set(texts)) < len(texts) or len(texts) < 2:
            return
        counts_up = any(texts == [str(n + at) for n in range(len(texts))] for at in (0, 1))
        named_types = {type_in_name(entry.name) for entry in self.entries} - {None}
        if counts_up or len(set(types)) > 1 or len(named_types) > 1:
            self.findings.objections.append(
                f"{self._where('speaker')} differs in every row, so it may number the recordings "
                f"and not people. Name the speaker column with {column_hint('speaker', header)}."
            )

    def _check_one_id_per_name(self, ids: list[str]) -> None:
        other = self.layout.other
        names = [header for header in other if key(header) in NAME_HEADERS]
        births = [header for header in other if BIRTH_WORDS.intersection(words(header))]
        first_ids: dict[tuple[str, ...], str] = {}
        for entry, text in zip(self.entries, ids, strict=True):
            if all(is_unknown(entry.cells[other[header]]) for header in names):
                continue
            person = tuple(key(entry.cells[other[header]]) for header in names + births)
            if key(first := first_ids.setdefault(person, text)) != key(text):
                self.findings.objections.append(
                    f"{self._where('speaker')} gives {entry.cells[other[names[0]]]!r} both {first} "
                    f"and {text}, so it may number the recordings and not people. Pass "
                    f"{column_hint('speaker', names[0])} or, if those are different people, "
                    f"{column_hint('speaker', self._header('speaker'))}."
                )

    def _labels(self) -> tuple[list[str | None], list[list[str]]]:
        diagnosis_texts, status_texts = self._texts("diagnosis"), self._texts("status")
        diagnoses = _each(self.meanings.diagnosis, diagnosis_texts)
        column = "status" if self._has("status") else "diagnosis"
        texts = status_texts if column == "status" else diagnosis_texts
        meant = _each(self.meanings.status, texts)
        if column == "diagnosis":
            meant = {text: status for text, (status, _) in diagnoses.items()}
        if "healthy" in meant.values():
            meant |= {t: "pathological" for t in meant if not meant[t] and key(t) in PATIENT_CODES}
        if strange := [text for text in meant if meant[text] is None]:
            names_disorders = column == "status" and not self._has("diagnosis")
            names_disorders &= any(self.meanings.diagnosis(text)[0] for text in strange)
            header = self._header(column) if names_disorders else None
            if folded(self.options.target or STATUS) == STATUS:
                own = self._header(column)
                as_classes = f' To predict the words themselves as classes, pass target="{own}".'
                self.findings.objections.append(
                    unknown_labels(self._where(column), strange, header)
                    + as_classes * (folded(own) != STATUS)
                )

        statuses: list[str | None] = []
        for entry, text in zip(self.entries, texts, strict=True):
            status = None if meant[text] == "unknown" else meant[text]
            if status and entry.status and status != entry.status:
                self.findings.objections.append(
                    f"{entry.name} lies among the {entry.status} recordings, but row {entry.line} "
                    f"of {self.sheet.file.path} says {text!r}. Move the file or mend the row."
                )
            statuses.append(status if self._has(column) else entry.status)
        if unexplained := [
            entry.line
            for entry, status, text in zip(self.entries, statuses, diagnosis_texts, strict=True)
            if status == "pathological" and diagnoses[text][0] == "healthy"
        ]:
            self.findings.notes.append(
                "Read as pathological, though the diagnosis says healthy: row "
                f"{listed(dict.fromkeys(unexplained))}."
            )
        return statuses, [list(diagnoses[text][1]) for text in diagnosis_texts]

    def _ages(self) -> list[float | None]:
        header = self._header("age") if self._has("age") else ""
        ages = _each(lambda text: parse_age(text, header), self._texts("age"))
        if strange := [text for text, age in ages.items() if age is None and not is_unknown(text)]:
            self.findings.notes.append(f"Not ages in years, so unknown: {listed(strange)}.")
        return [ages[text] for text in self._texts("age")]

    def _sexes(self) -> list[str | None]:
        sexes = self.meanings.sexes(self._texts("sex"))
        if strange := [text for text, sex in sexes.items() if sex is None]:
            hint = value_hint(f"sex:{strange[0]}", "female")
            self.findings.notes.append(f"Sex read as unknown: {listed(strange)}. Map with {hint}.")
        return [None if sexes[text] == "unknown" else sexes[text] for text in self._texts("sex")]

    def _dates(self) -> list[str | None]:
        if not self._has("date"):
            return [None] * len(self.entries)
        texts = self._texts("date")
        values = self.meanings.values
        unread = [
            text
            for text in dict.fromkeys(texts)
            if not (is_unknown(text) or folded(text) in values or possible_dates(text))
        ]
        if unread:
            self.findings.objections.append(not_a_date(self._where("date"), unread[0]))
            self.findings.notes.append(f"Not dates, so read as names of visits: {listed(unread)}.")
        dates = parse_dates((t for t in texts if t not in unread), self._where("date"), values)
        return [dates.get(text) for text in texts]


def _each(read: Callable[[str], T], texts: list[str]) -> dict[str, T]:
    return {text: read(text) for text in dict.fromkeys(texts)}

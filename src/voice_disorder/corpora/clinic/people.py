"""Which ids are one person, which recordings one session, and whether their facts agree."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from voice_disorder.corpora.clinic.visits import (
    VISIT_CODE,
    date_in_name,
    is_visit_code,
    split_visit,
)
from voice_disorder.corpora.clinic.vocabulary import is_about_takes, type_in_name
from voice_disorder.corpora.files import File
from voice_disorder.corpora.records import Findings, Recording, column_hint
from voice_disorder.corpora.text import folded, listed, lookalike_key, spelling_key

CODED_FOLDER = re.compile(r"[a-z]{0,2}[-_ ]?\d{1,2}|(?:19|20)\d\d", re.IGNORECASE)
_DAY, _MONTH = r"(?:0[1-9]|[12]\d|3[01])", r"(?:0[1-9]|1[0-2])"
CODE_IN_NAME = re.compile(
    rf"""(?<![^\W_]) (?:{VISIT_CODE.pattern}
        | \d\d{_MONTH}{_DAY} | (?:{_DAY}{_MONTH}|{_MONTH}{_DAY})(?:19|20)?\d\d
        | s\d\d?(?=[-_ ](?:vowel|sentence|phrase|reading))  # alone, S1 may be a sentence
    ) (?![^\W_])""",
    re.IGNORECASE | re.VERBOSE,
)


def without_visits(ids: list[str], findings: Findings) -> list[tuple[str, str]]:
    """Each id as a person and a visit, where ids such as P1_pre and P1_post share the person."""
    split = {text: split_visit(text) for text in dict.fromkeys(ids)}
    people = defaultdict(list)
    for text, (person, _) in split.items():
        people[lookalike_key(person)].append(text)
    shared = [texts for texts in people.values() if len({split[text][1] for text in texts}) > 1]
    if shared:
        findings.notes.append(f"Read as one speaker's visits: {listed(map(' and '.join, shared))}.")
    joined = {text: split[text] for texts in shared for text in texts}
    return [joined.get(text, (text, "")) for text in ids]


def unify_speakers(ids: list[str], findings: Findings) -> list[str]:
    """Ids that differ only in case or spaces become one, in its most frequent spelling."""
    spellings: dict[str, list[str]] = defaultdict(list)
    for text, _ in Counter(ids).most_common():
        spellings[spelling_key(text)].append(text)
    if merged := [" = ".join(texts) for texts in spellings.values() if len(texts) > 1]:
        findings.notes.append(f"Read as one speaker each: {listed(merged)}.")
    lookalikes: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for texts in spellings.values():
        lookalikes[lookalike_key(texts[0])].append(texts[0])
    if alike := [" and ".join(texts) for texts in lookalikes.values() if len(texts) > 1]:
        findings.notes.append(
            f"Read as two speakers, but kept in one fold in case they are one: {listed(alike)}."
        )
    usual = {text: texts[0] for texts in spellings.values() for text in texts}
    return [usual[text] for text in ids]


def assign_sessions(
    recordings: list[Recording],
    visits: list[str],
    days: list[str],
    named_visits: list[str],
    findings: Findings,
) -> None:
    """A session is a speaker's visit and day. Visits spelt in names divide it further."""
    visits = _completed(recordings, visits, days, named_visits)
    dates: dict[tuple[str, str], set[str]] = defaultdict(set)
    for recording, visit, day in zip(recordings, visits, days, strict=True):
        dates[recording.speaker, visit].update(filter(None, [day]))
    for recording, visit, day in zip(recordings, visits, days, strict=True):
        needs_date = not visit or len(dates[recording.speaker, visit]) > 1
        parts = [recording.speaker, visit, day if needs_date else ""]
        recording.session = "/".join(part for part in parts if part)
    alike: dict[tuple[str, str], list[int]] = defaultdict(list)
    for at, recording in enumerate(recordings):
        if not (visits[at] or days[at]):
            alike[recording.session, named_visits[at]].append(at)
    named_visits = list(named_visits)
    for rows in alike.values():
        for at, mark in zip(rows, _visits_in_paths([recordings[at] for at in rows]), strict=True):
            named_visits[at] = f"{named_visits[at]} {mark}".strip()
    names: dict[str, set[str]] = defaultdict(set)
    for recording, named in zip(recordings, named_visits, strict=True):
        names[recording.session].add(named)
    divided = {session: None for session, found in names.items() if len(found) > 1}
    for recording, named in zip(recordings, named_visits, strict=True):
        if recording.session in divided and named:
            recording.session += f"/{named}"
            recording.date = date_in_name(named) or recording.date
            recording.other.setdefault("visit", named)
    if divided:
        findings.notes.append(f"Divided into the visits that their names give: {listed(divided)}.")


def _visits_in_paths(recordings: list[Recording]) -> list[str]:
    """What sets one session's files apart, if a task comes again under another code or folder."""
    whole = [""] * len(recordings)
    paths = [recording.audio.path for recording in recordings]
    kinds = [recording.recording_type for recording in recordings]
    if len(paths) < 2:
        return whole

    def repeat(marks: list[str], tasks: Sequence[object]) -> bool:
        return all(marks) and len(set(zip(marks, tasks, strict=True))) > len(set(tasks))

    shared = set.intersection(*(set(path.parts[:-1]) for path in paths))
    folders = [
        [part for part in path.parts[:-1] if part not in shared and not is_about_takes(part)]
        for path in paths
    ]
    own = set(re.split(r"[_ .-]", recordings[0].speaker.casefold()))
    codes = [
        [part for part in parts if is_visit_code(part) or CODED_FOLDER.fullmatch(part)]
        + [c for c in CODE_IN_NAME.findall(path.stem) if c.casefold() not in own]
        for parts, path in zip(folders, paths, strict=True)
    ]
    everywhere = set.intersection(*map(set, codes))
    marks = [" ".join(dict.fromkeys(c for c in found if c not in everywhere)) for found in codes]
    if repeat(marks, kinds):
        return marks
    marks = [" ".join(parts) for parts in folders]
    tasks = [(path.stem, kind) for path, kind in zip(paths, kinds, strict=True)]
    are_named = all(kind or type_in_name(stem) for stem, kind in tasks)
    return marks if are_named and repeat(marks, tasks) else whole


def _completed(
    recordings: list[Recording], visits: list[str], days: list[str], named_visits: list[str]
) -> list[str]:
    """Visits in one spelling. An empty one is that of the same day, or that of the file's name."""
    spellings: dict[str, str] = {}

    def usual(visit: str) -> str:
        return spellings.setdefault(spelling_key(visit), visit)

    speakers = [recording.speaker for recording in recordings]
    rows = list(zip(speakers, map(usual, visits), days, named_visits, strict=True))
    placed = {speaker for speaker, visit, day, _ in rows if visit or day}
    on_day: dict[tuple[str, str], set[str]] = defaultdict(set)
    for speaker, visit, day, _ in rows:
        on_day[speaker, day].update(filter(None, [visit]))
    completed = []
    for speaker, visit, day, named in rows:
        if not visit and day and len(on_day[speaker, day]) == 1:
            (visit,) = on_day[speaker, day]
        elif not visit and not day and speaker in placed:
            visit = usual(named)
        completed.append(visit)
    return completed


def check_empty_visits(
    recordings: list[Recording], lines: list[int], unnamed: list[bool], table: str
) -> None:
    """An empty cell may mean "as above" or "not known". `unnamed` rows say no visit or date."""
    types: dict[str, dict[str, dict[int, set[str | None]]]] = defaultdict(dict)
    for recording, line in zip(recordings, lines, strict=True):
        rows = types[recording.speaker].setdefault(recording.session, {})
        rows.setdefault(line, set()).add(recording.recording_type)
    unplaced: list[int] = []
    in_doubt = {(r.speaker, r.session) for r, flag in zip(recordings, unnamed, strict=True) if flag}
    for speaker, session in in_doubt:
        rows = types[speaker][session]
        placed = [
            kinds
            for name, found in types[speaker].items()
            if name.startswith(f"{session}/")
            for kinds in found.values()
        ]
        # One row that repeats another's task stands as a visit of its own.
        is_whole = len(rows) == 1 and any(kinds & own for kinds in placed for own in rows.values())
        if placed and not is_whole:
            unplaced += rows
    if unplaced:
        raise ValueError(
            f"{table} gives no visit or date in row {listed(sorted(unplaced), 20)}, but does in "
            "other rows of the same speaker. Write it in every row, or name the column that has "
            f"it with {column_hint('visit')}."
        )


def settle_sessions(
    recordings: list[Recording], lines: list[int], table: str, findings: Findings
) -> None:
    """Add the recordings to the findings, each with what any row says about its session."""
    sessions: dict[str, list[tuple[int, Recording]]] = defaultdict(list)
    owners: dict[object, tuple[int, str]] = {}
    problems = []
    for line, recording in zip(lines, recordings, strict=True):
        sessions[recording.session].append((line, recording))
        path = recording.audio.path
        if path not in owners:
            owners[path] = line, recording.session
            findings.recordings.append(recording)
        elif owners[path][1] == recording.session:
            findings.left_out["repeats of an earlier row"].append(f"row {line}")
        elif isinstance(recording.audio, File) and not recording.audio.exists:
            findings.recordings.append(recording)
        else:
            problems.append(
                f"{path.name} is given to {owners[path][1]} (row {owners[path][0]}) and to "
                f"{recording.session} (row {line})"
            )
    for session, rows in sessions.items():
        for fact in ("speaker", "status", "sex", "age", "site", "date"):
            found: dict[Any, int] = {}
            for line, recording in rows:
                if getattr(recording, fact) is not None:
                    found.setdefault(getattr(recording, fact), line)
            if _disagree(fact, list(found)):
                values = " and ".join(f"{value} (row {line})" for value, line in found.items())
                problems.append(f"{session} has the {fact} {values}")
            for _, recording in rows:
                setattr(recording, fact, next(iter(found), None))
        names = {folded(name): name for _, recording in rows for name in recording.diagnosis}
        for _, recording in rows:
            recording.diagnosis = list(names.values())
    if problems:
        raise ValueError(
            f"{table} contradicts itself. Mend the rows; or, if they are separate visits, add a "
            f"visit or date column (or name it with {column_hint('visit')}); or, if they are "
            "different people, give them different ids.\n  " + "\n  ".join(problems)
        )
    _check_folds(recordings, table, findings)
    _settle_sexes(recordings, findings)


def _disagree(fact: str, values: list[Any]) -> bool:
    if fact == "age":
        return bool(values) and max(values) - min(values) >= 1
    return len({folded(value) for value in values}) > 1


def _check_folds(recordings: list[Recording], table: str, findings: Findings) -> None:
    folds = defaultdict(set)
    for recording in recordings:
        if recording.other.get("fold") is not None:
            folds[recording.speaker].add(recording.other["fold"])
    if torn := [speaker for speaker, found in folds.items() if len(found) > 1]:
        findings.objections.append(
            f"{table}: the fold column puts {listed(torn, 20)} in several folds, so a model would "
            "be tested on a voice that it has learnt. Give each speaker one fold, or ignore the "
            f"column with {column_hint('fold', '')}."
        )


def _settle_sexes(recordings: list[Recording], findings: Findings) -> None:
    sexes: dict[str, set[str]] = defaultdict(set)
    for recording in recordings:
        sexes[recording.speaker].update(filter(None, [recording.sex]))
    for recording in recordings:  # a sheet may give it only at the first visit
        if len(sexes[recording.speaker]) == 1:
            (recording.sex,) = sexes[recording.speaker]
    if mixed := [speaker for speaker, found in sexes.items() if len(found) > 1]:
        findings.notes.append(f"The sex differs between visits of {listed(mixed)}.")

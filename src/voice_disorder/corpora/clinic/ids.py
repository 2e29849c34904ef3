"""Joining rows to recordings where the table's ids are in the names of the files."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable

from voice_disorder.corpora.clinic.cells import possible_dates
from voice_disorder.corpora.clinic.columns import Entry, Layout
from voice_disorder.corpora.clinic.folders import class_folders
from voice_disorder.corpora.clinic.meanings import SKIP, Meanings
from voice_disorder.corpora.clinic.sheet import Line, Sheet
from voice_disorder.corpora.clinic.visits import (
    DATE_IN_NAME,
    NUMBERED_VISIT,
    Timing,
    date_in_name,
    timing_of_path,
    visit_in_name,
)
from voice_disorder.corpora.clinic.vocabulary import HEADERS, is_unknown, type_in_name
from voice_disorder.corpora.files import File
from voice_disorder.corpora.records import (
    AUDIO_FOLDER_HINT,
    EMPTY_ROWS,
    OTHER_TASKS,
    Findings,
    column_hint,
)
from voice_disorder.corpora.source import Source
from voice_disorder.corpora.text import folded, listed, spelling_key, words

OTHER_VISITS = "recordings whose name gives another visit, date or type than their speaker's rows"
MAX_TAKES = 3  # so few distinct numbers at the end of names may be takes, not ids
Words = tuple[str, ...]
Number = tuple[str, str]  # the letters just before it, and its digits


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
    meanings = Meanings(source.options.values)
    classes = class_folders(audio, meanings)
    entries, visits = [], defaultdict(set)
    tasks = meanings.tasks_in_names([file.parts for file in matched], list(matched.values()))
    for (file, speaker), kind in zip(matched.items(), tasks, strict=True):
        visit = visit_in_name(file.name, speaker)
        if kind == SKIP:
            findings.left_out[OTHER_TASKS].append(file.name)
            continue
        own_rows = _rows_of(file, rows[speaker], layout, source)
        if not own_rows:
            findings.left_out[OTHER_VISITS].append(file.name)
        for line, cells in own_rows:
            entries.append(Entry(line, cells, file, file.name, kind, visit, classes.get(file)))
            visits[line].add(visit)
    labelled = layout.standard.keys() & {"status", "diagnosis"}
    if labelled and (torn := [entry.name for entry in entries if len(visits[entry.line]) > 1]):
        findings.objections.append(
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
        return (
            kind is not None
            and stated not in (None, "mixed")
            and (kind == "sentence") != (stated == "sentence")
        )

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


def match_files(ids: Iterable[str], files: list[File]) -> dict[File, str]:
    """Each file's id. An id matches whole runs of letters and digits: PT012, never PT0123."""
    by_words: dict[Words, list[str]] = defaultdict(list)
    for speaker in dict.fromkeys(ids):
        by_words[tuple(words(speaker))].append(speaker)
    numbers = {
        key[0]: same for key, same in by_words.items() if len(key) == 1 and key[0].isdecimal()
    }
    names = {key: same for key, same in by_words.items() if key and "".join(key) not in numbers}
    lengths = {len(key) for key in names}

    found = {file: _named_ids(file, names, lengths) for file in files}
    found |= _numbered_ids([file for file in files if not found[file]], numbers)
    if unclear := [f"{file.name} ({' or '.join(ids)})" for file, ids in found.items() if ids[1:]]:
        raise _unclear(f"These names hold more than one id: {listed(unclear)}.")
    return {file: ids[0] for file, ids in found.items() if ids}


def _name_parts(file: File) -> list[str]:
    return [*file.parts[:-1], file.path.stem]


def _named_ids(file: File, names: dict[Words, list[str]], lengths: set[int]) -> list[str]:
    found = []
    for part in _name_parts(file):
        runs = tuple(words(part))
        spans = [
            (start, start + length)
            for length in lengths
            for start in range(len(runs) - length + 1)
            if runs[start : start + length] in names
        ]
        for start, end in spans:
            # PT012B is not also PT012.
            if not any(s <= start and end <= e and (s, e) != (start, end) for s, e in spans):
                found += names[runs[start:end]]
    return list(dict.fromkeys(found))


def _numbered_ids(files: list[File], ids: dict[str, list[str]]) -> dict[File, list[str]]:
    """Names hold other numbers too, such as takes and years, so the id's place has to be found."""
    by_value: dict[str, list[str]] = defaultdict(list)
    for number, same in ids.items():
        by_value[number.lstrip("0")] += same

    def speakers(number: str) -> list[str]:
        return ids.get(number) or by_value.get(number.lstrip("0"), [])  # spreadsheets drop zeros

    shapes: dict[int, dict[File, list[Number]]] = defaultdict(dict)
    ids_look_like_dates = any(DATE_IN_NAME.fullmatch(number) for number in ids)
    for file in files if ids else []:
        if numbers := _numbers(file, keep_dates=ids_look_like_dates):
            shapes[len(numbers)][file] = numbers
    chosen: dict[File, Number] = {}
    for shaped in shapes.values():
        if (place := _place_of_id(shaped, speakers)) is not None:
            chosen |= {file: numbers[place] for file, numbers in shaped.items()}

    spellings: dict[str, dict[Number, File]] = defaultdict(dict)
    for file, (prefix, number) in chosen.items():
        for speaker in speakers(number):
            spellings[speaker].setdefault((prefix, number), file)
    if mixed := [spelt for spelt in spellings.values() if len(spelt) > 1]:
        names = listed(file.name for file in mixed[0].values())
        raise _unclear(f"{names} hold the same id, but may be different people.")
    return {file: speakers(number) for file, (_, number) in chosen.items()}


def _place_of_id(
    shaped: dict[File, list[Number]], speakers: Callable[[str], list[str]]
) -> int | None:
    """Which number is the id, in paths that hold equally many: the one that names most people."""
    places = list(zip(*shaped.values(), strict=True))
    found = [[speakers(number) for _, number in place] for place in places]
    people = [len({ids[0] for ids in place if ids}) for place in found]
    folders = {part.casefold() for part in next(iter(shaped)).parts[:-1]}
    # The 1 of a folder batch1 that holds every file says nothing.
    telling = [
        at
        for at, ((prefix, number), *rest) in enumerate(places)
        if set(rest) - {(prefix, number)}
        or prefix + number not in folders
        or len(prefix) < 2
        or prefix in HEADERS
    ]
    best = max(telling, key=people.__getitem__, default=None)
    if best is None or not people[best]:
        return None
    for at in telling:
        is_likely = at < best and 2 * sum(map(bool, found[at])) > len(shaped)
        if (is_likely or people[at] == people[best]) and found[at] != found[best]:
            names = listed(file.name for file in shaped)
            raise _unclear(f"It is not clear which number is the id in {names}.")
    may_be_takes = best != telling[0] and people[best] <= MAX_TAKES
    return None if may_be_takes else best


def _numbers(file: File, keep_dates: bool) -> list[Number]:
    """The numbers in a file's path, each with the letters just before it, as in C12 and P12."""
    numbers = []
    for part in _name_parts(file):
        runs = words(NUMBERED_VISIT.sub("_", part if keep_dates else DATE_IN_NAME.sub("_", part)))
        for before, run in zip(["", *runs], runs, strict=False):
            if run.isdecimal():
                is_prefix = before.isalpha() and before + run in part.casefold()
                numbers.append((before if is_prefix and not type_in_name(before) else "", run))
    return numbers


def _unclear(problem: str) -> ValueError:
    return ValueError(
        f"{problem} Rename the files, or add a column of file names to the table "
        f"(and name it with {column_hint('file')})."
    )

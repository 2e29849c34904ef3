"""The columns that tell a speaker's visits apart, under whatever header."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence

from voice_disorder.corpora.clinic.cells import parse_dates, parse_number, possible_dates
from voice_disorder.corpora.clinic.sheet import Sheet
from voice_disorder.corpora.clinic.visits import is_visit, is_visit_code
from voice_disorder.corpora.clinic.vocabulary import (
    OCCASION_HEADERS,
    OCCASION_WORDS,
    OTHER_EVENT_WORDS,
    REMARK_HEADERS,
    TAKE_WORDS,
    VISIT_WORDS,
    is_about_takes,
    is_unknown,
    key,
    type_in_name,
)
from voice_disorder.corpora.records import Recording, column_hint
from voice_disorder.corpora.text import folded, words

FILE_FACTS = {"duration", "length", "file", "quality", "split", "set", "subset", "partition"}
MAX_VISIT_CODES = 6


def find_visit_columns(sheet: Sheet, standard: dict[str, int], free: list[int]) -> dict[str, int]:
    """The date and the visit, where `standard` lacks them."""
    if "speaker" not in standard:
        return {}
    speakers = [key(text) for text in sheet.column(standard["speaker"])]
    candidates: dict[str, list[tuple[bool, int]]] = defaultdict(list)
    for column in free:
        texts, is_named = sheet.column(column), _names_the_occasion(sheet.headers[column])
        known = {text for text in set(texts) if not is_unknown(text)}
        if not known or _names_another_event(sheet.headers[column]):
            continue
        if is_named and _holds_dates(known):
            varies = bool(_varying(speakers, texts, _day))
            if varies or _are_plain_dates(known):
                candidates["date"].append((varies, column))
        elif is_named or _holds_visits(sheet.headers[column], known):
            varies = bool(_varying(speakers, texts, folded))
            if varies or key(sheet.headers[column]) in OCCASION_HEADERS:
                candidates["visit"].append((varies, column))
    return {
        name: max(found, key=lambda candidate: candidate[0])[1]
        for name, found in candidates.items()
        if name not in standard
    }


def check_unused_column(
    sheet: Sheet, column: int, recordings: list[Recording], texts: list[str], has_dates: bool
) -> None:
    """Dates, phases or codes that vary within a session may be its visits', or anything else's."""
    sessions = [recording.session for recording in recordings]
    header, known = sheet.headers[column], {text for text in set(texts) if not is_unknown(text)}
    if _names_another_event(header) or not _varying(sessions, texts, folded):
        return
    if _holds_visits(header, known):
        name, torn = "visit", _varying(sessions, texts, key)
    # Under an unknown header, 44100 is a number and not a spreadsheet's date.
    elif not has_dates and _holds_dates({t for t in known if len(t) == 8 or not parse_number(t)}):
        name, torn = "date", _varying(sessions, texts, _day)
    elif _may_be_about_visits(header, known) and not all(map(is_about_takes, known)):
        name, torn = "visit", _repeated_under_codes(recordings, texts)
    else:
        return
    if torn:
        raise ValueError(
            f"{sheet.file.path}, column {header!r} gives {torn[0]} several {name}s. If they are "
            f"separate sessions, pass {column_hint(name, header)}; if not, remove the column or "
            f"pass {column_hint('visit', '')}."
        )


def _repeated_under_codes(recordings: list[Recording], texts: list[str]) -> list[str]:
    """The sessions that hold the same tasks under each of a column's few codes, such as A and B.

    A figure or a remark differs from file to file too, so most such sessions must be alike.
    """
    codes = set(texts)
    if len(set(map(key, codes))) > MAX_VISIT_CODES or any(map(is_unknown, codes)):
        return []
    if any((parse_number(code) or 0) % 1 for code in codes):
        return []
    tasks: dict[str, dict[str, Counter[str | None]]] = defaultdict(lambda: defaultdict(Counter))
    for recording, text in zip(recordings, texts, strict=True):
        kind = recording.recording_type or type_in_name(recording.audio.path.stem)
        tasks[recording.session][key(text)][kind] += 1
    torn, repeating, has_several_tasks = [], 0, False
    for session, by_code in tasks.items():
        first, *others = by_code.values()
        repeating += max(sum(others, first).values()) > 1
        if others and all(other == first for other in others):
            torn.append(session)
            has_several_tasks |= len(first) > 1
    codes_recur = sum(map(len, tasks.values())) > len(set(map(key, codes)))
    is_a_design = (codes_recur or has_several_tasks) and 3 * len(torn) > 2 * repeating
    return torn if is_a_design else []


def _holds_visits(header: str, texts: set[str]) -> bool:
    """Whether the cells name visits, or the header does and the cells are their codes."""
    if all(map(is_visit, texts)) and not any(map(_day, texts)):
        return True
    is_named = bool(VISIT_WORDS & _header_words(header)) or key(header) == "time"
    return _may_be_about_visits(header, texts) and (is_named or all(map(is_visit_code, texts)))


def _may_be_about_visits(header: str, texts: set[str]) -> bool:
    """Not if it is about takes or files, or holds dates, times of day or tasks."""
    if _header_words(header) & (TAKE_WORDS | REMARK_HEADERS | FILE_FACTS):
        return False
    return not any(
        ":" in text or type_in_name(text) or (_day(text) and not text.isdecimal()) for text in texts
    )


def _header_words(header: str) -> set[str]:
    return set(words(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header)))


def _names_the_occasion(header: str) -> bool:
    parts = set(words(header))
    return key(header) in OCCASION_HEADERS or ("date" in parts and parts <= OCCASION_WORDS)


def _names_another_event(header: str) -> bool:
    return bool(OTHER_EVENT_WORDS.intersection(words(header)))


def _day(text: str) -> frozenset[str]:
    return frozenset(possible_dates(text))


def _holds_dates(texts: set[str]) -> bool:
    return 2 * sum(bool(_day(text)) for text in texts) >= len(texts) > 0


def _are_plain_dates(texts: Iterable[str]) -> bool:
    try:
        parse_dates(texts, "", {})
    except ValueError:
        return False
    return True


def _varying(
    groups: Sequence[str], texts: Sequence[str], read: Callable[[str], Hashable]
) -> list[str]:
    """The groups whose cells say different things."""
    meant = {text: read(text) or text for text in set(texts) if not is_unknown(text)}
    found = defaultdict(set)
    for group, text in zip(groups, texts, strict=True):
        if group and text in meant:
            found[group].add(meant[text])
    return [group for group, values in found.items() if len(values) > 1]

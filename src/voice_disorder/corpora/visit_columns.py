"""Columns that tell a speaker's visits apart, though their headers are not the usual ones."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence

from voice_disorder.corpora.cells import is_unknown, parse_dates, parse_number, possible_dates
from voice_disorder.corpora.options import column_hint
from voice_disorder.corpora.sheets import Sheet
from voice_disorder.corpora.text import folded, words
from voice_disorder.corpora.visits import is_visit
from voice_disorder.corpora.vocabulary import (
    OCCASION_HEADERS,
    OCCASION_WORDS,
    OTHER_EVENT_WORDS,
    key,
)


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
        elif is_named or _holds_visits(known):
            varies = bool(_varying(speakers, texts, folded))
            if varies or key(sheet.headers[column]) in OCCASION_HEADERS:
                candidates["visit"].append((varies, column))
    return {
        name: max(found, key=lambda candidate: candidate[0])[1]
        for name, found in candidates.items()
        if name not in standard
    }


def check_unused_column(
    sheet: Sheet, column: int, sessions: list[str], texts: list[str], has_dates: bool
) -> None:
    """Dates or phases that vary within a session may be its visits', or anything else's."""
    header, known = sheet.headers[column], {text for text in set(texts) if not is_unknown(text)}
    if _names_another_event(header) or not _varying(sessions, texts, folded):
        return
    if _holds_visits(known):
        name, torn = "visit", _varying(sessions, texts, key)
    # Under an unknown header, 44100 is a number and not a spreadsheet's date.
    elif not has_dates and _holds_dates({t for t in known if len(t) == 8 or not parse_number(t)}):
        name, torn = "date", _varying(sessions, texts, _day)
    else:
        return
    if torn:
        raise ValueError(
            f"{sheet.file.path}, column {header!r} gives {torn[0]} several {name}s. If they are "
            f"separate sessions, pass {column_hint(name, header)}; if not, remove the column or "
            f"pass {column_hint('visit', '')}."
        )


def _holds_visits(texts: Iterable[str]) -> bool:
    return all(is_visit(text) and not _day(text) for text in texts)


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

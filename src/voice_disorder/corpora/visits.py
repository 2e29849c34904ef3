"""Seeing a visit in the name of a file, a folder, a column or a speaker."""

import re

from voice_disorder.corpora.cells import possible_dates
from voice_disorder.corpora.text import words

UNITS = {"d": ("day", 1), "w": ("week", 7), "m": ("month", 365 / 12), "y": ("year", 365)}
DATE_IN_NAME = re.compile(
    r"(?<!\d)((?:19|20)\d\d)(?P<gap>[-_.]?)(0[1-9]|1[0-2])(?P=gap)(0[1-9]|[12]\d|3[01])(?!\d)"
)
NUMBERED_VISIT = re.compile(
    r"(?<![a-z])(visit|session|ses|timepoint|week|month|day)[-_ ]?(\d{1,3})(?!\d)", re.I
)
_CAMEL = r"(?<=[a-z])(?=[A-Z])"
_START, _END = rf"(?:(?<![^\W\d_])|{_CAMEL})", rf"(?:(?![^\W\d_])|{_CAMEL})"
VISIT = re.compile(
    rf"""(?P<date>{DATE_IN_NAME.pattern}
        | (?<!\d)\d\d?[-.]\d\d?[-.](?:19|20)\d\d(?!\d))
    | (?P<numbered>(?i:{NUMBERED_VISIT.pattern}))
    | (?P<phase>{_START}(?i:(?:pre|post)(?:[-_ ]?(?:op|operative|treatment|therapy|surgery))?
        | baseline | before | after | follow[-_ ]?up){_END})
    | (?P<elapsed>(?i:(?:(?<![^\W_])|(?<=post)|(?<=op)) \d{{1,3}}(?:[.,]\d)?
        (?![-_ ](?:day|week|month)[-_ ]?\d)  # in 7_week2, the 7 is the speaker
        [-_ ]?(?:day|week|wk|month|mo|year|yr)s?){_END}
        | (?i:(?:(?<=[-_ /])|(?<=post))(?:\d\d?[wm]|\dy))(?![^\W_]))
    | (?P<timepoint>(?<=[-_ /])T\d(?![^\W_]))  # at the start of a name, T1 is an id
    """,
    re.VERBOSE,
)
# In a file's name these may be a take or a task, but not in a header or a cell.
SHORT_VISIT = re.compile(r"(?<![^\W_])(?:t|v|tp|fu|time|follow[-_ ]?up)[-_ ]?(\d\d?)\b", re.I)
YEAR = re.compile(r"\b(?:19|20)\d\d\b")


def date_in_name(name: str) -> str | None:
    match = DATE_IN_NAME.search(name)
    return f"{match[1]}-{match[3]}-{match[4]}" if match else None


def visit_in_name(name: str, speaker: str = "") -> str:
    """The visit that a file or folder spells out: "pre", "visit 2", "6 months", a date, or ""."""
    if VISIT.search(f" {speaker}"):
        name = re.sub(re.escape(speaker), "_", name, flags=re.IGNORECASE)
    kinds = ["phase", "elapsed", "numbered", "timepoint", "date"]
    found = sorted(VISIT.finditer(name), key=lambda match: kinds.index(match.lastgroup or ""))
    return " ".join(dict.fromkeys(map(_spelling, found)))


def visit_in_header(header: str) -> str:
    if re.fullmatch(r"v\d+", header, re.IGNORECASE):  # as likely a vowel
        return ""
    return visit_in_name(spelt_in_full(header)) or " ".join(YEAR.findall(header))


def is_visit(text: str) -> bool:
    """Whether a cell names a visit and nothing else."""
    return bool(words(text)) and not without_visit(f" {text}")


def without_visit(name: str) -> str:
    return " ".join(words(VISIT.sub(" ", name)))


def split_visit(speaker: str) -> tuple[str, str]:
    """The person and the visit in an id such as P05_pre."""
    person = re.sub(r"\(\s*\)", "", VISIT.sub("", speaker)).strip("-_. /")
    is_spelt_out = any(re.search("[a-z]{3}|[-.]", m[0], re.I) for m in VISIT.finditer(speaker))
    has_letter, has_digit = any(map(str.isalpha, person)), any(map(str.isdigit, person))
    # In C_12M, MS_19850312 and 2024-01-03_01, what looks like a visit tells people apart.
    is_id = (has_digit or is_spelt_out) and (has_letter or speaker.startswith(person))
    visit = visit_in_name(speaker)
    return (person, visit) if person and visit and is_id else (speaker, "")


def spelt_in_full(text: str) -> str:
    def numbered(match: re.Match[str]) -> str:
        return f" {'followup ' if match[0][0] in 'fF' else ''}visit {match[1]}"

    return " " + SHORT_VISIT.sub(numbered, text)


def _spelling(match: re.Match[str]) -> str:
    text = match[0]
    if match.lastgroup == "date":
        days = possible_dates(text)
        return days.pop() if len(days) == 1 else text
    if match.lastgroup == "numbered":
        return f"{words(text)[0]} {int(words(text)[1])}"
    if match.lastgroup == "elapsed":
        count, (unit, _) = elapsed_time(text)
        return f"{count:g} {unit}{'' if count == 1 else 's'}"
    return "".join(words(text)) if match.lastgroup == "phase" else text


def elapsed_time(text: str) -> tuple[float, tuple[str, float]]:
    count = re.sub(r"[^\d.,]", "", text).replace(",", ".")
    return float(count), UNITS[next(letter for letter in text.lower() if letter.isalpha())]

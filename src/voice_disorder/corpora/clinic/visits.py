"""Visits: seeing one in a name, telling two apart, and putting a speaker's in order."""

import re
from dataclasses import dataclass

from voice_disorder.corpora.clinic.cells import possible_dates
from voice_disorder.corpora.records import Recording
from voice_disorder.corpora.text import words

UNITS = {"d": ("day", 1), "w": ("week", 7), "m": ("month", 365 / 12), "y": ("year", 365)}
DATE_IN_NAME = re.compile(
    r"(?<!\d)((?:19|20)\d\d)(?P<gap>[-_.]?)(0[1-9]|1[0-2])(?P=gap)(0[1-9]|[12]\d|3[01])(?!\d)"
)
NUMBERED_VISIT = re.compile(
    r"(?<![a-z])(?:(?:visit[ae]?|session|ses|timepoint|tp|fu|wave|besuch|sitzung|week|wk|month|day"
    r"|year)[-_ ]?\d{1,3}(?!\d)|follow[-_ ]?up ?\d\d?(?![\d.,]\d|\d|[-_ ]?[dwmy]))",
    re.IGNORECASE,
)
_CAMEL = r"(?<=[a-z])(?=[A-Z])"
_START, _END = rf"(?:(?<![^\W\d_])|{_CAMEL})", rf"(?:(?![^\W\d_])|{_CAMEL})"
VISIT = re.compile(
    rf"""(?P<date>{DATE_IN_NAME.pattern}
        | (?<!\d)\d\d?[-.]\d\d?[-.](?:19|20)\d\d(?!\d))
    | (?P<numbered>(?i:{NUMBERED_VISIT.pattern}))
    | (?P<phase>{_START}(?i:(?:pre|post)(?:[-_ ]?(?:op|operative|treatment|therapy|surgery)
        | (?-i:tx|TX|rx|test|treat|surg|injection|intervention))?
        | baseline | before | after | follow[-_ ]?up | initial | intake | discharge
        | prä | vorher | nachher | antes | depois | despu[eé]s | dopo | apr[eè]s){_END})
    | (?P<elapsed>(?i:(?:(?<![^\W_])|(?<=post)|(?<=op)) \d{{1,3}}(?:[.,]\d)?
        (?![-_ ](?:day|week|month)[-_ ]?\d)  # in 7_week2, the 7 is the speaker
        [-_ ]?(?:day|week|wk|month|mo|year|yr)s?){_END}
        | (?i:(?:(?<=[-_ /])|(?<=post))(?:\d\d?[wm]|\dy))(?![^\W_]))
    | (?P<timepoint>(?<=[-_ /])T\d(?![^\W_]))  # at the start of a name, T1 is an id
    | (?P<labelled>(?<![^\W_])ses-(?!(?i:pre|post|baseline|follow))[^\W\d_][^\W_]*)  # BIDS
    """,
    re.VERBOSE,
)
# In a file's name these may be a take or a task, but not in a header or a cell.
SHORT_VISIT = re.compile(r"(?<![^\W_])(?:t|v|tp|fu|time|follow[-_ ]?up)[-_ ]?(\d\d?)\b", re.I)
# These are visits only where the same task comes under several of them: V1 may be a vowel.
VISIT_CODE = re.compile(
    r"(?:v|t|m|w|wk|fu|tp)\d\d?|d\d{1,3}|bl|fu|eot|eos|screening|review|final|vor|nach|prima|avant"
    r"|(?:meds?|dbs|stim)?(?:on|off)|(?:19|20)\d\d(?:-(?:0[1-9]|1[0-2]))?"
    r"|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}(?:19|20)?\d\d",
    re.IGNORECASE,
)
YEAR = re.compile(r"\b(?:19|20)\d\d\b")
BEFORE, AFTER, FOLLOW_UP = range(3)
PHASES = {"pre": BEFORE, "baseline": BEFORE, "before": BEFORE, "post": AFTER, "after": AFTER}
PHASES |= dict.fromkeys(("initial", "intake", "prä", "vorher", "antes"), BEFORE)
PHASES |= dict.fromkeys(("nachher", "depois", "despu", "dopo", "apr"), AFTER)
PHASES |= dict.fromkeys(("follow", "fu", "discharge"), FOLLOW_UP)


def date_in_name(name: str) -> str | None:
    match = DATE_IN_NAME.search(name)
    return f"{match[1]}-{match[3]}-{match[4]}" if match else None


def visit_in_name(name: str, speaker: str = "") -> str:
    """The visit that a file or folder spells out: "pre", "visit 2", "6 months", a date, or ""."""
    if VISIT.search(f" {speaker}"):
        name = re.sub(re.escape(speaker), "_", name, flags=re.IGNORECASE)
    kinds = ["phase", "elapsed", "numbered", "timepoint", "labelled", "date"]
    found = sorted(VISIT.finditer(name), key=lambda match: kinds.index(match.lastgroup or ""))
    return " ".join(dict.fromkeys(map(_spelling, found)))


def visit_in_header(header: str) -> str:
    if re.fullmatch(r"v\d+", header, re.IGNORECASE):  # as likely a vowel
        return ""
    codes = filter(VISIT_CODE.fullmatch, re.split(r"[\W_]+", header))
    return visit_in_name(spelt_in_full(header)) or " ".join(codes)


def is_visit(text: str) -> bool:
    """Whether a cell names a visit and nothing else."""
    return bool(words(text)) and not without_visit(f" {text}")


def is_visit_code(text: str) -> bool:
    """As "V2", "BL" and "month_3_arm_1" are. A bare year may be a figure of any kind."""
    text = re.sub(r"_arm_\d+$", "", text)
    return is_visit(text) or bool(VISIT_CODE.fullmatch(text) and not text.isdecimal())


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
        return f"{''.join(words(text)[:-1])} {int(words(text)[-1])}"
    if match.lastgroup == "elapsed":
        count, (unit, _) = elapsed_time(text)
        return f"{count:g} {unit}{'' if count == 1 else 's'}"
    return "".join(words(text)) if match.lastgroup == "phase" else text


def elapsed_time(text: str) -> tuple[float, tuple[str, float]]:
    count = re.sub(r"[^\d.,]", "", text).replace(",", ".")
    return float(count), UNITS[next(letter for letter in text.lower() if letter.isalpha())]


@dataclass(frozen=True)
class Timing:
    """When a visit was, as far as a text says."""

    phase: int | None = None
    days: int | None = None
    number: int | None = None
    dates: frozenset[str] = frozenset()  # the readings of its date

    @classmethod
    def of_name(cls, name: str) -> "Timing":
        phase, number, spans, dates = None, None, [], set()
        for match in VISIT.finditer(name):
            text = match[0].lower()
            if match.lastgroup == "date":
                dates |= possible_dates(text)
            elif match.lastgroup == "phase":
                phase = next(PHASES[word] for word in PHASES if text.startswith(word))
            elif match.lastgroup == "elapsed" or text.startswith(
                ("day", "week", "wk", "month", "year")
            ):
                count, (_, length) = elapsed_time(text)
                spans.append(count * length)
            elif match.lastgroup != "labelled":
                number = int(words(text)[-1])
                phase = FOLLOW_UP if text.startswith("f") else phase
        days = round(sum(dict.fromkeys(spans))) if spans else None
        if days is not None and phase != BEFORE:  # "3 month follow-up" is "3 months"
            phase = AFTER if days else BEFORE
        return cls(phase, days, number, frozenset(dates))

    @classmethod
    def of_cells(cls, visit: str, date: str = "") -> "Timing":
        named = cls.of_name(spelt_in_full(visit))
        number = int(visit[:9]) if visit.isdecimal() else named.number
        return cls(named.phase, named.days, number, named.dates | possible_dates(date))

    def excludes(self, other: "Timing") -> bool:
        """Whether the two cannot be one visit."""
        pairs = [(self.days, other.days), (self.number, other.number)]
        if self.days is None and other.days is None:
            pairs.append((self.phase, other.phase))
        elif self.phase is not None and other.phase is not None:
            pairs.append((self.phase == BEFORE, other.phase == BEFORE))
        differ = any(None not in pair and pair[0] != pair[1] for pair in pairs)
        return differ or bool(self.dates and other.dates and not self.dates & other.dates)


def timing_of_path(parts: tuple[str, ...], speaker: str) -> Timing:
    """A folder such as export_2024-06-03 says nothing of the visit."""
    own = " ".join(words(speaker))
    telling = [part for part in parts[:-1] if is_visit(part) or without_visit(part) == own]
    return Timing.of_name(" " + visit_in_name("/".join([*telling, parts[-1]]), speaker))


def in_visit_order(recordings: list[Recording]) -> list[Recording]:
    """Each speaker's sessions together and in order. Where names don't tell, the table's stays."""
    speakers: dict[str, dict[str, list[Recording]]] = {}
    for recording in recordings:
        sessions = speakers.setdefault(recording.speaker, {})
        sessions.setdefault(recording.session, []).append(recording)
    ordered = []
    for sessions in speakers.values():
        visits = list(sessions.values())
        ranked = iter(sorted((v for v in visits if _rank(v[0])), key=lambda v: _rank(v[0])))
        visits = [next(ranked) if _rank(visit[0]) else visit for visit in visits]
        dated = [visit for visit in visits if visit[0].date]
        by_date = iter(sorted(dated, key=lambda visit: (visit[0].date, _rank(visit[0]))))
        for visit in visits:
            ordered += next(by_date) if visit[0].date else visit
    return ordered


def _rank(recording: Recording) -> tuple[int, ...]:
    name = recording.session.removeprefix(recording.speaker)
    # A session's name can only be a visit's, so here "3 m" and "10d" are times too.
    name = re.sub(r"(?i)(\d) ?([dwmy])\b", lambda m: f"{m[1]} {UNITS[m[2].lower()][0]}", name)
    name = re.sub(r"(?i)\bbl\b", "baseline", name)
    timing = Timing.of_name(name)
    numbers = [int(word[:9]) for word in without_visit(name).split() if word.isdecimal()]
    numbers = numbers if timing.number is None else [timing.number, *numbers]
    if timing.phase is None:
        return (AFTER, 0, *numbers) if numbers else ()
    days = timing.days or 0
    return timing.phase, -days if timing.phase == BEFORE else days, *numbers

"""When a visit was: telling two apart, and putting a speaker's in order."""

import re
from dataclasses import dataclass

from voice_disorder.corpora.cells import possible_dates
from voice_disorder.corpora.reading import Recording
from voice_disorder.corpora.text import words
from voice_disorder.corpora.visits import (
    UNITS,
    VISIT,
    elapsed_time,
    is_visit,
    spelt_in_full,
    visit_in_name,
    without_visit,
)

BEFORE, AFTER, FOLLOW_UP = range(3)
PHASES = {"pre": BEFORE, "baseline": BEFORE, "before": BEFORE, "post": AFTER, "after": AFTER}
PHASES |= {"follow": FOLLOW_UP}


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
            elif match.lastgroup == "elapsed" or text.startswith(("day", "week", "month")):
                count, (_, length) = elapsed_time(text)
                spans.append(count * length)
            else:
                number = int(words(text)[1])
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
        if all(_rank(visit[0]) for visit in visits):
            visits.sort(key=lambda visit: _rank(visit[0]))
        dated = [visit for visit in visits if visit[0].date]
        by_date = iter(sorted(dated, key=lambda visit: (visit[0].date, _rank(visit[0]))))
        for visit in visits:
            ordered += next(by_date) if visit[0].date else visit
    return ordered


def _rank(recording: Recording) -> tuple[int, ...]:
    name = recording.session.removeprefix(recording.speaker)
    # A session's name can only be a visit's, so here "3 m" and "10d" are times too.
    name = re.sub(r"(?i)(\d) ?([dwmy])\b", lambda m: f"{m[1]} {UNITS[m[2].lower()][0]}", name)
    timing = Timing.of_name(name)
    numbers = [int(word[:9]) for word in without_visit(name).split() if word.isdecimal()]
    numbers = numbers if timing.number is None else [timing.number, *numbers]
    if timing.phase is None:
        return (AFTER, 0, *numbers) if numbers else ()
    days = timing.days or 0
    return timing.phase, -days if timing.phase == BEFORE else days, *numbers

"""`--pattern`: what a recording's path says, as the user declares it."""

import posixpath
import re

from voice_disorder.corpora.importing.columns import names_audio
from voice_disorder.corpora.importing.visits import KnownVisits
from voice_disorder.corpora.importing.vocabulary import header_meaning
from voice_disorder.corpora.text import listed

FIELDS = ("speaker", "visit", "date", "task", "status", "diagnosis", "age", "sex", "site")
# A field, with or without a regular expression of its own, or a wildcard.
PIECE = re.compile(r"(\{\w+(?::(?:[^{}]|\{[\d,]+\})+)?\}|\*\*/|\*)")
BELOW = "below_"  # starts the name of a group that holds the path from the slash after a field
SEPARATORS = set("-_. ")
DATE = r"\d{1,4}[-_./ ](?:\d\d?|[a-z]{3,9})[-_./ ]\d{1,4}"


class Pattern:
    """A path without its suffix, with `{speaker}` and other fields where it holds those facts.

    A field ends at a slash, or at a separator that the pattern puts beside it. `{speaker:REGEX}`
    says otherwise, but passes a slash only if it spells one. `*` is any part of one name, and `**/`
    any folders.
    """

    def __init__(self, text: str, visits: KnownVisits) -> None:
        self.text = posixpath.splitext(text)[0] if names_audio(text) else text
        self._visits = visits
        try:
            self._greedy, self._lazy = self._compiled(""), self._compiled("?")
        except re.error as error:
            raise ValueError(
                f"The pattern {text!r} has a faulty expression: {error.msg}."
            ) from error

    def read(self, path: str) -> dict[str, str] | None:
        """By standard column, what the path says; None if it does not fit."""
        greedy, lazy = _fields(self._greedy, path), _fields(self._lazy, path)
        if greedy is None or lazy is None:
            return None
        if greedy != lazy:
            raise ValueError(
                f"The pattern {self.text!r} reads {path} in two ways: as "
                f"{described(lazy)}, or as {described(greedy)}. Spell out "
                r"more of the name, or say what a field holds, as in {speaker:[A-Z]+\d+}."
            )
        return {name: text.strip() for name, text in greedy.items()}

    def _compiled(self, laziness: str) -> re.Pattern[str]:
        pieces, regex = PIECE.split(self.text), ""
        for at, piece in enumerate(pieces):
            if at % 2 == 0:
                regex += self._literal(piece)
            elif piece == "**/":
                regex += f"(?:[^/]+/)*{laziness}"
            elif piece == "*":
                regex += f"[^/]*{laziness}"
            else:
                beside = SEPARATORS.intersection(pieces[at - 1][-1:] + pieces[at + 1][:1])
                any_text = f"[^/{re.escape(''.join(sorted(beside)))}]+{laziness}"
                regex += self._field(piece, any_text, regex)
        return re.compile(regex, re.IGNORECASE)

    def _literal(self, text: str) -> str:
        if "{" in text or "}" in text:
            raise ValueError(f"The pattern {self.text!r} has a brace that belongs to no field.")
        return re.escape(text.replace("\\", "/"))

    def _field(self, piece: str, any_text: str, so_far: str) -> str:
        name, _, own = piece[1:-1].partition(":")
        column = header_meaning(name)
        if column not in map(header_meaning, FIELDS):
            raise ValueError(
                f"A pattern has no field {{{name}}}. Use {listed(FIELDS, 20)}, or * for a part "
                "that does not matter."
            )
        if f"(?P<{column}>" in so_far:
            return f"(?P={column})"
        if own and "/" not in own:
            # Or `.+` would take in the folders, and my_data/P01_week_4 would be the speaker "my".
            below = f"{BELOW}{column}"
            return f"(?=[^/]*(?P<{below}>/.*|$))(?P<{column}>{own})(?=[^/]*(?P={below})$)"
        # These may hold a separator: follow-up, 2024-03-31.
        shapes = {"visit": f"{self._visits.regex}|{any_text}", "date": f"{DATE}|{any_text}"}
        return f"(?P<{column}>{own or shapes.get(str(column), any_text)})"


def _fields(regex: re.Pattern[str], path: str) -> dict[str, str] | None:
    match = regex.fullmatch(path)
    if match is None:
        return None
    return {name: text for name, text in match.groupdict().items() if not name.startswith(BELOW)}


def described(facts: dict[str, str]) -> str:
    """What was read from a name, in the words of a pattern."""
    named = {"task" if name == "recording_type" else name: text for name, text in facts.items()}
    return ", ".join(f"{name} {text}" for name, text in named.items())

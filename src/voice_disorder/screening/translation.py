"""The page's and the reports' English in the other languages of the prompts.

`assets/<language>.json` translates sentence by sentence, with `#` for each number. So the
warnings, which are worded where they arise, need no translating there.
"""

import json
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

LANGUAGES = {"en": "English", "de": "Deutsch", "it": "Italiano", "pt": "Português"}
SENTENCE_BREAK = re.compile(r"(?<=\.) (?=[A-Z])")
NUMBER = re.compile(r"(?<![\w.])[-<>]?\d+(?:\.\d+)?")


@dataclass(frozen=True)
class Translator:
    """Called with English, and with the values of its `{fields}`, which stay as they are."""

    language: str = "en"

    def __call__(self, english: str, **values: object) -> str:
        text = " ".join(map(self._sentence, SENTENCE_BREAK.split(english)))
        return text.format(**values) if values else text

    def about(self, recording: str, message: str, shown_as: str | None = None) -> str:
        """A warning or an error, which starts with its recording's name if it has one."""
        if not (recording and message.startswith(f"{recording}: ")):
            return self(message)
        return f"{shown_as or recording}: {self(message.removeprefix(f'{recording}: '))}"

    def _sentence(self, english: str) -> str:
        translated = translations(self.language).get(NUMBER.sub("#", english))
        numbers = iter(NUMBER.findall(english))
        return re.sub("#", lambda _: next(numbers), translated) if translated else english


ENGLISH = Translator()


@cache
def translations(language: str) -> dict[str, str]:
    if language not in LANGUAGES:
        raise ValueError(f"The language must be one of {', '.join(LANGUAGES)}, not {language!r}.")
    file = Path(__file__).parent / "assets" / f"{language}.json"
    return {} if language == "en" else json.loads(file.read_text(encoding="utf-8"))

"""The page and the reports in the languages of the prompts, from gettext catalogues.

In `assets/<language>.po`, a `Message` is found by its key, which is the entry's context. Any other
text is found by its English. `recipes/release/translations.py` brings the catalogues up to date.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from voice_disorder.audio.messages import MESSAGES, Message

LANGUAGES = {"en": "English", "de": "Deutsch", "it": "Italiano", "pt": "Português"}
CATALOGUES = Path(__file__).parent / "assets"


@dataclass(frozen=True)
class Translations:
    by_key: dict[str, str] = field(default_factory=dict)
    by_english: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Translator:
    """Words a `Message`, or English text with the values of its `{fields}`, in one language.

    Text that the catalogue lacks, such as the name of a study's own rating, stays as it is.
    """

    language: str = "en"

    def __call__(self, text: str, /, **fields: object) -> str:
        known = translations(self.language)
        if isinstance(text, Message):
            return self._filled(known.by_key.get(text.key, MESSAGES[text.key]), text.fields)
        translated = known.by_english.get(text, text)
        return self._filled(translated, fields) if fields else translated

    def notice(self, notice: Mapping[str, str | None], shown_as: str | None = None) -> str:
        """A warning or a refusal, after its recording's name or `shown_as` if it has one."""
        recording, message = notice["recording"], notice["message"] or ""
        if not recording:
            return self(message)
        if isinstance(message, Message):
            cause = self(message)
        else:
            cause = message.removeprefix(f"{recording}: ")
        return f"{shown_as or recording}: {cause}"

    def _filled(self, wording: str, fields: Mapping[str, object]) -> str:
        values = {
            name: self(value) if isinstance(value, Message) else value
            for name, value in fields.items()
        }
        return wording.format_map(values)


ENGLISH = Translator()


@cache
def translations(language: str) -> Translations:
    """A language's finished translations. English has none."""
    if language not in LANGUAGES:
        raise ValueError(f"The language must be one of {', '.join(LANGUAGES)}, not {language!r}.")
    found = Translations()
    if language == "en":
        return found
    # Imported late: the service's small install has no Babel, and speaks English.
    from babel.messages.pofile import read_po

    with (CATALOGUES / f"{language}.po").open("rb") as file:
        catalogue = read_po(file)
    for entry in catalogue:
        if not (entry.id and entry.string) or entry.fuzzy:
            continue
        if entry.context:
            found.by_key[entry.context] = str(entry.string)
        else:
            found.by_english[str(entry.id)] = str(entry.string)
    return found

"""Bring the catalogues up to date with the source: `python recipes/release/translations.py`.

A new text gets an empty entry and a reworded one is marked fuzzy. The tests fail until both are
translated.
"""

from collections.abc import Iterator
from pathlib import Path

from babel.messages import Catalog
from babel.messages.extract import extract_from_dir
from babel.messages.pofile import read_po, write_po

import voice_disorder
from voice_disorder.audio.messages import MESSAGES
from voice_disorder.measures.catalogue import AVQI, AVQI_PARTS, MEASURES
from voice_disorder.measures.praat import PRAAT_MISSING
from voice_disorder.screening import history, report, visits, wording
from voice_disorder.screening.translation import CATALOGUES, LANGUAGES

PACKAGE = Path(voice_disorder.__file__).parent
SOURCES = [
    ("**.py", "python"),
    ("templates/*.html", "jinja2.ext:babel_extract"),
    ("assets/*.js", "javascript"),
]


def quoted_texts() -> Iterator[str]:
    """The English of every `say("…")` in the Python, the templates and the scripts."""
    strict = {"templates/*.html": {"silent": "false"}}
    for folder in ("app", "screening"):
        found = extract_from_dir(PACKAGE / folder, SOURCES, strict, keywords={"say": None})
        for _, _, text, _, _ in found:
            yield text


def named_texts() -> Iterator[str]:
    """The English that reaches `say` through a constant or a table."""
    yield from (wording.CAVEAT, wording.SEE_WARNINGS, PRAAT_MISSING)
    yield from report.DETAILS
    yield from history.HEADLINES.values()
    yield from visits.REASONS.values()
    yield from (visits.BETTER, visits.WORSE, "higher", "lower")
    yield from ("Severity", "Roughness", "Breathiness", "Strain")  # the names of CAPE-V's ratings
    for measure in (*MEASURES, AVQI, *AVQI_PARTS):
        yield from filter(None, [measure.title, measure.meaning])


def english_catalogue() -> Catalog:
    """All that is to be translated."""
    catalogue = Catalog()
    for key, text in MESSAGES.items():
        catalogue.add(text, context=key)
    for text in (*quoted_texts(), *named_texts()):
        catalogue.add(text)
    return catalogue


def update(language: str) -> None:
    path = CATALOGUES / f"{language}.po"
    with path.open("rb") as file:
        catalogue = read_po(file)
    catalogue.update(english_catalogue(), update_creation_date=False)
    for entry in catalogue:
        entry.flags.discard("python-format")  # Babel takes "90% intervals" for a placeholder
    with path.open("wb") as file:
        write_po(file, catalogue, width=100, ignore_obsolete=True)


if __name__ == "__main__":
    for language in sorted(LANGUAGES.keys() - {"en"}):
        update(language)

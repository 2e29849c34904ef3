import re
from pathlib import Path

import pytest

from voice_disorder import app
from voice_disorder.audio import checks
from voice_disorder.audio.prompts import SENTENCE_PROMPTS
from voice_disorder.measures.cautions import CAUSES
from voice_disorder.model.answer import CONDITIONS
from voice_disorder.screening import history, visits
from voice_disorder.screening.translation import (
    LANGUAGES,
    NUMBER,
    SENTENCE_BREAK,
    Translator,
    translations,
)

OTHERS = sorted(LANGUAGES.keys() - {"en"})


def test_every_language_of_the_prompts_has_every_sentence_with_its_numbers_and_fields():
    assert LANGUAGES.keys() == SENTENCE_PROMPTS.keys()
    for language in OTHERS:
        assert translations(language).keys() == translations("de").keys()
        for pair in translations(language).items():
            english, translated = (re.findall(r"#|\{\w+\}", text) for text in pair)
            assert english == translated, pair


def test_a_reworded_message_has_not_lost_its_translation():
    sources = [
        *Path(app.__file__).parent.rglob("*.js"),
        *Path(visits.__file__).parent.rglob("*.html"),
    ]
    texts = [
        text
        for file in sources
        for text in re.findall(r'say\("([^"]+)"[,)]', file.read_text("utf-8"))
    ]
    for table in (checks._CAUSES, CAUSES, visits.REASONS, history.HEADLINES):
        texts += table.values()
    texts += [text.format(kind) for text in CONDITIONS.values() for kind in ("sentence", "vowel")]
    sentences = {NUMBER.sub("#", each) for text in texts for each in SENTENCE_BREAK.split(text)}
    assert sentences - translations("de").keys() == set()


def test_numbers_names_and_unknown_sentences_are_kept():
    say = Translator("de")
    assert say("Uncertain from <0.01 to 0.62") == "Unsicher von <0.01 bis 0.62"
    assert say("-0.5 to 2.0") == "-0.5 bis 2.0"
    assert say("Closest match: {label}", label="Healthy #1") == "Am ähnlichsten: Healthy #1"
    assert say.about("{1}. A.wav", "{1}. A.wav: it is silent. It is {new}.") == (
        "{1}. A.wav: Die Aufnahme ist stumm. It is {new}."
    )
    with pytest.raises(ValueError, match="one of en, de, it, pt"):
        Translator("fr")("Record")

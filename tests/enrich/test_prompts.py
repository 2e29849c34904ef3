import pytest

from voice_disorder.enrich import SynthesisSettings
from voice_disorder.enrich.synthesizers.xtts import prompt_for


@pytest.mark.parametrize(
    ("corpus", "options", "start", "language"),
    [
        ("svd", {}, "Guten Morgen", "de"),
        ("pvqd", {}, "The blue spot", "en"),
        ("avfad", {}, "A Marta", "pt"),
        ("clinic", {"language": "IT"}, "Il nuovo libro", "it"),
        ("clinic", {"language": "fr", "prompt": "Il fait\n beau."}, "Il fait beau.", "fr"),
    ],
)
def test_a_corpus_gets_its_own_prompt(corpus, options, start, language):
    text, found = prompt_for("sentence", corpus, SynthesisSettings(**options))
    assert text.startswith(start)
    assert found == language
    assert set(prompt_for("vowel", corpus, SynthesisSettings(**options))[0]) == {"a"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "language of the corpus 'clinic'"),
        ({"language": "fr"}, "Set prompt"),
        ({"language": "en", "prompt": "word " * 50}, "at most 200"),
    ],
)
def test_a_prompt_is_never_guessed(options, message):
    with pytest.raises(ValueError, match=message):
        prompt_for("sentence", "clinic", SynthesisSettings(**options))

import pytest

from voice_disorder.enrich import SynthesisSettings
from voice_disorder.enrich.synthesizers.xtts import prompt_for, speech_durations_s, speech_limit_s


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
        ({"language": "zh-cn", "prompt": "好" * 83}, "at most 82"),
    ],
)
def test_a_prompt_is_never_guessed(options, message):
    with pytest.raises(ValueError, match=message):
        prompt_for("sentence", "clinic", SynthesisSettings(**options))


def test_a_reading_may_take_as_long_as_a_person_would_and_less_than_xtts_can():
    shortest_s, longest_s = speech_durations_s("今天天气很好", "sentence")
    assert shortest_s < 1.5 < longest_s
    assert speech_limit_s("a" * 200, "sentence") < 602 * 1024 / 22_050

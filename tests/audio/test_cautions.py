import numpy as np
import pytest
from signals import MAKERS
from sounds import RATE, array

from voice_disorder import VoiceDisorderFeatureExtractor
from voice_disorder.audio.examples import synthetic_sentence, synthetic_vowel
from voice_disorder.audio.loading import resample
from voice_disorder.enrich.channel import encode

EXTRACTOR = VoiceDisorderFeatureExtractor()
CLIPPED = np.clip(synthetic_sentence() * 6, -1, 1)


def codes(source, recording_type=None):
    return [warning["code"] for warning in EXTRACTOR.prepare(source, recording_type).warnings]


@pytest.mark.parametrize("kind", MAKERS)
def test_a_good_recording_gets_no_warning_at_any_gain(kind):
    for seed, gain in enumerate([0.01, 1, 2, 2.8, 30_000]):
        assert codes(array(MAKERS[kind](seed=seed) * gain), kind) == []


def test_clipping_is_noticed_also_when_turned_down_padded_or_compressed():
    hidden = np.pad(CLIPPED / 4, 20 * RATE)
    for source in (array(CLIPPED), array(hidden), encode(CLIPPED, RATE, "aac", 96)):
        assert codes(source) == ["clipped"]


def test_a_narrow_band_is_noticed_also_after_upsampling():
    narrow = resample(synthetic_sentence(), RATE, 8000)
    upsampled = (resample(narrow, 8000, 44_100) * 2**15).astype(np.int16)
    assert codes(array(narrow, 8000)) == codes(array(upsampled, 44_100)) == ["narrow_band"]


def test_a_recording_in_the_wrong_slot_stays_there_with_a_warning():
    recording = EXTRACTOR.prepare(array(synthetic_vowel()) | {"path": "a.wav"}, "sentence")
    assert [clip.recording_type for clip in recording.clips] == ["sentence"]
    [warning] = recording.warnings
    assert (warning["code"], warning["recording"]) == ("type_mismatch", "a.wav")
    assert warning["message"].startswith("a.wav: it sounds like a vowel")
    assert codes(array(synthetic_sentence()), "vowel") == ["type_mismatch"]

import numpy as np
import pytest
import soundfile

from voice_disorder.enrich import AugmentationSettings, augment
from voice_disorder.enrich.augmentation import Copier, paper_effects

RATE = 16_000
TONE = 0.3 * np.sin(2 * np.pi * 300 * np.arange(RATE) / RATE)


def spectrum(samples):
    """Power in steps of 1 Hz."""
    middle = samples[len(samples) // 4 : -len(samples) // 4]
    return np.abs(np.fft.rfft(middle * np.hanning(len(middle)), RATE)) ** 2


def semitones(samples):
    return round(12 * np.log2(spectrum(samples).argmax() / 300))


def snr_db(samples):
    power = spectrum(samples)
    return 10 * np.log10(power[:1000].sum() / (power[1000:].sum() * 8 / 7))


@pytest.fixture
def copies():
    """A tone is easy to measure, but `augment` would not take it for a voice."""

    def make(recording_type, count, samples=TONE, **settings):
        copier = Copier(AugmentationSettings(**settings))
        generators = map(np.random.default_rng, range(count))
        return [
            paper_effects(
                samples.astype(np.float32), recording_type, rng, copier.settings, copier.noises
            )
            for rng in generators
        ]

    return make


@pytest.mark.parametrize(("recording_type", "shift"), [("sentence", 4), ("vowel", 2)])
def test_pitch_goes_up_and_down_at_the_same_length(copies, recording_type, shift):
    made = copies(recording_type, 8, effects=["pitch"])
    assert {(semitones(x), len(x)) for x in made} == {(-shift, RATE), (shift, RATE)}


@pytest.mark.parametrize(
    ("recording_type", "rates"), [("sentence", {0.8, 1.2}), ("vowel", {0.9, 1.1})]
)
def test_tempo_goes_up_and_down_at_the_same_pitch(copies, recording_type, rates):
    made = copies(recording_type, 8, effects=["stretch"])
    assert {round(RATE / len(x), 2) for x in made} == rates
    assert {semitones(x) for x in made} == {0}


@pytest.mark.parametrize("gain", [1, 1e-3])
@pytest.mark.parametrize(("recording_type", "expected_db"), [("sentence", 26), ("vowel", 32)])
def test_noise_is_relative_to_the_voice(copies, recording_type, expected_db, gain):
    [noisy] = copies(recording_type, 1, gain * TONE, effects=["noise"])
    assert snr_db(noisy) == pytest.approx(expected_db, abs=1)


def test_effects_come_alone_and_together(copies):
    mixes = {(snr_db(x) < 30, semitones(x) != 0, len(x) != RATE) for x in copies("sentence", 40)}
    assert len(mixes) == 7
    assert (False, False, False) not in mixes


def test_noise_comes_from_the_folder_as_it_is_now(copies, tmp_path):
    folder = tmp_path / "noises"
    (folder / "rooms").mkdir(parents=True)
    (folder / "notes.txt").write_text("not audio")
    for whine_hz in (2000, 3000):
        whine = 0.01 * np.sin(2 * np.pi * whine_hz * np.arange(22_050) / 44_100)
        soundfile.write(folder / "rooms/fan.WAV", np.c_[whine, whine], 44_100, format="WAV")
        [noisy] = copies("sentence", 1, effects=["noise"], noise_folder=folder)
        assert 1000 + spectrum(noisy)[1000:].argmax() == whine_hz
        assert snr_db(noisy) == pytest.approx(26, abs=1)


def test_a_useless_noise_folder_is_refused(few, tmp_path):
    folder = tmp_path / "noises"
    with pytest.raises(ValueError, match="noise_folder"):
        augment(few, noise_folder=folder)
    folder.mkdir()
    with pytest.raises(ValueError, match="no audio file"):
        augment(few, noise_folder=folder)
    soundfile.write(folder / "quiet.wav", np.zeros(RATE), RATE)
    with pytest.raises(ValueError, match=r"quiet\.wav is silent"):
        augment(few, noise_folder=folder)

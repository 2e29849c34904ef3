import io

import av
import numpy as np
import pytest
from numpy.random import default_rng
from scipy.signal import correlate, welch

from voice_disorder.audio.examples import synthetic_sentence, synthetic_vowel
from voice_disorder.audio.loading import load_recording, resample
from voice_disorder.enrich import channel

RATE = 16_000
SENTENCE = synthetic_sentence()
WHITE = default_rng(0).normal(0, 0.1, 4 * RATE).astype(np.float32)
IMPULSE = np.eye(1, RATE, dtype=np.float32)[0]


def density_db(samples, low_hz, high_hz, rate=RATE):
    frequencies, density = welch(samples, rate, nperseg=rate // 10)
    return 10 * np.log10(density[(frequencies >= low_hz) & (frequencies <= high_hz)].mean())


def likeness(first, second):
    """The correlation at the best lag, of either polarity."""
    peak = np.abs(correlate(first, second)).max()
    return peak / np.linalg.norm(first) / np.linalg.norm(second)


@pytest.mark.parametrize("snr_db", [10, 25])
def test_noise_has_the_set_ratio(snr_db):
    noise = channel.add_noise(SENTENCE, RATE, default_rng(0), snr_db) - SENTENCE
    assert 20 * np.log10(SENTENCE.std() / noise.std()) == pytest.approx(snr_db, abs=0.01)


@pytest.mark.parametrize("slope", [0, 1, 1.6])
def test_noise_has_the_set_slope(slope):
    noise = channel.add_noise(WHITE, RATE, default_rng(1), 0, slope) - WHITE
    per_decade_db = density_db(noise, 300, 600) - density_db(noise, 3000, 6000)
    assert per_decade_db == pytest.approx(10 * slope, abs=0.7)


def test_added_pauses_hold_noise_and_do_not_lower_it():
    noisy = channel.add_noise(SENTENCE, RATE, default_rng(0), 20, 0, (4000, 8000))
    assert len(noisy) == len(SENTENCE) + 12_000
    for noise in (noisy[:4000], noisy[4000:-8000] - SENTENCE, noisy[-8000:]):
        assert noise.std() == pytest.approx(SENTENCE.std() / 10, rel=0.05)


@pytest.mark.parametrize("seed", range(5))
def test_a_room_keeps_the_direct_sound_and_adds_a_fading_tail(seed):
    response = channel.add_reverberation(IMPULSE, RATE, default_rng(seed))
    assert len(response) == RATE
    assert response[0] == pytest.approx(1, abs=1e-4)
    assert 6 <= -20 * np.log10(np.linalg.norm(response[1:])) <= 20
    assert response[50:850].std() > 3 * response[1650:2450].std()


def test_microphones_differ_by_a_few_decibels_and_delay_nothing():
    coloured = [channel.colour(WHITE, RATE, default_rng(seed)) for seed in range(20)]
    gains_db = [density_db(x, 1400, 1600) - density_db(WHITE, 1400, 1600) for x in coloured]
    assert np.std(gains_db) == pytest.approx(3, abs=1.2)
    assert {correlate(x, WHITE).argmax() for x in coloured} == {len(WHITE) - 1}


def test_the_telephone_passes_its_band_alone():
    narrow = channel.telephone_band(WHITE, RATE)
    assert len(narrow) == len(WHITE) // 2
    middle_db = density_db(narrow, 600, 2800, 8000)
    assert middle_db == pytest.approx(density_db(WHITE, 600, 2800), abs=0.5)
    assert density_db(narrow, 50, 120, 8000) < middle_db - 25
    assert density_db(narrow, 3800, 4000, 8000) < middle_db - 25


@pytest.mark.parametrize(
    ("codec", "name", "layout"),
    [("aac", "aac", "stereo"), ("libopus", "opus", "mono"), ("libmp3lame", "mp3", "mono")],
)
def test_a_codec_writes_a_real_file_of_the_same_voice(codec, name, layout):
    coded = channel.encode(SENTENCE, RATE, codec, 64, layout)
    with av.open(io.BytesIO(coded)) as container:
        stream = container.streams.audio[0]
        assert (stream.codec.canonical_name, stream.layout.name) == (name, layout)
    assert len(channel.encode(SENTENCE, RATE, codec, 32, layout)) < 0.75 * len(coded)
    decoded = load_recording(coded, sampling_rate=RATE).samples
    assert len(decoded) == pytest.approx(len(SENTENCE), abs=0.05 * RATE)
    assert likeness(decoded, SENTENCE) > 0.95


def test_a_random_channel_is_seeded_and_leaves_its_input_alone():
    vowel = synthetic_vowel(seconds=0.4)
    original = vowel.copy()
    made = [channel.random_channel(vowel, RATE, default_rng(seed)) for seed in range(30)]

    assert np.array_equal(vowel, original)
    assert len({samples.tobytes() for samples in made}) > 20
    for seed, samples in enumerate(made):
        assert np.array_equal(channel.random_channel(vowel, RATE, default_rng(seed)), samples)
        assert samples.dtype == np.float32
        assert 0.3 < np.abs(samples).max() < 0.8
        assert -0.05 < (len(samples) - len(vowel)) / RATE < 1.3
        assert likeness(samples, vowel) > 0.4


def test_a_random_channel_takes_silence():
    for seed in range(10):
        made = channel.random_channel(np.zeros(4000, np.float32), RATE, default_rng(seed))
        assert np.abs(made).max() < 1e-3


@pytest.mark.parametrize("name", channel.PERTURBATIONS)
@pytest.mark.parametrize("rate", [8000, 50_000])
def test_a_perturbation_is_another_recording_of_the_same_voice(name, rate):
    samples = resample(SENTENCE, RATE, rate)
    perturbed = channel.PERTURBATIONS[name](samples, rate, default_rng(0))
    heard = load_recording(perturbed, sampling_rate=rate).samples

    added_s = 2 if "silence" in name else 0
    gain_db = -20 if "gain" in name else 0
    assert not np.array_equal(heard, samples)
    assert (len(heard) - len(samples)) / rate == pytest.approx(added_s, abs=0.05)
    assert 20 * np.log10(np.linalg.norm(heard) / np.linalg.norm(samples)) == pytest.approx(
        gain_db, abs=2
    )
    assert likeness(heard, samples) > 0.5

import numpy as np
import pytest
from scipy.signal import lfilter

from voice_disorder.audio.examples import synthetic_sentence
from voice_disorder.enrich.synthesizers.source_filter import swap_vocal_tract
from voice_disorder.model.feature_extraction import VoiceDisorderFeatureExtractor

parselmouth = pytest.importorskip("parselmouth")

RATE = 16_000


def vowel(period, formants_hz, breath=0.002, seconds=1.0):
    sound = np.random.default_rng(period).normal(0, breath, int(seconds * RATE))
    sound[::period] += 1
    sound = lfilter([1], [1, -0.9], sound - sound.mean())
    for formant_hz in (*formants_hz, 3600, 4600):
        angle = 2 * np.pi * formant_hz / RATE
        sound = lfilter([1], [1, -2 * 0.98 * np.cos(angle), 0.98**2], sound)
    return (0.1 * sound / sound.std()).astype(np.float32)


def measures(samples):
    """Praat's F0, harmonics-to-noise ratio, F1, F2 and F3."""
    sound = parselmouth.Sound(samples.astype(float), RATE)
    pitch = sound.to_pitch().selected_array["frequency"]
    harmonicity = sound.to_harmonicity(time_step=0.03).values
    formants = sound.to_formant_burg(time_step=0.02, maximum_formant=5250)
    tracks = [[formants.get_value_at_time(n, time) for n in (1, 2, 3)] for time in formants.ts()]
    voiced = np.median(pitch[pitch > 0]), harmonicity[harmonicity > -100].mean()
    return np.array([*voiced, *np.nanmedian(tracks, axis=0)])


def roughness(samples):
    """Praat's local jitter and shimmer, in percent."""
    call, sound = parselmouth.praat.call, parselmouth.Sound(samples.astype(float), RATE)
    pulses = call(sound, "To PointProcess (periodic, cc)", 75, 500)
    jitter = call(pulses, "Get jitter (local)", 0, 0, 1e-4, 0.02, 1.3)
    shimmer = call([sound, pulses], "Get shimmer (local)", 0, 0, 1e-4, 0.02, 1.3, 1.6)
    return [100 * jitter, 100 * shimmer]


@pytest.mark.parametrize("recording_type", ["vowel", "sentence"])
@pytest.mark.parametrize(("breath", "donor_breath"), [(0.05, 0.002), (0.005, 0.05)])
def test_the_larynx_is_the_sources_and_the_tract_the_donors(recording_type, breath, donor_breath):
    source = vowel(140, (620, 1150, 2400), breath)
    donor = vowel(100, (820, 1500, 2850), donor_breath, seconds=0.7)
    made = swap_vocal_tract(source, donor, recording_type)

    assert len(made) == len(source)
    assert measures(made)[0] == pytest.approx(RATE / 140, abs=1)
    assert measures(made)[1] == pytest.approx(measures(source)[1], abs=3)
    assert measures(made)[2:] == pytest.approx(measures(donor)[2:], rel=0.05)


def test_ones_own_tract_changes_nothing():
    source = vowel(140, (620, 1150, 2400))
    assert np.abs(swap_vocal_tract(source, source, "vowel") - source).max() < 1e-4


def test_a_sentence_keeps_its_rhythm_and_its_pauses():
    source = np.concatenate([synthetic_sentence(seed=1), np.zeros(8000), synthetic_sentence()])
    made = swap_vocal_tract(source, synthetic_sentence(seed=2), "sentence")
    before, after = (x[: len(x) // 800 * 800].reshape(-1, 800).std(axis=1) for x in (source, made))
    assert np.corrcoef(before, after)[0, 1] > 0.95
    assert after.min() < 1e-6


@pytest.mark.parametrize("recording_type", ["vowel", "sentence"])
def test_the_shortest_clips_work(recording_type):
    clip = vowel(140, (620, 1150, 2400))[:50]
    assert np.isfinite(swap_vocal_tract(clip, clip[::-1], recording_type)).all()


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("recording_type", "pattern", "donors"),
    [("vowel", "*a_n.flac", [4, 5, 6]), ("sentence", "*phrase.flac", [4, 6])],
)
def test_real_voices_keep_their_larynx_and_change_their_tract(
    shared, recording_type, pattern, donors
):
    files = sorted((shared / "corpora/svd").rglob(pattern))[::25][:40]
    clips = [VoiceDisorderFeatureExtractor().clip(file, recording_type).samples for file in files]
    real = np.array([[*roughness(clip), *measures(clip)] for clip in clips])
    made = [swap_vocal_tract(clips[n], clips[n - 7], recording_type) for n in range(len(clips))]
    made = np.array([[*roughness(clip), *measures(clip)] for clip in made])

    to_source = np.nanmedian(np.abs(made - real), axis=0)
    to_donor = np.nanmedian(np.abs(made - np.roll(real, 7, axis=0)), axis=0)
    print(f"\n{recording_type}: jitter, shimmer, F0, HNR, F1, F2, F3")
    print("to the source", *to_source.round(2), "\nto the donor", *to_donor.round(2))
    assert (to_source[:4] < to_donor[:4] / 2).all()
    assert (to_donor[donors] < to_source[donors]).all()

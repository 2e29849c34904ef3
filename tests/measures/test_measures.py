import numpy as np
import pytest
import soxr
from scipy import ndimage, signal, stats

from voice_disorder.measures import voice as measures

pytest.importorskip("parselmouth")

RATE = 44_100


def measured(samples, rate=RATE, spans=None, recording_type="vowel"):
    spans = spans or [(0, len(samples) / rate)]
    stretches = measures.measure_spans(samples, rate, spans, recording_type)
    return measures.summarise(stretches, recording_type)


def pulse_train(periods_s, amplitudes=1.0, rate=RATE):
    """A ringing pulse per period, placed between the samples where need be."""
    onsets = np.cumsum(periods_s) - periods_s[0]
    since = np.arange(int(periods_s.sum() * rate))[:, None] / rate - onsets
    since = since.clip(0, 0.05)
    ring = 2000 * since * np.exp(-1500 * since) * np.sin(2 * np.pi * 700 * since)
    return (ring * amplitudes).sum(axis=1)


def steady(hertz=125, seconds=0.6, rate=RATE):
    return pulse_train(np.full(int(seconds * hertz), 1 / hertz), rate=rate)


def with_noise(samples, snr_db, noise=None):
    noise = np.random.default_rng(0).normal(size=len(samples)) if noise is None else noise
    return samples + noise / noise.std() * samples.std() * 10 ** (-snr_db / 20)


def local_perturbation(values):
    return 100 * np.abs(np.diff(values)).mean() / values.mean()


@pytest.mark.parametrize(("hertz", "rate"), [(70, 8000), (125, 16_000), (230, 50_000)])
def test_a_steady_voice_has_its_pitch_and_no_perturbation(hertz, rate):
    values = measured(steady(hertz, rate=rate), rate)
    assert values["f0_hz"] == pytest.approx(hertz, abs=0.5)
    assert values["jitter_percent"] < 0.1
    assert values["shimmer_percent"] < 0.5


@pytest.mark.parametrize("spread", [0.005, 0.015])
def test_jitter_is_that_of_the_generated_periods(spread):
    periods = np.random.default_rng(1).normal(1, spread, 100) / 125
    jitter = measured(pulse_train(periods))["jitter_percent"]
    assert jitter == pytest.approx(local_perturbation(periods), rel=0.05)


@pytest.mark.parametrize("spread", [0.02, 0.08])
def test_shimmer_is_that_of_the_generated_amplitudes(spread):
    amplitudes = np.random.default_rng(2).normal(1, spread, 100)
    shimmer = measured(pulse_train(np.full(100, 1 / 125), amplitudes))["shimmer_percent"]
    assert shimmer == pytest.approx(local_perturbation(amplitudes), rel=0.05)


@pytest.mark.parametrize("snr_db", [5, 15, 25])
def test_hnr_is_the_ratio_to_the_added_noise(snr_db):
    assert measured(with_noise(steady(), snr_db))["hnr_db"] == pytest.approx(snr_db, abs=1)


def test_noise_above_the_models_band_counts_since_the_files_own_rate_is_used():
    voice = steady()
    high_pass = signal.butter(8, 10_000, "highpass", fs=RATE, output="sos")
    hiss = signal.sosfilt(high_pass, np.random.default_rng(0).normal(size=len(voice)))
    assert measured(with_noise(voice, 15, hiss))["hnr_db"] == pytest.approx(15, abs=1.5)


def cpps_by_definition(samples):
    rate = 10_000
    sound = soxr.resample(samples - samples.mean(), RATE, rate)
    sound = signal.lfilter([1, -np.exp(-2 * np.pi * 50 / rate)], 1, sound)
    frames = np.lib.stride_tricks.sliding_window_view(sound, 1000)[::20]
    window = np.exp(-48 * np.linspace(-0.5, 0.5, 1000) ** 2)
    cepstra = np.fft.irfft(np.log(np.abs(np.fft.rfft(frames * window, 1024)) ** 2))[:, :513] ** 2
    smooth_db = 10 * np.log10(ndimage.uniform_filter(cepstra, (5, 10)))[::10]
    quefrency = np.arange(513) / rate
    pitches = np.flatnonzero((quefrency >= 1 / 330) & (quefrency <= 1 / 60))
    prominences = []
    for row in smooth_db:
        slope, intercept, *_ = stats.theilslopes(row[10:], quefrency[10:], method="joint")
        peak = pitches[row[pitches].argmax()]
        prominences.append(row[peak] - intercept - slope * quefrency[peak])
    return np.mean(prominences)


@pytest.mark.parametrize("snr_db", [0, 30])
def test_cpps_agrees_with_its_definition(snr_db):
    voice = with_noise(steady(), snr_db)
    # The definition leaves details open: one bin more of smoothing moves it by up to 0.5 dB.
    assert measured(voice)["cpps_db"] == pytest.approx(cpps_by_definition(voice), abs=1.5)


def test_a_whisper_has_no_pitch_or_perturbation_rather_than_zero():
    values = measured(np.random.default_rng(0).normal(size=16_000), 16_000)
    assert 0 < values.pop("cpps_db") < 6
    assert set(values.values()) == {None}


def test_a_mostly_aphonic_vowel_is_not_rated_by_its_one_clear_moment():
    clear = steady(seconds=0.25)
    breath = np.random.default_rng(0).normal(0, clear.std(), 3 * len(clear))
    values = measured(np.r_[clear, breath])
    assert values["f0_hz"] == pytest.approx(125, abs=1)
    assert values["jitter_percent"] is values["shimmer_percent"] is values["hnr_db"] is None


def test_only_the_spans_are_measured_and_slivers_are_skipped():
    both = np.r_[steady(100), steady(200)]
    assert measured(both, spans=[(0, 0.02), (0.62, 1.15)])["f0_hz"] == pytest.approx(200, abs=1)
    assert set(measured(both, spans=[(0, 0.02)]).values()) == {None}


def test_a_sentence_gets_no_perturbation_measures():
    assert set(measured(steady(), recording_type="sentence")) == {"f0_hz", "cpps_db"}


def test_a_long_voice_is_measured_up_to_the_limit(monkeypatch):
    monkeypatch.setattr(measures, "MAX_MEASURED_S", 0.5)
    spans = [(0, 0.3), (0.4, 0.8), (0.9, 1.2)]
    stretches = measures.measure_spans(steady(seconds=1.2), RATE, spans, "sentence")
    assert [stretch.seconds for stretch in stretches] == pytest.approx([0.3, 0.2])

import numpy as np
import pytest
import soxr
from scipy import ndimage, signal, stats

from voice_disorder.audio.clips import Clip, PreparedRecording, prepare_recording, prepare_session
from voice_disorder.audio.loading import Waveform
from voice_disorder.measures import cautions, session_measures
from voice_disorder.measures.catalogue import SEXES, healthy_range
from voice_disorder.measures.session import examine

pytest.importorskip("parselmouth")

RATE = 44_100


def recording(samples, rate=RATE, spans=None, recording_type="vowel", vowel=None):
    seconds = len(samples) / rate
    clip = Clip(recording_type, samples, spans or [(0, seconds)], vowel)
    original = Waveform(samples, rate, "a.wav")
    return PreparedRecording("a.wav", [clip], [], seconds, -20, -80, original=original)


def measured(samples, rate=RATE, spans=None, recording_type="vowel"):
    return session_measures([recording(samples, rate, spans, recording_type)])[recording_type]


def caution_codes(*recordings):
    return {each["code"]: each["measures"] for each in session_measures(recordings)["cautions"]}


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
    assert values.pop("phonation_s") == 1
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
    assert set(measured(both, spans=[(0, 0.02)]).values()) == {None, 0.02}


def test_a_sentence_gets_no_perturbation_measures():
    keys = measured(steady(), recording_type="sentence")
    assert {key for key in keys if not key.startswith("f0_")} == {"cpps_db"}


def test_a_long_voice_is_measured_up_to_the_limit(monkeypatch):
    monkeypatch.setattr(cautions, "MAX_MEASURED_S", 0.5)
    spans = [(0, 0.3), (0.4, 0.8), (0.9, 1.2)]
    found = examine([recording(steady(seconds=1.2), RATE, spans, "sentence")])
    [stretches] = found.stretches
    assert "long_voice" in [each["code"] for each in found.measures["cautions"]]
    assert [stretch.seconds for stretch in stretches] == pytest.approx([0.3, 0.2])


@pytest.mark.parametrize("hertz", [140, 230])
def test_cycles_that_alternate_slightly_keep_their_octave(hertz):
    count = int(0.6 * hertz)
    voice = pulse_train(np.resize([1.01, 0.99], count) / hertz, np.resize([1, 0.8], count))
    assert measured(voice)["f0_hz"] == pytest.approx(hertz, rel=0.03)
    lower = session_measures([recording(voice)], pitch_range=(60, 0.7 * hertz))
    assert lower["vowel"]["f0_hz"] == pytest.approx(hertz / 2, rel=0.03)


def test_the_spread_and_range_of_a_glide_are_its_own():
    semitones = np.linspace(0, 6, 150)
    values = measured(pulse_train(1 / (120 * 2 ** (semitones / 12))), recording_type="sentence")
    assert values["f0_range_st"] == pytest.approx(0.9 * 6, abs=0.4)
    assert values["f0_sd_st"] == pytest.approx(6 / 12**0.5, abs=0.15)


def test_pauses_do_not_lower_a_sentences_cpps():
    voice = with_noise(steady(seconds=1), 30)
    pause = np.random.default_rng(1).normal(0, voice.std() / 300, RATE)
    fluent, halting = (
        measured(np.r_[voice, gap, voice], recording_type="sentence")["cpps_db"]
        for gap in ([], pause)
    )
    assert halting == pytest.approx(fluent, abs=1.5)


def test_too_little_speech_gives_no_avqi_and_says_so():
    burst = np.r_[np.zeros(RATE // 2), np.hanning(200), np.zeros(RATE // 2)]
    measures = session_measures([recording(burst, recording_type="sentence"), recording(steady())])
    assert measures["sentence"]["f0_hz"] is measures["avqi"] is None
    assert "little_speech" in [each["code"] for each in measures["cautions"]]


def test_an_a_is_measured_alone_and_every_vowel_is_timed():
    a, i = recording(steady(120), vowel="a"), recording(steady(160, seconds=1), vowel="other")
    measures = session_measures([i, a])
    assert measures["vowel"]["f0_hz"] == pytest.approx(120, abs=1)
    assert [(each["vowel"], each["phonation_s"]) for each in measures["held_vowels"]] == [
        ("other", pytest.approx(1, abs=0.01)),
        ("a", pytest.approx(0.6, abs=0.01)),
    ]
    assert "vowel_shimmer_percent" in caution_codes(i)["other_vowel"]


def test_what_cannot_be_compared_is_marked():
    clear = with_noise(steady(seconds=1.1), 40)
    assert caution_codes(recording(clear)) == {}
    narrow = soxr.resample(clear, RATE, 8000)
    for each in (recording(narrow, 8000), recording(soxr.resample(narrow, 8000, RATE))):
        assert list(caution_codes(each)) == ["low_sampling_rate"]
    in_noise = with_noise(np.r_[clear, np.zeros(RATE)], 15)
    spoilt = caution_codes(recording(in_noise, spans=[(0, 1.1)]))["noisy"]
    assert "vowel_hnr_db" in spoilt and "vowel_f0_hz" not in spoilt


def test_avqi_rests_on_voiced_speech_and_the_vowels_end_and_rises_with_noise():
    voice = steady(seconds=0.9, rate=16_000)
    hiss = np.diff(np.random.default_rng(0).normal(0, voice.std(), 8000))
    speech = recording(np.r_[voice, hiss, np.zeros(8000), voice], 16_000, None, "sentence")
    clear, hoarse = (
        session_measures([speech, recording(with_noise(np.tile(voice, 4), snr_db), 16_000)])
        for snr_db in (40, 5)
    )
    assert clear["avqi_parts"]["vowel_s"] == 3
    assert 1.2 < clear["avqi_parts"]["speech_s"] <= 1.85
    assert hoarse["avqi"] > clear["avqi"] + 2
    assert ["avqi"] in [c["measures"] for c in hoarse["cautions"] if "rate" in c["code"]]
    assert session_measures([speech])["avqi"] is None


def test_the_healthy_ranges_are_by_sex():
    women, men = (healthy_range("vowel_f0_hz", sex) for sex in SEXES)
    assert men[0] < women[0] < women[1] and men[1] < women[1]
    assert healthy_range("vowel_phonation_s", "male") is None


@pytest.mark.real_data
@pytest.mark.parametrize(("session", "by_the_script"), [(1096, 4.52), (946, 0.50), (975, -0.44)])
def test_avqi_is_what_the_praat_script_gives(shared, session, by_the_script):
    folder = shared / "originals/svd/50khz"
    files = {"sentence": folder / f"{session}-phrase.wav", "vowel": folder / f"{session}-a_n.wav"}
    measures = session_measures(prepare_session(files, keep_original=True).recordings)
    assert measures["avqi"] == pytest.approx(by_the_script, abs=0.02)


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("file", "hertz"),
    [("corpora/pvqd/SJ2014-vowel.flac", 228), ("corpora/pvqd/SJ2017-vowel.flac", 183)],
)
def test_a_real_vowel_keeps_its_octave(shared, file, hertz):
    measures = session_measures([prepare_recording(shared / file, keep_original=True)])
    assert measures["vowel"]["f0_hz"] == pytest.approx(hertz, abs=3)


@pytest.mark.real_data
def test_a_whole_cape_v_recording_is_measured_on_its_a(shared):
    file = shared / "originals/pvqd/Audio Files/Sj30002_E_NSS.wav"
    measures = session_measures([prepare_recording(file, keep_original=True)])
    assert measures["vowel"]["f0_hz"] == pytest.approx(197, abs=2)
    assert measures["vowel"]["shimmer_percent"] == pytest.approx(1.88, abs=0.1)
    assert [each["vowel"] for each in measures["held_vowels"]] == ["a", "other"]
    assert measures["avqi"] == pytest.approx(1.15, abs=0.1) and not measures["cautions"]


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "by_the_script"), [("LA9021_ENSS", 0.44), ("PT012ENSS", 2.88), ("PT107_ENSS", 2.64)]
)
def test_avqi_of_a_whole_recording_is_that_of_its_stretches_in_two_files(
    shared, name, by_the_script
):
    """The script was given the stretches that are chosen here."""
    whole = prepare_recording(shared / f"originals/pvqd/Audio Files/{name}.wav", keep_original=True)
    samples, rate = whole.original.samples, whole.original.sampling_rate
    speech, vowels = (
        [span for clip in whole.clips if clip.recording_type == kind for span in clip.spans]
        for kind in ("sentence", "vowel")
    )
    spans = {"sentence": (min(speech)[0], max(speech)[1]), "vowel": max(vowels, key=np.ptp)}
    files = {
        kind: {"array": samples[round(start * rate) : round(end * rate)], "sampling_rate": rate}
        for kind, (start, end) in spans.items()
    }
    for recordings in ([whole], prepare_session(files, keep_original=True).recordings):
        assert session_measures(recordings)["avqi"] == pytest.approx(by_the_script, abs=0.02)

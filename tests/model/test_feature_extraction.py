import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from signals import MAKERS, write_voice
from sounds import RATE, array, harmonics, noise, silence, sine
from transformers import pipeline

from voice_disorder import RecordingError, VoiceDisorderFeatureExtractor
from voice_disorder.audio.clips import Clip
from voice_disorder.audio.examples import synthetic_sentence, synthetic_vowel
from voice_disorder.audio.segments import normalise_level, voice_span

EXTRACTOR = VoiceDisorderFeatureExtractor()
VOWEL, SENTENCE = synthetic_vowel(seconds=2), synthetic_sentence()
SOUNDS = [VOWEL, SENTENCE, np.r_[VOWEL, silence(0.4), SENTENCE], VOWEL[:4000]]
SOUNDS += [noise(1), sine(440), harmonics(50, [1, 2, 3])]


def outcome(source, recording_type=None):
    try:
        recording = EXTRACTOR.prepare(source, recording_type)
    except RecordingError as error:
        return error.code
    clips = [(clip.recording_type, clip.samples.tobytes()) for clip in recording.clips]
    return clips, [warning["code"] for warning in recording.warnings]


@settings(max_examples=80, derandomize=True, deadline=None)
@given(
    sound=st.integers(0, len(SOUNDS) - 1),
    slot=st.sampled_from([None, *MAKERS]),
    pauses=st.tuples(st.integers(0, 5 * RATE), st.integers(0, 5 * RATE)),
    doublings=st.integers(-6, 15),
)
def test_silence_at_the_ends_and_gain_change_nothing(sound, slot, pauses, doublings):
    changed = np.pad(SOUNDS[sound], pauses) * 2.0**doublings
    assert outcome(array(changed), slot) == outcome(array(SOUNDS[sound]), slot)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    pieces=st.lists(
        st.tuples(
            st.integers(0, len(SOUNDS) - 1),
            st.sampled_from([1, 2, 511, 1600, 4801, 9000, 60_000]),
            st.sampled_from([0, 1e-30, 1e-9, 1e-3, 1, 1e9]),
        ),
        min_size=1,
        max_size=5,
    )
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_any_sound_gives_usable_clips_or_a_refusal(pieces):
    samples = np.concatenate([SOUNDS[sound][:length] * gain for sound, length, gain in pieces])
    try:
        recording = EXTRACTOR.prepare(array(samples))
    except RecordingError as error:
        assert error.code in ("silent", "too_short", "noise", "hum", "tone", "not_voice")
        return
    assert np.isfinite([recording.level_dbfs, recording.noise_floor_dbfs]).all()
    spans = sorted(span for clip in recording.clips for span in clip.spans)
    assert (np.diff([0, *np.ravel(spans), recording.duration_s]) >= 0).all()
    for clip in recording.clips:
        assert len(clip.samples) > 0.3 * RATE
        assert clip.samples.std() == pytest.approx(0.1, rel=1e-3)


@pytest.mark.parametrize("kind", MAKERS)
def test_a_typed_recording_is_trimmed_and_levelled_and_nothing_else(kind):
    samples = np.pad(MAKERS[kind](), 8000)
    expected = normalise_level(samples[slice(*voice_span(samples, RATE))])
    [prepared] = EXTRACTOR.prepare(array(samples), kind).clips
    for clip in (prepared, EXTRACTOR.clip(array(samples), kind)):
        np.testing.assert_array_equal(clip.samples, expected)


def test_duration_level_and_noise_floor_describe_the_recording_as_it_came():
    recording = EXTRACTOR.prepare(array(np.pad(VOWEL / VOWEL.std() / 20, RATE) + noise(0, 4) / 100))
    assert recording.duration_s == 4
    assert recording.level_dbfs == pytest.approx(-26, abs=0.5)
    assert recording.noise_floor_dbfs == pytest.approx(-60, abs=1)


def test_ten_minutes_are_windowed_whole_without_holding_the_files_own_samples(tmp_path):
    with soundfile.SoundFile(tmp_path / "long.wav", "w", 48_000, 2) as file:
        piece = np.repeat(SENTENCE[: 2 * RATE], 3)
        for _ in range(300):
            file.write(np.stack([piece, piece], axis=1))
    tracemalloc.start()
    [clip] = EXTRACTOR.prepare(tmp_path / "long.wav").clips
    windows = EXTRACTOR.windows(clip)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 170e6  # the file's own samples would take 230 MB
    assert len(windows) == 60
    assert sum(map(len, windows)) == len(clip.samples) > 599 * RATE
    assert max(map(len, windows)) <= 10 * RATE


@pytest.mark.parametrize("seconds", [1.7, 3.2, 8])
def test_a_vowels_windows_cover_it_and_do_not_tell_its_length(seconds):
    clip = Clip("vowel", np.arange(round(seconds * RATE)), [(0, seconds)])
    windows = VoiceDisorderFeatureExtractor(vowel_window_s=1.5).windows(clip)
    assert {len(window) for window in windows} == {1.5 * RATE}
    assert np.array_equal(np.unique(windows), clip.samples)


def test_threads_share_an_extractor_and_nothing_is_stored(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VOICE_DISORDER_CACHE", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    files = [write_voice(tmp_path / f"{kind}.flac", kind) for kind in MAKERS]
    state = EXTRACTOR.to_dict()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(outcome, files * 20)) == [outcome(file) for file in files] * 20
    assert (set(tmp_path.iterdir()), EXTRACTOR.to_dict()) == (set(files), state)


def test_the_model_takes_what_the_extractor_returns(tiny_model):
    screen = pipeline("voice-disorder", model=str(tiny_model))
    sessions = [{"sentence": array(SENTENCE), "vowel": [array(VOWEL)]}, array(VOWEL)]
    with torch.no_grad():
        both = screen.model(**screen.feature_extractor(sessions).to("cpu")).logits
        bare = screen.model(**screen.feature_extractor(VOWEL, sampling_rate=RATE)).logits
    expected = [answer["scores"]["pathological"] for answer in screen(sessions)]
    assert both.softmax(dim=1)[:, 1].tolist() == pytest.approx(expected, abs=1e-6)
    torch.testing.assert_close(bare, both[1:])


def test_calling_the_extractor_logs_its_warnings(caplog):
    EXTRACTOR({"sentence": array(VOWEL)})
    assert "sounds like a vowel" in caplog.text


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: EXTRACTOR(VOWEL), "needs its sampling rate"),
        (lambda: EXTRACTOR({}), "no recording"),
        (lambda: EXTRACTOR(array(VOWEL), return_tensors="np"), "must be 'pt'"),
        (lambda: EXTRACTOR.prepare(array(VOWEL), "A vowel"), "not 'A vowel'"),
        (lambda: VoiceDisorderFeatureExtractor(sampling_rate=8000), "resampled"),
        (lambda: VoiceDisorderFeatureExtractor(vowel_window_s=0), "at least 1 second"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(ValueError, match=message):
        mistake()

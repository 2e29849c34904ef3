"""Where the voice is: trimming a recording, and cutting it into vowels and speech."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.signal import butter, sosfilt

from .frames import FRAME_LENGTH, FRAMES_PER_SECOND, HOP, Frames, analyse
from .loading import SAMPLING_RATE
from .recognition import SURE, sentence_odds, spectral_shape

TARGET_RMS = 0.1
# Above the noise of an ordinary room, so that a noisy copy is cut where the clean one is.
VOICE_RANGE_DB = 20
STEPS_PER_SECOND = 1000
BLOCK_S = 20


def voice_span(samples: np.ndarray, sampling_rate: int) -> tuple[int, int]:
    """The start and end of the voice, in samples: sustained sound near the loudest level."""
    sounding = samples != 0
    first, last = int(sounding.argmax()), len(samples) - int(sounding[::-1].argmax())
    step = sampling_rate // STEPS_PER_SECOND
    if last - first < sampling_rate // 10:
        return first, last
    power = _speech_band_power(samples[first:last], sampling_rate, step)
    level = uniform_filter1d(power, 20, mode="constant")
    # The level that is held for 100 ms in all: a click cannot set it.
    reference = np.partition(level, -100)[-100]
    loud = level >= reference * 10 ** (-VOICE_RANGE_DB / 10)
    sustained = np.flatnonzero(loud & (uniform_filter1d(loud * 1.0, 100, mode="constant") > 0.45))
    if not len(sustained):
        return first, last
    return first + int(sustained[0]) * step, first + (int(sustained[-1]) + 1) * step


def normalise_level(samples: np.ndarray) -> np.ndarray:
    centred = samples - samples.mean()
    centred *= TARGET_RMS / max(float(centred.std()), 1e-12)
    return centred.astype(np.float32, copy=False)


def _speech_band_power(samples: np.ndarray, sampling_rate: int, step: int) -> np.ndarray:
    """Power per step above 200 Hz, where rumble and hum have little and a telephone has all."""
    high_pass = _high_pass(sampling_rate)
    state, offset = np.zeros((1, 2)), samples.mean()
    whole = samples[: len(samples) // step * step]
    block = BLOCK_S * STEPS_PER_SECOND * step
    powers = []
    for start in range(0, len(whole), block):
        filtered, state = sosfilt(high_pass, whole[start : start + block] - offset, zi=state)
        powers.append((filtered.reshape(-1, step) ** 2).mean(axis=1))
    return np.concatenate(powers)


@cache
def _high_pass(sampling_rate: int) -> np.ndarray:
    return butter(2, 200, "highpass", fs=sampling_rate, output="sos")


Span = tuple[int, int]  # the end is excluded

MIN_MIXED_S = 2.0
BREATH_PAUSE_S = 0.25
SENTENCE_PAUSE_S = 0.6
# A file of one type is cut into takes at these pauses, so that no window holds only a pause.
TAKE_PAUSES_S = {"sentence": 3.0, "vowel": 0.4}
HELD_S = 0.8  # longer than any vowel of running speech
# To overrule the type that a user gave, both the vowel and the speech must last this long.
OVERRULING_S = 1.5
MAX_HELD_SPREAD_DB = 2.2
MIN_SPEECH_S = 0.6
MIN_SENTENCE_S = 0.9


@dataclass
class Part:
    recording_type: str | None  # None where it is that of the whole recording
    spans: list[Span]  # in samples


def split(samples: np.ndarray, given_type: str | None) -> list[Part]:
    """The parts of 16 kHz samples, in order. A recording that is all of a piece has none."""
    if len(samples) < MIN_MIXED_S * SAMPLING_RATE:
        return []
    frames = analyse(samples)
    vowels = _vowels(frames)
    speech = _utterances(frames, SENTENCE_PAUSE_S, without=vowels) if vowels else []
    longest_vowel = max((end - start for start, end in vowels), default=0)
    sure_speech = _sure_speech(frames, speech)
    if given_type:
        mixed = min(longest_vowel, sure_speech) >= _count(OVERRULING_S)
    else:
        mixed = sure_speech >= _count(MIN_SENTENCE_S)
    if mixed:
        parts = [Part("vowel", [_in_samples(span)]) for span in vowels]
        parts.append(Part("sentence", [_in_samples(span) for span in speech]))
        return sorted(parts, key=lambda part: part.spans[0])
    heard_type = "vowel" if vowels and not sure_speech else "sentence"
    takes = _utterances(frames, TAKE_PAUSES_S[given_type or heard_type])
    return [Part(None, [_in_samples(span)]) for span in takes] if len(takes) > 1 else []


def _utterances(frames: Frames, pause_s: float, without: list[Span] | None = None) -> list[Span]:
    """The stretches of sound between pauses, but for clicks and faint breaths."""
    sounding = _sounding(frames)
    clear = sounding & (frames.level_db >= frames.top_db - 25)
    outside = np.ones(len(frames), bool)
    for start, end in without or []:
        outside[start:end] = False
    return [
        (offset + start, offset + end)
        for offset, limit in _runs(outside)
        for start, end in _runs(sounding[offset:limit], _count(pause_s))
        if clear[offset + start : offset + end].sum() >= _count(0.1)
    ]


def _vowels(frames: Frames) -> list[Span]:
    """The held sounds, whether pauses set them off or speech runs straight into them."""
    utterances = _utterances(frames, BREATH_PAUSE_S)
    vowels = []
    for index, (start, end) in enumerate(utterances):
        utterance = frames[start:end]
        held = _held_spans(utterance)
        # Amid speech, a short steady sound is more likely a word or a hesitation.
        shortest_s = 0.5 if index in (0, len(utterances) - 1) else HELD_S
        if not held and end - start >= _count(shortest_s) and sentence_odds(utterance) < -SURE:
            held = [(0, end - start)]
        vowels += [(start + first, start + last) for first, last in held]
    return vowels


def _sure_speech(frames: Frames, spans: list[Span]) -> int:
    """How many frames of these spans are surely running speech."""
    # Each is weighed alone: the step from one vowel to another is not articulation.
    return sum(end - start for start, end in spans if _is_speech(frames[start:end]))


def _held_spans(utterance: Frames) -> list[Span]:
    """Where spectrum and level stand still, grown over the vowel's onset and decay."""
    size = _count(HELD_S)
    if len(utterance) < size:
        return []
    shape = uniform_filter1d(spectral_shape(utterance), 3, axis=0)
    level = utterance.level_db[:, None]
    steady = (_spread(shape, size) < MAX_HELD_SPREAD_DB) & (_spread(level, size) < 4)
    cores: list[Span] = []
    for first, last in _runs(steady):
        start, end = _without_strays(shape, (first, last + size - 1))
        start = max(start, cores[-1][1]) if cores else start
        if end > start:
            cores.append((start, end))
    spans: list[Span] = []
    for start, end in cores:
        previous_end = spans[-1][1] if spans else 0
        if not _is_speech(utterance[previous_end:start]):
            start = previous_end
            if spans and _distance(shape, spans[-1], (start, end)) < 2 * MAX_HELD_SPREAD_DB:
                start = spans.pop()[0]  # the same vowel, after a break in the voice
        spans.append((start, end))
    if spans and not _is_speech(utterance[spans[-1][1] :]):
        spans[-1] = (spans[-1][0], len(utterance))
    return [(start, end) for start, end in spans if end - start >= size // 2]


def _without_strays(shape: np.ndarray, span: Span) -> Span:
    """A steady window still has room for a few frames of the next sound: take them off its ends."""
    rows = shape[slice(*span)]
    distances = np.sqrt(((rows - np.median(rows, axis=0)) ** 2).mean(axis=1))
    alike = np.flatnonzero(distances <= max(1.5 * MAX_HELD_SPREAD_DB, np.median(distances)))
    return span[0] + int(alike[0]), span[0] + int(alike[-1]) + 1


def _is_speech(frames: Frames) -> bool:
    return len(frames) >= _count(MIN_SPEECH_S) and sentence_odds(frames) > SURE


def _distance(shape: np.ndarray, first: Span, second: Span) -> float:
    difference = shape[slice(*first)].mean(axis=0) - shape[slice(*second)].mean(axis=0)
    return float(np.sqrt((difference**2).mean()))


def _spread(values: np.ndarray, size: int) -> np.ndarray:
    """The standard deviation in each window of `size` rows, pooled over the columns."""
    values = values.astype(np.float64)
    mean = uniform_filter1d(values, size, axis=0)
    variance = (uniform_filter1d(values**2, size, axis=0) - mean**2).mean(axis=1)
    return np.sqrt(np.maximum(variance, 0))[size // 2 :][: len(values) - size + 1]


def _sounding(frames: Frames) -> np.ndarray:
    """Frames clear of the room's noise. Digital silence says nothing about the room."""
    top_db = frames.top_db
    room_db = np.percentile(frames.level_db[frames.level_db > top_db - 80], 5)
    return frames.level_db >= np.clip(room_db + 8, top_db - 30, top_db - 10)


def _runs(mask: np.ndarray, min_gap: int = 1) -> list[Span]:
    """The runs of True, joined over gaps shorter than `min_gap`."""
    where = np.flatnonzero(mask)
    if not len(where):
        return []
    breaks = np.flatnonzero(np.diff(where) > min_gap)
    starts, lasts = [where[0], *where[breaks + 1]], [*where[breaks], where[-1]]
    return [(int(start), int(last) + 1) for start, last in zip(starts, lasts, strict=True)]


def _count(seconds: float) -> int:
    return round(seconds * FRAMES_PER_SECOND)


def _in_samples(span: Span) -> Span:
    """Each frame stands for the hop at its centre, so that neighbouring spans do not overlap."""
    margin = (FRAME_LENGTH - HOP) // 2
    return span[0] * HOP + margin, span[1] * HOP + margin

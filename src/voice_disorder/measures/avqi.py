"""The Acoustic Voice Quality Index, version 03.01 (Barsties and Maryn), step by step."""

import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from voice_disorder.measures import praat
from voice_disorder.measures.praat import MAX_AMPLITUDE_FACTOR, PERIODS, as_sound, call

if TYPE_CHECKING:
    from parselmouth import Sound

SCALE, INTERCEPT = 2.8902, 4.152
WEIGHTS = {
    "cpps_db": -0.177,
    "hnr_db": -0.006,
    "shimmer_percent": -0.037,
    "shimmer_db": 0.941,
    "slope_db": 0.01,
    "tilt_db": 0.093,
}
CEILING_HZ = 10_000
VOWEL_S = 3
FRAME_S, FRAME_MARGIN_S = 0.03, 0.0025
VOICED_POWER_SHARE = 0.3
MAX_CROSSINGS_PER_S = 3000


def avqi(parts: dict[str, float]) -> float:
    """The index from its six parts; NaN if one is undefined."""
    return SCALE * (INTERCEPT + sum(weight * parts[key] for key, weight in WEIGHTS.items()))


def avqi_parts(sentences: Sequence["Sound"], vowel: "Sound") -> dict[str, float]:
    """The six parts, and how many seconds of voiced speech and of vowel they rest on."""
    rate = min(sound.sampling_frequency for sound in (*sentences, vowel))
    speech = _voiced(call([_high_passed(sound, rate) for sound in sentences], "Concatenate"))
    held = _high_passed(vowel, rate).values[0, -round(VOWEL_S * rate) :]
    sound = as_sound(np.r_[np.zeros(round(0.001 * rate)), speech, held], rate)
    seconds = {"speech_s": len(speech) / rate, "vowel_s": len(held) / rate}
    if not len(speech) or sound.duration <= 1:  # the spectrum is read in steps of 1 Hz
        return dict.fromkeys(WEIGHTS, math.nan) | seconds

    spectrum = call(sound, "To Ltas", 1)
    trend = call(spectrum, "Compute trend line", 1, CEILING_HZ)
    bands = (0, 1000, 1000, CEILING_HZ, "energy")
    cycles = [sound, call(sound, "To PointProcess (periodic, cc)", 50, 400)]
    return {
        "cpps_db": praat.cpps(sound),
        "hnr_db": _reported_hnr(sound),
        "shimmer_percent": 100
        * call(cycles, "Get shimmer (local)", *PERIODS, MAX_AMPLITUDE_FACTOR),
        "shimmer_db": call(cycles, "Get shimmer (local_dB)", *PERIODS, MAX_AMPLITUDE_FACTOR),
        "slope_db": call(spectrum, "Get slope", *bands),
        "tilt_db": call(trend, "Get slope", *bands),
        **seconds,
    }


def _high_passed(sound: "Sound", rate: float) -> "Sound":
    sound = sound if sound.sampling_frequency == rate else sound.resample(rate)
    return call(sound, "Filter (stop Hann band)", 0, 34, 0.1)


def _voiced(speech: "Sound") -> np.ndarray:
    """The loud frames with few zero crossings, joined."""
    samples, rate = praat.without_pauses(speech).values[0], speech.sampling_frequency
    count = max(math.ceil(len(samples) / rate / FRAME_S) - 2, 0)
    edges = np.ceil(np.arange(count + 1) * FRAME_S * rate - 0.5).astype(int)
    threshold = VOICED_POWER_SHARE * np.mean(samples**2)
    kept = [
        frame
        for frame in np.split(samples, edges)[1:-1]
        if np.mean(frame**2) > threshold and _crossings_per_s(frame, rate) < MAX_CROSSINGS_PER_S
    ]
    return np.concatenate([np.empty(0), *kept])


def _crossings_per_s(frame: np.ndarray, rate: float) -> float:
    """Between the margins. The index leaves out a frame with no crossing in its last margin."""
    before = np.flatnonzero(np.diff(frame >= 0))
    times = (before + 0.5 + frame[before] / (frame[before] - frame[before + 1])) / rate
    last = np.searchsorted(times, FRAME_S - FRAME_MARGIN_S)
    if last == len(times):
        return math.inf
    first = np.abs(times - FRAME_MARGIN_S).argmin()
    return (last - first) / (times[last] - times[first]) if last > first else math.inf


def _reported_hnr(sound: "Sound") -> float:
    pitch = call(sound, "To Pitch (cc)", 0, 75, 15, False, 0.03, 0.45, 0.01, 0.35, 0.14, 600)
    pulses = call([sound, pitch], "To PointProcess (cc)")
    report = call([sound, pitch, pulses], "Voice report", 0, 0, 75, 600, 1.3, 1.6, 0.03, 0.45)
    number = re.search(r"Mean harmonics-to-noise ratio: (-?\d\S*)", report)
    return float(number[1]) if number else math.nan

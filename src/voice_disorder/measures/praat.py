"""Praat's analyses of one stretch of voice: pitch, CPPS, jitter, shimmer and HNR."""

import math
import threading
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np

from voice_disorder.audio.loading import SAMPLING_RATE, resample
from voice_disorder.audio.messages import Message

if TYPE_CHECKING:
    from parselmouth import Pitch, Sound

PRAAT_MISSING = (
    "The acoustic measures and the pitch track need Praat. "
    'Install it: pip install "voice-disorder[measures]"'
)
LOCK = threading.Lock()  # Praat is not thread-safe

PitchRange = tuple[float, float]
WIDEST_PITCH_RANGE = (60.0, 600.0)
PITCH_LIMITS_HZ = (30, 1500)
PITCH_STEP_S = 0.01
# Multiples of the typical pitch. A held vowel's half and double both lie outside its range.
AROUND_TYPICAL_PITCH = {"vowel": (0.6, 1.7), "sentence": (0.55, 2.5)}
# A subharmonic's own partials lie at least this far under those of the voice.
SUBHARMONIC_DB = {2: 7.0, 3: 12.0}
CPPS_CEILING_HZ = 5000
MIN_STRETCH_S = 0.15  # the cepstrogram's window lasts 0.1 s
PERIODS = (0, 0, 0.0001, 0.02, 1.3)
MAX_AMPLITUDE_FACTOR = 1.6
WORST_S, MIN_WORST_POWER_SHARE = 1.0, 0.1
VOICE_BAND_HZ = (70, 1500)  # under the hiss of consonants


@dataclass
class Stretch:
    """Praat's findings on one unbroken stretch. `pitch_hz` is NaN where it is unvoiced."""

    seconds: float
    times_s: np.ndarray
    pitch_hz: np.ndarray
    values: dict[str, float]
    recording_type: str
    # For each frame: how well a cycle matches the next, from 0 to 1, and the voice's power.
    periodicity: np.ndarray
    power: np.ndarray


def has_praat() -> bool:
    return find_spec("parselmouth") is not None


def require_praat() -> None:
    if not has_praat():
        raise ValueError(PRAAT_MISSING)


def praat_version() -> str:
    from parselmouth import PRAAT_VERSION

    return PRAAT_VERSION


def check_pitch_range(pitch_range: PitchRange) -> None:
    (floor, ceiling), (lowest, highest) = pitch_range, PITCH_LIMITS_HZ
    if not lowest <= floor < ceiling <= highest:
        raise ValueError(
            Message(
                "invalid_pitch_range", lowest=lowest, highest=highest, floor=floor, ceiling=ceiling
            )
        )


def call(*arguments: object) -> Any:
    from parselmouth import praat

    return praat.call(*arguments)


def as_sound(samples: np.ndarray, rate: float, start_s: float = 0) -> "Sound":
    from parselmouth import Sound

    return Sound(samples.astype(np.float64), rate, start_s)


def _for_pitch(sound: "Sound") -> "Sound":
    """F0 needs no treble, and Praat's time grows with the square of the sampling rate."""
    if sound.sampling_frequency <= SAMPLING_RATE:
        return sound
    samples = resample(sound.values[0], round(sound.sampling_frequency), SAMPLING_RATE)
    return as_sound(samples, SAMPLING_RATE, sound.xmin)


def cpps(sound: "Sound") -> float:
    cepstrogram = call(sound, "To PowerCepstrogram", 60, 0.002, CPPS_CEILING_HZ, 50)
    smoothing, peak_search = (False, 0.01, 0.001), (60, 330, 0.05, "Parabolic")
    return call(cepstrogram, "Get CPPS", *smoothing, *peak_search, 0.001, 0, "Straight", "Robust")


def without_pauses(sound: "Sound") -> "Sound":
    with warnings.catch_warnings(action="ignore"):  # Praat remarks on speech that has no pause
        grid = call(sound, "To TextGrid (silences)", 50, 0.003, -25, 0.1, 0.1, "pause", "sound")
    if not call(grid, "Count intervals where", 1, "is equal to", "sound"):
        return sound  # no syllable lasts a tenth of a second
    parts = call([sound, grid], "Extract intervals where", 1, False, "is equal to", "sound")
    return call(parts, "Concatenate")


def own_pitch_range(sounds: Sequence["Sound"], recording_type: str) -> PitchRange:
    """A range around the voice's typical pitch, within which Praat cannot slip an octave."""
    floor, ceiling = WIDEST_PITCH_RANGE
    found = []
    for sound in map(_for_pitch, sounds):
        pitch = sound.to_pitch_ac(0.03, floor, pitch_ceiling=ceiling)
        frames = zip(pitch.xs(), pitch.selected_array["frequency"], strict=True)
        found += [_fundamental(sound, time, hertz) for time, hertz in frames if hertz]
    if len(found) < 3:
        return WIDEST_PITCH_RANGE
    typical = float(np.quantile(found, 0.5, method="higher"))
    below, above = AROUND_TYPICAL_PITCH[recording_type]
    return max(floor, below * typical), above * typical


def _fundamental(sound: "Sound", time_s: float, hertz: float) -> float:
    """Two or three unlike cycles repeat better than one, so Praat may report a subharmonic."""
    rate = sound.sampling_frequency
    centre, half = round((time_s - sound.xmin) * rate), round(3 * rate / hertz)
    frame = sound.values[0, max(centre - half, 0) : centre + half]
    numbers = np.arange(1, 7)
    waves = np.exp(-2j * np.pi * hertz / rate * np.outer(numbers, np.arange(len(frame))))
    power = np.abs(waves @ (frame * np.hanning(len(frame)))) ** 2
    for factor, margin_db in SUBHARMONIC_DB.items():
        shared = numbers % factor == 0
        # The lowest partial decides too: a formant alone can lift every second or third one.
        weak = max(power[~shared].mean() / power[shared].mean(), power[0] / power[factor - 1])
        if weak < 10 ** (-margin_db / 10) and factor * hertz <= WIDEST_PITCH_RANGE[1]:
            return factor * hertz
    return hertz


def measure_stretch(
    sound: "Sound", recording_type: str, pitch_range: PitchRange, *, is_users_range: bool
) -> Stretch:
    floor, ceiling = pitch_range
    # A vowel's track also places the pulses that jitter is measured between.
    tracked = sound if recording_type == "vowel" else _for_pitch(sound)
    pitch = tracked.to_pitch_cc(PITCH_STEP_S, floor, pitch_ceiling=ceiling)
    if recording_type == "vowel":
        standard = None if is_users_range else _standard_pitch(sound, pitch_range)
        pulses = call([sound, pitch if standard is None else standard], "To PointProcess (cc)")
        shimmer = call([sound, pulses], "Get shimmer (local)", *PERIODS, MAX_AMPLITUDE_FACTOR)
        harmonicity = sound.to_harmonicity_cc(PITCH_STEP_S, min(floor, 60), 0.1, 1.0)
        values = {
            "cpps_db": cpps(sound),
            "jitter_percent": 100 * call(pulses, "Get jitter (local)", *PERIODS),
            "shimmer_percent": 100 * shimmer,
            "hnr_db": call(harmonicity, "Get mean", 0, 0),
        }
    else:
        speech = without_pauses(sound)
        values = {"cpps_db": cpps(speech) if speech.duration >= MIN_STRETCH_S else math.nan}
    hertz = pitch.selected_array["frequency"]
    pitch_hz, periodicity = np.where(hertz > 0, hertz, np.nan), pitch.selected_array["strength"]
    power = _voice_power(tracked, pitch.xs())
    return Stretch(sound.duration, pitch.xs(), pitch_hz, values, recording_type, periodicity, power)


def worst_spans(stretches: Sequence[Stretch]) -> list[tuple[float, float]]:
    """For each recording type, the least periodic second of one recording's stretches.

    Frames count by their power, so that pauses and voiceless consonants are not taken for it.
    """
    window = np.ones(round(WORST_S / PITCH_STEP_S))
    found: dict[str, tuple[float, float]] = {}
    for each in stretches:
        if len(each.power) < 1.2 * len(window):
            continue  # it would be all of the stretch
        power = np.convolve(each.power, window, "valid")
        periodic = np.convolve(each.power * each.periodicity, window, "valid") / (power + 1e-30)
        periodic[power < MIN_WORST_POWER_SHARE * power.max()] = np.inf
        lowest = (float(periodic.min()), float(each.times_s[periodic.argmin()]))
        found[each.recording_type] = min(found.get(each.recording_type, lowest), lowest)
    return sorted((start, start + WORST_S) for _, start in found.values())


def _voice_power(sound: "Sound", times_s: np.ndarray) -> np.ndarray:
    low = call(sound, "Filter (pass Hann band)", *VOICE_BAND_HZ, 50).values[0]
    edges = np.r_[times_s, times_s[-1] + PITCH_STEP_S] - PITCH_STEP_S / 2
    return np.diff(np.interp(edges, sound.xs(), np.cumsum(low**2)))


def _standard_pitch(sound: "Sound", own_range: PitchRange) -> "Pitch | None":
    """Jitter and shimmer move with the range, so they keep the usual one if its octave is right."""
    floor, ceiling = WIDEST_PITCH_RANGE
    pitch = sound.to_pitch_cc(PITCH_STEP_S, floor, pitch_ceiling=ceiling)
    median = call(pitch, "Get quantile", 0, 0, 0.5, "Hertz")
    return pitch if own_range[0] <= median <= own_range[1] else None

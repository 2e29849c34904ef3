"""The clinical acoustic measures, through Praat."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np

PRAAT_MISSING = (
    "The acoustic measures and the pitch track need Praat. "
    'Install it: pip install "voice-disorder[measures]"'
)
PITCH_FLOOR_HZ, PITCH_CEILING_HZ = 60, 600
PITCH_STEP_S = 0.01
CPPS_CEILING_HZ = 5000
MAX_MEASURED_S = 30  # per recording and type: CPPS is slow
MIN_STRETCH_S = 0.15  # the cepstrogram's window lasts 0.1 s
MIN_VOICED_S = 0.1
# Praat skips what it finds unvoiced, so a mostly aphonic vowel would be rated by its best moment.
MIN_VOICED_SHARE = 0.5


@dataclass(frozen=True)
class Measure:
    key: str
    title: str
    unit: str
    decimals: int
    meaning: str
    vowel_only: bool = False


MEASURES = (
    Measure("f0_hz", "F0", "Hz", 0, "The voice's typical pitch: vocal fold cycles per second."),
    Measure("cpps_db", "CPPS", "dB", 1, "How clearly the harmonics stand out. Lower is hoarser."),
    Measure(
        "jitter_percent",
        "Jitter",
        "%",
        2,
        "How much the length of a cycle differs from the next. Higher is less steady.",
        vowel_only=True,
    ),
    Measure(
        "shimmer_percent",
        "Shimmer",
        "%",
        2,
        "How much the amplitude of a cycle differs from the next. Higher is less steady.",
        vowel_only=True,
    ),
    Measure(
        "hnr_db",
        "HNR",
        "dB",
        1,
        "The ratio of tone to noise. Lower is breathier or rougher.",
        vowel_only=True,
    ),
)


@dataclass
class Stretch:
    """Praat's findings on one unbroken stretch. `pitch_hz` is NaN where it is unvoiced."""

    seconds: float
    times_s: np.ndarray
    pitch_hz: np.ndarray
    values: dict[str, float]


def has_praat() -> bool:
    return find_spec("parselmouth") is not None


def require_praat() -> None:
    if not has_praat():
        raise ValueError(PRAAT_MISSING)


def measures_for(recording_type: str) -> list[Measure]:
    return [each for each in MEASURES if recording_type == "vowel" or not each.vowel_only]


def measure_spans(
    samples: np.ndarray, rate: int, spans: Sequence[tuple[float, float]], recording_type: str
) -> list[Stretch]:
    """Each span on its own: joining them would add a jump that counts as jitter."""
    stretches, left_s = [], float(MAX_MEASURED_S)
    for start_s, end_s in spans:
        part = samples[round(start_s * rate) : round(min(end_s, start_s + left_s) * rate)]
        if len(part) >= MIN_STRETCH_S * rate:
            stretches.append(_measure(part, rate, start_s, recording_type))
            left_s -= len(part) / rate
    return stretches


def summarise(stretches: Sequence[Stretch], recording_type: str) -> dict[str, float | None]:
    """The measures over several stretches, weighted by duration. None is undefined."""
    pitch_hz = np.concatenate([np.empty(0), *(stretch.pitch_hz for stretch in stretches)])
    voiced = pitch_hz[~np.isnan(pitch_hz)]
    has_pitch = len(voiced) * PITCH_STEP_S >= MIN_VOICED_S
    is_periodic = has_pitch and len(voiced) >= MIN_VOICED_SHARE * len(pitch_hz)
    summary: dict[str, float | None] = {}
    for measure in measures_for(recording_type):
        if measure.key == "f0_hz":
            summary[measure.key] = float(np.median(voiced)) if has_pitch else None
        elif measure.vowel_only and not is_periodic:
            summary[measure.key] = None
        else:
            summary[measure.key] = _weighted_mean(stretches, measure.key)
    return summary


def _weighted_mean(stretches: Sequence[Stretch], key: str) -> float | None:
    defined = [stretch for stretch in stretches if math.isfinite(stretch.values[key])]
    if not defined:
        return None
    values, weights = [each.values[key] for each in defined], [each.seconds for each in defined]
    return float(np.average(values, weights=weights))


def _measure(samples: np.ndarray, rate: int, start_s: float, recording_type: str) -> Stretch:
    from parselmouth import Sound
    from parselmouth.praat import call

    sound = Sound(samples.astype(np.float64) - samples.mean(), rate)
    pitch = sound.to_pitch_cc(
        time_step=PITCH_STEP_S, pitch_floor=PITCH_FLOOR_HZ, pitch_ceiling=PITCH_CEILING_HZ
    )
    cepstrogram = call(sound, "To PowerCepstrogram", 60, 0.002, CPPS_CEILING_HZ, 50)
    smoothing, peak_search = (False, 0.01, 0.001), (60, 330, 0.05, "Parabolic")
    trend = (0.001, 0, "Straight", "Robust")
    values = {"cpps_db": call(cepstrogram, "Get CPPS", *smoothing, *peak_search, *trend)}
    if recording_type == "vowel":
        pulses = call([sound, pitch], "To PointProcess (cc)")
        periods = (0, 0, 0.0001, 0.02, 1.3)
        harmonicity = sound.to_harmonicity_cc(PITCH_STEP_S, PITCH_FLOOR_HZ, 0.1, 1.0)
        values |= {
            "jitter_percent": 100 * call(pulses, "Get jitter (local)", *periods),
            "shimmer_percent": 100 * call([sound, pulses], "Get shimmer (local)", *periods, 1.6),
            "hnr_db": call(harmonicity, "Get mean", 0, 0),
        }
    hertz = pitch.selected_array["frequency"]
    return Stretch(
        len(samples) / rate, start_s + pitch.xs(), np.where(hertz > 0, hertz, np.nan), values
    )

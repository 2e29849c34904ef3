"""Refusing what is not a voice.

Each check recognises one kind of other sound. None asks for voicing or for loudness, since the
sickest voices have neither.
"""

import math

import numpy as np
from numpy import fft

from .errors import RecordingError
from .frames import (
    BIN_HZ,
    FIRST_BIN,
    FRAMES_PER_SECOND,
    LOUD_RANGE_DB,
    TINY_POWER,
    Frames,
    decibels,
    moving_average,
    spectra,
)
from .lines import LONG_LAG, SHORT_LAG, drifts, is_coherent, is_frozen, middle, phase_turns
from .loading import SAMPLING_RATE
from .recognition import sentence_odds

MIN_VOICE_S = 0.3
MIN_LOUD_FRAMES = 10
SILENT_AMPLITUDE = 1e-7  # one step of 24-bit audio
FAINT_DBFS = -70  # noise under this is what a muted microphone records
PIECE_FRAMES = 4 * FRAMES_PER_SECOND
MAX_NOISE_VALLEY_DB = 1.2
MIN_HARMONIC_RIPPLE_DB = 5.5
HIGHEST_RUMBLE_HZ, HIGHEST_HUM_HZ = 90, 190

_CAUSES = {
    "silent": "it is silent. Check that the microphone is on, and record again.",
    "too_short": f"it holds less than {MIN_VOICE_S} s of sound. Record the whole sentence, or "
    "hold the vowel for about three seconds.",
    "hum": "it holds hum, not a voice. Check the microphone's cable, and record again.",
    "tone": "it holds a beep or an electronic tone, not a voice. Record the voice alone.",
    "noise": "it holds noise, not a voice. Record again, nearer the microphone.",
}


def refusal(code: str, name: str) -> RecordingError:
    return RecordingError(code, name, _CAUSES[code])


def find_fault(samples: np.ndarray, frames: Frames) -> str | None:
    """The error code for trimmed 16 kHz samples that hold no voice to judge, or None."""
    if np.ptp(samples) < SILENT_AMPLITUDE:
        return "silent"
    if len(samples) <= MIN_VOICE_S * SAMPLING_RATE:
        return "too_short"
    fault = "too_short"
    count = math.ceil(len(frames) / PIECE_FRAMES)
    for piece in range(count):
        start, end = piece * len(frames) // count, (piece + 1) * len(frames) // count
        loud = frames.loud[start:end]
        if loud.sum() >= MIN_LOUD_FRAMES:
            other = _other_sound(spectra(samples, start, end), frames[start:end], loud)
            if other is None:
                return None
            fault = other
    return "silent" if decibels(frames.power.max()) < FAINT_DBFS else fault


def _other_sound(spectrum: np.ndarray, frames: Frames, loud: np.ndarray) -> str | None:
    # A voice is judged above 200 Hz, so that hum and rumble under it do no harm.
    power = np.abs(spectrum) ** 2
    peaks = power[:, FIRST_BIN:].argmax(axis=1) + FIRST_BIN
    average = power[loud].mean(axis=0) + TINY_POWER
    average /= average.sum()
    rumbles = average[: round(HIGHEST_RUMBLE_HZ / BIN_HZ)].sum() > 0.3
    fault = "noise"
    for chosen in _selections(frames, loud) if average[FIRST_BIN:].sum() > 1e-3 else []:
        shares = power[chosen, FIRST_BIN:] + TINY_POWER
        shares /= shares.sum(axis=1, keepdims=True)
        short, long = (phase_turns(spectrum, peaks, chosen, lag) for lag in (SHORT_LAG, LONG_LAG))
        if _is_pure(shares) or ((is_frozen(short) or is_frozen(long)) and not _is_rich(shares)):
            fault = "tone"
            break
        # Any one sign of a voice will do. An empty room's rumble and whine mimic only formants.
        if (
            (_has_formants(shares) and (not rumbles or _has_harmonics(shares)))
            or (drifts(short, long) and (is_coherent(short) or _has_harmonics(shares)))
            or sentence_odds(frames) > 2
        ):
            return None
    return "hum" if _is_hum(spectrum, int(average.argmax()), loud) else fault


def _selections(frames: Frames, loud: np.ndarray) -> list[np.ndarray]:
    """The frames to judge. In a noisy room the pauses are loud too: try without them first."""
    quiet_db = np.sort(frames.level_db)[len(frames) // 10]
    if not 3 < frames.top_db - quiet_db < LOUD_RANGE_DB + 5:
        return [loud]
    louder = loud & (frames.level_db > (frames.top_db + quiet_db) / 2)
    return [louder, loud] if louder.sum() >= MIN_LOUD_FRAMES else [loud]


def _is_pure(shares: np.ndarray) -> bool:
    """Whether each frame holds one sine, be it steady or a sweep."""
    impurity = middle((shares * (np.abs(_from_peak(shares)) > 4)).sum(axis=1))
    # A soft /u/ is nearly a sine too, but only at the pitch of a voice.
    is_high = middle(shares.argmax(axis=1)) > _column(700)
    return impurity < (5e-3 if is_high else 1e-5)


def _is_rich(shares: np.ndarray) -> bool:
    """Many harmonics, the strongest not the lowest: an electrolarynx, but no beeper or chord."""
    below = middle((shares * (_from_peak(shares) < -2)).sum(axis=1))
    for _ in range(3):
        shares = shares * (np.abs(_from_peak(shares)) > 2)
    return below > 0.03 and middle(shares.sum(axis=1)) > 0.03


def _has_formants(shares: np.ndarray) -> bool:
    """A mouth, even whispering, shapes the spectrum into humps. Noise of any colour is a slope."""
    smooth = np.convolve(shares[:, : _column(5000)].mean(axis=0), np.ones(6), "valid")
    level = decibels(smooth + 1e-5 * smooth.max())
    by_chance_db = 11 / math.sqrt(len(shares))
    rim = np.minimum(np.maximum.accumulate(level), np.maximum.accumulate(level[::-1])[::-1])
    if (rim - level).max() > MAX_NOISE_VALLEY_DB + by_chance_db:
        return True
    # On a telephone, the first two formants of /a/ can be the only hump left.
    hump_db = level[_column(500) : _column(1600)].max() - by_chance_db
    return bool(hump_db > level[_column(320)] + 3 and hump_db > level[_column(2800)] + 12)


def _has_harmonics(shares: np.ndarray) -> bool:
    """Whether most frames show an even ripple under 2 kHz, as from a pitch of 90 to 400 Hz."""
    level = decibels(shares[:, : _column(2000)])
    level -= moving_average(level.T, 13).T
    ripple_db = np.abs(fft.rfft(level, 256)) * 2 / level.shape[1]
    lowest, highest = (round(256 * BIN_HZ / pitch_hz) for pitch_hz in (400, 90))
    return middle(ripple_db[:, lowest:highest].max(axis=1)) > MIN_HARMONIC_RIPPLE_DB


def _is_hum(spectrum: np.ndarray, peak: int, loud: np.ndarray) -> bool:
    turns = phase_turns(spectrum, np.full(len(loud), peak), loud, LONG_LAG)
    return 0 < peak * BIN_HZ < HIGHEST_HUM_HZ and len(turns) > 0 and middle(turns.radians) < 0.5


def _from_peak(shares: np.ndarray) -> np.ndarray:
    return (
        np.arange(shares.shape[1], dtype=np.int16) - shares.argmax(axis=1).astype(np.int16)[:, None]
    )


def _column(hertz: float) -> int:
    return round(hertz / BIN_HZ) - FIRST_BIN

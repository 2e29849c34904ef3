"""Warnings about a recording that can be scored, but less reliably."""

import numpy as np

from .frames import Frames, decibels
from .loading import Waveform
from .settings import DEFAULT_SETTINGS

MAX_CLIPPED_SHARE = 0.005
MAX_PILED_UP_SHARE = 0.03
MIN_FULL_BAND_RATE = 12_000
MAX_TREBLE_DROP_DB = 42


def quality_warnings(
    waveform: Waveform, voices: list[np.ndarray], frames: list[Frames]
) -> list[dict[str, str]]:
    """`voices` are the waveform's trimmed parts, and `frames` their analyses."""
    warnings = []
    voice_s = sum(map(len, voices)) / waveform.sampling_rate
    if waveform.clipped_s > MAX_CLIPPED_SHARE * voice_s or any(map(_piles_up, voices)):
        cause = (
            "it is clipped, which can sound like a disorder. Record again with less gain, or "
            "further from the microphone."
        )
        warnings.append(_warning("clipped", waveform.name, cause))
    rate = waveform.source_rate or waveform.sampling_rate
    if rate < MIN_FULL_BAND_RATE or all(map(_lacks_treble, frames)):
        cause = (
            "its upper frequencies are missing, as on a telephone, so the score is less reliable. "
            "Record at 16 kHz or more, and not through a call."
        )
        warnings.append(_warning("narrow_band", waveform.name, cause))
    return warnings


def type_warnings(name: str, given: str | None, odds: float) -> list[dict[str, str]]:
    """`odds` are the log odds that the recording is a sentence."""
    heard = "sentence" if odds > 0 else "vowel"
    if given in (None, heard) or abs(odds) < DEFAULT_SETTINGS.sure_odds:
        return []
    cause = (
        f"it sounds like a {heard}, but was given and scored as a {given}. "
        "Check that the recordings were not swapped."
    )
    return [_warning("type_mismatch", name, cause)]


def split_warning(name: str, given: str) -> dict[str, str]:
    cause = (
        f"it was given as a {given}, but holds both a sustained vowel and speech. "
        "Each was scored as what it is."
    )
    return _warning("mixed_recording", name, cause)


def _piles_up(samples: np.ndarray) -> bool:
    """A lossy codec ripples flat peaks, but leaves more samples near the top than just below."""
    magnitude = np.abs(samples[:: 1 + len(samples) // 200_000])
    rank = len(magnitude) // 200
    top = np.partition(magnitude, -rank)[-rank]
    near, within_reach = (np.count_nonzero(magnitude > share * top) for share in (0.85, 0.7))
    return bool(near - (within_reach - near) > MAX_PILED_UP_SHARE * len(magnitude))


def _lacks_treble(frames: Frames) -> bool:
    under_db, over_db = decibels(frames.edges.mean(axis=0))
    return under_db - over_db > MAX_TREBLE_DROP_DB


def _warning(code: str, name: str, cause: str) -> dict[str, str]:
    return {"code": code, "recording": name, "message": f"{name}: {cause}"}

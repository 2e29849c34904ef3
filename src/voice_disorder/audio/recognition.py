"""Telling a sentence from a sustained vowel."""

import numpy as np

from .frames import LOUD_RANGE_DB, Frames, decibels, quantile
from .settings import DEFAULT_SETTINGS, ClipSettings

SYLLABLE_FRAMES = 7  # 140 ms: the mouth has moved on to another sound
END_FRAMES = 10


def sentence_odds(frames: Frames, settings: ClipSettings = DEFAULT_SETTINGS) -> float:
    """Log odds that the frames hold running speech rather than a held vowel."""
    return float(speech_measures(frames) @ settings.type_weights + settings.type_bias)


def speech_measures(frames: Frames) -> np.ndarray:
    """The logarithms of three rates of change, none of which depends on the gain."""
    loud, shape = _clear_of_the_room(frames), spectral_shape(frames)
    level = np.maximum(frames.level_db, frames.top_db - LOUD_RANGE_DB)[:, None]
    articulation = _changes(shape, loud, SYLLABLE_FRAMES).mean()
    # A hoarse or whispered vowel changes too, but as much from one frame to the next.
    flicker = quantile(_changes(shape, loud, 1), 0.5)
    rhythm = _changes(level, loud, 1).mean()
    # The floor keeps a signal that never changes from being judged on rounding errors.
    return np.log(np.maximum([articulation, flicker, rhythm], 0.1))


def spectral_shape(frames: Frames) -> np.ndarray:
    """Each band's share of its frame in dB, floored at -35, where a room's noise takes over."""
    return decibels(frames.bands / frames.bands.sum(axis=1, keepdims=True) + 3e-4)


def _clear_of_the_room(frames: Frames) -> np.ndarray:
    """The loud frames, less the pauses where a room's noise is so strong that they are loud too."""
    ends = np.concatenate([frames.level_db[:END_FRAMES], frames.level_db[-END_FRAMES:]])
    if ends.std() > 1.5:
        return frames.loud
    clear = frames.loud & (frames.level_db > ends.mean() + 3)
    return clear if clear.sum() >= 2 * END_FRAMES else frames.loud


def _changes(values: np.ndarray, loud: np.ndarray, lag: int) -> np.ndarray:
    """The RMS difference between loud frames that are `lag` apart."""
    differences = (values[lag:] - values[:-lag])[loud[lag:] & loud[:-lag]]
    return np.sqrt((differences**2).mean(axis=1)) if len(differences) else np.zeros(1)

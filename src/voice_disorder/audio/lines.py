"""How a sound's strongest spectral line moves: a larynx wavers, and a machine does not."""

import math
from dataclasses import dataclass

import numpy as np

from .frames import BIN_HZ, HOP
from .loading import SAMPLING_RATE

# Frames apart. Over the long lag, 100 ms, mains hum of both 50 and 60 Hz repeats itself.
SHORT_LAG, LONG_LAG = 1, 5
# The relative change in pitch over each lag, well under that of the steadiest voice measured.
MAX_MACHINE_WOBBLE = {SHORT_LAG: 2e-4, LONG_LAG: 6e-4}
MAX_MACHINE_TURN = 0.2  # radians
MIN_TURNS = 8


@dataclass
class Turns:
    """Per frame, how far the line's phase strays from that of a constant pitch."""

    radians: np.ndarray
    bins: np.ndarray
    lag: int

    def __len__(self) -> int:
        return len(self.radians)


def phase_turns(spectrum: np.ndarray, peaks: np.ndarray, chosen: np.ndarray, lag: int) -> Turns:
    """Follow the line in bin `peaks[row]` through the `chosen` rows of a complex spectrogram."""
    rows = np.flatnonzero(chosen[: -2 * lag] & chosen[lag:-lag] & chosen[2 * lag :]) + lag
    bins = peaks[rows]
    before, now, after = np.angle(spectrum[rows + np.array([[-lag], [0], [lag]]), bins])
    return Turns(np.abs((before - 2 * now + after + np.pi) % (2 * np.pi) - np.pi), bins, lag)


def is_frozen(turns: Turns) -> bool:
    """Whether the pitch is steadier than any larynx can hold it."""
    advance = 2 * np.pi * turns.bins * BIN_HZ * turns.lag * HOP / SAMPLING_RATE
    limit = np.minimum(MAX_MACHINE_WOBBLE[turns.lag] * advance, MAX_MACHINE_TURN)
    return len(turns) >= MIN_TURNS and middle(turns.radians / limit) < 1


def is_coherent(turns: Turns) -> bool:
    """Whether there is a line at all: the phase of noise is random."""
    return len(turns) > 0 and np.cos(turns.radians).mean() > 0.1 + 2.5 / math.sqrt(len(turns))


def drifts(short: Turns, long: Turns) -> bool:
    """A voice's phase strays further with time. That of hum is only shaken by the noise on it."""
    if not (len(short) and len(long)):
        return True
    return middle(long.radians) > min(1.5 * middle(short.radians), 1)


def middle(values: np.ndarray) -> float:
    """The upper median, at a tenth of `np.median`'s cost on arrays this small."""
    return float(np.sort(values)[len(values) // 2])

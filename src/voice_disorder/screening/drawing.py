"""A recording's waveform, spectrogram and pitch track.

Only the data is drawn here, in percent of the plot. The page sets the axes as text, so that they
stay legible at any width.
"""

import base64
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.image import imsave
from matplotlib.ticker import MaxNLocator

from voice_disorder.audio.clips import PreparedRecording
from voice_disorder.measures.praat import Stretch, worst_spans

COLUMNS = 900
WINDOW_S = 0.03  # long enough to part the harmonics
TOP_HZ = 5000
RANGE_DB = 60

Tick = tuple[float, str]


@dataclass
class Drawing:
    waveform: str  # an SVG path
    spectrogram: str  # a data URL
    pitch: str  # an SVG path
    judged: list[tuple[float, float, str]]  # start, width, recording type
    worst: list[tuple[float, float]]  # start and end, in seconds
    time_ticks: list[Tick]
    frequency_ticks: list[Tick]
    pitch_ticks: list[Tick]


def draw(recording: PreparedRecording, stretches: Sequence[Stretch]) -> Drawing:
    if recording.original is None:
        raise ValueError("A drawing needs a recording that was prepared with keep_original=True.")
    samples, rate = recording.original.samples, recording.original.sampling_rate
    seconds, top_hz = len(samples) / rate, min(TOP_HZ, rate / 2)
    highest_hz = max((np.nan_to_num(each.pitch_hz).max() for each in stretches), default=0)
    pitch_top_hz = max(300, 100 * math.ceil(1.15 * highest_hz / 100))
    pitch = "".join(
        _broken_line(100 * each.times_s / seconds, 100 - 100 * each.pitch_hz / pitch_top_hz)
        for each in stretches
    )
    return Drawing(
        waveform=_envelope(samples),
        spectrogram=_spectrogram(samples, rate, top_hz),
        pitch=pitch,
        judged=[
            (100 * start / seconds, 100 * (end - start) / seconds, clip.recording_type)
            for clip in recording.clips
            for start, end in clip.spans
        ],
        worst=worst_spans(stretches),
        time_ticks=_ticks(seconds, 6),
        frequency_ticks=_ticks(top_hz / 1000, 5),
        pitch_ticks=_ticks(pitch_top_hz, 5) if pitch else [],
    )


def _envelope(samples: np.ndarray) -> str:
    starts = np.linspace(0, len(samples), COLUMNS, endpoint=False).astype(int)
    centre = samples.mean()
    highs = np.maximum.reduceat(samples, starts) - centre
    lows = np.minimum.reduceat(samples, starts) - centre
    peak = max(highs.max(), -lows.min(), 1e-12)
    across = np.linspace(0, 100, COLUMNS)
    outline = 50 - 46 * np.r_[highs, lows[::-1]] / peak
    return _broken_line(np.r_[across, across[::-1]], outline) + "Z"


def _spectrogram(samples: np.ndarray, rate: int, top_hz: float) -> str:
    """A fixed number of frames, so that a long recording costs no more than a short one."""
    length = round(WINDOW_S * rate)
    centres = (np.arange(COLUMNS) + 0.5) * len(samples) / COLUMNS
    indices = centres.astype(int)[:, None] + np.arange(length + 1) - length // 2
    frames = samples[indices.clip(0, len(samples) - 1)]
    emphasised = (frames[:, 1:] - 0.9 * frames[:, :-1]) * np.hanning(length)
    spectra = np.fft.rfft(emphasised, 2 * length)[:, : round(top_hz / rate * 2 * length)]
    level_db = 20 * np.log10(np.abs(spectra) + 1e-12)
    darkness = (1 + (level_db - level_db.max()) / RANGE_DB).clip(0, 1) ** 1.5
    image = io.BytesIO()
    imsave(
        image,
        darkness.T,
        vmin=0,
        vmax=1,
        cmap="Greys",
        origin="lower",
        format="jpeg",
        pil_kwargs={"quality": 85},
    )
    return f"data:image/jpeg;base64,{base64.b64encode(image.getvalue()).decode()}"


def _broken_line(across: np.ndarray, down: np.ndarray) -> str:
    """An SVG path that lifts the pen at every NaN."""
    steps, pen_is_down = [], False
    for x, y in zip(across, down, strict=True):
        if not math.isnan(y):
            steps.append(f"{'L' if pen_is_down else 'M'}{x:.2f} {y:.1f}")
        pen_is_down = not math.isnan(y)
    return "".join(steps)


def _ticks(top: float, count: int) -> list[Tick]:
    values = MaxNLocator(count, steps=[1, 2, 5, 10]).tick_values(0, top)
    return [(100 * value / top, f"{value:g}") for value in values if 0 <= value <= top]

"""The one path from a recording to the clips that the experts hear."""

import logging
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from transformers.feature_extraction_utils import BatchFeature, FeatureExtractionMixin

from ..audio.cautions import quality_warnings, split_warning, type_warnings
from ..audio.checks import find_fault, refusal
from ..audio.errors import RecordingError
from ..audio.frames import HOP, Frames, analyse, decibels
from ..audio.loading import SAMPLING_RATE, Waveform, load_recording
from ..audio.recognition import sentence_odds
from ..audio.segments import Part, Span, normalise_level, split, voice_span
from ..audio.sessions import RECORDING_TYPES, as_session

logger = logging.getLogger(__name__)


@dataclass
class Clip:
    recording_type: str
    samples: np.ndarray  # 16 kHz, trimmed and at one level
    spans: list[tuple[float, float]]  # where in the recording, in seconds


@dataclass
class PreparedRecording:
    name: str
    clips: list[Clip]
    warnings: list[dict[str, str]]
    duration_s: float  # of the whole recording
    level_dbfs: float  # of the voice
    noise_floor_dbfs: float  # the quietest twentieth, digital silence at the ends aside


@dataclass
class _Voice:
    """A trimmed part of a recording, at its own level."""

    recording_type: str | None
    spans: list[Span]
    samples: np.ndarray
    frames: Frames


class VoiceDisorderFeatureExtractor(FeatureExtractionMixin):
    """Decodes, checks, splits and trims recordings. It keeps no state: threads can share one."""

    model_input_names = ("windows", "recording_types", "sessions")

    def __init__(
        self,
        sampling_rate: int = SAMPLING_RATE,
        sentence_window_s: float = 10.0,
        vowel_window_s: float = 10.0,
        **kwargs: Any,
    ) -> None:
        if sampling_rate != SAMPLING_RATE:
            raise ValueError(
                f"The experts hear {SAMPLING_RATE} Hz, not {sampling_rate}. Leave sampling_rate "
                "out: recordings at other rates are resampled."
            )
        for window_s in (sentence_window_s, vowel_window_s):
            if not window_s >= 1:
                raise ValueError(f"A window must last at least 1 second, not {window_s}.")
        super().__init__(**kwargs)
        self.sampling_rate = sampling_rate
        self.sentence_window_s, self.vowel_window_s = sentence_window_s, vowel_window_s

    def __call__(
        self, inputs: Any, *, sampling_rate: int | None = None, return_tensors: str = "pt"
    ) -> BatchFeature:
        """The model's arguments for a recording, a session or a list of sessions.

        `sampling_rate` is that of arrays that come without one. Warnings are logged.
        """

        if return_tensors != "pt":
            raise ValueError(f"return_tensors must be 'pt', not {return_tensors!r}.")
        batch: dict[str, list[Any]] = {name: [] for name in self.model_input_names}
        for number, item in enumerate(inputs if isinstance(inputs, list | tuple) else [inputs]):
            session = as_session(item)
            if not session.recordings:
                cause = "it has no recording. Give a sentence, a vowel or both."
                raise RecordingError("no_recording", session.name or "session", cause)
            for source, recording_type in session.recordings:
                if hasattr(source, "__array__"):
                    source = {"array": source, "sampling_rate": sampling_rate}
                recording = self.prepare(source, recording_type)
                for warning in recording.warnings:
                    logger.warning(warning["message"])
                for clip in recording.clips:
                    windows = self.windows(clip)
                    batch["windows"] += map(torch.from_numpy, windows)
                    batch["recording_types"] += [clip.recording_type] * len(windows)
                    batch["sessions"] += [number] * len(windows)
        return BatchFeature(batch)

    def prepare(self, source: Any, recording_type: str | None = None) -> PreparedRecording:
        """Check a recording and cut it into clips. Raises `RecordingError`.

        Without a `recording_type`, the type is recognised.
        """
        if recording_type is not None:
            _check_type(recording_type)
        waveform = load_recording(source, sampling_rate=SAMPLING_RATE)
        name, extent = waveform.name, _sounding_extent(waveform)
        voices = _voices(waveform, extent, recording_type)
        lengths = [len(voice.samples) for voice in voices]
        all_frames = [voice.frames for voice in voices]
        warnings = quality_warnings(waveform, [voice.samples for voice in voices], all_frames)

        odds = float(np.average([sentence_odds(frames) for frames in all_frames], weights=lengths))
        if len({voice.recording_type for voice in voices}) == 1:
            warnings += type_warnings(name, recording_type, odds)
            heard = voices[0].recording_type or ("sentence" if odds > 0 else "vowel")
            types = [recording_type or heard] * len(voices)
        else:
            warnings += [split_warning(name, recording_type)] if recording_type else []
            types = [str(voice.recording_type) for voice in voices]

        power = np.concatenate([frames.power for frames in all_frames]).mean(dtype=np.float64)
        return PreparedRecording(
            name,
            [_clip(kind, v.samples, v.spans) for kind, v in zip(types, voices, strict=True)],
            warnings,
            duration_s=len(waveform.samples) / SAMPLING_RATE,
            level_dbfs=float(decibels(power)),
            noise_floor_dbfs=_noise_floor_dbfs(waveform.samples[slice(*extent)]),
        )

    def clip(self, source: Any, recording_type: str) -> Clip:
        """Trim a recording without checking or splitting it, as for a copy of a checked one."""
        _check_type(recording_type)
        samples = load_recording(source, sampling_rate=SAMPLING_RATE).samples
        start, end = voice_span(samples, SAMPLING_RATE)
        return _clip(recording_type, samples[start:end], [(start, end)])

    def window_s(self, recording_type: str) -> float:
        return self.vowel_window_s if recording_type == "vowel" else self.sentence_window_s

    def windows(self, clip: Clip) -> list[np.ndarray]:
        """The whole clip, as views of equal length and at most `window_s`."""
        size = round(self.window_s(clip.recording_type) * SAMPLING_RATE)
        count = math.ceil(len(clip.samples) / size)
        if clip.recording_type != "vowel" or count == 1:
            return np.array_split(clip.samples, count)
        # Full windows that overlap, or their length would tell how long the vowel was held.
        starts = np.linspace(0, len(clip.samples) - size, count).round().astype(int)
        return [clip.samples[start : start + size] for start in starts]


def _check_type(recording_type: str) -> None:
    if recording_type not in RECORDING_TYPES:
        raise ValueError(f"A recording's type is 'sentence' or 'vowel', not {recording_type!r}.")


def _sounding_extent(waveform: Waveform) -> Span:
    """All is measured between the digital silence at the ends, so that more changes nothing."""
    sounding = waveform.samples != 0
    if not sounding.any():
        raise refusal("silent" if len(sounding) else "too_short", waveform.name)
    return int(sounding.argmax()), len(sounding) - int(sounding[::-1].argmax())


def _voices(waveform: Waveform, extent: Span, given_type: str | None) -> list[_Voice]:
    """The parts that hold a voice: a beep between two takes is left out."""
    first, last = extent
    parts = [
        Part(part.recording_type, [(first + start, first + end) for start, end in part.spans])
        for part in split(waveform.samples[first:last], given_type)
    ]
    voices = [_trim(waveform.samples, part) for part in parts]
    voices = [voice for voice in voices if not find_fault(voice.samples, voice.frames)]
    if voices:
        return voices
    whole = _trim(waveform.samples, Part(None, [(0, len(waveform.samples))]))
    if fault := find_fault(whole.samples, whole.frames):
        raise refusal(fault, waveform.name)
    return [whole]


def _trim(samples: np.ndarray, part: Part) -> _Voice:
    spans = []
    for offset, limit in part.spans:
        start, end = voice_span(samples[offset:limit], SAMPLING_RATE)
        spans.append((offset + start, offset + end))
    pieces = [samples[start:end] for start, end in spans]
    joined = pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
    return _Voice(part.recording_type, spans, joined, analyse(joined))


def _clip(recording_type: str, samples: np.ndarray, spans: list[Span]) -> Clip:
    seconds = [(start / SAMPLING_RATE, end / SAMPLING_RATE) for start, end in spans]
    return Clip(recording_type, normalise_level(samples), seconds)


def _noise_floor_dbfs(samples: np.ndarray) -> float:
    powers = samples[: len(samples) // HOP * HOP].reshape(-1, HOP).var(axis=1)
    return float(decibels(np.sort(powers)[len(powers) // 20] + 1e-12))

"""The one path from a session to the windows that the experts hear."""

import math
from collections.abc import Container
from dataclasses import dataclass, field

import numpy as np

from .cautions import quality_warnings, split_warning, type_warnings
from .checks import find_fault, refusal
from .errors import RecordingError
from .frames import HOP, Frames, analyse, decibels
from .loading import SAMPLING_RATE, Waveform, load_recording
from .recognition import sentence_odds
from .segments import Part, Span, normalise_level, split, voice_span
from .sessions import RECORDING_TYPES, as_session
from .settings import DEFAULT_SETTINGS, ClipSettings


@dataclass
class Clip:
    recording_type: str
    samples: np.ndarray  # 16 kHz, trimmed and at one level
    spans: list[tuple[float, float]]  # where in the recording, in seconds
    vowel: str | None = None  # "a" or "other"; None for a sentence or an unchecked clip


@dataclass
class PreparedRecording:
    name: str
    clips: list[Clip]
    warnings: list[dict[str, str]]
    duration_s: float  # of the whole recording
    level_dbfs: float  # of the voice
    noise_floor_dbfs: float  # the quietest twentieth, digital silence at the ends aside
    original: Waveform | None = None  # mono, at the file's own rate; only with `keep_original`
    other_vowels: list[Clip] = field(default_factory=list)  # beside an /a/, so not scored


@dataclass
class PreparedSession:
    name: str | None
    recordings: list[PreparedRecording] = field(default_factory=list)
    windows: list[np.ndarray] = field(default_factory=list)
    recording_types: list[str] = field(default_factory=list)  # of each window
    warnings: list[dict[str, str]] = field(default_factory=list)


@dataclass
class _Voice:
    """A trimmed part of a recording, at its own level."""

    recording_type: str | None
    spans: list[Span]
    samples: np.ndarray
    frames: Frames


def prepare_session(
    item: object,
    settings: ClipSettings = DEFAULT_SETTINGS,
    *,
    scored_types: Container[str] = RECORDING_TYPES,
    keep_original: bool = False,
) -> PreparedSession:
    """Check a session's recordings and cut them into windows. Raises `RecordingError`.

    Args:
        item: A session, or one recording.
        settings: The model's settings.
        scored_types: The recording types that the model has an expert for.
        keep_original: Whether each recording keeps its samples at their own rate.

    Example:
        >>> prepare_session({"sentence": "s.wav", "vowel": "a.wav"}).recording_types
        ['sentence', 'vowel', 'vowel']
    """
    session = as_session(item)
    prepared = PreparedSession(session.name)
    cause = "it has no recording. Give a sentence, a vowel or both."
    unscored = RecordingError("no_recording", session.name or "session", cause)
    for source, given_type in session.recordings:
        recording = prepare_recording(source, given_type, settings, keep_original=keep_original)
        prepared.recordings.append(recording)
        prepared.warnings += recording.warnings
        for clip in recording.clips:
            if clip.recording_type in scored_types:
                windows = cut_windows(clip, settings)
                prepared.windows += windows
                prepared.recording_types += [clip.recording_type] * len(windows)
            else:
                cause = f"this model has no expert for a {clip.recording_type}"
                unscored = RecordingError("no_expert", recording.name, cause)
                prepared.warnings.append(unscored.as_dict())
    if not prepared.windows:
        raise unscored
    return prepared


def prepare_recording(
    source: object,
    recording_type: str | None = None,
    settings: ClipSettings = DEFAULT_SETTINGS,
    *,
    keep_original: bool = False,
) -> PreparedRecording:
    """Check a recording and cut it into clips. Raises `RecordingError`.

    Args:
        source: Anything that `load_recording` takes, or a recording that is prepared already.
        recording_type: `"sentence"` or `"vowel"`; without it, the type is recognised.
        settings: The model's settings.
        keep_original: Whether to keep the samples at their own rate too, as `original`.

    Example:
        >>> [clip.recording_type for clip in prepare_recording("visit.wav").clips]
        ['vowel', 'sentence']
    """
    if isinstance(source, PreparedRecording):
        return source
    if recording_type is not None:
        _check_type(recording_type)
    original = load_recording(source) if keep_original else None
    waveform = (
        original.resampled(SAMPLING_RATE)
        if original
        else load_recording(source, sampling_rate=SAMPLING_RATE)
    )
    name, extent = waveform.name, _sounding_extent(waveform)
    voices = _voices(waveform, extent, recording_type, settings)
    lengths = [len(voice.samples) for voice in voices]
    all_frames = [voice.frames for voice in voices]
    warnings = quality_warnings(waveform, [voice.samples for voice in voices], all_frames)

    odds = float(
        np.average([sentence_odds(each, settings) for each in all_frames], weights=lengths)
    )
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
        [_clip(kind, v.samples, v.spans, settings) for kind, v in zip(types, voices, strict=True)],
        warnings,
        duration_s=len(waveform.samples) / SAMPLING_RATE,
        level_dbfs=float(decibels(power)),
        noise_floor_dbfs=_noise_floor_dbfs(waveform.samples[slice(*extent)]),
        original=original,
    )


def unchecked_clip(
    source: object, recording_type: str, settings: ClipSettings = DEFAULT_SETTINGS
) -> Clip:
    """Trim a recording without checking or splitting it, as for a copy of a checked one."""
    _check_type(recording_type)
    samples = load_recording(source, sampling_rate=SAMPLING_RATE).samples
    start, end = voice_span(samples, SAMPLING_RATE, settings)
    return _clip(recording_type, samples[start:end], [(start, end)], settings)


def cut_windows(clip: Clip, settings: ClipSettings = DEFAULT_SETTINGS) -> list[np.ndarray]:
    """The whole clip, as views of equal length that last at most the type's window."""
    size = round(settings.window_s(clip.recording_type) * SAMPLING_RATE)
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


def _voices(
    waveform: Waveform, extent: Span, given_type: str | None, settings: ClipSettings
) -> list[_Voice]:
    """The parts that hold a voice: a beep between two takes is left out."""
    first, last = extent
    parts = [
        Part(part.recording_type, [(first + start, first + end) for start, end in part.spans])
        for part in split(waveform.samples[first:last], given_type, settings)
    ]
    voices = [_trim(waveform.samples, part, settings) for part in parts]
    voices = [voice for voice in voices if not find_fault(voice.samples, voice.frames)]
    if voices:
        return voices
    whole = _trim(waveform.samples, Part(None, [(0, len(waveform.samples))]), settings)
    if fault := find_fault(whole.samples, whole.frames):
        raise refusal(fault, waveform.name)
    return [whole]


def _trim(samples: np.ndarray, part: Part, settings: ClipSettings) -> _Voice:
    spans = []
    for offset, limit in part.spans:
        start, end = voice_span(samples[offset:limit], SAMPLING_RATE, settings)
        spans.append((offset + start, offset + end))
    pieces = [samples[start:end] for start, end in spans]
    joined = pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
    return _Voice(part.recording_type, spans, joined, analyse(joined))


def _clip(
    recording_type: str, samples: np.ndarray, spans: list[Span], settings: ClipSettings
) -> Clip:
    seconds = [(start / SAMPLING_RATE, end / SAMPLING_RATE) for start, end in spans]
    return Clip(recording_type, normalise_level(samples, settings), seconds)


def _noise_floor_dbfs(samples: np.ndarray) -> float:
    powers = samples[: len(samples) // HOP * HOP].reshape(-1, HOP).var(axis=1)
    return float(decibels(np.sort(powers)[len(powers) // 20] + 1e-12))

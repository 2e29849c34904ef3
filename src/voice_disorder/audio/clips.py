"""The one path from a session to the windows that the experts hear."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np

from .checks import (
    MIN_VOICE_S,
    Take,
    fault_error,
    find_fault,
    mean_by_length,
    sound_fault,
    take_warnings,
)
from .errors import RecordingError, refusal, warning
from .foreground import other_sounds
from .frames import HOP, analyse, decibels, one_blas_thread
from .loading import SAMPLING_RATE, Waveform, load_recording, recording_name
from .messages import type_name
from .segments import Part, Span, normalise_level, sentence_odds, split, voice_span
from .sessions import RECORDING_TYPES, TYPE_NAME, as_session, is_held_vowel
from .settings import DEFAULT_SETTINGS, ClipSettings
from .sound_kinds import SURE_VOICE_ODDS, judge_sound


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


def prepare_session(
    item: object,
    settings: ClipSettings = DEFAULT_SETTINGS,
    *,
    scored_types: Collection[str] = RECORDING_TYPES,
    keep_original: bool = False,
    max_duration_s: float | None = None,
) -> PreparedSession:
    """Check a session's recordings and cut them into windows. Raises `RecordingError`.

    Args:
        item: A session, or one recording.
        settings: The model's settings.
        scored_types: The recording types that the model has an expert for.
        keep_original: Whether each recording keeps its samples at their own rate.
        max_duration_s: How long the recordings may last together.

    Example:
        >>> prepare_session({"sentence": "s.wav", "vowel": "a.wav"}).recording_types
        ['sentence', 'vowel', 'vowel']
    """
    session = as_session(item, scored_types)
    prepared = PreparedSession(session.name)
    unscored = refusal("no_recording", session.name or "session")
    for source, given_type in session.recordings:
        if given_type is not None:
            _check_type(given_type)
            given_type = settings.heard_as(given_type, scored_types)
        if given_type not in (None, *RECORDING_TYPES, *scored_types):
            unscored = _no_expert(recording_name(source), str(given_type))
            prepared.warnings.append(unscored.as_dict())
            continue
        used_s = sum(each.duration_s for each in prepared.recordings)
        left_s = None if max_duration_s is None else max(max_duration_s - used_s, 0)
        recording = prepare_recording(
            source, given_type, settings, keep_original=keep_original, max_duration_s=left_s
        )
        prepared.recordings.append(recording)
        prepared.warnings += recording.warnings
        for clip in recording.clips:
            if clip.recording_type in scored_types:
                windows = cut_windows(clip, settings)
                prepared.windows += windows
                prepared.recording_types += [clip.recording_type] * len(windows)
            else:
                unscored = _no_expert(recording.name, clip.recording_type)
                prepared.warnings.append(unscored.as_dict())
    if not prepared.windows:
        raise unscored
    return prepared


@one_blas_thread
def prepare_recording(
    source: object,
    recording_type: str | None = None,
    settings: ClipSettings = DEFAULT_SETTINGS,
    *,
    keep_original: bool = False,
    max_duration_s: float | None = None,
) -> PreparedRecording:
    """Check a recording and cut it into clips. Raises `RecordingError`.

    Args:
        source: Anything that `load_recording` takes, or a recording that is prepared already.
        recording_type: `"sentence"`, `"vowel"` or a study's own; without it, it is recognised.
        settings: The model's settings.
        keep_original: Whether to keep the samples at their own rate too, as `original`.
        max_duration_s: How long it may last.

    Example:
        >>> [clip.recording_type for clip in prepare_recording("visit.wav").clips]
        ['vowel', 'sentence']
    """
    if isinstance(source, PreparedRecording):
        return source
    if recording_type is not None:
        _check_type(recording_type)
    rate = None if keep_original else SAMPLING_RATE
    loaded = load_recording(source, sampling_rate=rate, max_duration_s=max_duration_s)
    waveform = loaded.resampled(SAMPLING_RATE)
    extent = _sounding_extent(waveform)
    is_own_vowel = recording_type not in (None, "vowel") and is_held_vowel(str(recording_type))
    remarks: list[dict[str, str]]
    if recording_type is not None and _is_other_task(recording_type):
        takes, remarks = [_task_take(waveform, recording_type, settings)], []
    else:
        checked_as = "vowel" if is_own_vowel else recording_type
        takes, remarks = _typed_takes(waveform, extent, checked_as, settings)
    unscored: list[Take] = []
    if not (is_own_vowel or settings.pool_vowels) and any(_vowel(take) == "a" for take in takes):
        unscored = [take for take in takes if _vowel(take) == "other"]
        takes = [take for take in takes if _vowel(take) != "other"]
    power = np.concatenate([take.frames.power for take in takes]).mean(dtype=np.float64)
    clips = [_clip(take, settings) for take in takes]
    for clip in clips:
        if is_own_vowel and clip.recording_type == "vowel":
            clip.recording_type = str(recording_type)
    return PreparedRecording(
        waveform.name,
        clips,
        [*waveform.warnings, *take_warnings(waveform, takes, settings), *remarks],
        duration_s=len(waveform.samples) / SAMPLING_RATE,
        level_dbfs=float(decibels(power)),
        noise_floor_dbfs=_noise_floor_dbfs(waveform.samples[slice(*extent)]),
        original=loaded if keep_original else None,
        other_vowels=[_clip(take, settings) for take in unscored],
    )


def unchecked_clip(
    source: object, recording_type: str, settings: ClipSettings = DEFAULT_SETTINGS
) -> Clip:
    """Trim a recording without checking or splitting it, as for a copy of a checked one."""
    _check_type(recording_type)
    samples = load_recording(source, sampling_rate=SAMPLING_RATE).samples
    start, end = _trimmed_span(samples, recording_type, settings)
    voice = normalise_level(samples[start:end], settings)
    return Clip(recording_type, voice, _in_seconds([(start, end)]))


def cut_windows(clip: Clip, settings: ClipSettings = DEFAULT_SETTINGS) -> list[np.ndarray]:
    """The whole clip, as views of equal length that last at most the type's window."""
    size = round(settings.window_s(clip.recording_type) * SAMPLING_RATE)
    count = math.ceil(len(clip.samples) / size)
    if not is_held_vowel(clip.recording_type) or count == 1:
        return np.array_split(clip.samples, count)
    # Full windows that overlap, or their length would tell how long the vowel was held.
    starts = np.linspace(0, len(clip.samples) - size, count).round().astype(int)
    return [clip.samples[start : start + size] for start in starts]


def _check_type(recording_type: str) -> None:
    if not (isinstance(recording_type, str) and TYPE_NAME.fullmatch(recording_type)):
        raise ValueError(
            "A recording's type is 'sentence', 'vowel' or another name in lower case, such as "
            f"'ddk', not {recording_type!r}."
        )


def _no_expert(name: str, recording_type: str) -> RecordingError:
    key = "no_expert" if recording_type in RECORDING_TYPES else "no_expert.own_type"
    return refusal(key, name, recording_type=type_name(recording_type))


def _is_other_task(recording_type: str) -> bool:
    return recording_type != "sentence" and not is_held_vowel(recording_type)


def _trimmed_span(samples: np.ndarray, recording_type: str, settings: ClipSettings) -> Span:
    start, end = voice_span(samples, SAMPLING_RATE, settings)
    if not _is_other_task(recording_type):
        return start, end
    # One cough may be shorter than an expert can take, so it keeps some of what is around it.
    shortest = round(MIN_VOICE_S * SAMPLING_RATE)
    start = max(min(start, len(samples) - shortest), 0)
    return start, min(max(end, start + shortest), len(samples))


def _task_take(waveform: Waveform, recording_type: str, settings: ClipSettings) -> Take:
    """A task of a study's own is taken for what it is said to be: trimmed, and never split."""
    start, end = _trimmed_span(waveform.samples, recording_type, settings)
    samples = waveform.samples[start:end]
    take = Take(recording_type, [(start, end)], samples, analyse(samples), judge_sound(samples))
    if fault := sound_fault(take):
        raise fault_error(fault, waveform.name)
    return take


def _sounding_extent(waveform: Waveform) -> Span:
    """All is measured between the digital silence at the ends, so that more changes nothing."""
    sounding = waveform.samples != 0
    if not sounding.any():
        raise fault_error("silent" if len(sounding) else "too_short", waveform.name)
    return int(sounding.argmax()), len(sounding) - int(sounding[::-1].argmax())


def _typed_takes(
    waveform: Waveform, extent: Span, given_type: str | None, settings: ClipSettings
) -> tuple[list[Take], list[dict[str, str]]]:
    """Each take as what it is, with warnings where that is not what was given."""
    takes, left_out = _voice_takes(waveform, extent, given_type, settings)
    kind, name, remarks = _heard_type(takes, given_type, settings), waveform.name, []
    if not _are_mixed(takes) and given_type and given_type != kind:
        # A short vowel with talk after it was not swapped: it is split, as if it had no type.
        holds_given = any(_heard_type([take], kind, settings) == given_type for take in takes)
        takes, left_out = _voice_takes(waveform, extent, None if holds_given else kind, settings)
        if not _are_mixed(takes):
            given, heard = type_name(given_type), type_name(kind)
            remarks.append(warning("type_mismatch", name, given=given, heard=heard))
    if not _are_mixed(takes):
        takes = [replace(take, recording_type=kind) for take in takes]
    elif given_type:
        remarks.append(warning("mixed_recording", name, given=type_name(given_type)))
    if left_out:
        seconds = sum(end - start for start, end in _in_seconds(left_out))
        remarks.append(warning("other_sounds", name, seconds=seconds))
    return takes, remarks


def _are_mixed(takes: list[Take]) -> bool:
    return len({take.recording_type for take in takes}) > 1


def _heard_type(takes: list[Take], given_type: str | None, settings: ClipSettings) -> str:
    odds = mean_by_length(takes, [sentence_odds(take.frames, settings) for take in takes])
    heard = "sentence" if odds > 0 else "vowel"
    if given_type is None:
        return takes[0].recording_type or heard
    # A vowel full of breaks can fool one of the two judges, so it takes both to overrule the user.
    second = mean_by_length(takes, [take.sound.sentence_odds for take in takes])
    sure = odds * second > 0 and abs(odds + second) > 2 * settings.sure_odds
    return heard if sure else given_type


def _voice_takes(
    waveform: Waveform, extent: Span, given_type: str | None, settings: ClipSettings
) -> tuple[list[Take], list[Span]]:
    """The parts that hold the speaker's voice, and the spans of the other sounds."""
    first, samples = extent[0], waveform.samples[slice(*extent)]
    frames = analyse(samples)
    others = other_sounds(samples, frames, settings)
    if others:
        samples = samples.copy()
        for start, end in others:
            samples[start:end] = 0
        frames = analyse(samples)
    whole = Part(None, [(0, len(samples))])
    parts = split(samples, frames, given_type, settings)
    takes = [_take(samples, part, others, settings) for part in parts]
    voices = [take for take in takes if not find_fault(take)]
    # One of many barks may pass for a voice by chance: a doubtful part is judged with the rest.
    if len(voices) < max(len(takes), 1) and all(
        t.sound.voice_odds < SURE_VOICE_ODDS for t in voices
    ):
        joined = _take(samples, whole, others, settings)
        if fault := find_fault(joined):
            raise fault_error(fault, waveform.name)
        voices = voices or [joined]
    for take in voices:
        take.spans = [(first + start, first + end) for start, end in take.spans]
    return voices, others


def _take(samples: np.ndarray, part: Part, others: list[Span], settings: ClipSettings) -> Take:
    spans = []
    for offset, limit in _without(part.spans, others, samples, settings):
        start, end = voice_span(samples[offset:limit], SAMPLING_RATE, settings)
        spans.append((offset + start, offset + end))
    pieces = [samples[start:end] for start, end in spans]
    joined = pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
    return Take(part.recording_type, spans, joined, analyse(joined), judge_sound(joined))


def _without(
    spans: list[Span], others: list[Span], samples: np.ndarray, settings: ClipSettings
) -> list[Span]:
    """The spans less the other sounds, and less the bare pauses that these leave between them."""
    pieces = []
    for start, end in spans:
        for first, last in others:
            if first < end and last > start:
                pieces.append((start, first))
                start = last
        pieces.append((start, end))
    if len(pieces) == len(spans):
        return spans
    levels = {
        (start, end): analyse(samples[start:end]).top_db
        for start, end in pieces
        if end - start >= SAMPLING_RATE // 10
    }
    lowest_db = max(levels.values(), default=0) - settings.other_sound_range_db
    return [span for span, level_db in levels.items() if level_db >= lowest_db] or spans


def _vowel(take: Take) -> str | None:
    if take.recording_type != "vowel":
        return None
    return "a" if take.sound.a_odds > 0 else "other"


def _clip(take: Take, settings: ClipSettings) -> Clip:
    samples = normalise_level(take.samples, settings)
    return Clip(str(take.recording_type), samples, _in_seconds(take.spans), _vowel(take))


def _in_seconds(spans: list[Span]) -> list[tuple[float, float]]:
    return [(start / SAMPLING_RATE, end / SAMPLING_RATE) for start, end in spans]


def _noise_floor_dbfs(samples: np.ndarray) -> float:
    powers = samples[: len(samples) // HOP * HOP].reshape(-1, HOP).var(axis=1)
    return float(decibels(np.sort(powers)[len(powers) // 20] + 1e-12))

"""From whatever a user calls a recording to mono samples."""

import hashlib
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import soxr

from .channels import HELD_SAMPLES, choose_channels
from .decoding import Block, FileFacts, array_blocks, check_rate, decode_blocks, open_binary
from .errors import refusal, warning
from .frames import SAMPLING_RATE as SAMPLING_RATE
from .sessions import is_rate_pair

MAX_CHANNELS = 32
AUDIO_SUFFIXES = frozenset(
    {".3gp", ".aac", ".aif", ".aifc", ".aiff", ".amr", ".au", ".caf", ".flac", ".m4a", ".mka"}
    | {".mp3", ".mp4", ".nsp", ".oga", ".ogg", ".opus", ".sph", ".w64", ".wav", ".webm", ".wma"}
    | {".3g2", ".3ga", ".3gpp", ".ac3", ".ape", ".avi", ".awb", ".bwf", ".m4b", ".m4v", ".mkv"}
    | {".mov", ".mp2", ".mpeg", ".mpg", ".qta", ".rf64", ".wave", ".weba", ".wmv"}
)
MAX_TRACKS = 8
ARRAY_EXAMPLE = '{"array": ..., "sampling_rate": ...}'
CODEC_PADDING_S = 0.2
MIN_STATED_SHARE = 0.9  # of the header's length; codecs pad and trim less than the rest

# Starts a pass over one track of a recording.
BlockReader = Callable[[int, FileFacts], Iterator[Block]]


@dataclass
class Waveform:
    samples: np.ndarray  # float32, mono
    sampling_rate: int
    name: str
    source_rate: int | None = None  # before resampling
    clipped_s: float = 0.0  # measured before resampling, which rounds flat peaks off
    warnings: list[dict[str, str]] = field(default_factory=list)  # about the file

    def resampled(self, sampling_rate: int) -> "Waveform":
        samples = resample(self.samples, self.sampling_rate, sampling_rate)
        return replace(self, samples=samples, sampling_rate=sampling_rate)


def load_recording(
    source: Any, *, sampling_rate: int | None = None, max_duration_s: float | None = None
) -> Waveform:
    """Decode a recording to mono, at `sampling_rate` or else at its own.

    Raises `RecordingError`.

    Args:
        source: A path, bytes, an open file, `{"array" or "raw", "sampling_rate"}`, a pair of rate
            and samples, or a cell of a `datasets` audio column, decoded or not.
        sampling_rate: The rate to resample to.
        max_duration_s: A longer recording is refused as soon as so much of it is decoded.

    Example:
        >>> load_recording("a.m4a", sampling_rate=16_000).source_rate
        44100
    """
    name, read = _block_reader(source)
    if max_duration_s is not None:
        read = partial(_limited_blocks, read, max_duration_s, name)
    tracks = [_Track(read, 0, name)]
    tracks += [_Track(read, n, name) for n in range(1, min(tracks[0].facts.tracks, MAX_TRACKS))]
    tracks = [track for track in tracks if track.head]
    if not tracks:
        raise refusal("too_short.empty", name)
    choice = choose_channels([track.head for track in tracks])
    track = tracks[choice.track]
    waveform = _mixed(track, choice.weights, sampling_rate, name)
    if choice.remark:
        waveform.warnings.append(warning(choice.remark.key, name, **choice.remark.fields))
    waveform.warnings += _damage_warnings(waveform, track.facts)
    return waveform


class _Track:
    """A track whose beginning is held, so that its channels are chosen in the one pass."""

    def __init__(self, read: BlockReader, number: int, name: str) -> None:
        self.facts = FileFacts()
        self.rest = _finite_blocks(read(number, self.facts), name)
        self.head: list[Block] = []
        held = 0
        for block, rate in self.rest:
            self.head.append((block, rate))
            held += block.size
            if held >= HELD_SAMPLES or len(block) == self.facts.tracks == 1:
                break

    def blocks(self) -> Iterator[np.ndarray]:
        while self.head:
            yield self.head.pop(0)[0]
        yield from (block for block, _ in self.rest)


def _mixed(track: _Track, weights: np.ndarray, sampling_rate: int | None, name: str) -> Waveform:
    source_rate, live = track.head[0][1], np.flatnonzero(weights)
    rate = sampling_rate or source_rate
    resampler = soxr.ResampleStream(source_rate, rate, 1) if rate != source_rate else None
    output, peaks = bytearray(), []  # a bytearray grows in place; concatenating would copy
    for block in track.blocks():
        channels = block[live]
        peaks.append(_count_at_peak(channels))
        mono = (channels * weights[live, None]).sum(axis=0) if len(live) > 1 else channels[0]
        output += (resampler.resample_chunk(mono) if resampler else mono).tobytes()
    if resampler:
        output += resampler.resample_chunk(np.empty(0, np.float32), last=True).tobytes()
    top = max(peak for peak, _ in peaks)
    clipped = sum(count for peak, count in peaks if peak >= 0.999 * top) / len(live)
    samples = np.frombuffer(output, np.float32)
    return Waveform(samples, rate, name, source_rate, clipped / source_rate)


def _damage_warnings(waveform: Waveform, facts: FileFacts) -> Iterator[dict[str, str]]:
    seconds = len(waveform.samples) / waveform.sampling_rate
    if seconds < MIN_STATED_SHARE * facts.stated_s - CODEC_PADDING_S:
        yield warning("truncated", waveform.name, seconds=seconds, stated=facts.stated_s)
    if facts.lost_s:
        yield warning("damaged", waveform.name, seconds=facts.lost_s)


def resample(samples: np.ndarray, from_rate: int, to_rate: int) -> np.ndarray:
    samples = np.asarray(samples, np.float32)
    return samples if from_rate == to_rate else soxr.resample(samples, from_rate, to_rate)


def content_digest(cell: Mapping[str, Any]) -> str:
    """The SHA-256 of the file in an undecoded audio cell. Raises `RecordingError`.

    Example:
        >>> content_digest({"path": "a.wav", "bytes": None})[:8]
        '9f2c41d7'
    """
    name = str(cell.get("path") or "<bytes>")
    source = Path(os.path.expanduser(name)) if cell.get("bytes") is None else cell["bytes"]
    with open_binary(source, name) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def recording_name(source: Any) -> str:
    """What messages call a recording. It is not decoded."""
    return _block_reader(source)[0]


def _block_reader(source: Any) -> tuple[str, BlockReader]:
    """The recording's name for messages, and a way to read it."""
    if isinstance(source, str | os.PathLike):
        name = os.fsdecode(source)
        return name, partial(decode_blocks, Path(os.path.expanduser(name)), name)
    if isinstance(source, bytes | bytearray | memoryview):
        return _block_reader({"bytes": source})
    if is_rate_pair(source):
        rate, samples = source if isinstance(source[0], Real) else source[::-1]
        source = {"array": samples, "sampling_rate": rate}
    elif hasattr(source, "read"):  # an open file
        path = getattr(source, "name", None)
        source = {"bytes": source.read(), "path": path if isinstance(path, str) else None}
    elif hasattr(source, "get_array_of_samples"):  # pydub's AudioSegment
        samples = np.reshape(source.get_array_of_samples(), (-1, source.channels))
        source = {"array": samples, "sampling_rate": source.frame_rate}
    elif hasattr(source, "sampling_frequency"):  # parselmouth's Sound
        source = {"array": source.values, "sampling_rate": source.sampling_frequency}
    elif hasattr(source, "get_all_samples"):  # the decoder of a `datasets` audio column
        decoded, path = source.get_all_samples(), getattr(source.metadata, "path", None)
        source = {"array": decoded.data, "sampling_rate": decoded.sample_rate, "path": path}
    elif hasattr(source, "__array__"):
        source = {"array": source}
    if isinstance(source, Mapping):
        for key in ("array", "raw", "waveform"):
            if source.get(key) is not None:
                name = str(source.get("path") or "<array>")
                rate = source.get("sampling_rate", source.get("sample_rate"))
                return name, _array_reader(source[key], rate, name)
        if isinstance(source.get("bytes"), bytes | bytearray | memoryview):
            name = str(source.get("path") or "<bytes>")
            return name, partial(decode_blocks, bytes(source["bytes"]), name)
        if source.get("path"):
            return _block_reader(source["path"])
    raise refusal("invalid_input", f"<{type(source).__name__}>", example=ARRAY_EXAMPLE)


def _array_reader(array: Any, rate: Any, name: str) -> BlockReader:
    if rate is None:
        raise refusal("missing_sampling_rate", name, example=ARRAY_EXAMPLE)
    check_rate(rate, name)
    channels = _as_frames(array, name).T
    return lambda *_: array_blocks(channels, round(rate), name)


def _as_frames(array: Any, name: str) -> np.ndarray:
    """The array as (frames, channels), whichever way round it came."""
    if hasattr(array, "detach"):  # a tensor, perhaps on a GPU or of a type that numpy lacks
        array = array.detach().cpu()
        array = array.float() if array.is_floating_point() else array
    problem = refusal("invalid_input.array", name, channels=MAX_CHANNELS)
    try:
        frames = np.atleast_2d(np.squeeze(array))
    except ValueError as error:
        raise problem from error
    if frames.dtype.kind not in "fiu" or frames.ndim > 2 or min(frames.shape) > MAX_CHANNELS:
        raise problem
    if frames.dtype == np.int64 and frames.size:
        # No recorder writes 64-bit integers: these are PCM values that went through a list.
        fits_16_bits = frames.min() >= -(2**15) and frames.max() < 2**15
        frames = frames / (2**15 if fits_16_bits else 2**31)
    frames = frames.T if frames.shape[0] < frames.shape[1] else frames
    return frames if frames.size else frames[:0]


def _limited_blocks(
    read: BlockReader, limit_s: float, name: str, track: int, facts: FileFacts
) -> Iterator[Block]:
    seconds = 0.0
    for block, rate in read(track, facts):
        seconds += block.shape[1] / rate
        if seconds > limit_s + CODEC_PADDING_S:
            raise refusal("too_long.session", name, seconds=round(limit_s, 1))
        yield block, rate


def _finite_blocks(blocks: Iterator[Block], name: str) -> Iterator[Block]:
    for block, rate in blocks:
        if not block.size:
            continue
        # Samples beyond any PCM scale would turn infinite when squared. NaN fails this too.
        if not np.abs(block).max() <= 2.0**32:
            raise refusal("not_finite", name)
        yield block, rate


def _count_at_peak(channels: np.ndarray) -> tuple[float, int]:
    """A block's peak and how many samples sit on it, at full scale or turned down since."""
    magnitude = np.abs(channels)
    peak = float(magnitude.max())
    return peak, int(np.count_nonzero(magnitude >= 0.999 * peak))

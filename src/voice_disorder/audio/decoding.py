"""Decoding a local file or its bytes, a block at a time."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import groupby
from numbers import Real
from pathlib import Path

import av
import numpy as np
import soxr

from .errors import RecordingError, refusal

MAX_DURATION_S = 30 * 60
MIN_SAMPLING_RATE, MAX_SAMPLING_RATE = 4_000, 384_000
BLOCK_FRAMES = 1 << 16
MAX_LOST_SHARE = 0.1
AMR_FRAME_S = 0.02

# Playlists and reference movies name other files and hosts. Only self-contained formats are
# read, and with no protocol allowed FFmpeg can open nothing but the bytes that it is handed.
_CONTAINER_OPTIONS = {
    "format_whitelist": "aac,ac3,aiff,amr,ape,asf,au,avi,caf,eac3,flac,matroska,mov,mp3,mpeg,"
    "mpegts,nistsphere,ogg,voc,w64,wav,wv",
    "protocol_whitelist": "none",
}

# These state their length. For the others FFmpeg estimates it from the bit rate.
_FORMATS_WITH_LENGTH = {"aiff", "ape", "caf", "flac", "matroska", "mov", "nistsphere", "wv"}
_SAMPLE_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}

Block = tuple[np.ndarray, int]  # float32 (channels, frames), and the sampling rate


@dataclass
class FileFacts:
    """What decoding a track finds out besides its samples."""

    tracks: int = 1
    stated_s: float = 0.0  # by the header; 0 if it does not say
    lost_s: float = 0.0  # undecodable amid the sound, and replaced by silence


def decode_blocks(
    source: Path | bytes, name: str, track: int = 0, facts: FileFacts | None = None
) -> Iterator[Block]:
    """A track's blocks, all at its first rate and with its first channels. Fills in `facts`."""
    if name.lower().endswith(".egg"):  # SVD stores these in the same format as the voice
        raise refusal("not_audio.egg", name)
    facts = facts or FileFacts()
    with open_binary(source, name) as file:
        head, size = file.read(4096), file.seek(0, io.SEEK_END)
        if head.startswith(b"FORMDS16"):
            yield from _nsp_blocks(file, name, facts)
            return
    seconds, packets_counted = 0.0, False
    with _open(source, name) as container:
        streams = _tracks(container)
        facts.tracks, facts.stated_s = len(streams), _stated_s(streams[track], head, size)
        for block, rate in _uniform_blocks(_decoded_frames(streams[track], facts), name):
            seconds += block.shape[1] / rate
            check_duration(seconds, name)
            if seconds > 60 and not packets_counted:
                _check_packet_durations(source, name, track)
                packets_counted = True
            yield block, rate
    if facts.lost_s > MAX_LOST_SHARE * seconds:
        raise refusal("not_audio", name)


def as_float(block: np.ndarray) -> np.ndarray:
    if block.dtype.kind == "i":
        return block.astype(np.float32, order="C") / 2.0 ** (8 * block.dtype.itemsize - 1)
    if block.dtype.kind == "u":
        block = block / 2.0 ** (8 * block.dtype.itemsize - 1) - 1
    with np.errstate(over="ignore"):  # what overflows is refused as not finite
        return block.astype(np.float32, order="C", copy=False)


def check_rate(rate: object, name: str) -> None:
    if not (isinstance(rate, Real) and MIN_SAMPLING_RATE <= float(rate) <= MAX_SAMPLING_RATE):
        limits = {"lowest": MIN_SAMPLING_RATE, "highest": MAX_SAMPLING_RATE}
        raise refusal("invalid_sampling_rate", name, rate=repr(rate), **limits)


def check_duration(seconds: float, name: str) -> None:
    if seconds > MAX_DURATION_S + 1:  # codecs pad the end
        raise refusal("too_long", name, minutes=MAX_DURATION_S // 60)


def array_blocks(channels: np.ndarray, rate: int, name: str) -> Iterator[Block]:
    check_duration(channels.shape[1] / rate, name)
    for start in range(0, channels.shape[1], BLOCK_FRAMES):
        yield as_float(channels[:, start : start + BLOCK_FRAMES]), rate


def _nsp_blocks(file: io.BufferedIOBase, name: str, facts: FileFacts) -> Iterator[Block]:
    """KayPENTAX stores each channel in a chunk of its own, which FFmpeg reads as one long one."""
    file.seek(12)
    rate, length, channels = 0, 0, []
    while len(header := file.read(8)) == 8:
        tag, size = struct.unpack("<4sI", header)
        if tag in (b"HEDR", b"HDR8") and len(body := file.read(min(size, 64))) >= 28:
            rate, length = struct.unpack_from("<II", body, 20)
        elif tag.startswith(b"SD") and rate:
            check_rate(rate, name)
            count = 2 if tag == b"SDAB" else 1
            check_duration(size / 2 / count / rate, name)
            body = file.read(size)
            samples = np.frombuffer(body, "<i2", len(body) // (2 * count) * count)
            channels += list(samples.reshape(-1, count).T)
        else:
            file.seek(size + size % 2, io.SEEK_CUR)
    if not channels:
        raise refusal("not_audio", name)
    facts.stated_s = length / rate
    whole = [channel for channel in channels if len(channel) == len(channels[0])]
    yield from array_blocks(np.stack(whole), rate, name)


def _tracks(container: av.container.InputContainer) -> list[av.AudioStream]:
    return [stream for stream in container.streams.audio if stream.codec_context is not None]


def _stated_s(stream: av.AudioStream, head: bytes, size: int) -> float:
    container = stream.container
    kind = container.format.name.split(",")[0]
    seconds = float((stream.duration or 0) * (stream.time_base or 0))
    if kind == "matroska" and len(container.streams) == 1:
        seconds = (getattr(container, "duration", None) or 0) / av.time_base
    if head.startswith(b"RIFF"):  # FFmpeg gives the length that is left
        seconds *= int.from_bytes(head[4:8], "little") / size
    elif kind not in _FORMATS_WITH_LENGTH and not (b"Xing" in head or b"Info" in head):
        return 0.0
    return seconds if seconds <= MAX_DURATION_S else 0.0  # a recorder's stand-in for "unknown"


def _decoded_frames(stream: av.AudioStream, facts: FileFacts) -> Iterator[av.AudioFrame]:
    """Undecodable packets become silence amid the sound, and are dropped at its ends."""
    stream.codec_context.thread_count = 1  # threads do not survive a fork
    # In AMR they are pauses: FFmpeg lacks the comfort noise that stands for these.
    is_amr = stream.codec_context.name.startswith("amr")
    last, gap_s = None, 0.0
    for packet in _packets(stream):
        try:
            frames = packet.decode()
        except av.FFmpegError:
            if is_amr:
                rate = stream.codec_context.sample_rate
                yield _silence(AMR_FRAME_S, stream.codec_context.layout, rate)
            else:
                gap_s += float((packet.duration or 0) * (stream.time_base or 0)) or AMR_FRAME_S
            continue
        if frames and last and gap_s:
            facts.lost_s += gap_s
            yield _silence(min(gap_s, 10), last.layout, last.sample_rate)
        for last in frames:
            gap_s = 0.0
            yield last
    if last is None:
        facts.lost_s += gap_s


def _packets(stream: av.AudioStream) -> Iterator[av.Packet]:
    """Up to where the file breaks off."""
    assert isinstance(stream.container, av.container.InputContainer)
    with suppress(av.InvalidDataError, av.EOFError):
        yield from stream.container.demux(stream)


def _silence(seconds: float, layout: av.AudioLayout, rate: int) -> av.AudioFrame:
    frame = av.AudioFrame("fltp", layout, max(round(seconds * rate), 1))
    frame.sample_rate = rate
    for plane in frame.planes[: layout.nb_channels]:
        plane.update(bytes(plane.buffer_size))
    return frame


def _uniform_blocks(frames: Iterator[av.AudioFrame], name: str) -> Iterator[Block]:
    """A stream may change its rate or channels midway, as when a headset is plugged in."""
    rate = count = 0
    for (own_rate, own_count), run in groupby(
        frames, lambda f: (f.sample_rate, f.layout.nb_channels)
    ):
        check_rate(own_rate, name)
        rate, count = rate or own_rate, count or own_count
        resampler = soxr.ResampleStream(own_rate, rate, count) if own_rate != rate else None
        for block in _joined(run):
            if own_count != count:
                block = np.tile(block.mean(axis=0), (count, 1))
            yield resampler.resample_chunk(block.T).T if resampler else block, rate
        if resampler:
            yield resampler.resample_chunk(np.empty((0, count), np.float32), last=True).T, rate


def _joined(frames: Iterator[av.AudioFrame]) -> Iterator[np.ndarray]:
    # Not through FFmpeg's resampler: it aliases, its downmix raises the level, and its threads
    # hang a process that is forked later.
    for _, alike in groupby(frames, lambda frame: (frame.format.name, frame.layout.name)):
        queue = av.AudioFifo()
        for frame in alike:
            frame.pts = None
            queue.write(frame)
            while block := queue.read(BLOCK_FRAMES):
                yield _samples(block)
        if block := queue.read():
            yield _samples(block)


def _samples(frame: av.AudioFrame) -> np.ndarray:
    """`to_ndarray` miscounts the planes of eight channels."""
    count, dtype = frame.layout.nb_channels, _SAMPLE_TYPES[frame.format.packed.name]
    if frame.format.is_planar:
        planes = [np.frombuffer(bytes(each), dtype, frame.samples) for each in frame.planes[:count]]
        return as_float(np.stack(planes))
    return as_float(frame.to_ndarray().reshape(-1, count).T)


def _check_packet_durations(source: Path | bytes, name: str, track: int) -> None:
    """Headers lie, and decoding half an hour is slow; adding up the packets is neither."""
    with _open(source, name) as container:
        stream = _tracks(container)[track]
        tick_s, ticks = float(stream.time_base or 0), 0
        for packet in _packets(stream):
            ticks += packet.duration or 0
            check_duration(ticks * tick_s, name)


def open_binary(source: Path | bytes, name: str) -> io.BufferedReader | io.BytesIO:
    if not isinstance(source, Path):
        return io.BytesIO(source)
    try:
        if source.is_file():
            return source.open("rb")
    except PermissionError as error:
        raise refusal("unreadable.denied", name) from error
    except OSError as error:
        raise refusal("unreadable", name, reason=error.strerror) from error
    raise refusal("not_found", name)


@contextmanager
def _open(source: Path | bytes, name: str) -> Iterator[av.container.InputContainer]:
    try:
        # Python opens the file, so that FFmpeg never reads a name as a URL.
        with (
            open_binary(source, name) as file,
            av.open(
                file, "r", container_options=_CONTAINER_OPTIONS, metadata_errors="ignore"
            ) as container,
        ):
            if not _tracks(container):
                raise refusal("not_audio", name)
            yield container
    except RecordingError:
        raise
    except (av.FFmpegError, OSError, ValueError) as error:
        raise refusal("not_audio", name) from error

"""Decoding a local file or its bytes, a block at a time."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np

from .errors import RecordingError

MAX_DURATION_S = 30 * 60
BLOCK_FRAMES = 1 << 16

# Playlists and reference movies name other files and hosts. Only self-contained formats are
# read, and with no protocol allowed FFmpeg can open nothing but the bytes that it is handed.
_CONTAINER_OPTIONS = {
    "format_whitelist": "aac,ac3,aiff,amr,ape,asf,au,avi,caf,eac3,flac,matroska,mov,mp3,mpeg,"
    "mpegts,nistsphere,nsp,ogg,voc,w64,wav,wv",
    "protocol_whitelist": "none",
}


def decode_blocks(source: Path | bytes, name: str) -> Iterator[tuple[np.ndarray, int]]:
    """Blocks of (frames, channels) in the file's sample type, each with its sampling rate."""
    if name.lower().endswith(".egg"):  # SVD stores these in the same format as the voice
        cause = "it is an electroglottogram, not audio. Pass the microphone's recording."
        raise RecordingError("not_audio", name, cause)
    seconds, packets_counted = 0.0, False
    for frame in _packed_blocks(source, name):
        seconds += frame.samples / frame.sample_rate
        check_duration(seconds, name)
        if seconds > 60 and not packets_counted:
            _check_packet_durations(source, name)
            packets_counted = True
        yield frame.to_ndarray().reshape(frame.samples, -1), frame.sample_rate


def check_duration(seconds: float, name: str) -> None:
    if seconds > MAX_DURATION_S + 1:  # codecs pad the end
        raise RecordingError(
            "too_long",
            name,
            f"it lasts more than {MAX_DURATION_S // 60} minutes. "
            "Cut out the vowel or the sentences and pass those.",
        )


def _packed_blocks(source: Path | bytes, name: str) -> Iterator[av.AudioFrame]:
    # FFmpeg only interleaves the channels: its downmix raises the level, and its resampler aliases.
    interleave, queue = None, av.AudioFifo()
    with _open(source, name) as container:
        for frame in _decoded_frames(container):
            frame.pts = None
            interleave = interleave or av.AudioResampler(format=frame.format.packed)
            for packed in interleave.resample(frame):
                packed.pts = None
                queue.write(packed)
            while block := queue.read(BLOCK_FRAMES):
                yield block
        if block := queue.read():
            yield block


def _decoded_frames(container: av.container.InputContainer) -> Iterator[av.AudioFrame]:
    """An MP3 may end in padding or tags. Damage amid the sound would pass for a rough voice."""
    junk = None
    for packet in container.demux(container.streams.audio[0]):
        try:
            frames = packet.decode()
        except av.InvalidDataError as error:
            if container.format.name != "mp3":
                raise
            frames, junk = [], error
        if frames and junk:
            raise junk
        yield from frames


def _check_packet_durations(source: Path | bytes, name: str) -> None:
    """Headers lie, and decoding half an hour is slow; adding up the packets is neither."""
    with _open(source, name) as container:
        stream = container.streams.audio[0]
        tick_s, ticks = float(stream.time_base or 0), 0
        for packet in container.demux(stream):
            ticks += packet.duration or 0
            check_duration(ticks * tick_s, name)


def open_binary(source: Path | bytes, name: str) -> io.BufferedReader | io.BytesIO:
    if not isinstance(source, Path):
        return io.BytesIO(source)
    try:
        if source.is_file():
            return source.open("rb")
    except PermissionError as error:
        cause = "permission to read it was denied. Check its access rights."
        raise RecordingError("unreadable", name, cause) from error
    except OSError as error:
        raise RecordingError("unreadable", name, f"it cannot be read: {error.strerror}.") from error
    cause = "there is no such file. Pass the path of a local recording."
    raise RecordingError("not_found", name, cause)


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
            if not container.streams.audio:
                raise _not_audio(name)
            yield container
    except RecordingError:
        raise
    except (av.FFmpegError, OSError, ValueError) as error:
        raise _not_audio(name) from error


def _not_audio(name: str) -> RecordingError:
    return RecordingError(
        "not_audio", name, "it is not audio, or it is damaged. Export it again, as WAV or FLAC."
    )

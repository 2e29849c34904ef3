"""What rooms, phones and codecs do to a voice: drawn at random to train, fixed to measure."""

import io
from collections.abc import Callable
from typing import Any

import av
import numpy as np
from scipy import fft, signal

from voice_disorder.audio.loading import load_recording, resample

TELEPHONE_RATE = 8000
CODEC_RATE = 48_000
CONTAINERS = {"aac": "ipod", "libopus": "ogg", "libmp3lame": "mp3"}
TRAINING_CODECS = (
    ("libopus", 14, 32),
    ("libopus", 14, 32),
    ("aac", 32, 96),
    ("libmp3lame", 32, 96),
)


def random_channel(samples: np.ndarray, rate: int, rng: np.random.Generator) -> np.ndarray:
    """The same voice through another room, microphone, line and codec."""
    samples = samples - samples.mean()
    if rng.random() < 0.2:
        samples = add_reverberation(samples, rate, rng)
    if rng.random() < 0.4:
        samples = colour(samples, rate, rng)
    if rng.random() < 0.5:
        pauses = (rng.uniform(0.1, 0.6, 2) * rate).astype(int) * (rng.random() < 0.4)
        samples = add_noise(samples, rate, rng, rng.uniform(18, 36), rng.uniform(0, 1.6), pauses)
    band = rng.random()
    if band < 0.2:
        narrow = telephone_band(samples, rate, rng.uniform(200, 350), rng.uniform(3200, 3700))
        samples = resample(narrow, TELEPHONE_RATE, rate)
    elif band < 0.35:
        samples = resample(resample(samples, rate, TELEPHONE_RATE), TELEPHONE_RATE, rate)
    samples = (0.5 * samples / max(np.abs(samples).max(), 1e-9)).astype(np.float32)
    if rng.random() < 0.35:
        codec, min_kbps, max_kbps = TRAINING_CODECS[rng.integers(len(TRAINING_CODECS))]
        coded = encode(samples, rate, codec, int(rng.integers(min_kbps, max_kbps)))
        samples = load_recording(coded, sampling_rate=rate).samples
    return samples


def add_noise(
    samples: np.ndarray,
    rate: int,
    rng: np.random.Generator,
    snr_db: float,
    slope: float = 1.0,
    pauses: Any = (0, 0),
) -> np.ndarray:
    """Noise whose power falls as 1/f^slope above 20 Hz (1 is pink); it also fills the pauses."""
    noise_rms = samples.std() * 10 ** (-snr_db / 20)
    samples = np.pad(samples, pauses)
    size = fft.next_fast_len(len(samples), real=True)
    frequencies = fft.rfftfreq(size, 1 / rate)
    shape = np.where(frequencies < 20, 0, np.maximum(frequencies, 20) ** (-slope / 2))
    noise = fft.irfft(fft.rfft(rng.normal(size=size)) * shape, size)[: len(samples)]
    return (samples + noise * noise_rms / noise.std()).astype(np.float32)


def add_reverberation(samples: np.ndarray, rate: int, rng: np.random.Generator) -> np.ndarray:
    """A small room, with the microphone near the mouth."""
    decay_s, direct_to_reverberant_db = rng.uniform(0.15, 0.5), rng.uniform(6, 20)
    time = np.arange(int(decay_s * rate)) / rate
    response = rng.normal(size=len(time)) * 10 ** (-3 * time / decay_s) * (time > 0.003)
    response *= 10 ** (-direct_to_reverberant_db / 20) / np.linalg.norm(response)
    response[0] = 1
    return signal.fftconvolve(samples, response)[: len(samples)].astype(np.float32)


def colour(samples: np.ndarray, rate: int, rng: np.random.Generator) -> np.ndarray:
    """Another microphone: a smooth frequency response that strays by a few dB."""
    size = fft.next_fast_len(len(samples) + rate // 20, real=True)
    knots_hz = [0, 100, 250, 600, 1500, 3500, 8000]
    gain_db = np.interp(fft.rfftfreq(size, 1 / rate), knots_hz, rng.normal(0, 3, len(knots_hz)))
    coloured = fft.irfft(fft.rfft(samples, size) * 10 ** (gain_db / 20), size)
    return coloured[: len(samples)].astype(np.float32)


def telephone_band(
    samples: np.ndarray, rate: int, low_hz: float = 300, high_hz: float = 3400
) -> np.ndarray:
    """The band of a telephone line, at its rate of 8 kHz."""
    band = signal.butter(4, [low_hz, high_hz], "bandpass", fs=TELEPHONE_RATE, output="sos")
    return signal.sosfilt(band, resample(samples, rate, TELEPHONE_RATE)).astype(np.float32)


def encode(samples: np.ndarray, rate: int, codec: str, kbps: int, layout: str = "mono") -> bytes:
    """The file that a phone's recorder would write."""
    channels = np.tile(resample(samples, rate, CODEC_RATE), (2 if layout == "stereo" else 1, 1))
    frame = av.AudioFrame.from_ndarray(channels.astype(np.float32), format="fltp", layout=layout)
    frame.sample_rate, frame.pts = CODEC_RATE, 0
    file = io.BytesIO()
    with av.open(file, "w", format=CONTAINERS[codec]) as container:
        stream: Any = container.add_stream(codec, rate=CODEC_RATE, layout=layout)
        stream.bit_rate = kbps * 1000
        container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return file.getvalue()


def _array(samples: np.ndarray, rate: int) -> dict[str, Any]:
    return {"array": samples, "sampling_rate": rate}


PERTURBATIONS: dict[str, Callable[[np.ndarray, int, np.random.Generator], Any]] = {
    "gain of -20 dB": lambda samples, rate, _: _array(
        (np.round(samples * 0.1 * 32768) / 32768).astype(np.float32), rate
    ),
    "2 s of added silence": lambda samples, rate, _: _array(np.pad(samples, rate), rate),
    "96 kbit/s stereo m4a": lambda samples, rate, _: encode(samples, rate, "aac", 96, "stereo"),
    "20 kbit/s Opus": lambda samples, rate, _: encode(samples, rate, "libopus", 20),
    "8 kHz telephone band": lambda samples, rate, _: _array(
        telephone_band(samples, rate), TELEPHONE_RATE
    ),
    "room noise at 25 dB SNR": lambda samples, rate, rng: _array(
        add_noise(samples, rate, rng, 25), rate
    ),
}

"""Synthetic example voices, so that the toolkit can be tried without anyone's recordings."""

import numpy as np

SAMPLING_RATE = 16_000
FORMANTS_HZ = {
    "a": (750, 1250, 2650, 3600),
    "e": (450, 2000, 2650, 3600),
    "i": (300, 2250, 3000, 3700),
    "o": (480, 850, 2500, 3500),
    "u": (320, 800, 2300, 3400),
}


def synthetic_vowel(
    *, hoarseness: float = 0.0, seed: int = 0, seconds: float = 1.5, vowel: str = "a"
) -> np.ndarray:
    """A sustained vowel. `hoarseness`, from 0 to 1, adds jitter, shimmer and breath noise."""
    rng = np.random.default_rng(seed)
    pitch_hz = rng.uniform(105, 230)
    return _at_speaking_level(_syllable(vowel, seconds, pitch_hz, pitch_hz, hoarseness, rng), rng)


def synthetic_sentence(
    *, hoarseness: float = 0.0, seed: int = 0, seconds: float = 2.0
) -> np.ndarray:
    """Nonsense syllables with the rhythm and melody of a read sentence."""
    rng = np.random.default_rng(seed)
    pitch_hz = rng.uniform(105, 230)
    parts: list[np.ndarray] = []
    while sum(map(len, parts)) < seconds * SAMPLING_RATE:
        start_hz, end_hz = pitch_hz * rng.uniform(0.85, 1.25, 2)
        vowel = str(rng.choice(list(FORMANTS_HZ)))
        voiced = _syllable(vowel, rng.uniform(0.12, 0.24), start_hz, end_hz, hoarseness, rng)
        hiss = np.diff(rng.normal(size=int(rng.uniform(0.04, 0.1) * SAMPLING_RATE)))
        parts += [voiced * rng.uniform(0.5, 1), hiss * np.hanning(len(hiss)) * rng.uniform(0, 0.1)]
    return _at_speaking_level(np.concatenate(parts), rng)


def _syllable(
    vowel: str,
    seconds: float,
    start_hz: float,
    end_hz: float,
    hoarseness: float,
    rng: np.random.Generator,
) -> np.ndarray:
    length = int(seconds * SAMPLING_RATE)
    time = np.arange(length) / SAMPLING_RATE
    cycles = np.linspace(0, length, int(seconds * start_hz) + 2)

    def per_cycle(spread: float) -> np.ndarray:
        return np.interp(np.arange(length), cycles, rng.normal(1, spread, len(cycles)))

    drift = 1 + 0.004 * np.sin(2 * np.pi * rng.uniform(3, 6) * time)
    pitch_hz = np.linspace(start_hz, end_hz, length) * drift * per_cycle(0.003 + 0.05 * hoarseness)
    phase = 2 * np.pi * np.cumsum(pitch_hz) / SAMPLING_RATE
    harmonics = np.arange(1, int(7500 / max(start_hz, end_hz)))[:, None]
    source = (np.sin(harmonics * phase) / harmonics ** (0.8 + 0.7 * hoarseness)).sum(axis=0)
    source = source / source.std() * per_cycle(0.015 + 0.25 * hoarseness)
    sound = source + rng.normal(0, 0.01 + 0.25 * hoarseness, length)
    size = 1 << (length + 2000).bit_length()  # room for the formants to ring out
    spectrum, delay = np.fft.rfft(sound, size), np.exp(-2j * np.pi * np.fft.rfftfreq(size))
    for index, formant_hz in enumerate(np.array(FORMANTS_HZ[vowel]) * rng.uniform(0.94, 1.1)):
        radius = np.exp(-np.pi * (90 + 40 * index) / SAMPLING_RATE)
        angle = 2 * np.pi * formant_hz / SAMPLING_RATE
        spectrum /= 1 - 2 * radius * np.cos(angle) * delay + radius**2 * delay**2
    sound = np.fft.irfft(spectrum)[:length]
    fade = np.minimum(1, np.minimum(time, time[::-1]) / 0.03)
    return sound / sound.std() * fade


def _at_speaking_level(sound: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return (0.5 * sound / np.abs(sound).max() + rng.normal(0, 1e-4, len(sound))).astype(np.float32)

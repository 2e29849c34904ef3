"""The paper's augmentation (data++): noise, pitch shift and time stretch, from audiomentations."""

from importlib.metadata import version
from itertools import combinations
from pathlib import Path

import numpy as np

from voice_disorder.audio.loading import AUDIO_SUFFIXES, SAMPLING_RATE, load_recording
from voice_disorder.audio.segments import TARGET_RMS, voice_span
from voice_disorder.enrich.seeding import global_state_from
from voice_disorder.enrich.settings import AugmentationSettings
from voice_disorder.enrich.store import Store, write_flac
from voice_disorder.storage import digest


class PaperEffects:
    def __init__(self, settings: AugmentationSettings, store: Store) -> None:
        self.settings = settings
        self.noise_files = _noise_files(settings.noise_folder, store)
        self.cache_key = digest(
            version("audiomentations"),
            sorted(set(settings.effects)),
            [path.name for path in self.noise_files],
            settings.noise_amplitude,
            settings.pitch_semitones,
            settings.tempo_change,
            settings.vowel_strength,
        )

    def __call__(
        self, samples: np.ndarray, recording_type: str, rng: np.random.Generator
    ) -> np.ndarray:
        return _apply_effects(samples, recording_type, rng, self.settings, self.noise_files)


def _apply_effects(
    samples: np.ndarray,
    recording_type: str,
    rng: np.random.Generator,
    settings: AugmentationSettings,
    noise_files: list[Path],
) -> np.ndarray:
    import audiomentations

    strength = settings.vowel_strength if recording_type == "vowel" else 1.0
    effects = sorted(set(settings.effects))
    mixes = [mix for size in range(len(effects)) for mix in combinations(effects, size + 1)]
    mix = mixes[rng.integers(len(mixes))]
    semitones = float(rng.choice([-1, 1]) * settings.pitch_semitones * strength)
    rate = float(1 + rng.choice([-1, 1]) * settings.tempo_change * strength)
    amplitude = settings.noise_amplitude * strength

    with global_state_from(rng):
        if "pitch" in mix:
            shift = audiomentations.PitchShift(semitones, semitones, p=1)
            samples = shift(samples, SAMPLING_RATE)
        if "stretch" in mix:
            stretch = audiomentations.TimeStretch(rate, rate, leave_length_unchanged=False, p=1)
            samples = stretch(samples, SAMPLING_RATE)
        if "noise" not in mix:
            return samples
        if noise_files:
            level_db = 20 * np.log10(amplitude)
            noise = audiomentations.AddBackgroundNoise(
                noise_files[rng.integers(len(noise_files))],
                noise_rms="absolute",
                min_absolute_rms_db=level_db,
                max_absolute_rms_db=level_db,
                p=1,
            )
        else:
            noise = audiomentations.AddGaussianNoise(amplitude, amplitude, p=1)
        return noise(_at_speaking_level(samples), SAMPLING_RATE)


def _at_speaking_level(samples: np.ndarray) -> np.ndarray:
    """Without this, one amplitude of noise would drown a quiet clinic and spare a loud one."""
    start, end = voice_span(samples, SAMPLING_RATE)
    return (samples * (TARGET_RMS / samples[start:end].std())).astype(np.float32)


def _noise_files(folder: Path | None, store: Store) -> list[Path]:
    """The folder's recordings as 16 kHz FLAC, since audiomentations reads fewer formats."""
    if folder is None:
        return []
    stored = set()
    for path in folder.rglob("*"):
        if path.suffix.lower() not in AUDIO_SUFFIXES or path.name.startswith("."):
            continue
        samples = load_recording(path, sampling_rate=SAMPLING_RATE).samples
        if not samples.any():
            raise ValueError(f"{path} is silent: take it out of the noise folder.")
        target = store.path(digest(samples.tobytes()))
        if not target.exists():
            write_flac(target, samples)
        stored.add(target)
    if not stored:
        raise ValueError(f"There is no audio file in the noise folder {folder}.")
    return sorted(stored)

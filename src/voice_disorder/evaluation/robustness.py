"""Whether the same voice gets the same answer through another phone, room or codec."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import fft, signal

from voice_disorder.audio.loading import AUDIO_SUFFIXES, Waveform, load_recording
from voice_disorder.audio.sessions import Session
from voice_disorder.enrich.augmentation import global_state_from
from voice_disorder.enrich.channel import (
    EVERYDAY_ROOM,
    TELEPHONE_RATE,
    SimulatedRoom,
    encode,
    telephone_band,
)
from voice_disorder.evaluation.metrics.bootstrap import estimate, mean_draws, share, speaker_weights
from voice_disorder.evaluation.metrics.scope import column, numbers
from voice_disorder.storage import digest

REAL_ROOM = "real room, real noise and MP3"
REAL_NOISE_SNR_DB = (20, 30)

# Takes samples and their rate, and gives a recording in a form that the pipeline takes.
Perturbation = Callable[[np.ndarray, int, np.random.Generator], object]


def _array(samples: np.ndarray, rate: int) -> dict[str, object]:
    return {"array": samples.astype(np.float32), "sampling_rate": rate}


def _with_noise(samples: np.ndarray, noise: np.ndarray, snr_db: float) -> np.ndarray:
    return samples + noise * samples.std() * 10 ** (-snr_db / 20) / max(noise.std(), 1e-12)


def _pink_noise(length: int, rate: int, rng: np.random.Generator) -> np.ndarray:
    size = fft.next_fast_len(length, real=True)
    frequencies = fft.rfftfreq(size, 1 / rate)
    shape = np.where(frequencies < 20, 0, np.maximum(frequencies, 20) ** -0.5)
    return fft.irfft(fft.rfft(rng.normal(size=size)) * shape, size)[:length]


PERTURBATIONS: dict[str, Perturbation] = {
    "gain of -20 dB": lambda x, rate, _: _array(np.round(x * 0.1 * 32768) / 32768, rate),
    "2 s of added silence": lambda x, rate, _: _array(np.pad(x, rate), rate),
    "96 kbit/s stereo m4a": lambda x, rate, _: encode(x, rate, "aac", 96, "stereo"),
    "20 kbit/s Opus": lambda x, rate, _: encode(x, rate, "libopus", 20),
    "8 kHz telephone band": lambda x, rate, _: _array(telephone_band(x, rate), TELEPHONE_RATE),
    "room noise at 25 dB SNR": lambda x, rate, rng: _array(
        _with_noise(x, _pink_noise(len(x), rate, rng), 25), rate
    ),
}


def real_room(rooms: str | Path, noise: str | Path) -> Perturbation:
    """The voice through a drawn room response, with drawn noise, as a 64 kbit/s MP3."""
    responses, noises = _sounds_in(rooms, "room response"), _sounds_in(noise, "noise recording")

    def perturb(samples: np.ndarray, rate: int, rng: np.random.Generator) -> bytes:
        response, background = (
            sounds[rng.integers(len(sounds))].resampled(rate).samples
            for sounds in (responses, noises)
        )
        delay = int(np.abs(response).argmax())
        voice = signal.fftconvolve(samples, response)[delay : delay + len(samples)]
        background = np.resize(np.roll(background, rng.integers(len(background))), len(voice))
        mixed = _with_noise(voice, background, rng.uniform(*REAL_NOISE_SNR_DB))
        peak = min(np.abs(samples).max(), 0.9)  # the codec must not clip
        return encode(mixed * peak / max(np.abs(mixed).max(), 1e-12), rate, "libmp3lame", 64)

    return perturb


def simulated_room(samples: np.ndarray, rate: int, rng: np.random.Generator) -> object:
    """What stands in for `real_room` where there are no recorded rooms and noise."""
    with global_state_from(rng):
        voice = SimulatedRoom(*EVERYDAY_ROOM, p=1)(samples, rate)
    mixed = _with_noise(voice, _pink_noise(len(voice), rate, rng), rng.uniform(*REAL_NOISE_SNR_DB))
    return _array(mixed / np.abs(mixed).max() / 2, rate)


def _sounds_in(folder: str | Path, kind: str) -> list[Waveform]:
    files = sorted(
        file
        for file in Path(folder).expanduser().rglob("[!.]*")
        if file.suffix.lower() in AUDIO_SUFFIXES
    )
    if not files:
        raise FileNotFoundError(f"{folder} is not a folder with a {kind} in it.")
    sounds = [load_recording(file) for file in files]
    if silent := [sound.name for sound in sounds if not sound.samples.any()]:
        raise ValueError(f"The {kind} {silent[0]} is silent. Remove it from the folder.")
    return sounds


def perturbed(
    session: Session, perturbations: Mapping[str, Perturbation], seed: int = 0
) -> Iterator[tuple[str, Session]]:
    """The session under each perturbation. Its recordings share their room and noise."""
    waveforms = [(load_recording(source), kind) for source, kind in session.recordings]
    for name, perturb in perturbations.items():
        key = int(digest(seed, name, session.name), 16)
        changed = [
            (perturb(waveform.samples, waveform.sampling_rate, np.random.default_rng(key)), kind)
            for waveform, kind in waveforms
        ]
        yield name, Session(changed, session.name)


def answer_changes(
    scored: pd.DataFrame, rows: Iterable[Mapping[str, object]], seed: int = 0
) -> dict[str, Any]:
    """How the answers in `rows` differ from those in `scored`. A refused session has no row."""
    after = pd.DataFrame(list(rows) or {"session": []}).set_index("session")
    refused = ~scored["session"].isin(after.index).to_numpy()
    after = after.reindex(scored["session"])
    weights = speaker_weights(scored["speaker"], seed)
    labels = [column(table, "predicted").fillna("").to_numpy(object) for table in (scored, after)]
    changed = refused | (labels[0] != labels[1])
    was_sure, is_sure = (column(t, "uncertain").isin([False]).to_numpy() for t in (scored, after))
    has_labels = "predicted" in scored
    number = "rating_severity" if has_labels else "prediction"
    moved = np.abs(numbers(after, number) - numbers(scored, number))

    def among(chosen: np.ndarray) -> dict[str, Any]:
        changes = share(changed, chosen, scored, weights)
        assert changes is not None  # every group has a session
        rated = chosen & np.isfinite(moved)
        sure = chosen & was_sure
        return {
            "sessions": int(chosen.sum()),
            "speakers": scored["speaker"][chosen].nunique(),
            "refused": int(refused[chosen].sum()),
            "label_changes": changes["value"],
            "low": changes["low"],
            "high": changes["high"],
            "sure_changes": share(changed, sure & is_sure & has_labels, scored, weights),
            "made_uncertain": share(~is_sure & ~refused, sure, scored, weights),
            "mean_change": estimate(mean_draws(moved[rated], weights[rated])),
        }

    corpora = scored["corpus"].to_numpy(object)
    by_corpus = {name: among(corpora == name) for name in dict.fromkeys(corpora)}
    return among(np.ones(len(scored), bool)) | {"by_corpus": by_corpus}

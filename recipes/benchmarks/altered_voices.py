"""How a run answers when healthy voices are made hoarse, or their recordings spoilt.

python recipes/benchmarks/altered_voices.py RUN CORPUS... --noise FOLDER --rooms FOLDER

Each session is scored by the fold model that never saw its speaker. The hoarseness is made with
Praat, and shares no code with the synthesizer that training uses. It needs the `measures` extra.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import parselmouth
from parselmouth.praat import call
from scipy import ndimage, signal

from voice_disorder import load_corpus
from voice_disorder.audio.loading import SAMPLING_RATE, load_recording
from voice_disorder.screening.loading import load_pipeline

RNG = np.random.default_rng(0)


def resynthesised(samples: np.ndarray, jitter: float, shimmer: float) -> np.ndarray:
    """By PSOLA, with each point of the pitch and the level moved at random."""
    sound = parselmouth.Sound(samples, SAMPLING_RATE)
    manipulation = call(sound, "To Manipulation", 0.005, 60, 500)
    pitch = call(manipulation, "Extract pitch tier")
    call(pitch, "Formula", f"self * exp(randomGauss(0, {jitter}))")
    call([manipulation, pitch], "Replace pitch tier")
    made = call(manipulation, "Get resynthesis (overlap-add)").values[0]
    knots = np.arange(0, len(made), SAMPLING_RATE // 150)
    return made * np.exp(np.interp(np.arange(len(made)), knots, RNG.normal(0, shimmer, len(knots))))


def breathy(samples: np.ndarray, noise_share: float) -> np.ndarray:
    """By linear prediction, with noise in the place of part of the source."""
    sound = parselmouth.Sound(samples, SAMPLING_RATE)
    tract = call(sound, "To LPC (burg)", 18, 0.025, 0.005, 50)
    source = call([tract, sound], "Filter (inverse)").values[0]
    level = np.sqrt(ndimage.uniform_filter1d(np.diff(source, prepend=0) ** 2, 320).clip(min=0))
    noise = signal.lfilter([1], [1, -0.9], RNG.normal(size=len(source)) * level)
    mixed = np.sqrt(1 - noise_share) * source + np.sqrt(noise_share) * noise
    return call([tract, parselmouth.Sound(mixed, SAMPLING_RATE)], "Filter", False).values[0]


def alterations(noise: Path, rooms: Path) -> dict[str, Callable[[np.ndarray], np.ndarray]]:
    noises, responses = ([read(file) for file in sorted(f.glob("*.flac"))] for f in (noise, rooms))
    # The response whose sound after 50 ms is the greatest share of the whole.
    hall = max(responses, key=lambda h: np.square(h[800:]).sum() / np.square(h).sum())

    def in_noise(samples: np.ndarray, snr_db: float) -> np.ndarray:
        added = np.resize(noises[RNG.integers(len(noises))], len(samples))
        return samples + added * samples.std() / added.std() * 10 ** (-snr_db / 20)

    return {
        "as recorded": lambda x: x,
        "PSOLA, unchanged": lambda x: resynthesised(x, 0, 0),
        "rough": lambda x: resynthesised(x, 0.08, 0.35),
        "breathy": lambda x: breathy(x, 0.7),
        "rough and breathy": lambda x: breathy(resynthesised(x, 0.05, 0.25), 0.5),
        "real noise at 10 dB SNR": lambda x: in_noise(x, 10),
        "real noise at 0 dB SNR": lambda x: in_noise(x, 0),
        "a real hall": lambda x: signal.fftconvolve(x, hall),
        "that hall, twice over": lambda x: signal.fftconvolve(signal.fftconvolve(x, hall), hall),
    }


def read(source: object) -> np.ndarray:
    return load_recording(source, sampling_rate=SAMPLING_RATE).samples.astype(float)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("corpora", nargs="+")
    parser.add_argument("--noise", type=Path, required=True)
    parser.add_argument("--rooms", type=Path, required=True)
    parser.add_argument("--sessions", type=int, default=25, help="of each corpus")
    arguments = parser.parse_args()
    parselmouth.praat.run("random_initializeWithSeedUnsafelyButPredictably (0)")
    rows = load_corpus(arguments.corpora).to_pandas().query("status == 'healthy'")
    chosen = rows.drop_duplicates("session").groupby("corpus").head(arguments.sessions)
    folds = pd.read_csv(arguments.run / "folds.csv").merge(chosen[["session"]])
    ways, results = alterations(arguments.noise, arguments.rooms), []
    for fold, sessions in folds.groupby("fold"):
        screen = load_pipeline(arguments.run / "folds" / str(fold) / "model")
        for name in sessions["session"]:
            voices = [read(audio) for audio in rows["audio"][rows["session"] == name]]
            for way, alter in ways.items():
                altered = [(SAMPLING_RATE, x / np.abs(x).max() / 2) for x in map(alter, voices)]
                answer = screen({"recordings": altered}, on_error="record")
                flagged = answer.get("label") == "pathological"
                codes = {warning["code"] for warning in answer.get("warnings", [])}
                results.append(
                    {
                        "way": way,
                        "refused": "error" in answer,
                        "flagged": flagged,
                        "surely": flagged and not answer["uncertain"],
                        **{code: code in codes for code in ("noisy", "reverberant", "unfamiliar")},
                        "severity": answer.get("ratings", {}).get("severity", {}).get("value"),
                    }
                )
    print(f"{len(folds)} sessions")
    print(pd.DataFrame(results).groupby("way", sort=False).mean().round(2).to_string())


if __name__ == "__main__":
    main()

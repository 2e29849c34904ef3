"""How often the speaker's voice alone is scored, in scenes put together from real recordings.

    python -m recipes.voice_check.scenes --voices CORPUS... --coughs FOLDER [--every N]

The shipped network was fitted on these recordings, so this measures the steps around it.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from recipes.voice_check.fit import labelled, read
from voice_disorder import RecordingError, load_corpus
from voice_disorder.audio.clips import prepare_recording
from voice_disorder.audio.errors import UNCERTAIN_CODES
from voice_disorder.audio.loading import SAMPLING_RATE

MAX_STRAY_S = 0.3
OTHER_TYPE = {"sentence": "vowel", "vowel": "sentence"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--voices", nargs="+", required=True)
    parser.add_argument("--coughs", type=Path, required=True)
    parser.add_argument("--every", type=int, default=10, help="take every Nth recording")
    arguments = parser.parse_args()
    rows = [row for row in load_corpus(arguments.voices) if row["recording_type"]]
    rows = rows[:: arguments.every]
    coughs = [sound for _, label, sound in labelled(arguments.coughs) if "cough" in label]
    voices = [(read(row["audio"]), row["recording_type"]) for row in rows]
    speech = [voice for voice, kind in voices if kind == "sentence"]
    rng, results = np.random.default_rng(0), []
    for voice, kind in voices:
        talk = np.concatenate([speech[index] for index in rng.integers(len(speech), size=8)])
        cough = coughs[rng.integers(len(coughs))]
        for scene, right in outcomes(voice, kind, cough, np.resize(talk, 10 * SAMPLING_RATE)):
            results.append({"scene": scene, "type": kind, "right": right})
    table = pd.DataFrame(results).groupby(["scene", "type"], sort=False)["right"]
    print(table.agg(right="sum", of="count"))

    started = time.process_time()
    seconds = sum(prepare_recording(r["audio"], r["recording_type"]).duration_s for r in rows)
    print(f"{1000 * (time.process_time() - started) / seconds:.1f} ms of CPU per second of audio")


def outcomes(
    voice: np.ndarray, kind: str, cough: np.ndarray, talk: np.ndarray
) -> Iterator[tuple[str, bool]]:
    pause, none = np.zeros(SAMPLING_RATE // 3, np.float32), np.zeros(0, np.float32)
    yield "as recorded", is_scored_alone(none, voice, none, kind, kind)
    yield "given as the other type", is_scored_alone(none, voice, none, kind, OTHER_TYPE[kind])
    yield "after a cough", is_scored_alone(np.r_[cough, pause], voice, none, kind, kind)
    yield "amid talk 20 dB under it", is_scored_alone(talk / 10, voice, talk / 10, kind, kind)
    if kind == "sentence":
        for slot in (kind, None):
            doubted = is_doubted(voice[len(voice) // 4 :][: SAMPLING_RATE // 2], slot)
            yield f"half a second, given as {slot}: refused or uncertain", doubted


def is_scored_alone(
    before: np.ndarray, voice: np.ndarray, after: np.ndarray, kind: str, slot: str
) -> bool:
    """Whether most of the voice is scored as what it is, and next to nothing else."""
    try:
        clips = prepare_recording((SAMPLING_RATE, np.r_[before, voice, after]), slot).clips
    except RecordingError:
        return False
    spans = np.array([span for clip in clips for span in clip.spans]) - len(before) / SAMPLING_RATE
    inside = np.diff(spans.clip(0, len(voice) / SAMPLING_RATE)).sum()
    return (
        all(clip.recording_type == kind for clip in clips)
        and np.diff(spans).sum() - inside < MAX_STRAY_S
        and inside > 0.6 * len(voice) / SAMPLING_RATE
    )


def is_doubted(samples: np.ndarray, slot: str | None) -> bool:
    try:
        warnings = prepare_recording((SAMPLING_RATE, samples), slot).warnings
    except RecordingError:
        return True
    return any(warning["code"] in UNCERTAIN_CODES for warning in warnings)


if __name__ == "__main__":
    main()

"""How often recordings are refused, mistyped or split, and what preparing one costs.

    python recipes/benchmarks/recognition.py CORPUS... [--fit] [--every N]

The type rule's weights come from `--fit`, which sees two thirds of the speakers. The rule is
scored on the other third. Refusals and splits are counted over all speakers.
"""

import argparse
import time
import zlib
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from tqdm import tqdm

from voice_disorder import RecordingError, VoiceDisorderFeatureExtractor, load_corpus
from voice_disorder.audio.frames import analyse
from voice_disorder.audio.loading import SAMPLING_RATE, load_recording
from voice_disorder.audio.segments import speech_measures
from voice_disorder.evaluation.robustness import PERTURBATIONS

EXTRACTOR = VoiceDisorderFeatureExtractor()
CLEAN = "as recorded"
FITTED_ON = (CLEAN, "8 kHz telephone band", "room noise at 25 dB SNR")
Rows = list[dict[str, Any]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpora", nargs="+")
    parser.add_argument("--fit", action="store_true", help="print the type rule's weights")
    parser.add_argument("--every", type=int, default=1, help="perturb only every Nth recording")
    arguments = parser.parse_args()
    rows = [row for row in load_corpus(arguments.corpora) if row["recording_type"]]
    if arguments.fit:
        fit([row for row in rows if not is_held_out(row)])
    else:
        report_verdicts(rows, arguments.every)
        report_joined(rows)
        report_speed(rows)


def is_held_out(row: dict[str, Any]) -> bool:
    return zlib.crc32(row["speaker"].encode()) % 3 == 0


def samples_of(row: dict[str, Any]) -> np.ndarray:
    return load_recording(row["audio"], sampling_rate=SAMPLING_RATE).samples


def versions(row: dict[str, Any], names: list[str]) -> Iterator[tuple[str, Any]]:
    samples, rng = samples_of(row), np.random.default_rng(zlib.crc32(row["session"].encode()))
    for name in names:
        clean = name == CLEAN
        yield name, row["audio"] if clean else PERTURBATIONS[name](samples, SAMPLING_RATE, rng)


def fit(rows: Rows) -> None:
    measures, is_sentence = [], []
    for row in tqdm(rows, leave=False, disable=None):
        for _, source in versions(row, list(FITTED_ON)):
            clip = EXTRACTOR.clip(source, row["recording_type"])
            measures.append(speech_measures(analyse(clip.samples)))
            is_sentence.append(row["recording_type"] == "sentence")
    rule = LogisticRegression(C=100, max_iter=1000).fit(measures, is_sentence)
    print(f"WEIGHTS = {rule.coef_[0].round(1).tolist()}, BIAS = {rule.intercept_[0]:.1f}")


def report_verdicts(rows: Rows, every: int) -> None:
    verdicts = []
    for index, row in enumerate(tqdm(rows, leave=False, disable=None)):
        for name, source in versions(row, [CLEAN, *(PERTURBATIONS if index % every == 0 else ())]):
            bare, typed = types_of(source), types_of(source, row["recording_type"])
            verdicts.append(
                {
                    "condition": name,
                    "recordings": 1,
                    "refused": not (bare and typed),
                    "split though typed": len(typed) > 1,
                    "held out": is_held_out(row),
                    "right": is_held_out(row) and bare == [row["recording_type"]],
                }
            )
    table = pd.DataFrame(verdicts).groupby("condition", sort=False).sum()
    table["type right"] = (table.pop("right") / table["held out"]).map("{:.1%}".format)
    print(table.to_string())


def report_joined(rows: Rows) -> None:
    """Join each session's vowel and sentence, half a second apart, and split them again."""
    sessions: dict[str, Rows] = {}
    for row in rows:
        sessions.setdefault(row["session"], []).append(row)
    pause, right = np.zeros(SAMPLING_RATE // 2, np.float32), []
    for index, pair in enumerate(sessions.values()):
        if sorted(row["recording_type"] for row in pair) == ["sentence", "vowel"]:
            first, second = pair[::-1] if index % 2 else pair
            joined = np.concatenate([samples_of(first), pause, samples_of(second)])
            found = types_of({"array": joined, "sampling_rate": SAMPLING_RATE})
            right.append(found == [first["recording_type"], second["recording_type"]])
    if right:
        print(f"Joined sessions split into one vowel and one sentence: {sum(right)}/{len(right)}")


def report_speed(rows: Rows) -> None:
    costs = []
    for row in rows:
        started = time.thread_time()
        types_of(row["audio"], row["recording_type"])
        costs.append({"corpus": row["corpus"], "ms": 1000 * (time.thread_time() - started)})
    print("Median CPU time of prepare:")
    print(pd.DataFrame(costs).groupby("corpus").median().round(1).to_string())


def types_of(source: Any, recording_type: str | None = None) -> list[str]:
    """The types in a recording, in order, however many takes each has; none if it is refused."""
    try:
        clips = EXTRACTOR.prepare(source, recording_type).clips
    except RecordingError:
        return []
    return [kind for kind, _ in groupby(clip.recording_type for clip in clips)]


if __name__ == "__main__":
    main()

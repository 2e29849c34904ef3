"""Scoring speed, side by side with the stock pipeline and with the paper's padding.

python recipes/benchmarks/speed.py CORPUS [--model M] [--sessions N] [--device D]
"""

import argparse
import statistics
import subprocess
import sys
import time

import numpy as np
import torch
import transformers

from voice_disorder import load_corpus
from voice_disorder.audio.loading import SAMPLING_RATE, load_recording
from voice_disorder.screening.loading import load_pipeline

STOCK_MODEL = "facebook/wav2vec2-base-960h"
PAPER_CLIP_S = 10
ROUNDS = 3


def paired_sessions(source, count):
    sessions = {}
    for row in load_corpus(source):
        sessions.setdefault(row["session"], {})[row["recording_type"]] = row["audio"]
    paired = [session for session in sessions.values() if len(session) == 2]
    return paired[:: max(1, len(paired) // count)][:count]


def seconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--model")
    parser.add_argument("--sessions", type=int, default=24)
    parser.add_argument("--device")
    arguments = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    sessions = paired_sessions(arguments.corpus, arguments.sessions)
    ours = load_pipeline(arguments.model, arguments.device)
    stock = transformers.pipeline("audio-classification", STOCK_MODEL, device=ours.device)

    def run_stock(chosen, padded=False):
        # Our decoder stands in for its own, which starts an FFmpeg process for each file.
        for audio in (audio for session in chosen for audio in session.values()):
            samples = load_recording(audio, sampling_rate=SAMPLING_RATE).samples
            missing = max(0, PAPER_CLIP_S * SAMPLING_RATE - len(samples))
            stock(np.pad(samples, (0, missing * padded)))

    ways = {
        "voice-disorder": (ours, sessions),
        "one call a session": (lambda chosen: [ours(each) for each in chosen], sessions),
        "stock pipeline": (run_stock, sessions),
        # Padded clips all cost the same, so a few sessions are enough.
        "padded to 10 s": (lambda chosen: run_stock(chosen, padded=True), sessions[::20]),
    }
    times = {name: [] for name in ways}
    for work, chosen in ways.values():
        work(chosen[:2])
    for _ in range(ROUNDS):
        for name, (work, chosen) in ways.items():
            times[name].append(seconds(work, chosen) / len(chosen))
    medians = {name: statistics.median(values) for name, values in times.items()}
    print(f"{len(sessions)} sessions on {ours.device}, {torch.get_num_threads()} threads")
    for name, median in medians.items():
        print(
            f"{name}: {median * 1000:.1f} ms a session, {median / medians['voice-disorder']:.1f}x"
        )

    alone, together = [ours(session) for session in sessions], ours(sessions, batch_size=32)
    gap = max(abs(a["score"] - b["score"]) for a, b in zip(alone, together, strict=True))
    print(f"largest change of a score between batches of 1 and 32: {gap:.1e}")
    command = [sys.executable, "-m", "voice_disorder", "--help"]
    print(f"--help: {min(seconds(subprocess.check_output, command) for _ in range(5)):.2f} s")


if __name__ == "__main__":
    main()

"""`python -m voice_disorder.demo [FOLDER]`: generate two example sessions, and score them."""

import sys
from pathlib import Path

import numpy as np
import soundfile

from voice_disorder.audio.examples import SAMPLING_RATE, synthetic_sentence, synthetic_vowel
from voice_disorder.cli.main import main as command
from voice_disorder.enrich.augmentation import global_state_from
from voice_disorder.enrich.channel import SimulatedRoom

HOARSENESS = {"clear": 0.0, "hoarse": 1.0}
# No real recording is free of echo, and the model calls one that is unfamiliar.
SMALL_ROOM = SimulatedRoom(direct_to_reverberant_db=(10, 10), decay_s=(0.3, 0.3), p=1)


def main(folder: Path) -> int:
    print(
        "These voices are synthetic. They show what an answer looks like, and say nothing about "
        "how well the model does on people."
    )
    folder.mkdir(parents=True, exist_ok=True)
    status = 0
    for name, hoarseness in HOARSENESS.items():
        files = [str(folder / f"synthetic-{name}-{kind}.wav") for kind in ("sentence", "vowel")]
        for file, make in zip(files, (synthetic_sentence, synthetic_vowel), strict=True):
            with global_state_from(np.random.default_rng(0)):
                voice = SMALL_ROOM(make(hoarseness=hoarseness, seconds=3), SAMPLING_RATE)
            soundfile.write(file, voice, SAMPLING_RATE)
        print(f"\n$ voice-disorder predict --sentence {files[0]} --vowel {files[1]}", flush=True)
        status |= command(["predict", "--sentence", files[0], "--vowel", files[1]])
    return status


if __name__ == "__main__":
    raise SystemExit(main(Path(sys.argv[1] if len(sys.argv) > 1 else "demo")))

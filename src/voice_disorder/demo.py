"""`python -m voice_disorder.demo [FOLDER]`: generate two example sessions, and score them."""

import sys
from pathlib import Path

import soundfile

from voice_disorder.audio.examples import SAMPLING_RATE, synthetic_sentence, synthetic_vowel
from voice_disorder.cli.main import main as command

HOARSENESS = {"clear": 0.0, "hoarse": 0.8}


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
            soundfile.write(file, make(hoarseness=hoarseness), SAMPLING_RATE)
        print(f"\n$ voice-disorder predict --sentence {files[0]} --vowel {files[1]}", flush=True)
        status |= command(["predict", "--sentence", files[0], "--vowel", files[1]])
    return status


if __name__ == "__main__":
    raise SystemExit(main(Path(sys.argv[1] if len(sys.argv) > 1 else "demo")))

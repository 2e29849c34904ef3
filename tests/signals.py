"""Generated voices for the tests."""

from functools import cache

import numpy as np
import soundfile

from voice_disorder.audio.examples import SAMPLING_RATE, synthetic_sentence, synthetic_vowel

MAKERS = {"sentence": synthetic_sentence, "vowel": synthetic_vowel}


@cache
def _voice(recording_type, **options):
    return MAKERS[recording_type](**options)


def write_voice(path, recording_type, *, hoarseness=0.0, seed=0, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    samples = _voice(recording_type, hoarseness=hoarseness, seed=seed, **options)
    soundfile.write(path, samples, SAMPLING_RATE)
    return path


def write_bursts(path, rate_hz, seed):
    """Like /pa pa pa/ in a whisper: no check would take it for a sentence or a vowel."""
    time, rng = np.arange(2 * SAMPLING_RATE) / SAMPLING_RATE, np.random.default_rng(seed)
    noise = np.convolve(rng.normal(size=len(time)), rng.normal(size=16) / 4, "same")
    soundfile.write(path, 0.1 * noise * (time * rate_hz % 1 < 0.3), SAMPLING_RATE)


def write_clinic(folder, speakers=24, first=0):
    """A folder with a metadata.csv. Odd speakers are hoarse, with one of two diagnoses."""
    lines = ["file_name,speaker,recording_type,status,diagnosis,age,sex"]
    for index in range(first, first + speakers):
        ill = index % 2
        diagnosis, hoarseness = [("", 0), ("nodules", 0.6), ("", 0), ("palsy", 1.0)][index % 4]
        for recording_type in MAKERS:
            name = f"s{index:03}-{recording_type}.wav"
            write_voice(folder / name, recording_type, hoarseness=hoarseness, seed=index)
            status = "pathological" if ill else "healthy"
            age, sex = 25 + index * 7 % 40, "FM"[index // 4 % 2]
            lines.append(f"{name},s{index:03},{recording_type},{status},{diagnosis},{age},{sex}")
    (folder / "metadata.csv").write_text("\n".join(lines) + "\n")
    return folder

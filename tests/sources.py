"""Generated corpora for runs with several sources."""

import pandas as pd
import soundfile
from scipy.signal import lfilter
from signals import MAKERS, write_clinic

RATE = 16_000
# Each source has a microphone of its own.
MICROPHONES = {"phones": [1, -0.9], "laptops": [1, 0.9]}


def recorded(source, kind, seed, hoarseness=0.0):
    return lfilter(MICROPHONES[source], 2, MAKERS[kind](seed=seed, hoarseness=hoarseness))


def session(samples):
    return {"sentence": {"array": samples, "sampling_rate": RATE}}


def write_sources(folder, second_clinic=False):
    """The folders of a rated clinic, and of a corpus of healthy speakers for each microphone."""
    table = pd.read_csv(write_clinic(folder / "clinic", speakers=28) / "metadata.csv")
    severity = table["diagnosis"].map({"nodules": 50, "palsy": 85}).fillna(8) + table["age"] % 5
    table.assign(capev_severity=severity).to_csv(folder / "clinic/metadata.csv", index=False)
    for first, source in enumerate(MICROPHONES, 1):
        (folder / source).mkdir()
        lines = ["file_name,speaker,recording_type,status"]
        for seed in range(100 * first, 100 * first + 12):
            samples = recorded(source, "sentence", seed)
            soundfile.write(folder / source / f"{seed}.wav", samples, RATE)
            lines.append(f"{seed}.wav,p{seed},sentence,healthy")
        (folder / source / "metadata.csv").write_text("\n".join(lines))
    others = [write_clinic(folder / "second", speakers=12, first=500)] if second_clinic else []
    return [folder / "clinic", *(folder / source for source in MICROPHONES), *others]

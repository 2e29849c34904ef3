"""The time that the clinical measures take, beside the same analyses in plain Praat.

python recipes/benchmarks/measures.py RECORDING...

Each recording holds sustained vowels and sentences, as one for CAPE-V does. Plain Praat is told
where they are; our time includes finding them, and the checks.
"""

import argparse

import parselmouth
from parselmouth.praat import call
from speed import seconds

from voice_disorder.audio.clips import prepare_recording
from voice_disorder.measures import praat, session_measures
from voice_disorder.measures.avqi import avqi_parts


def ours(path):
    session_measures([prepare_recording(path, keep_original=True)])


def plain(path, vowel_spans, sentence_spans):
    sound = parselmouth.Sound(path).convert_to_mono()
    floor, ceiling = praat.WIDEST_PITCH_RANGE
    vowels = [sound.extract_part(*span) for span in vowel_spans]
    sentences = [sound.extract_part(*span) for span in sentence_spans]
    for vowel in vowels:
        pitch = vowel.to_pitch_cc(praat.PITCH_STEP_S, floor, pitch_ceiling=ceiling)
        pulses = call([vowel, pitch], "To PointProcess (cc)")
        call(pulses, "Get jitter (local)", *praat.PERIODS)
        call([vowel, pulses], "Get shimmer (local)", *praat.PERIODS, praat.MAX_AMPLITUDE_FACTOR)
        call(vowel.to_harmonicity_cc(praat.PITCH_STEP_S, floor, 0.1, 1.0), "Get mean", 0, 0)
        praat.cpps(vowel)
    for sentence in sentences:
        sentence.to_pitch_cc(praat.PITCH_STEP_S, floor, pitch_ceiling=ceiling)
        praat.cpps(praat.without_pauses(sentence))
    avqi_parts(sentences, max(vowels, key=lambda vowel: vowel.duration))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", nargs="+")
    count = recorded_s = our_s = plain_s = 0
    for path in parser.parse_args().recordings:
        recording = prepare_recording(path)
        spans = [
            [span for clip in recording.clips if clip.recording_type == kind for span in clip.spans]
            for kind in ("vowel", "sentence")
        ]
        if all(spans):
            count, recorded_s = count + 1, recorded_s + recording.duration_s
            our_s += seconds(ours, path)
            plain_s += seconds(plain, path, *spans)
    if not count:
        parser.error("no recording holds both a vowel and speech")
    print(
        f"measures of {count} recordings ({recorded_s:.0f} s): {our_s:.1f} s, "
        f"and {plain_s:.1f} s in plain Praat ({our_s / plain_s:.2f} times its time)"
    )


if __name__ == "__main__":
    main()

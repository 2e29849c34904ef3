"""What makes a measure unfit to compare with another recording's, or with a reference."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from voice_disorder.audio.clips import PreparedRecording
from voice_disorder.audio.loading import Waveform
from voice_disorder.audio.messages import Message
from voice_disorder.measures import avqi
from voice_disorder.measures.catalogue import AVQI, measures_for
from voice_disorder.measures.praat import CPPS_CEILING_HZ

Span = tuple[float, float]
MAX_MEASURED_S = 30  # per recording and type: CPPS is slow
MIN_VOICE_S = 1.0
MIN_SNR_DB = 30
NOISE_FRAME_S, MIN_NOISE_FRAMES, CLEAR_OF_VOICE_S = 0.05, 5, 0.15
# A band is empty if it lies this far under the band an octave lower.
EMPTY_BAND_DB = 40
# AVQI is made for about as much voiced speech as vowel.
AVQI_SPEECH_S, AVQI_MIN_VOWEL_S = (1.5, 10), 2.0
CAUSES = {
    message.code: message
    for message in (
        Message("low_sampling_rate.caution", kilohertz=CPPS_CEILING_HZ // 1000),
        Message("off_protocol_rate.caution", kilohertz=avqi.CEILING_HZ // 1000),
        Message("noisy.caution", decibels=MIN_SNR_DB),
        Message("reverberant.caution"),
        Message("clipped.caution"),
        Message("other_vowel.caution"),
        Message("little_voice.caution", seconds=MIN_VOICE_S),
        Message("long_voice.caution", seconds=MAX_MEASURED_S),
        Message("little_speech.caution", seconds=AVQI_SPEECH_S[0]),
        Message("much_speech.caution", seconds=AVQI_SPEECH_S[1]),
        Message("short_vowel.caution", seconds=avqi.VOWEL_S),
    )
}
# The recording's own warnings that bear on its measures.
WARNINGS = {"noisy", "reverberant", "clipped"}


class Caution(TypedDict):
    code: str
    measures: list[str]  # as the table's columns are named
    message: str


@dataclass
class Voice:
    """The stretches of one type in one of a session's recordings."""

    index: int
    recording: PreparedRecording
    recording_type: str
    spans: list[Span]
    vowel: str | None

    @property
    def waveform(self) -> Waveform:
        if self.recording.original is None:
            raise ValueError("Measures need recordings that were prepared with keep_original=True.")
        return self.recording.original

    @property
    def rate(self) -> int:
        return self.waveform.sampling_rate

    @property
    def seconds(self) -> float:
        return sum(end - start for start, end in self.spans)

    @property
    def measured_spans(self) -> list[Span]:
        spans, left_s = [], float(MAX_MEASURED_S)
        for start, end in self.spans:
            if left_s > 0:
                spans.append((start, min(end, start + left_s)))
            left_s -= end - start
        return spans

    def indices(self, start_s: float, end_s: float) -> slice:
        return slice(max(round(start_s * self.rate), 0), round(end_s * self.rate))

    def samples(self, start_s: float, end_s: float) -> np.ndarray:
        return self.waveform.samples[self.indices(start_s, end_s)]


def cautions(voices: Sequence[Voice], avqi_parts: dict[str, float]) -> list[Caution]:
    """Each cause once, with the measures that it spoils."""
    spoilt: dict[str, list[str]] = {}
    for voice in voices:
        kind = voice.recording_type
        seconds = sum(each.seconds for each in voices if each.recording_type == kind)
        columns = {each: f"{kind}_{each.key}" for each in measures_for(kind)}
        of_quality = [column for each, column in columns.items() if each.of_quality]
        for code in _causes(voice, seconds):
            named = spoilt.setdefault(code, [])
            named += [] if code == "off_protocol_rate" else of_quality
            named += [AVQI.key] if avqi_parts else []
    if avqi_parts:
        limits = {
            "little_speech": avqi_parts["speech_s"] < AVQI_SPEECH_S[0],
            "much_speech": avqi_parts["speech_s"] > AVQI_SPEECH_S[1],
            "short_vowel": avqi_parts["vowel_s"] < AVQI_MIN_VOWEL_S,
        }
        spoilt |= {code: [AVQI.key] for code, is_passed in limits.items() if is_passed}
    return [
        Caution(code=code, measures=list(dict.fromkeys(columns)), message=CAUSES[code])
        for code, columns in spoilt.items()
        if columns
    ]


def _causes(voice: Voice, seconds_of_type: float) -> Iterator[str]:
    samples = np.concatenate([voice.samples(*span) for span in voice.measured_spans])
    power = np.abs(np.fft.rfft(samples * np.hanning(len(samples)))) ** 2
    if not _reaches(power, voice.rate, CPPS_CEILING_HZ):
        yield "low_sampling_rate"
    elif not _reaches(power, voice.rate, avqi.CEILING_HZ):
        yield "off_protocol_rate"
    yield from (each["code"] for each in voice.recording.warnings if each["code"] in WARNINGS)
    if samples.var() < _background_power(voice) * 10 ** (MIN_SNR_DB / 10):
        yield "noisy"
    if voice.vowel == "other":
        yield "other_vowel"
    if seconds_of_type < MIN_VOICE_S:
        yield "little_voice"
    if voice.seconds > MAX_MEASURED_S:
        yield "long_voice"


def _reaches(power: np.ndarray, rate: int, top_hz: int) -> bool:
    """A file's rate does not tell: it may have been resampled, or passed through a codec."""
    if rate < 2 * top_hz:
        return False
    share = np.linspace(0, rate / 2, len(power)) / top_hz
    upper, lower = (power[(share > low) & (share < low + 0.1)].mean() for low in (0.85, 0.45))
    return upper * 10 ** (EMPTY_BAND_DB / 10) > lower


def _background_power(voice: Voice) -> float:
    """Between and around the stretches of voice; 0 if the file is cut too closely to tell."""
    size, samples = round(NOISE_FRAME_S * voice.rate), voice.waveform.samples
    powers = samples[: len(samples) // size * size].reshape(-1, size).var(axis=1)
    times, free = (np.arange(len(powers)) + 0.5) * size / voice.rate, powers > 0
    for clip in (*voice.recording.clips, *voice.recording.other_vowels):
        for start, end in clip.spans:
            free &= (times < start - CLEAR_OF_VOICE_S) | (times > end + CLEAR_OF_VOICE_S)
    return float(np.quantile(powers[free], 0.25)) if free.sum() >= MIN_NOISE_FRAMES else 0.0

"""A session's recordings as the model heard them: the judged stretches and their measures."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from voice_disorder.audio.loading import Waveform, load_recording
from voice_disorder.audio.sessions import RECORDING_TYPES
from voice_disorder.measures.voice import Stretch, has_praat, measure_spans, summarise


@dataclass
class JudgedClip:
    """All of one type in a recording."""

    recording_type: str
    spans: list[tuple[float, float]]
    stretches: list[Stretch]  # empty without Praat


@dataclass
class ExaminedRecording:
    waveform: Waveform  # at the file's own rate
    clips: list[JudgedClip]


def examine(pipe: Any, source: Any, recording_type: str | None) -> ExaminedRecording:
    """Raises `RecordingError` for a recording that the pipeline would refuse."""
    prepared = pipe.feature_extractor.prepare(source, recording_type)
    waveform = load_recording(source)
    clips = []
    for kind in RECORDING_TYPES:
        spans = [s for clip in prepared.clips if clip.recording_type == kind for s in clip.spans]
        if spans and pipe.model.config.expert_for(kind):
            sound = (waveform.samples, waveform.sampling_rate)
            stretches = measure_spans(*sound, spans, kind) if has_praat() else []
            clips.append(JudgedClip(kind, spans, stretches))
    return ExaminedRecording(waveform, clips)


def session_measures(recordings: Iterable[ExaminedRecording]) -> dict[str, dict[str, float | None]]:
    clips = [clip for recording in recordings for clip in recording.clips]
    measures = {}
    for kind in RECORDING_TYPES:
        if same := [clip for clip in clips if clip.recording_type == kind]:
            measures[kind] = summarise([each for clip in same for each in clip.stretches], kind)
    return measures

"""One session's answer with what it rests on, for `predict` and the page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from voice_disorder.audio.clips import PreparedRecording, PreparedSession
from voice_disorder.audio.errors import RecordingError
from voice_disorder.audio.loading import load_recording
from voice_disorder.audio.sessions import RECORDING_TYPES, Session
from voice_disorder.measures.praat import PitchRange, Stretch
from voice_disorder.measures.session import examine
from voice_disorder.model.answer import Answer, Rules

if TYPE_CHECKING:
    from voice_disorder.model.pipeline import VoiceDisorderPipeline


@dataclass
class Result:
    """An answer, the rules that gave it, and the recordings as the model heard them."""

    answer: Answer
    rules: Rules
    training: Mapping[str, object]
    recordings: list[PreparedRecording]
    stretches: list[list[Stretch]]  # measured, for each recording
    lacking_types: Sequence[str] = ()  # that the model would have scored


def screen_session(
    pipe: "VoiceDisorderPipeline",
    session: Session,
    *,
    threshold: float | None = None,
    measures: bool = False,
    pitch_range: PitchRange | None = None,
) -> Result:
    """Score a session, decoding each file once. Raises `RecordingError`.

    Args:
        pipe: The pipeline.
        session: The recordings, which may be prepared already.
        threshold: In place of the model's.
        measures: Whether the answer gets Praat's measures.
        pitch_range: The lowest and highest F0 to look for, in Hz.

    Example:
        >>> result = screen_session(screen, as_session("visit.wav"), measures=True)
        >>> result.answer["measures"]["avqi"]
    """
    prepared = pipe.preprocess(session, measures=True)
    if not isinstance(prepared, PreparedSession):
        raise prepared.error
    answer, config = pipe(prepared, threshold=threshold), pipe.model.config
    stretches: list[list[Stretch]] = [[] for _ in prepared.recordings]
    if measures:
        examination = examine(prepared.recordings, pitch_range)
        answer["measures"], stretches = examination.measures, examination.stretches
    rules = config.rules if threshold is None else replace(config.rules, threshold=threshold)
    lacking = [k for k in RECORDING_TYPES if config.expert_for(k) and k not in answer["experts"]]
    return Result(answer, rules, config.training, prepared.recordings, stretches, lacking)


def chosen_stretches(
    source: object, spans: Mapping[str, tuple[float | None, float | None]]
) -> list[tuple[object, str]]:
    """Cut a recording where the user says, by recording type. None is its start or its end."""
    waveform = load_recording(source)
    rate, stretches = waveform.sampling_rate, []
    seconds = len(waveform.samples) / rate
    for kind, (given_start, given_end) in spans.items():
        start, end = given_start or 0, seconds if given_end is None else min(given_end, seconds)
        if not 0 <= start < end:
            cause = f"the {kind} must start before it ends, within the file's {seconds:.1f} s."
            raise RecordingError("invalid_input", waveform.name, cause)
        cut: object = {
            "array": waveform.samples[round(start * rate) : round(end * rate)],
            "sampling_rate": rate,
            "path": f"{waveform.name} ({start:.1f}–{end:.1f} s)",
        }
        stretches.append((cut, kind))
    return stretches

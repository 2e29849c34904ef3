"""One session's answer with what it rests on, for `predict` and the page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from voice_disorder.audio.clips import PreparedRecording, PreparedSession
from voice_disorder.audio.errors import refusal
from voice_disorder.audio.loading import load_recording
from voice_disorder.audio.messages import type_name
from voice_disorder.audio.sessions import Session
from voice_disorder.measures.praat import PitchRange, Stretch
from voice_disorder.measures.session import examine
from voice_disorder.model.answer import Answer, Rules
from voice_disorder.model.scorer import Scorer
from voice_disorder.onnx import is_exported


@dataclass
class Result:
    """An answer, the rules that gave it, and the recordings as the model heard them."""

    answer: Answer
    rules: Rules
    training: Mapping[str, Any]
    recordings: list[PreparedRecording]
    stretches: list[list[Stretch]]  # measured, for each recording
    lacking_types: Sequence[str] = ()  # that the model would have scored


def load_scorer(model: str | Path | None = None, device: Any = None) -> Scorer:
    """An exported model, or else the pipeline. Only the back end that is needed is imported."""
    if not is_exported(model):
        if find_spec("torch") is None:
            raise ValueError(
                f"{model or 'The default model'} is no folder that `export` has written, and any "
                "other model needs torch, which is not installed. Name such a folder with --model."
            )
        from voice_disorder.screening.loading import load_pipeline

        return load_pipeline(model, device)
    if device not in (None, "cpu"):
        raise ValueError(f"An exported model runs on the CPU, not on {device}.")
    from voice_disorder.onnx.runtime import ExportedModel

    return ExportedModel(str(model))


def screen_session(
    pipe: Scorer,
    session: Session,
    *,
    threshold: float | None = None,
    prevalence: float | None = None,
    max_duration_s: float | None = None,
    embeddings: bool = False,
    measures: bool = False,
    pitch_range: PitchRange | None = None,
) -> Result:
    """Score a session, decoding each file once. Raises `RecordingError`.

    Args:
        pipe: The pipeline, or an exported model.
        session: The recordings, which may be prepared already.
        threshold: As in the pipeline, like `prevalence`, `max_duration_s` and `embeddings`.
        measures: Whether the answer gets Praat's measures.
        pitch_range: The lowest and highest F0 to look for, in Hz.

    Example:
        >>> result = screen_session(screen, as_session("visit.wav"), measures=True)
        >>> result.answer["measures"]["avqi"]
    """
    prepared = pipe.preprocess(session, measures=True, max_duration_s=max_duration_s)
    if not isinstance(prepared, PreparedSession):
        raise prepared.error
    answer = pipe(prepared, threshold=threshold, prevalence=prevalence, embeddings=embeddings)
    stretches: list[list[Stretch]] = [[] for _ in prepared.recordings]
    if measures:
        examination = examine(prepared.recordings, pitch_range)
        answer["measures"], stretches = examination.measures, examination.stretches
    rules = pipe.rules_at(threshold, prevalence).for_session(answer["experts"])
    training = {**pipe.training, "prevalence": prevalence} if prevalence else pipe.training
    lacking = [kind for kind in pipe.scored_types if kind not in answer["experts"]]
    return Result(answer, rules, training, prepared.recordings, stretches, lacking)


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
            fields = {"recording_type": type_name(kind), "seconds": seconds}
            raise refusal("invalid_input.stretch", waveform.name, **fields)
        cut: object = {
            "array": waveform.samples[round(start * rate) : round(end * rate)],
            "sampling_rate": rate,
            "path": f"{waveform.name} ({start:.1f}–{end:.1f} s)",
        }
        stretches.append((cut, kind))
    return stretches

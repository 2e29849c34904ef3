"""What the page gets for a form: a result and its report, or what keeps it from having one."""

import base64
import io
from typing import Annotated, Any, TypedDict

import numpy as np
import soundfile
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from voice_disorder.app.guard import MAX_UPLOAD_MB
from voice_disorder.app.uploads import Files, invalid_request
from voice_disorder.audio.clips import prepare_recording
from voice_disorder.audio.errors import RecordingError, refusal
from voice_disorder.audio.sessions import TYPE_NAME, Session
from voice_disorder.measures.praat import PitchRange, check_pitch_range, has_praat, worst_spans
from voice_disorder.model.answer import Notice
from voice_disorder.model.scorer import Scorer
from voice_disorder.screening.report import report_html, result_html
from voice_disorder.screening.session import Result, chosen_stretches, screen_session
from voice_disorder.screening.translation import LANGUAGES, Translator
from voice_disorder.screening.visits import FAULTS, Visit, visit_of

# The form's fields beside the recording types, whose names have no hyphen.
EARLIER, CHOICES = "earlier-visit", "user-choices"

RecordingType = Annotated[str, Field(pattern=f"^{TYPE_NAME.pattern}$")]
Stretches = dict[RecordingType, tuple[float | None, float | None]]
Recordings = list[tuple[Any, str | None]]


class Choices(BaseModel, extra="forbid"):
    """What the user has set on the page. It comes as a JSON file in the form."""

    language: str = "en"
    stretches: dict[str, Stretches] = {}  # by the field of the file that they lie in
    pitch_range: PitchRange | None = None
    earlier_record: str | None = None  # the figures that an earlier visit's report carries
    same_setup: bool = False


class Reply(TypedDict, total=False):
    result: str  # HTML, like the report
    report: str
    sounds: list[str]  # the worst stretches, as data URLs
    refusals: dict[str, str]  # by the form's field
    failure: str


def reply_to(scorer: Scorer, files: Files) -> Reply:
    """Screen the form's session, and compare it with its earlier visit. Raises `Refused`."""
    choices = _choices(files)
    say = Translator(choices.language)
    recordings: dict[str, Recordings] = {}
    refusals = {}
    for field in [*scorer.scored_types, EARLIER]:
        try:
            recordings[field] = _prepared(scorer, files, field, choices.stretches.get(field))
        except RecordingError as error:
            refusals[field] = say.notice(error.as_dict())
    if refusals:
        return {"refusals": refusals}

    if choices.pitch_range:
        try:
            check_pitch_range(choices.pitch_range)
        except ValueError as error:
            return {"failure": say(error.args[0])}
    today = [each for kind in scorer.scored_types for each in recordings[kind]]
    try:
        result = _screened(scorer, today, choices)
    except RecordingError as error:
        return {"failure": say.notice(error.as_dict())}
    try:
        earlier, faults = _earlier_visit(scorer, recordings[EARLIER], choices)
    except RecordingError as error:
        return {"refusals": {EARLIER: say.notice(error.as_dict())}}
    except ValidationError:
        advice = say("This report's figures cannot be read. Add that visit's recordings instead.")
        return {"refusals": {EARLIER: advice}}
    if earlier:
        earlier.name, earlier.same_setup = say("Earlier"), choices.same_setup
    body = result_html(result, say, earlier, faults)
    return {"result": body, "report": report_html(result, body, say), "sounds": _worst(result)}


def _choices(files: Files) -> Choices:
    if CHOICES not in files:
        return Choices()
    try:
        choices = Choices.model_validate_json(files[CHOICES][0]["bytes"])
    except ValidationError as error:
        raise invalid_request(f"{CHOICES} cannot be read. Load the page again.") from error
    if choices.language not in LANGUAGES:
        raise invalid_request(f"The language must be one of {', '.join(LANGUAGES)}.")
    return choices


def _prepared(scorer: Scorer, files: Files, field: str, stretches: Stretches | None) -> Recordings:
    """A field's recordings, checked. An earlier visit's types are recognised."""
    parts: Recordings = []
    for file in files.get(field, []):
        if len(file["bytes"]) > MAX_UPLOAD_MB * 10**6:
            raise refusal("too_large", file["path"], megabytes=MAX_UPLOAD_MB)
        if stretches:
            parts += chosen_stretches(file, stretches)
        else:
            parts.append((file, None if field == EARLIER else field))
    return [
        (prepare_recording(part, kind, scorer.clip_settings, keep_original=True), kind)
        for part, kind in parts
    ]


def _screened(scorer: Scorer, recordings: Recordings, choices: Choices) -> Result:
    return screen_session(
        scorer, Session(recordings), measures=has_praat(), pitch_range=choices.pitch_range
    )


def _earlier_visit(
    scorer: Scorer, recordings: Recordings, choices: Choices
) -> tuple[Visit | None, list[Notice]]:
    """The visit, if there is one, with the warnings that keep it from being compared."""
    if choices.earlier_record is not None:
        return TypeAdapter(Visit).validate_json(choices.earlier_record), []
    if not recordings:
        return None, []
    result = _screened(scorer, recordings, choices)
    faults = [each for each in result.answer["warnings"] if each["code"] in FAULTS]
    return visit_of(result.answer, result.rules, ""), faults


def _worst(result: Result) -> list[str]:
    """Cut here, since a browser cannot play every format that can be judged."""
    sounds = []
    for recording, stretches in zip(result.recordings, result.stretches, strict=True):
        for start, end in worst_spans(stretches):
            assert recording.original is not None
            rate, file = recording.original.sampling_rate, io.BytesIO()
            samples = recording.original.samples[round(start * rate) : round(end * rate)]
            steps = np.arange(len(samples))
            fade = (np.minimum(steps, steps[::-1]) / (0.01 * rate)).clip(max=1)  # against clicks
            soundfile.write(file, fade * samples * 0.7 / np.abs(samples).max(), rate, format="WAV")
            sounds.append(f"data:audio/wav;base64,{base64.b64encode(file.getvalue()).decode()}")
    return sounds

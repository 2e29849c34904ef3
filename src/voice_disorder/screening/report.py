"""A session's result as HTML: a part of the page, and a printable page of its own."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from voice_disorder import __version__
from voice_disorder.measures import voice as measures
from voice_disorder.measures.examination import ExaminedRecording, session_measures
from voice_disorder.screening import wording
from voice_disorder.screening.drawing import draw

TEMPLATES = Path(__file__).parent / "templates"

_TEMPLATES = Environment(
    loader=PackageLoader("voice_disorder.screening"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "score": wording.format_score,
    "percent": lambda share: f"{100 * share:.1f}%",
    "file_name": lambda name: Path(name).name,
}


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(caveat=wording.CAVEAT, **values)


def asset(name: str) -> str:
    return (TEMPLATES / name).read_text(encoding="utf-8")


def render_result(
    answer: dict[str, Any],
    recordings: Sequence[ExaminedRecording],
    config: Any,
    threshold: float | None = None,
) -> str:
    threshold = config.threshold if threshold is None else threshold
    return render(
        "result.html",
        verdict=wording.verdict_of(answer, config, threshold),
        is_detection=config.is_detection,
        threshold=threshold,
        band=wording.uncertain_band(threshold, config.min_confidence),
        ranking=wording.ranking(answer),
        warnings=[_without_folder(warning) for warning in wording.recording_warnings(answer)],
        figures=[(recording, draw(recording)) for recording in recordings],
        measured=session_measures(recordings) if measures.has_praat() else {},
        measures=measures.MEASURES,
        format_measure=wording.format_measure,
        measure_notes=_measure_notes(recordings),
    )


def render_report(result: str, model: str | Path | None, config: Any) -> str:
    """One page that needs no other file, around the output of `render_result`."""
    return render(
        "report.html",
        result=Markup(result),
        style=Markup(asset("result.css")),
        made=datetime.now().strftime("%Y-%m-%d %H:%M"),
        model=_model_name(model),
        training=config.training,
        version=__version__,
    )


def _model_name(model: str | Path | None) -> str:
    if model is None:
        return "default"
    folder = Path(model).expanduser().resolve()
    if not folder.is_dir():
        return str(model)
    return folder.parent.name if folder.name == "model" else folder.name


def _without_folder(warning: dict[str, Any]) -> str:
    name = warning["recording"] or ""
    return warning["message"].replace(name, Path(name).name, 1)


def _measure_notes(recordings: Sequence[ExaminedRecording]) -> list[str]:
    if not measures.has_praat():
        return [measures.PRAAT_MISSING]
    notes = [
        "Measured by Praat on the judged stretches, at each file's own sampling rate. "
        "Microphone, room and loudness all move these values: compare them only between "
        "recordings made in the same way."
    ]
    if any(None in values.values() for values in session_measures(recordings).values()):
        notes.append("A measure is undefined where Praat finds too few regular cycles.")
    if any(each.waveform.sampling_rate < 2 * measures.CPPS_CEILING_HZ for each in recordings):
        notes.append("CPPS from a file sampled under 10 kHz does not compare with other files'.")
    clips = [clip for recording in recordings for clip in recording.clips]
    if any(sum(b - a for a, b in clip.spans) > measures.MAX_MEASURED_S for clip in clips):
        notes.append(
            f"The measures and the pitch track cover the first {measures.MAX_MEASURED_S} s of "
            "each recording's voice. The score covers all of it."
        )
    return notes

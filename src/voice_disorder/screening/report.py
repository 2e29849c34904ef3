"""A session's result as HTML: a part of the page, and a printable page of its own."""

from datetime import datetime
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from voice_disorder import __version__
from voice_disorder.measures.praat import PRAAT_MISSING, praat_version
from voice_disorder.model.answer import Notice
from voice_disorder.model.task import Detection
from voice_disorder.screening import wording
from voice_disorder.screening.drawing import draw
from voice_disorder.screening.session import Result

STYLE = (Path(__file__).parent / "templates" / "result.css").read_text(encoding="utf-8")
# The report's optional fields, with the most characters that leave it on one page.
DETAILS = {"Patient": 60, "Age": 10, "Sex": 20, "Recorded": 30, "Clinician": 60, "Notes": 400}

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


def result_html(result: Result) -> str:
    """The verdict, ratings, warnings, drawings and measures, to be set in a page with `STYLE`."""
    measures, rules = result.answer.get("measures"), result.rules
    return _TEMPLATES.get_template("result.html").render(
        caveat=wording.CAVEAT,
        verdict=wording.verdict_of(result),
        threshold=rules.threshold,
        band=rules.uncertain_band if isinstance(rules.task, Detection) else None,
        lacking=next(iter(result.lacking_types), None),
        ratings=wording.rating_lines(result),
        ratings_title=wording.ratings_title(result),
        warnings=[_with_short_name(warning) for warning in wording.recording_warnings(result)],
        figures=[
            (recording, draw(recording, stretches))
            for recording, stretches in zip(result.recordings, result.stretches, strict=True)
        ],
        measures=wording.measure_lines(measures) if measures else {},
        measure_notes=wording.measure_notes(measures) if measures else [PRAAT_MISSING],
    )


def report_html(result: Result, body: str) -> str:
    """One page that needs no other file, around the output of `result_html`."""
    return _TEMPLATES.get_template("report.html").render(
        result=Markup(body),
        style=Markup(STYLE),
        made=datetime.now().strftime("%Y-%m-%d %H:%M"),
        model=result.answer["model"],
        training=result.training,
        version=__version__,
        details=DETAILS,
        praat=praat_version() if "measures" in result.answer else None,
    )


def _with_short_name(warning: Notice) -> str:
    """The drawing's caption has the whole name; here its two ends tell the files apart."""
    path = warning["recording"] or ""
    name = Path(path).name
    short = name if len(name) <= 45 else f"{name[:20]}…{name[-24:]}"
    return str(warning["message"]).replace(path, short, 1)

"""Results as HTML: a session's for the page, its printable report, and a patient's visits."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import datetime
from pathlib import Path

from markupsafe import Markup

from voice_disorder import __version__
from voice_disorder.audio.messages import type_name
from voice_disorder.measures.praat import PRAAT_MISSING, praat_version
from voice_disorder.model.answer import Notice, Rules
from voice_disorder.screening import history, wording
from voice_disorder.screening.drawing import draw
from voice_disorder.screening.rows import has_disorder_score
from voice_disorder.screening.session import Result
from voice_disorder.screening.translation import ENGLISH, Translator
from voice_disorder.screening.visits import Visit, compare, follow_up, visit_of
from voice_disorder.templating import templates

STYLE = (Path(__file__).parent / "templates" / "result.css").read_text(encoding="utf-8")
# The report's optional fields, with the most characters that leave it on one page.
DETAILS = {"Patient": 60, "Age": 10, "Sex": 20, "Recorded": 30, "Clinician": 60, "Notes": 400}

_TEMPLATES = templates("voice_disorder.screening")
_TEMPLATES.filters |= {
    "expert_title": wording.expert_title,
    "type_name": type_name,
    "type_title": wording.type_title,
    "score": wording.format_score,
    "percent": lambda share: f"{100 * share:.1f}%",
    "file_name": lambda name: Path(name).name,
}


def result_html(
    result: Result,
    say: Translator = ENGLISH,
    earlier: Visit | None = None,
    earlier_warnings: Sequence[Notice] = (),
) -> str:
    """The verdict, ratings, warnings, drawings and measures, to be set in a page with `STYLE`."""
    measures, rules = result.answer.get("measures"), result.rules
    now = visit_of(result.answer, rules, say("Now"))
    warnings = [_with_short_name(each, say) for each in wording.recording_warnings(result)]
    for each in earlier_warnings:
        warnings.append(say("Earlier") + " · " + _with_short_name(each, say))
    return _TEMPLATES.get_template("result.html").render(
        say=say,
        caveat=say(wording.CAVEAT),
        verdict=wording.verdict_of(result, say),
        threshold=rules.threshold,
        band=rules.uncertain_band if has_disorder_score(rules.task) else None,
        lacking=wording.lacking_note(result, say),
        ratings=wording.rating_lines(result, say),
        ratings_title=wording.ratings_title(result, say),
        warnings=warnings,
        comparison=_comparison_html([earlier, now], rules, say) if earlier else "",
        figures=[
            (recording, draw(recording, stretches))
            for recording, stretches in zip(result.recordings, result.stretches, strict=True)
        ],
        measures=wording.measure_lines(measures, say) if measures else {},
        measure_notes=wording.measure_notes(measures, say) if measures else [say(PRAAT_MISSING)],
    )


def report_html(result: Result, body: str, say: Translator = ENGLISH) -> str:
    """One page that needs no other file, around the output of `result_html`."""
    return _document(
        "report.html",
        say("Voice screening report"),
        visit_of(result.answer, result.rules, ""),
        say,
        model=result.answer["model"],
        corpora=result.training.get("corpora"),
        details=DETAILS,
        result=Markup(body),
    )


def patient_html(
    patient: str,
    scored: Sequence[tuple[Visit, Sequence[Notice]]],
    rules: Rules,
    model: Mapping[str, object],
    say: Translator = ENGLISH,
) -> str:
    """A patient's visits, each with its warnings, as a page that needs no other file."""
    visits = [visit for visit, _ in scored]
    return _document(
        "patient.html",
        say("The voice from visit to visit"),
        next((each for each in reversed(visits) if each.recording_types), visits[-1]),
        say,
        model=model,
        corpora=None,
        patient=patient,
        names=[visit.name for visit in visits],
        comparison=_comparison_html(visits, rules, say),
        plots=history.plots(visits, rules, say),
        warnings=[(v.name, _with_short_name(each, say)) for v, found in scored for each in found],
        caveat=say(wording.CAVEAT),
    )


def _document(template: str, title: str, visit: Visit, say: Translator, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(
        say=say,
        title=title,
        record=json.dumps(asdict(visit)),
        style=Markup(STYLE),
        made=datetime.now().strftime("%Y-%m-%d %H:%M"),
        version=__version__,
        praat=praat_version() if "avqi" in visit.values else None,
        **values,
    )


def _comparison_html(visits: Sequence[Visit], rules: Rules, say: Translator) -> Markup:
    comparisons, rows = follow_up(visits, rules), history.rows(visits, rules, say)
    usable = [each for each in visits if each.is_usable]
    if len(usable) > 2:  # small steps may each lie within the noise
        comparisons.append(compare(usable[0], usable[-1], rules))
    html = _TEMPLATES.get_template("comparison.html").render(
        say=say,
        names=[visit.name for visit in visits],
        findings=[history.finding(each, say) for each in comparisons],
        rows=rows,
        notes=history.notes(visits, rows, say),
    )
    return Markup(html)


def _with_short_name(warning: Notice, say: Translator) -> str:
    """The drawing's caption has the whole name; here its two ends tell the files apart."""
    name = Path(warning["recording"] or "").name
    short = name if len(name) <= 45 else f"{name[:20]}…{name[-24:]}"
    return say.notice(warning, short)

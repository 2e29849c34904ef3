"""An answer in plain words, the same on the page and in the terminal."""

from dataclasses import dataclass
from textwrap import fill
from typing import Any

from scipy.special import expit, logit

from voice_disorder.measures.voice import Measure, measures_for

CAVEAT = (
    "This is a screening aid, not a diagnosis. "
    "Hoarseness that lasts needs a doctor, whatever the score."
)
DISORDER = "pathological"
TEXT_WIDTH = 80


@dataclass
class Opinion:
    recording_type: str
    finding: str
    score: float
    weighed_most: bool


@dataclass
class Verdict:
    outcome: str  # healthy, pathological, uncertain or diagnosis
    headline: str
    explanation: str
    score_title: str
    score: float
    score_meaning: str
    opinions: list[Opinion]


def verdict_of(answer: dict[str, Any], config: Any, threshold: float | None = None) -> Verdict:
    if config.is_detection:
        return _detection(answer, config, config.threshold if threshold is None else threshold)
    return _classification(answer)


def as_text(answer: dict[str, Any], config: Any, threshold: float | None = None) -> str:
    verdict = verdict_of(answer, config, threshold)
    scores = [f"{verdict.score_title}: {format_score(verdict.score)}"]
    if not config.is_detection:
        scores = [f"{label}: {format_score(score)}" for label, score in ranking(answer)]
    scores += [
        f"  {opinion.recording_type.capitalize()} expert: {format_score(opinion.score)}, "
        + opinion.finding
        + (" (weighed most)" if opinion.weighed_most else "")
        for opinion in verdict.opinions
    ]
    measures = [
        f"{kind.capitalize()}: "
        + ", ".join(f"{m.title} {format_measure(m, values[m.key])}" for m in measures_for(kind))
        for kind, values in answer.get("measures", {}).items()
    ]
    paragraphs = [
        [verdict.headline, fill(verdict.explanation, TEXT_WIDTH)],
        [*scores, fill(verdict.score_meaning, TEXT_WIDTH)],
        measures,
        [f"Warning: {warning['message']}" for warning in recording_warnings(answer)],
        [fill(CAVEAT, TEXT_WIDTH)],
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def ranking(answer: dict[str, Any]) -> list[tuple[str, float]]:
    return sorted(answer["scores"].items(), key=lambda pair: -pair[1])


def uncertain_band(threshold: float, min_confidence: float) -> tuple[float, float]:
    """The scores between which detection is uncertain."""
    margin = logit(min(max(min_confidence, 0.5), 1 - 1e-9))
    return float(expit(logit(threshold) - margin)), float(expit(logit(threshold) + margin))


def format_score(score: float) -> str:
    """Never 0.00 or 1.00, which would read as certainty."""
    return "<0.01" if score < 0.01 else ">0.99" if score > 0.99 else f"{score:.2f}"


def format_measure(measure: Measure, value: float | None) -> str:
    return "undefined" if value is None else f"{value:z.{measure.decimals}f} {measure.unit}"


def _detection(answer: dict[str, Any], config: Any, threshold: float) -> Verdict:
    if answer["uncertain"]:
        outcome, headline = "uncertain", "Uncertain"
        explanation = (
            "The score is too near the threshold to say either way. "
            "Record again in a quiet room, or have the voice examined."
        )
    elif answer["label"] == DISORDER:
        outcome, headline = DISORDER, "Signs of a voice disorder"
        explanation = "This voice resembles those of patients. Have it examined by a doctor."
    else:
        outcome, headline = "healthy", "No signs of a voice disorder"
        explanation = "This voice resembles healthy voices. That does not rule out a disorder."
    meaning = f"Scores run from 0 (healthy) to 1 (disorder); the threshold is {threshold:.2f}."
    if prevalence := config.training.get("prevalence"):
        meaning += (
            f" The score is calibrated as the chance of a disorder in a group where "
            f"{prevalence:.0%} have one. Where disorders are rarer, the chance is lower."
        )
    opinions = [
        Opinion(
            kind,
            "leans to a disorder" if scores[DISORDER] >= threshold else "leans to healthy",
            scores[DISORDER],
            _weighed_most(answer, kind),
        )
        for kind, scores in answer["experts"].items()
    ]
    score = answer["scores"][DISORDER]
    return Verdict(outcome, headline, explanation, "Disorder score", score, meaning, opinions)


def _classification(answer: dict[str, Any]) -> Verdict:
    outcome, headline = "diagnosis", f"Closest match: {answer['label']}"
    explanation = (
        "This model was trained on patients only: it assumes that there is a disorder, "
        "and cannot say that a voice is healthy."
    )
    if answer["uncertain"]:
        outcome, headline = "uncertain", "Uncertain"
        explanation = f"No class stands out enough to name it. {explanation}"
    opinions = []
    for kind, scores in answer["experts"].items():
        best = max(scores, key=scores.get)
        opinions.append(
            Opinion(kind, f"leans to {best}", scores[best], _weighed_most(answer, kind))
        )
    meaning = "The scores add up to 1 over the classes that the model knows. It knows no others."
    return Verdict(outcome, headline, explanation, "Top score", answer["score"], meaning, opinions)


def _weighed_most(answer: dict[str, Any], recording_type: str) -> bool:
    return len(answer["experts"]) > 1 and answer["expert"] == recording_type


def recording_warnings(answer: dict[str, Any]) -> list[dict[str, Any]]:
    """Without the model's own warning, which the verdict gives."""
    return [warning for warning in answer["warnings"] if warning["code"] != "assumes_disorder"]

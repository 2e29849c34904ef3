"""Whether a voice has changed between two visits by more than the measurement's own noise."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from voice_disorder.audio.errors import UNCERTAIN_CODES
from voice_disorder.audio.sessions import RECORDING_TYPES
from voice_disorder.measures.catalogue import AVQI, Measure, measures_for
from voice_disorder.measures.cautions import Caution
from voice_disorder.model.answer import Answer, Rules
from voice_disorder.model.task import PATHOLOGICAL
from voice_disorder.screening.rows import has_disorder_score, measure_cells, rating_column

NOISE_FILE = Path(__file__).parent / "assets" / "measure_noise.json"
BETTER, WORSE, UNCHANGED, NOT_COMPARABLE = "better", "worse", "unchanged", "not_comparable"
SAME_SETUP, ANY_SETUP = SETUPS = "same_setup", "any_setup"  # of room and microphone
SCORE = f"score_{PATHOLOGICAL}"
# One figure gives the verdict, since every further one would add false changes. It is the overall
# rating, or else the first of these measures that can be compared.
OVERALL_RATINGS = ("severity", "capev_severity", "grbas_grade")
DECIDING_MEASURES = (AVQI.key, "sentence_cpps_db", "vowel_cpps_db")
# Of any other rating, it is not known which end of the scale is the bad one.
VOICE_RATINGS = ("severity", "roughness", "breathiness", "strain", "capev_", "grbas_")
BETTER_WHEN_HIGHER = ("cpps_db", "hnr_db")
FAULTS = UNCERTAIN_CODES | {"clipped"}
REASONS = {
    "refused": "A recording was refused.",
    "no_earlier_visit": "No earlier visit could be scored.",
    "other_task": "The visits do not have the same recording types.",
    "other_microphone": "The visits name different microphones.",
    "other_bandwidth": "One visit lacks the upper frequencies, as on a telephone.",
    "faulty": "A recording is unfit to compare: see its warning.",
    "no_figure": "Neither a severity rating, AVQI nor CPPS can be compared.",
}


@dataclass
class Visit:
    """What a comparison needs of a session. A report carries it, and it holds no file's name."""

    name: str
    model: str | None = None  # its digest
    recording_types: list[str] = field(default_factory=list)  # none if it was refused
    values: dict[str, float | None] = field(default_factory=dict)  # by their columns' names
    rating_noise: dict[str, dict[str, float]] = field(default_factory=dict)  # by column and setup
    warnings: list[str] = field(default_factory=list)  # their codes
    cautions: dict[str, list[str]] = field(default_factory=dict)  # by code, the columns affected
    microphone: str = ""
    same_setup: bool = False  # whether the later visits have its room and microphone

    @property
    def is_usable(self) -> bool:
        return bool(self.recording_types) and FAULTS.isdisjoint(self.warnings)


@dataclass(frozen=True)
class Figure:
    column: str
    measure: Measure
    recording_type: str | None = None
    worse_sign: int = 0  # of a change for the worse; 0 if neither direction is
    of_model: bool = False


@dataclass
class Change:
    figure: Figure
    amount: float | None
    noise: float | None
    verdict: str | None  # also `higher` or `lower`; None where the noise is unknown


@dataclass
class Comparison:
    earlier: Visit
    later: Visit
    changes: dict[str, Change]
    decided_by: Change | None
    reasons: list[str]  # why nothing decides

    @property
    def reason(self) -> str:
        return " ".join(self.reasons)

    @property
    def verdict(self) -> str:
        return str(self.decided_by.verdict) if self.decided_by else NOT_COMPARABLE


def visit_of(answer: Answer, rules: Rules, name: str, microphone: str = "") -> Visit:
    types = list(answer["experts"])
    visit = Visit(name, answer["model"]["digest"], types, microphone=microphone)
    visit.warnings = sorted({str(each["code"]) for each in answer["warnings"]})
    # A score at another prevalence would pass for a change of the voice.
    if has_disorder_score(rules.task) and "prevalence" not in answer["model"]:
        visit.values[SCORE] = answer["scores"][PATHOLOGICAL]
    for rated, rating in answer["ratings"].items():
        column, scale = rating_column(rated, rules.task.number), rules.ratings[rated]
        visit.values[column] = rating["value"]
        if "+".join(types) in scale.get("noise", {}):
            visit.rating_noise[column] = scale["noise"]["+".join(types)]
        elif rating["high"] - rating["low"] < scale["maximum"] - scale["minimum"]:
            # At worst, all of the rating's error is noise, drawn anew at each visit.
            half_width = max(rating["high"] - rating["value"], rating["value"] - rating["low"])
            visit.rating_noise[column] = dict.fromkeys(SETUPS, math.sqrt(2) * half_width)
    if measures := answer.get("measures"):
        cautions: list[Caution] = measures["cautions"]
        visit.values |= measure_cells(measures)
        visit.cautions = {each["code"]: each["measures"] for each in cautions}
    return visit


def figures_of(rules: Rules) -> list[Figure]:
    """All that is compared, in the order in which it is shown."""
    figures = []
    for name, scale in rules.ratings.items():
        span = scale["maximum"] - scale["minimum"]
        title = name if name == rules.task.number else name.replace("_", " ").capitalize()
        measure = Measure(name, title, decimals=0 if span >= 20 else 1 if span >= 2 else 3)
        sign = int(name.startswith(VOICE_RATINGS))
        figures.append(Figure(rating_column(name, rules.task.number), measure, None, sign, True))
    if has_disorder_score(rules.task):
        figures.append(Figure(SCORE, Measure(SCORE, "Disorder score", decimals=2), of_model=True))
    figures.append(Figure(AVQI.key, AVQI, worse_sign=1))
    for kind in RECORDING_TYPES:
        for each in measures_for(kind):
            sign = -1 if each.key in BETTER_WHEN_HIGHER else int(each.of_quality)
            figures.append(Figure(f"{kind}_{each.key}", each, kind, sign))
    return figures


def compare(earlier: Visit, later: Visit, rules: Rules) -> Comparison:
    """Each figure's change, and the verdict.

    Args:
        earlier: A visit, from `visit_of`.
        later: A later visit of the same speaker.
        rules: The model's, from `config.rules`.

    Example:
        >>> rules = screen.model.config.rules
        >>> pre, post = (visit_of(screen(f, measures=True), rules, f) for f in ("1.wav", "2.wav"))
        >>> compare(pre, post, rules).verdict
        'better'
    """
    reasons = [REASONS[code] for code in _obstacles(earlier, later)]
    changes = {
        figure.column: _change(figure, earlier, later, is_comparable=not reasons)
        for figure in figures_of(rules)
    }
    overall = [each for each in changes.values() if each.figure.measure.key in OVERALL_RATINGS]
    candidates = [*overall, *(changes[column] for column in DECIDING_MEASURES)]
    deciding = next((c for c in candidates if c.verdict in (BETTER, WORSE, UNCHANGED)), None)
    if not (deciding or reasons):
        reasons = [REASONS["no_figure"]]
    return Comparison(earlier, later, changes, deciding, reasons)


def follow_up(visits: Sequence[Visit], rules: Rules) -> list[Comparison]:
    """Each later visit against the last one before it that was neither refused nor faulty."""
    comparisons, earlier = [], visits[0]
    for later in visits[1:]:
        comparisons.append(compare(earlier, later, rules))
        earlier = later if later.is_usable or not earlier.recording_types else earlier
    return comparisons


def change_columns(rules: Rules) -> list[str]:
    each = [f"{f.column}_{end}" for f in figures_of(rules) for end in ("change", "verdict")]
    return ["speaker", "from", "to", "verdict", "decided_by", "noise", "reason", *each]


def change_row(speaker: str, comparison: Comparison) -> dict[str, object]:
    """A row of `changes.csv`."""
    row: dict[str, object] = {"speaker": speaker, "reason": comparison.reason}
    row |= {"from": comparison.earlier.name, "to": comparison.later.name}
    row["verdict"] = comparison.verdict
    if deciding := comparison.decided_by:
        row |= {"decided_by": deciding.figure.column, "noise": round(deciding.noise or 0, 3)}
    for column, change in comparison.changes.items():
        if change.amount is not None:
            row[f"{column}_change"] = round(change.amount, 3)
            row[f"{column}_verdict"] = change.verdict
    return row


@cache
def measure_noise() -> dict[str, dict[str, float]]:
    """By column and setup, the change that an unchanged voice seldom exceeds."""
    return json.loads(NOISE_FILE.read_text(encoding="utf-8"))


def _obstacles(earlier: Visit, later: Visit) -> Iterator[str]:
    if not (earlier.recording_types and later.recording_types):
        yield "no_earlier_visit" if later.recording_types else "refused"
        return
    if set(earlier.recording_types) != set(later.recording_types):
        yield "other_task"
    if len({each.microphone.strip().casefold() for each in (earlier, later)} - {""}) > 1:
        yield "other_microphone"
    if ("narrow_band" in earlier.warnings) != ("narrow_band" in later.warnings):
        yield "other_bandwidth"
    if not (earlier.is_usable and later.is_usable):
        yield "faulty"


def _change(figure: Figure, earlier: Visit, later: Visit, *, is_comparable: bool) -> Change:
    before, after = (each.values.get(figure.column) for each in (earlier, later))
    if before is None or after is None:
        return Change(figure, None, None, NOT_COMPARABLE)
    amount, noise = after - before, _noise(figure, earlier, later)
    if not is_comparable or _is_spoilt(figure, earlier, later):
        return Change(figure, amount, None, NOT_COMPARABLE)
    if noise is None or abs(amount) <= noise:
        return Change(figure, amount, noise, None if noise is None else UNCHANGED)
    if figure.worse_sign:
        return Change(figure, amount, noise, WORSE if amount * figure.worse_sign > 0 else BETTER)
    return Change(figure, amount, noise, "higher" if amount > 0 else "lower")


def _noise(figure: Figure, earlier: Visit, later: Visit) -> float | None:
    setup = SAME_SETUP if earlier.same_setup else ANY_SETUP
    if not figure.of_model:
        return measure_noise().get(figure.column, {}).get(setup)
    first, second = (
        each.rating_noise.get(figure.column, {}).get(setup) for each in (earlier, later)
    )
    return None if first is None or second is None else math.sqrt((first**2 + second**2) / 2)


def _is_spoilt(figure: Figure, earlier: Visit, later: Visit) -> bool:
    if figure.of_model:
        return earlier.model != later.model
    first, second = (
        {code for code, columns in each.cautions.items() if figure.column in columns}
        for each in (earlier, later)
    )
    # AVQI at 16 kHz is off its protocol, but equally so at both visits.
    return bool((first | second) - (first & second & {"off_protocol_rate"}))

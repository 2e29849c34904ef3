"""A patient's visits in words, in a table and as plots over time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from matplotlib.ticker import MaxNLocator

from voice_disorder.audio.messages import type_name
from voice_disorder.model.answer import Rules
from voice_disorder.screening.translation import Translator
from voice_disorder.screening.visits import (
    DECIDING_MEASURES,
    NOT_COMPARABLE,
    SCORE,
    Comparison,
    Figure,
    Visit,
    figures_of,
    follow_up,
)
from voice_disorder.screening.wording import F0_ENDS, format_score

HEADLINES = {
    "better": "Better",
    "worse": "Worse",
    "unchanged": "No change beyond the noise",
    NOT_COMPARABLE: "Not comparable",
}

Point = tuple[float, float]


@dataclass
class Finding:
    verdict: str
    visits: tuple[str, str]
    headline: str
    explanation: str


@dataclass
class Cell:
    value: str
    change: str = ""
    verdict: str | None = None


@dataclass
class Row:
    column: str
    title: str
    cells: list[Cell]  # one for each visit
    noise: str


@dataclass
class Plot:
    """All in percent of the plot."""

    title: str
    points: list[Point]
    lines: list[tuple[Point, Point]]
    band: tuple[float, float] | None  # the noise around the first point: its bottom and its height
    value_ticks: list[tuple[float, str]]


def finding(comparison: Comparison, say: Translator) -> Finding:
    earlier, later = comparison.earlier, comparison.later
    explanation = " ".join(map(say, comparison.reasons))
    if change := comparison.decided_by:
        # With a further decimal, or a change just beyond the noise would look equal to it.
        measure = change.figure.measure
        exact = replace(change.figure, measure=replace(measure, decimals=measure.decimals + 1))
        explanation = say(
            "{figure} changed by {amount}, against a noise of {noise}.",
            figure=_title(change.figure, say),
            amount=_number(change.amount, exact, "+"),
            noise=_noise(change.noise, exact),
        )
        if earlier.model != later.model:
            explanation += " " + say(
                "Another model scored the earlier visit, so its ratings cannot be compared."
            )
    headline = say(HEADLINES[comparison.verdict])
    return Finding(comparison.verdict, (earlier.name, later.name), headline, explanation)


def rows(visits: Sequence[Visit], rules: Rules, say: Translator) -> list[Row]:
    """A row for each figure that any visit has, with each later visit's change."""
    comparisons, found = follow_up(visits, rules), []
    for figure in figures_of(rules):
        column = figure.column
        values = [each.values.get(column) for each in visits]
        if figure.measure.key in F0_ENDS or all(value is None for value in values):
            continue
        changes = [each.changes[column] for each in comparisons]
        cells = [Cell(_number(value, figure)) for value in values]
        for cell, change in zip(cells[1:], changes, strict=True):
            if change.amount is not None:
                cell.change, cell.verdict = _number(change.amount, figure, "+"), change.verdict
        noise = max((each.noise or 0 for each in changes), default=0)
        found.append(Row(column, _title(figure, say), cells, _noise(noise, figure)))
    return found


def notes(visits: Sequence[Visit], table: Sequence[Row], say: Translator) -> list[str]:
    """What is said under the table."""
    if len(visits) == 1:
        return [say("There is only one visit.")]
    found = []
    if any(cell.verdict == NOT_COMPARABLE for row in table for cell in row.cells):
        found.append(say("* Not comparable between these visits."))
    if visits[0].same_setup:
        found.append(say("The noise holds only for the same room and microphone."))
    else:
        found.append(say("The noise covers another take and another room."))
    left_out = say(
        "It leaves out how a voice varies from day to day. Use the same microphone, distance and "
        "text at every visit."
    )
    return [*found, left_out]


def plots(visits: Sequence[Visit], rules: Rules, say: Translator) -> list[Plot]:
    """The model's figures, AVQI and CPPS, where two visits have them."""
    comparisons = follow_up(visits, rules)
    return [
        _plot(figure, visits, comparisons, _title(figure, say))
        for figure in figures_of(rules)
        if (figure.of_model or figure.column in DECIDING_MEASURES)
        and sum(each.values.get(figure.column) is not None for each in visits) > 1
    ]


def _plot(
    figure: Figure, visits: Sequence[Visit], comparisons: Sequence[Comparison], title: str
) -> Plot:
    values = {
        index: value
        for index, visit in enumerate(visits)
        if (value := visit.values.get(figure.column)) is not None
    }
    first = values[min(values)]
    noise = max(each.changes[figure.column].noise or 0 for each in comparisons)
    shown = [first - noise, first + noise, *values.values()]
    if figure.column == SCORE:
        shown = [0, 1]  # or a trifle would fill the plot
    ticks = MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(min(shown), max(shown))
    low, scale = ticks[0], 100 / (ticks[-1] - ticks[0])
    points = {
        index: (100 * (index + 0.5) / len(visits), (value - low) * scale)
        for index, value in values.items()
    }
    lines = [
        (points[visits.index(each.earlier)], points[visits.index(each.later)])
        for each in comparisons
        if each.changes[figure.column].verdict != NOT_COMPARABLE
    ]
    band = ((first - noise - low) * scale, 2 * noise * scale) if noise else None
    labels = [((tick - low) * scale, f"{tick:z.4g}") for tick in ticks]
    return Plot(title, list(points.values()), lines, band, labels)


def _title(figure: Figure, say: Translator) -> str:
    details = [say(type_name(figure.recording_type or "")), figure.measure.unit]
    title = say(figure.measure.title)
    return f"{title} ({', '.join(filter(None, details))})" if any(details) else title


def _number(value: float | None, figure: Figure, sign: str = "") -> str:
    if value is None:
        return "–"
    if figure.column == SCORE and not sign:
        return format_score(value)
    return f"{value:{sign}z.{figure.measure.decimals}f}"


def _noise(noise: float | None, figure: Figure) -> str:
    return f"±{_number(noise, figure)}" if noise else ""

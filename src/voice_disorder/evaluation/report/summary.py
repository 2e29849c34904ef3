"""The headline tables, which the terminal, the report and the model card all show."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from voice_disorder.corpora.text import counted
from voice_disorder.evaluation.metrics.bootstrap import Estimate
from voice_disorder.evaluation.metrics.screening import ScreeningFigures, Share
from voice_disorder.evaluation.metrics.subgroups import NORMAL_SEVERITY
from voice_disorder.evaluation.report.verdicts import (
    Block,
    only_paired,
    pooled_block,
    worth_ranking,
)
from voice_disorder.model.task import Task

METRIC_NAMES = {
    "auc": "AUC",
    "matched_auc": "matched AUC",
    "balanced_accuracy": "balanced accuracy",
    "accuracy": "accuracy",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "macro_f1": "macro F1",
    "pearson": "Pearson's r",
    "rmse": "RMSE",
    "concordance": "concordance",
    "coverage": "interval coverage",
}
# By kind of task. The terminal shows the first three.
HEADLINE_METRICS = {
    "detection": ["auc", "balanced_accuracy", "matched_auc", "sensitivity", "specificity"],
    "classification": ["auc", "balanced_accuracy", "macro_f1", "accuracy"],
    "regression": ["pearson", "rmse", "concordance", "coverage"],
}
FALSE_ALARM_COLUMNS = {
    "flagged": "Called pathological",
    "surely_flagged": "Surely pathological",
    "sure": "Sure answer",
    f"severity_under_{NORMAL_SEVERITY}": f"Severity under {NORMAL_SEVERITY}",
}
RATING_COLUMNS = (
    *("r", "r within sites", "RMSE", "In the 90% interval"),
    *("One clinician's r", "One clinician's RMSE"),
)
LEFT_OUT = ", left out of training"
UNDEFINED = "–"

Metrics = Mapping[str, Any]


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


def task_of(metrics: Metrics) -> Task:
    return Task.of(metrics["target"], metrics["labels"])


def with_interval(estimate: Estimate | None, form: str = ".3f") -> str:
    if not estimate:
        return UNDEFINED
    value, low, high = (format(estimate[key], form) for key in ("value", "low", "high"))
    if low == high and estimate["low"] < estimate["high"]:  # rounding must not claim certainty
        return with_interval(estimate, f".{int(form[1:-1]) + 1}{form[-1]}")
    return f"{value} ({low}{' to ' if estimate['low'] < 0 else '–'}{high})"


def named_blocks(metrics: Metrics) -> dict[str, Block]:
    """The blocks that are shown, in order."""
    left_out = worth_ranking(metrics["left_out"], metrics)
    return (
        {name + LEFT_OUT: block for name, block in left_out.items()}
        | worth_ranking(metrics["by_corpus"], metrics)
        | pooled_block(metrics)
        | {f"site {name}": block for name, block in metrics["by_site"].items()}
    )


def headline_tables(metrics: Metrics) -> list[Table]:
    """Screening, false alarms, sensitivity by severity, and ratings, where there are figures."""
    left_out, seen = metrics["left_out"], metrics["by_corpus"]
    blocks = {name + LEFT_OUT: block for name, block in left_out.items()} | seen
    others = {name: block for name, block in seen.items() if name not in left_out}
    tables, strangers = [], {}
    if screening := metrics.get("screening"):
        tables += [_screening(screening), _steadiness(screening)]
        strangers = {
            f"sources without patients: {ages}": {"false_alarms": groups}
            for ages, groups in screening["strangers"].items()
        }
    tables += [
        _false_alarms(
            "Healthy speakers of a source that was left out of training", strangers | left_out
        ),
        _false_alarms(
            "Healthy speakers of the other sources" if left_out else "Healthy speakers", others
        ),
        _severity_bands(blocks),
        Table(
            "Ratings against the panel's mean"
            if metrics["labels"]
            else "Predictions against the true values",
            ["Corpus", "Rating", "Speakers", *RATING_COLUMNS],
            list(_rating_rows(blocks)),
        ),
    ]
    return [_without_empty_columns(table) for table in tables if table.rows]


def robustness_table(metrics: Metrics) -> Table:
    header = ["Condition", "Sessions", "Refused", "Label changes", "Changes among sure answers"]
    moved = "severity" if metrics["labels"] else metrics["target"]
    rows = [
        [
            condition,
            f"{result['sessions']:,}",
            f"{result['refused']:,}",
            with_interval(label_changes(result) if metrics["labels"] else None, ".1%"),
            *(with_interval(result.get(key), ".1%") for key in ("sure_changes", "made_uncertain")),
            with_interval(result.get("mean_change"), ".2f"),
        ]
        for condition, result in metrics["robustness"].items()
    ]
    header += ["Made uncertain", f"Mean change in {moved}"]
    return _without_empty_columns(Table("Robustness", header, rows))


def label_changes(result: Mapping[str, Any]) -> Estimate:
    return Estimate(value=result["label_changes"], low=result["low"], high=result["high"])


def _screening(figures: ScreeningFigures) -> Table:
    clinics = {name + LEFT_OUT: each for name, each in figures["left_out"].items()}
    rows = []
    for name, clinic in (clinics | figures["known"]).items():
        shares = clinic["caught"], clinic["controls_flagged"], clinic.get("strangers_flagged")
        auc = with_interval(clinic.get("auc"))
        rows.append([name, clinic["recording_type"], *map(_share_of, shares), auc])
        rows += [
            [f"{name}: CAPE-V {band}", clinic["recording_type"], _share_of(caught)]
            + [UNDEFINED] * 3
            for band, caught in clinic["caught_by_severity"].items()
        ]
    header = ["Clinic", "Recording", "Patients caught", "Controls flagged"]
    header += ["Healthy strangers flagged", "AUC, patients against strangers"]
    return Table(f"Screening: a clinic's speakers in {figures['room']} rooms", header, rows)


def _steadiness(figures: ScreeningFigures) -> Table:
    rows = []
    for name, clinic in figures["known"].items():
        change = clinic["severity_change"]
        shown = UNDEFINED if change is None else f"{change:.1f}"
        rows.append([name, _share_of(clinic["surely_healthy"]), shown])
    header = ["Clinic", "Patients called surely healthy", "A room moves severity by under (95%)"]
    return Table("New speakers of a known clinic", header, rows)


def _share_of(found: Share | None) -> str:
    if not found or not found["share"]:
        return UNDEFINED
    return f"{with_interval(found['share'], '.0%')} of {found['speakers']:,}"


def _false_alarms(title: str, blocks: Mapping[str, Block]) -> Table:
    rows = [
        [name, kind.replace("_", " "), f"{group['speakers']:,}"]
        + [with_interval(group[key], ".0%") for key in FALSE_ALARM_COLUMNS]
        for kind in ("with_speech", "vowel_alone")
        for name, block in blocks.items()
        if (group := block.get("false_alarms", {}).get(kind))
    ]
    return Table(title, ["Source", "Session", "Speakers", *FALSE_ALARM_COLUMNS.values()], rows)


def _severity_bands(blocks: Mapping[str, Block]) -> Table:
    rated = {
        name: rating["bands"]
        for name, block in blocks.items()
        for rating in block["severity"].values()
        if any(band["sensitivity"] for band in rating.get("bands", {}).values())
    }
    rows = [
        [name, band, f"{group['speakers']:,}", with_interval(group["sensitivity"], ".0%")]
        for name, bands in rated.items()
        for band, group in bands.items()
        if group["sensitivity"]
    ]
    header = ["Corpus", "CAPE-V severity", "Patients", "Caught"]
    return Table("Sensitivity by the panel's severity", header, rows)


def _rating_rows(blocks: Mapping[str, Block]) -> Iterator[list[str]]:
    for name, block in blocks.items():
        for rating, found in block["ratings"].items():
            clinician = found["clinician"] or {}
            yield [
                *(name, rating, f"{found['speakers']:,}"),
                *(with_interval(found[key], ".2f") for key in ("pearson", "pearson_within_sites")),
                with_interval(found["rmse"], ".1f" if found["rmse"]["value"] > 5 else ".2f"),
                with_interval(found["coverage"], ".0%"),
                with_interval(clinician.get("pearson"), ".2f"),
                with_interval(
                    clinician.get("rmse"), ".1f" if found["rmse"]["value"] > 5 else ".2f"
                ),
            ]


def _without_empty_columns(table: Table) -> Table:
    kept = [i for i in range(len(table.header)) if any(row[i] != UNDEFINED for row in table.rows)]
    header, *rows = ([row[i] for i in kept] for row in [table.header, *table.rows])
    return Table(table.title, header, rows)


def _aligned(table: Table) -> list[str]:
    rows = [table.header, *table.rows]
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    lines = ("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return [f"{table.title}:", *lines, ""]


def summary_lines(metrics: Metrics) -> list[str]:
    """The results as lines for the terminal.

    Args:
        metrics: What `train` or `evaluate_model` returned, or the content of metrics.json.

    Example:
        >>> print("\\n".join(summary_lines(metrics)))
    """
    lines = [line for table in headline_tables(metrics) for line in _aligned(table)]
    for name, block in named_blocks(metrics).items():
        values = block["metrics"]
        shown = [key for key in HEADLINE_METRICS[task_of(metrics).name][:3] if values[key]]
        figures = (f"{METRIC_NAMES[m]} {with_interval(values[m])}" for m in shown or ["accuracy"])
        sessions = counted(block["sessions"], "paired session" if only_paired(block) else "session")
        lines.append(f"{name}, {sessions}: {', '.join(figures)}")
    lines += ["", *(_aligned(robustness_table(metrics)) if metrics["robustness"] else [])]
    return [*lines, *metrics["verdicts"], *metrics["notes"]]

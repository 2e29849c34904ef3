"""report.html: one file that loads nothing and runs no script."""

from collections.abc import Mapping, Sequence
from typing import Any

import jinja2
import pandas as pd

from voice_disorder.evaluation.confidence import BINS
from voice_disorder.evaluation.matching import MAX_AGE_GAP_YEARS
from voice_disorder.evaluation.metrics.baselines import BASELINE_NAMES, FOLDS
from voice_disorder.evaluation.metrics.bootstrap import RESAMPLES
from voice_disorder.evaluation.outcomes import Task
from voice_disorder.evaluation.report.plots import block_plots
from voice_disorder.evaluation.report.verdicts import strongest_first
from voice_disorder.evaluation.scope import MIN_SPEAKERS
from voice_disorder.evaluation.summary import METRIC_NAMES, named_blocks
from voice_disorder.evaluation.wording import listed


def render_report(
    metrics: dict[str, Any],
    scored: pd.DataFrame,
    task: Task,
    title: str,
    facts: Mapping[str, str],
    caveats: Sequence[str],
) -> str:
    """`scored` holds the sessions in scope, from which the curves are drawn."""
    drawn = [(block, scored[scored["corpus"] == n]) for n, block in metrics["by_corpus"].items()]
    if len(drawn) > 1:
        drawn.append((metrics["overall"], scored))
    plots = [block_plots(sessions, task, block) for block, sessions in drawn]
    sections = [
        {"name": name, "block": block, "plots": plots[index] if index < len(plots) else {}}
        for index, (name, block) in enumerate(named_blocks(metrics))
    ]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"listed": listed, "strongest_first": strongest_first}
    environment.globals |= {
        "METRIC_NAMES": METRIC_NAMES,
        "BASELINE_NAMES": BASELINE_NAMES,
    }
    return environment.get_template("report.html").render(
        metrics=metrics,
        title=title,
        facts=facts,
        caveats=caveats,
        sections=sections,
        detection=task.positive is not None,
        method={
            "resamples": RESAMPLES,
            "baseline_folds": FOLDS,
            "bins": BINS,
            "age_gap": MAX_AGE_GAP_YEARS,
            "min_speakers": MIN_SPEAKERS,
        },
    )

"""report.html: one file that loads nothing and runs no script."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from voice_disorder.evaluation.metrics.baselines import BASELINE_NAMES, FOLDS
from voice_disorder.evaluation.metrics.bootstrap import RESAMPLES
from voice_disorder.evaluation.metrics.classes import BINS, MAX_AGE_GAP_YEARS
from voice_disorder.evaluation.metrics.scope import MIN_SPEAKERS, column
from voice_disorder.evaluation.report import summary
from voice_disorder.evaluation.report.plots import block_plots, loss_plots
from voice_disorder.evaluation.report.verdicts import (
    joined,
    pooled_block,
    strongest_first,
    yardstick,
)
from voice_disorder.model.task import PATHOLOGICAL, STATUS
from voice_disorder.templating import templates


def evaluation_page(
    metrics: dict[str, Any],
    scored: pd.DataFrame,
    title: str,
    facts: Mapping[str, str],
    caveats: Sequence[str],
    losses: pd.DataFrame | None = None,
) -> str:
    """`scored` holds the sessions in scope, from which the curves are drawn."""
    task = summary.task_of(metrics)
    corpora = {name: [name] for name in metrics["by_corpus"]}
    corpora |= {name: block["corpora"] for name, block in pooled_block(metrics).items()}
    sections = [
        {
            "name": name,
            "block": block,
            "plots": block_plots(scored[scored["corpus"].isin(corpora[name])], task, block)
            if name in corpora
            else {},
        }
        for name, block in summary.named_blocks(metrics).items()
    ]
    environment = templates("voice_disorder.evaluation.report")
    environment.filters |= {
        "joined": joined,
        "strongest_first": strongest_first,
        "with_interval": summary.with_interval,
        "label_changes": summary.label_changes,
    }
    environment.globals |= {
        "METRIC_NAMES": summary.METRIC_NAMES,
        "BASELINE_NAMES": BASELINE_NAMES,
        "stick": yardstick(metrics["overall"]["metrics"]),
    }
    return environment.get_template("report.html").render(
        metrics=metrics,
        title=title,
        facts=facts,
        caveats=caveats,
        sections=sections,
        losses={} if losses is None else loss_plots(losses),
        of_patients=column(scored, STATUS).isin([PATHOLOGICAL]).all(),
        task=task,
        detection=task.positive is not None,
        headline=summary.HEADLINE_METRICS[task.name]
        + ["sensitivity", "specificity"] * (task.positive is None and len(task.labels) == 2),
        headline_tables=summary.headline_tables(metrics),
        robustness=summary.robustness_table(metrics),
        method={
            "resamples": RESAMPLES,
            "baseline_folds": FOLDS,
            "bins": BINS,
            "age_gap": MAX_AGE_GAP_YEARS,
            "min_speakers": MIN_SPEAKERS,
        },
    )

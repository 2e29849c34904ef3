"""From a scored table to predictions.csv, metrics.json and report.html."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from voice_disorder.evaluation.blocks import Block, measure, scoped_block
from voice_disorder.evaluation.metrics.baselines import MEASURES
from voice_disorder.evaluation.outcomes import EXPERTS, Task, site_names
from voice_disorder.evaluation.report.html import render_report
from voice_disorder.evaluation.report.verdicts import report_verdicts
from voice_disorder.evaluation.scope import in_scope, paired_corpora, sites_with_several_classes
from voice_disorder.storage import write_table, write_text

OUTPUT_FILES = ("predictions.csv", "metrics.json", "report.html")


def write_evaluation(
    scored: pd.DataFrame,
    output: Path,
    *,
    target: str,
    labels: list[str],
    title: str,
    facts: Mapping[str, str] | None = None,
    notes: Sequence[str] = (),
    left_out_corpora: Mapping[str, pd.DataFrame] | None = None,
    robustness: dict[str, Any] | None = None,
    seed: int = 0,
    caveats: Sequence[str] = (),
) -> dict[str, Any]:
    """Write the three result files for `scored`, a row per session, and return the metrics.

    `caveats` put the whole result in doubt, so they come before every verdict.
    """
    task, output = Task(target, list(labels)), Path(output)
    scored = _checked(scored, task)
    left_out = {name: _checked(table, task) for name, table in (left_out_corpora or {}).items()}
    metrics: dict[str, Any] = {
        "target": target,
        "labels": task.labels,
        "verdicts": [],
        "notes": list(notes),
        **_blocks(scored, task, seed),
        "left_out": {
            name: scoped_block(table, in_scope(table, target), task, seed)
            for name, table in left_out.items()
        },
        "robustness": robustness or {},
    }
    metrics["verdicts"] = [*caveats, *report_verdicts(scored, metrics)]
    as_json = json.dumps(metrics, indent=1, ensure_ascii=False, allow_nan=False)
    counted = scored[in_scope(scored, target)]
    report = render_report(metrics, counted, task, title, facts or {}, caveats)
    write_table(output / "predictions.csv", _predictions(scored, task))
    write_text(output / "report.html", report)
    write_text(output / "metrics.json", as_json + "\n")
    return json.loads(as_json)


def _checked(scored: pd.DataFrame, task: Task) -> pd.DataFrame:
    if scored.empty:
        raise ValueError("There is no scored session to evaluate.")
    if repeated := scored["session"].duplicated().sum():
        raise ValueError(f"{repeated} sessions were scored more than once.")
    for name in ("label", "predicted"):
        if unknown := sorted(map(str, set(scored[name]) - set(task.labels))):
            raise ValueError(f"The column {name!r} holds {unknown}, not one of {task.labels}.")
    scores = scored[[f"score_{label}" for label in task.labels]].to_numpy(float)
    if len(broken := scored["session"][~np.isfinite(scores).all(axis=1)]):
        raise ValueError(
            f"{len(broken)} sessions have a score that is not a finite number, the first being "
            f"{broken.iloc[0]}. The model's weights may have diverged in training."
        )
    return scored.reset_index(drop=True)


def _blocks(scored: pd.DataFrame, task: Task, seed: int) -> dict[str, Any]:
    counted, sites = in_scope(scored, task.target), site_names(scored)

    def block_of(rows: pd.Series) -> Block:
        return scoped_block(scored[rows], counted[rows], task, seed)

    by_corpus = {name: block_of(scored["corpus"] == name) for name in scored["corpus"].unique()}
    [first, *others] = by_corpus.values()
    blocks = {
        "overall": scoped_block(scored, counted, task, seed) if others else first,
        "by_corpus": by_corpus,
        "by_site": {
            name: block_of(sites == name)
            for name in sites_with_several_classes(scored[counted], sites[counted])
        },
        "paired_corpora": None,
    }
    if task.positive is not None and (names := paired_corpora(scored)):
        pooled = scored[counted & scored["corpus"].isin(names)]
        block = measure(pooled, task, seed, in_detail=False)
        blocks["paired_corpora"] = block | {"scope": "paired", "corpora": names}
    return blocks


def _predictions(scored: pd.DataFrame, task: Task) -> pd.DataFrame:
    """The user's own columns stay out, since they may name people."""
    scores = [f"score_{label}" for label in task.labels]
    columns = [
        *("session", "speaker", "fold", task.target, *scores),
        *(f"{expert}_{score}" for expert in EXPERTS for score in scores),
        *("predicted", "uncertain", "corpus", "site", "age", "sex", "date"),
        *(f"has_{expert}" for expert in EXPERTS),
        *(f"{expert}_{suffix}" for expert in EXPERTS for suffix in MEASURES.values()),
    ]
    table = scored.assign(**{task.target: scored["label"]})
    return table[[name for name in dict.fromkeys(columns) if name in table]]

"""The results in a few lines, for the terminal."""

from typing import Any

from voice_disorder.corpora.text import counted
from voice_disorder.evaluation.metrics.bootstrap import Estimate
from voice_disorder.evaluation.report.verdicts import ALL_CORPORA, only_paired

METRIC_NAMES = {
    "auc": "AUC",
    "matched_auc": "matched AUC",
    "balanced_accuracy": "balanced accuracy",
    "accuracy": "accuracy",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "macro_f1": "macro F1",
}


def with_interval(estimate: Estimate) -> str:
    return f"{estimate['value']:.3f} ({estimate['low']:.3f}–{estimate['high']:.3f})"


def named_blocks(metrics: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    """Every block of a result, in the order in which it is shown."""
    blocks = list(metrics["by_corpus"].items())
    if len(blocks) > 1:
        blocks.append((ALL_CORPORA, metrics["overall"]))
    blocks += [(f"site {name}", block) for name, block in metrics["by_site"].items()]
    return blocks + [
        (f"{name}, left out of training", b) for name, b in metrics["left_out"].items()
    ]


def summary_lines(metrics: dict[str, Any]) -> list[str]:
    lines = []
    for name, block in named_blocks(metrics):
        values = block["metrics"]
        last = "matched_auc" if metrics["target"] == "status" else "macro_f1"
        shown = ["auc", "balanced_accuracy", last] if values["auc"] else ["accuracy"]
        figures = (f"{METRIC_NAMES[m]} {with_interval(values[m])}" for m in shown if values[m])
        sessions = counted(block["sessions"], "paired session" if only_paired(block) else "session")
        lines.append(f"{name}, {sessions}: {', '.join(figures)}")
    lines += [
        f"{name}: the label changes for {result['label_changes']:.1%} of sessions "
        f"({result['low']:.1%}–{result['high']:.1%})"
        for name, result in metrics["robustness"].items()
    ]
    return [*lines, "", *metrics["verdicts"], *metrics["notes"]]

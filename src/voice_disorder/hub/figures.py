"""The part of a run's metrics that may be published, as table rows and as `model-index`.

A run's notes can name speakers, so they are never read here.
"""

import re
from typing import Any

from voice_disorder.evaluation.metrics.baselines import BASELINE_NAMES
from voice_disorder.evaluation.report.verdicts import ALL_CORPORA, strongest_first
from voice_disorder.evaluation.scope import MIN_SPEAKERS
from voice_disorder.evaluation.summary import METRIC_NAMES, with_interval
from voice_disorder.hub.markdown import one_line

MIN_SUBGROUP = 10
DETECTION_METRICS = ("auc", "matched_auc", "balanced_accuracy", "sensitivity", "specificity")
CLASSIFICATION_METRICS = ("auc", "balanced_accuracy", "accuracy", "macro_f1")

Blocks = dict[str, dict[str, Any]]


class Figures:
    def __init__(self, metrics: dict[str, Any]) -> None:
        self.metrics = metrics
        self.shown = DETECTION_METRICS if metrics["target"] == "status" else CLASSIFICATION_METRICS
        self.header = [_capital(METRIC_NAMES[name]) for name in self.shown]
        self.corpora = _large_enough(metrics["by_corpus"])
        self.withheld = [name for name in metrics["by_corpus"] if name not in self.corpora]
        pooled = {ALL_CORPORA: metrics["overall"]} if len(metrics["by_corpus"]) > 1 else {}
        if 0 < sum(metrics["by_corpus"][name]["speakers"] for name in self.withheld) < MIN_SPEAKERS:
            # The pooled figures less the published ones would be those few speakers' own.
            self.withheld, pooled = [*self.withheld, ALL_CORPORA], {}
        self.cross_validated = bool(metrics["overall"]["folds"])
        sites = {f"site {name}": block for name, block in metrics["by_site"].items()}
        self.seen = self.corpora | _large_enough(pooled | sites)
        self.unseen = _large_enough(metrics["left_out"])
        self.drops_unpaired = any(
            "all_sessions" in block for block in [*self.seen.values(), *self.unseen.values()]
        )

    def results(self, blocks: Blocks) -> list[list[str]]:
        return [
            [name, _sessions(block), *(_cell(block["metrics"][metric]) for metric in self.shown)]
            for name, block in blocks.items()
        ]

    def verdicts(self) -> list[str]:
        ends = (",", " (", " when ")
        about_small = tuple(f"On {name}{end}" for name in self.withheld for end in ends)
        return [text for text in self.metrics["verdicts"] if not text.startswith(about_small)]

    def baselines(self) -> list[list[str]]:
        return [
            [
                name,
                BASELINE_NAMES[cue],
                _cell(block["baselines"][cue]["auc"]),
                _cell(block["baselines"][cue]["model_lead"]),
            ]
            for name, block in self.seen.items()
            for cue, _ in strongest_first(block["baselines"])
        ]

    def experts(self) -> list[list[str]]:
        return [
            [name, kind, _cell(values["auc"]), _cell(values["balanced_accuracy"])]
            for name, block in self.corpora.items()
            for kind, values in block["experts"].items()
            if block["expert_sessions"][kind] >= MIN_SUBGROUP
        ]

    def subgroups(self) -> list[list[str]]:
        return [
            [
                name,
                f"{kind}: {value}",
                f"{group['sessions']:,}",
                _cell(group["auc"]),
                _cell(group.get("balanced_accuracy")),
                # In an age band or a sex, this could describe its only patient.
                _cell(group["sensitivity"] if kind == "diagnosis" else None),
            ]
            for name, block in self.corpora.items()
            for kind, groups in block["subgroups"].items()
            for value, group in groups.items()
            if group["speakers"] >= MIN_SUBGROUP
        ]

    def robustness(self) -> list[list[str]]:
        return [
            [
                condition,
                f"{result['sessions']:,}",
                f"{result['label_changes']:.1%} ({result['low']:.1%}–{result['high']:.1%})",
            ]
            for condition, result in self.metrics["robustness"].items()
            if result["sessions"] >= MIN_SPEAKERS
        ]

    def model_index(self, task_name: str) -> list[dict[str, Any]]:
        seen = "cross-validation" if self.cross_validated else "test"
        splits = {seen: self.corpora, "left-out-of-training": self.unseen}
        return [
            {
                "task": {"type": "audio-classification", "name": task_name},
                "dataset": {"type": _slug(name), "name": one_line(name), "split": split},
                "metrics": [
                    {"type": key, "name": title, "value": round(estimate["value"], 4)}
                    for key, title in METRIC_NAMES.items()
                    if (estimate := block["metrics"].get(key))
                ],
            }
            for split, blocks in splits.items()
            for name, block in blocks.items()
        ]


def _large_enough(blocks: Blocks) -> Blocks:
    return {name: block for name, block in blocks.items() if block["speakers"] >= MIN_SPEAKERS}


def _sessions(block: dict[str, Any]) -> str:
    return f"{block['sessions']:,}{'†' if 'all_sessions' in block else ''}"


def _cell(estimate: Any) -> str:
    return with_interval(estimate) if estimate else "–"


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]


def _slug(name: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", name.lower())) or "corpus"

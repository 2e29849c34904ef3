"""The part of a run's metrics that may be published, as tables and as `EvalResult`s.

Privacy is settled on the figures, before any sentence is made of them. A run's own verdicts and
notes can name folders, sites and speakers, so they are never read here.
"""

import re
from collections.abc import Mapping
from typing import Any

from huggingface_hub import EvalResult

from voice_disorder.evaluation.metrics.baselines import BASELINE_NAMES
from voice_disorder.evaluation.metrics.scope import MIN_SPEAKERS
from voice_disorder.evaluation.metrics.screening import ClinicFigures, ScreeningFigures
from voice_disorder.evaluation.report import summary, verdicts
from voice_disorder.evaluation.report.summary import METRIC_NAMES, Table, with_interval
from voice_disorder.evaluation.report.verdicts import Block

MIN_SUBGROUP = 10
MAX_SUBGROUPS = 5


class Figures:
    """`names` gives each corpus the name under which it is published. `public` keep their own."""

    def __init__(self, metrics: Mapping[str, Any], names: Mapping[str, str], public: set[str]):
        self.task, self.public = summary.task_of(metrics), public
        self.metrics = _publishable(metrics, names, public)
        self.cross_validated = bool(metrics["overall"]["folds"])
        self.blocks = summary.named_blocks(self.metrics)
        self.has_left_out = bool(self.metrics["left_out"])
        self.drops_unpaired = any("all_sessions" in block for block in self.blocks.values())
        self.headline = summary.headline_tables(self.metrics)
        self.robustness = summary.robustness_table(self.metrics)

    def results(self) -> Table:
        shown = summary.HEADLINE_METRICS[self.task.name]
        rows = [
            [name, f"{block['sessions']:,}{'†' * ('all_sessions' in block)}"]
            + [with_interval(block["metrics"][metric]) for metric in shown]
            + [_best_baseline(block)]
            for name, block in self.blocks.items()
        ]
        titles = [METRIC_NAMES[name][0].upper() + METRIC_NAMES[name][1:] for name in shown]
        return Table(
            self.task.name.capitalize(),
            ["Corpus", "Sessions", *titles, "Best metadata baseline"],
            rows,
        )

    def verdicts(self) -> list[str]:
        return verdicts.block_verdicts(self.metrics)

    def subgroups(self) -> Table:
        """Age bands and sexes over the pooled corpora, and public ones' commonest diagnoses."""
        pooled = verdicts.pooled_block(self.metrics) or verdicts.worth_ranking(
            self.metrics["by_corpus"], self.metrics
        )
        groups = [
            (name, kind, block["subgroups"][kind])
            for name, block in pooled.items()
            for kind in ("age", "sex")
        ]
        groups += [
            (name, "diagnosis", block["subgroups"].get("diagnosis", {}))
            for name, block in self.metrics["by_corpus"].items()
            if name in self.public
        ]
        key = verdicts.yardstick(self.metrics["overall"]["metrics"]).key
        rows = [
            [name, f"{kind}: {value}", f"{group['sessions']:,}", with_interval(group[key])]
            for name, kind, members in groups
            for value, group in list(members.items())[:MAX_SUBGROUPS]
            if group["speakers"] >= MIN_SUBGROUP and group[key]
        ]
        return Table("Subgroups", ["Corpus", "Group", "Sessions", METRIC_NAMES[key]], rows)

    def eval_results(self) -> list[EvalResult]:
        """The main metric alone: each figure takes ten lines of the header."""
        seen = "cross-validation" if self.cross_validated else "test"
        return [
            EvalResult(
                task_type="audio-classification",
                task_name=f"Voice disorder {self.task.name}",
                dataset_type=re.sub(r"[^a-z0-9]+", "-", name.lower()),
                dataset_name=name,
                dataset_split=split,
                metric_type=self.task.main_metric,
                metric_value=round(estimate["value"], 4),
            )
            for split, key in [("left-out-of-training", "left_out"), (seen, "by_corpus")]
            for name, block in self.metrics[key].items()
            if (estimate := block["metrics"][self.task.main_metric])
        ]


def _best_baseline(block: Block) -> str:
    for name, value in verdicts.strongest_first(block["baselines"])[:1]:
        is_chance = value <= verdicts.yardstick(block["metrics"]).chance
        return f"{value:.3f} ({'chance' if is_chance else BASELINE_NAMES[name]})"
    return summary.UNDEFINED


def _publishable(
    metrics: Mapping[str, Any], names: Mapping[str, str], public: set[str]
) -> dict[str, Any]:
    """The metrics without a private name, and without a group so small that it shows a person."""

    def large_enough(blocks: Mapping[str, Block]) -> dict[str, Block]:
        return {
            name: _without_small_groups(block)
            for name, block in blocks.items()
            if block["speakers"] >= MIN_SPEAKERS
        }

    by_corpus, overall = large_enough(metrics["by_corpus"]), metrics["overall"]
    pooled = overall["corpora"]
    withheld = sum(metrics["by_corpus"][n]["speakers"] for n in pooled if n not in by_corpus)
    # The pooled figures less the published ones would be those few speakers' own.
    hides_pooled = 0 < withheld < MIN_SPEAKERS
    hides_strangers = any(
        0 < group["speakers"] < MIN_SPEAKERS
        for block in metrics["left_out"].values()
        for group in block.get("false_alarms", {}).values()
    )
    sites = {
        site if corpus in public else f"{number} of {names[corpus]}": block
        for corpus in by_corpus
        for number, (site, block) in enumerate(
            [(s, b) for s, b in large_enough(metrics["by_site"]).items() if b["corpus"] == corpus],
            1,
        )
    }
    return {
        "target": metrics["target"],
        "labels": metrics["labels"],
        "overall": overall | {"corpora": [] if hides_pooled else [names[n] for n in pooled]},
        "by_corpus": {names[name]: block for name, block in by_corpus.items()},
        "by_site": sites,
        "left_out": {names[name]: b for name, b in large_enough(metrics["left_out"]).items()},
        "robustness": {
            condition: result
            for condition, result in metrics["robustness"].items()
            if result["speakers"] >= MIN_SPEAKERS
        },
        "screening": _publishable_screening(metrics.get("screening"), names, hides_strangers),
    }


def _publishable_screening(
    figures: ScreeningFigures | None, names: Mapping[str, str], hides_strangers: bool
) -> dict[str, Any] | None:
    def clinics(found: Mapping[str, ClinicFigures]) -> dict[str, Any]:
        shown = {}
        for name, clinic in found.items():
            groups = clinic["caught"], clinic["controls_flagged"], clinic.get("strangers_flagged")
            if all(group["speakers"] >= MIN_SPEAKERS for group in groups if group):
                bands = _large_groups(clinic["caught_by_severity"])
                shown[names[name]] = {**clinic, "caught_by_severity": bands}
        return shown

    if figures is None:
        return None
    strangers = {} if hides_strangers else figures["strangers"]
    return {
        "room": figures["room"],
        "left_out": clinics(figures["left_out"]),
        "known": clinics(figures["known"]),
        "strangers": {ages: _large_groups(each) for ages, each in strangers.items()},
    }


def _large_groups(groups: Mapping[str, Any]) -> dict[str, Any]:
    return {name: group for name, group in groups.items() if group["speakers"] >= MIN_SPEAKERS}


def _without_small_groups(block: Block) -> Block:
    block = block | {
        "severity": {
            name: {"bands": _large_groups(rating.get("bands", {}))}
            for name, rating in block["severity"].items()
        }
    }
    if "false_alarms" in block:
        block["false_alarms"] = _large_groups(block["false_alarms"])
    return block

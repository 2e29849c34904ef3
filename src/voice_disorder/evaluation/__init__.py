"""Metrics, metadata baselines and the report."""

from voice_disorder.evaluation.metrics.bootstrap import Estimate
from voice_disorder.evaluation.metrics.scope import in_scope
from voice_disorder.evaluation.report.summary import summary_lines
from voice_disorder.evaluation.report.verdicts import learnt_nothing
from voice_disorder.evaluation.results import paired_difference, write_evaluation

__all__ = [
    "Estimate",
    "in_scope",
    "learnt_nothing",
    "paired_difference",
    "summary_lines",
    "write_evaluation",
]

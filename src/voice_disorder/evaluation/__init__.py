"""Metrics, the baselines that need no voice, and the report."""

from voice_disorder.evaluation.comparison import paired_difference
from voice_disorder.evaluation.metrics.bootstrap import Estimate
from voice_disorder.evaluation.results import write_evaluation
from voice_disorder.evaluation.scope import in_scope
from voice_disorder.evaluation.summary import summary_lines

__all__ = ["Estimate", "in_scope", "paired_difference", "summary_lines", "write_evaluation"]

"""What a model predicts: whether there is a disorder, one of several classes, or a number."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

STATUS = "status"
HEALTHY, PATHOLOGICAL = "healthy", "pathological"


@dataclass(frozen=True)
class Task:
    """A target column and its labels. `Task.of` gives the kind that they imply."""

    target: str
    labels: tuple[str, ...]

    name: ClassVar[str]
    # The index of the label that stands for a voice disorder.
    positive: ClassVar[int | None] = None
    # The figure by which two runs are compared.
    main_metric: ClassVar[str]

    @property
    def has_threshold(self) -> bool:
        """Of two labels, the second is given from a score that can be set."""
        return len(self.labels) == 2

    @property
    def number(self) -> str | None:
        """The rating that is the target. A target of classes may only share a rating's name."""
        return None if self.labels else self.target

    @staticmethod
    def of(target: str, labels: Sequence[str] = ()) -> "Task":
        """Detection for `status`; otherwise classes, or a number where there are no labels."""
        if target == STATUS and len(labels) in (0, 2):
            return Detection(target, tuple(labels) or (HEALTHY, PATHOLOGICAL))
        return Classification(target, tuple(labels)) if labels else Regression(target, ())


class Detection(Task):
    name, main_metric, positive = "detection", "auc", 1


class Classification(Task):
    name, main_metric = "classification", "macro_f1"


class Regression(Task):
    name, main_metric = "regression", "pearson"

"""An expert: its summary of a window's hidden states, and the heads that classify and rate it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn
from transformers import initialization

from .answer import CONDITIONS, SPOILT
from .backbones import Backbone
from .periodicity import Periodicity

PERIODICITY = "periodicity"


def _mean(states: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    return (states * mask).sum(dim=1) / mask.sum(dim=1)


def _std(states: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    return (_mean((states - _mean(states, mask)[:, None]).square(), mask) + 1e-8).sqrt()


POOLINGS: dict[str, Callable[[torch.Tensor, torch.Tensor], torch.Tensor]] = {
    "mean": _mean,
    "std": _std,
}


@dataclass(frozen=True)
class Summary:
    """Which hidden states are pooled over time and how, and whether periodicity is added."""

    layers: Sequence[int]
    pooling: Sequence[str]
    periodicity: Periodicity | None = None

    def part_sizes(self, backbone_width: int) -> dict[str, int]:
        names = [f"{layer}.{pooling}" for layer in self.layers for pooling in self.pooling]
        sizes = dict.fromkeys(names, backbone_width)
        return sizes | ({PERIODICITY: self.periodicity.size} if self.periodicity else {})

    def __call__(self, backbone: Backbone, windows: Sequence[torch.Tensor]) -> torch.Tensor:
        states, mask = backbone(windows, max(self.layers))
        parts = [
            POOLINGS[pooling](states[layer].float(), mask[..., None])
            for layer in self.layers
            for pooling in self.pooling
        ]
        if self.periodicity:
            measures = [self.periodicity(each.detach().float().cpu().numpy()) for each in windows]
            parts.append(torch.from_numpy(np.stack(measures)).to(mask.device))
        return torch.cat(parts, dim=1)


class Expert(nn.Module):
    """The weights that are one expert's own: its heads and its calibration.

    Both heads read the same standardised features. `rater` is linear, and gives each rating as a
    share of its scale, so that one learning rate suits all heads. A head without outputs is None.
    """

    def __init__(
        self, settings: dict[str, Any], backbone_width: int, num_labels: int, num_ratings: int = 0
    ) -> None:
        super().__init__()
        periodicity = settings.get(PERIODICITY)
        self.summary = Summary(
            settings["layers"], settings["pooling"], periodicity and Periodicity(**periodicity)
        )
        size = sum(self.summary.part_sizes(backbone_width).values())
        self.feature_mean = nn.Buffer(torch.zeros(size))
        self.feature_scale = nn.Buffer(torch.ones(size))
        hidden_size = settings["hidden_size"] if num_labels else 0
        self.hidden = nn.Sequential()
        if hidden_size:
            self.hidden.extend([nn.Linear(size, hidden_size), nn.GELU()])
        self.classifier: Any = nn.Linear(hidden_size or size, num_labels) if num_labels else None
        self.rater: Any = nn.Linear(size, num_ratings) if num_ratings else None
        self.calibration_scale = nn.Buffer(torch.ones(()))
        self.calibration_bias = nn.Buffer(torch.zeros(num_labels))
        self.settings = settings
        self.conditions: Any = (
            nn.Linear(size, len(SPOILT)) if settings.get("checks_conditions") else None
        )

    def reset_parameters(self) -> None:
        """Fill the buffers that a checkpoint did not."""
        for buffer in (self.feature_mean, self.calibration_bias):
            initialization.zeros_(buffer)
        for buffer in (self.feature_scale, self.calibration_scale):
            initialization.ones_(buffer)

    def new_classifier(self, num_labels: int) -> None:
        """Start again from no opinion, for as many labels."""
        device = self.feature_mean.device
        size: Any = self.hidden[0].out_features if self.hidden else len(self.feature_mean)
        self.classifier = nn.Linear(size, num_labels, device=device) if num_labels else None
        for weight in self.classifier.parameters() if num_labels else ():
            nn.init.zeros_(weight)
        self.calibration_bias = nn.Buffer(torch.zeros(num_labels, device=device))

    @torch.no_grad()
    def forget_conditions(self) -> None:
        """They were fitted on features that training is about to move."""
        if self.settings.pop("max_distance", None) is not None and self.conditions is not None:
            self.conditions.weight.zero_()
            self.conditions.bias.fill_(-1)

    def standardise(self, features: torch.Tensor) -> torch.Tensor:
        return (features - self.feature_mean) / self.feature_scale

    def head(self, standard: torch.Tensor) -> torch.Tensor:
        if self.classifier is None:
            return standard[..., :0]
        return self.classifier(self.hidden(standard.to(self.classifier.weight.dtype))).float()

    def rate(self, standard: torch.Tensor) -> torch.Tensor:
        """Each rating, from 0 at its scale's minimum to 1 at its maximum."""
        if self.rater is None:
            return standard[..., :0]
        return self.rater(standard.to(self.rater.weight.dtype)).float()

    def calibrate(self, logits: torch.Tensor) -> torch.Tensor:
        return calibrated(
            logits, self.calibration_scale, self.calibration_bias, self.settings.get("max_log_odds")
        )

    def doubts(self, standard: torch.Tensor) -> torch.Tensor:
        """For each of `CONDITIONS`, a number that is positive where it holds."""
        if self.conditions is None:
            return standard.new_full((len(standard), len(CONDITIONS)), -1.0)
        spoilt = self.conditions(standard.to(self.conditions.weight.dtype)).float()
        distance = standard.square().sum(dim=1, keepdim=True)
        return torch.cat([spoilt, distance - self.settings.get("max_distance", torch.inf)], dim=1)


def calibrated(
    logits: torch.Tensor, scale: torch.Tensor, bias: torch.Tensor, max_log_odds: float | None
) -> torch.Tensor:
    """Scaled and shifted logits, bent so that no odds exceed what the held-out speakers showed."""
    logits = logits * scale + bias
    if max_log_odds is None:
        return logits
    centred, limit = logits - logits.mean(dim=-1, keepdim=True), max_log_odds / 2
    return limit * (centred / limit).tanh()

"""The paper's baselines: small convolutional networks that are trained from scratch."""

from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from .backbones import Backbone, LogMel, Mask


class ConvolutionalBackbone(Backbone):
    """One of the paper's baselines, trained from scratch. Its only hidden state is 0."""

    settings: ClassVar[dict[str, Any]]  # the `config` of a new one

    def run_layers(self, frames: torch.Tensor, mask: Mask, depth: int) -> list[torch.Tensor]:
        return [frames]


class LogEnergy(nn.Module):
    """Of each channel, every 10 ms. Without the log, breath noise is lost beside the harmonics."""

    def forward(self, bands: torch.Tensor) -> torch.Tensor:
        return (functional.avg_pool1d(bands.float().square(), 10) + 1e-5).log()


class Cnn1d(ConvolutionalBackbone):
    """Convolutions over the raw signal. With `filters`, the first is a learnt filter bank."""

    width = 64
    settings: ClassVar = {"filters": 32}

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        self.network, self.filters = nn.Sequential(), config.get("filters")
        shapes = [(1, 16, 64, 16, 0), (16, 32, 8, 4, 0), (32, self.width, 8, 4, 0)]
        if self.filters:
            bank = nn.Conv1d(1, self.filters, 128, 16, bias=False)
            self.network.extend([bank, LogEnergy(), nn.GroupNorm(1, self.filters)])
            shapes = [(self.filters, self.width, 5, 1, 2), (self.width, self.width, 5, 2, 2)]
        for inputs, outputs, kernel, stride, padding in shapes:
            convolution = nn.Conv1d(inputs, outputs, kernel, stride, padding)
            self.network.extend([convolution, nn.GroupNorm(1, outputs), nn.ReLU()])

    def front_end(self, windows: torch.Tensor) -> torch.Tensor:
        if self.filters:  # pre-emphasis, to a level near 1
            windows = 20 * (windows[:, 1:] - windows[:, :-1])
        return self.network(windows[:, None]).mT


class Cnn2d(ConvolutionalBackbone):
    """Three convolutional blocks over 40 MFCCs."""

    coefficients = 40
    channels = (1, 16, 32, 32)
    width = channels[-1] * coefficients // 8
    settings: ClassVar = {"lifter": 0.5}

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        self.log_mel = LogMel(64)
        # The orthonormal DCT-II.
        cosines = np.cos(np.pi / 64 * np.outer(np.arange(64) + 0.5, np.arange(self.coefficients)))
        # Higher coefficients are smaller, and one kernel must suit them all.
        lifter = np.arange(1, self.coefficients + 1) ** config.get("lifter", 0)
        self.cosines = (cosines / np.linalg.norm(cosines, axis=0) * lifter).astype("float32")
        self.network = nn.Sequential()
        for inputs, outputs in pairwise(self.channels):
            convolution = nn.Conv2d(inputs, outputs, 3, padding=1)
            self.network.extend([convolution, nn.MaxPool2d(2), nn.GroupNorm(1, outputs), nn.ReLU()])

    def front_end(self, windows: torch.Tensor) -> torch.Tensor:
        mfccs = self.log_mel(windows) @ torch.from_numpy(self.cosines).to(windows.device)
        return self.network(mfccs[:, None]).transpose(1, 2).flatten(2)

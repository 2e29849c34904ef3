"""The paper's baselines: small convolutional networks that are trained from scratch."""

from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import nn

from .backbones import Backbone, LogMel, Mask


class ConvolutionalBackbone(Backbone):
    """One of the paper's baselines, trained from scratch. Its only hidden state is 0."""

    def run_layers(self, frames: torch.Tensor, mask: Mask, depth: int) -> list[torch.Tensor]:
        return [frames]


class Cnn1d(ConvolutionalBackbone):
    """Strided convolutions over the raw signal."""

    width = 64

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        shapes = [(1, 16, 64, 16), (16, 32, 8, 4), (32, self.width, 8, 4)]
        self.network = nn.Sequential()
        for inputs, outputs, kernel, stride in shapes:
            convolution = nn.Conv1d(inputs, outputs, kernel, stride)
            self.network.extend([convolution, nn.GroupNorm(1, outputs), nn.ReLU()])

    def front_end(self, windows: torch.Tensor) -> torch.Tensor:
        return self.network(windows[:, None]).mT


class Cnn2d(ConvolutionalBackbone):
    """Three convolutional blocks over 40 MFCCs."""

    coefficients = 40
    channels = (1, 16, 32, 32)
    width = channels[-1] * coefficients // 8

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        self.log_mel = LogMel(64)
        # The orthonormal DCT-II.
        cosines = np.cos(np.pi / 64 * np.outer(np.arange(64) + 0.5, np.arange(self.coefficients)))
        self.cosines = (cosines / np.linalg.norm(cosines, axis=0)).astype("float32")
        self.network = nn.Sequential()
        for inputs, outputs in pairwise(self.channels):
            convolution = nn.Conv2d(inputs, outputs, 3, padding=1)
            self.network.extend([convolution, nn.MaxPool2d(2), nn.GroupNorm(1, outputs), nn.ReLU()])

    def front_end(self, windows: torch.Tensor) -> torch.Tensor:
        mfccs = self.log_mel(windows) @ torch.from_numpy(self.cosines).to(windows.device)
        return self.network(mfccs[:, None]).transpose(1, 2).flatten(2)

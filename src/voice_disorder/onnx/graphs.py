"""An expert as two ONNX graphs, traced from the model's own modules."""

import copy
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from onnxscript import optimizer
from torch import nn
from torch.nn import functional

from voice_disorder.audio.loading import SAMPLING_RATE
from voice_disorder.model.backbones import Backbone, LogMel
from voice_disorder.model.experts import Expert, Summary
from voice_disorder.model.gates import RatingScale

OPSET = 20  # the first with GELU


class PooledStates(nn.Module):
    """From one window, [1, sample], to its features but for the periodicity.

    A frame network takes the window's `contours` too, as [1, frame, value].
    """

    def __init__(self, backbone: Backbone, summary: Summary) -> None:
        super().__init__()
        own: Any = copy.copy(backbone)
        if hasattr(own, "log_mel"):
            own.log_mel = LogMelByProduct(own.log_mel.filters.shape[1])
        self.backbone, self.summary = own, summary

    def forward(self, window: torch.Tensor, contours: torch.Tensor | None = None) -> torch.Tensor:
        frames = self.backbone.front_end(window)
        states = self.backbone.run_layers(frames, None, self.summary.depth(self.backbone))
        every = torch.ones_like(frames[..., 0], dtype=torch.bool)
        return self.summary.of_states(self.backbone, states, every, contours)


class LogMelByProduct(LogMel):
    """With the Fourier transform as a matrix product: ONNX Runtime's own is many times slower."""

    def power(self, windows: torch.Tensor) -> torch.Tensor:
        waves = np.fft.rfft(np.diag(np.hanning(self.frame + 1)[:-1]))
        kernels = np.vstack([waves.real.T, waves.imag.T]).astype(np.float32)[:, None]
        padded = functional.pad(windows[:, None], (self.frame // 2,) * 2, mode="reflect")
        parts = functional.conv1d(padded, torch.from_numpy(kernels), stride=self.hop).square()
        return (parts[:, : waves.shape[1]] + parts[:, waves.shape[1] :]).mT


class Heads(nn.Module):
    """From the features and lengths of a session's windows to all that their expert says."""

    outputs = ("logits", "ratings", "doubts", "embedding")

    def __init__(self, expert: Expert, scales: list[RatingScale]) -> None:
        super().__init__()
        self.expert = expert
        self.bottom = nn.Buffer(torch.tensor([float(scale["minimum"]) for scale in scales]))
        self.top = nn.Buffer(torch.tensor([float(scale["maximum"]) for scale in scales]))

    def forward(self, features: torch.Tensor, lengths: torch.Tensor) -> tuple[torch.Tensor, ...]:
        expert, shares = self.expert, (lengths / lengths.sum())[:, None]

        def mean(rows: torch.Tensor) -> torch.Tensor:
            return (rows * shares).sum(dim=0, keepdim=True)

        standard, embedding = expert.standardise(features), mean(features)
        logits = expert.calibrate(mean(expert.head(standard)))
        ratings = self.bottom + mean(expert.rate(standard)) * (self.top - self.bottom)
        return logits, ratings, expert.doubts(expert.standardise(embedding)), embedding


def write_states(backbone: Backbone, summary: Summary, file: Path) -> None:
    window = torch.zeros(1, SAMPLING_RATE)
    inputs = {"window": (window, 1)}
    if summary.periodicity and summary.network_size:
        contours = summary.periodicity.with_contours(window[0].numpy())[1]
        inputs["contours"] = torch.from_numpy(contours)[None], 1
    _write(PooledStates(backbone, summary), inputs, ["states"], file)


def write_heads(expert: Expert, scales: list[RatingScale], file: Path) -> None:
    features, lengths = torch.zeros(2, len(expert.feature_mean)), torch.ones(2)
    inputs = {"features": (features, 0), "lengths": (lengths, 0)}
    _write(Heads(expert, scales), inputs, list(Heads.outputs), file)


def _write(
    module: nn.Module, inputs: dict[str, tuple[torch.Tensor, int]], outputs: list[str], file: Path
) -> None:
    """`inputs` has, by name, an example and the axis whose length varies."""
    with _quiet(), torch.no_grad():
        program: Any = torch.onnx.export(
            module.eval(),
            tuple(example for example, _ in inputs.values()),
            input_names=list(inputs),
            output_names=outputs,
            dynamic_shapes=[{axis: torch.export.Dim.DYNAMIC} for _, axis in inputs.values()],
            opset_version=OPSET,
            optimize=False,  # its rewrites take the 1e-8 under a square root for 0
            verbose=False,
        )
        optimizer.fold_constants(program.model)
        optimizer.remove_unused_nodes(program.model)
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of this computer
    program.save(file)


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter remarks on its own internals, such as that torchvision is absent."""
    disabled = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(disabled)

"""What is set on held-out speakers: calibration, the gate's weights, threshold and abstention."""

from collections.abc import Callable

import numpy as np
import torch
from scipy.stats import beta
from torch.nn import functional

from voice_disorder.audio.sessions import RECORDING_TYPES
from voice_disorder.model.gates import decide
from voice_disorder.model.modeling import VoiceDisorderModel
from voice_disorder.training.recipe import Recipe
from voice_disorder.training.weighting import class_weights

# How sure the held-out sessions must make us that the error rate is met.
ERROR_RATE_CONFIDENCE = 0.8
NEVER_SURE = 1.01


def calibrate(
    model: VoiceDisorderModel, raw_logits: torch.Tensor, labels: np.ndarray, recipe: Recipe
) -> None:
    """`raw_logits` is [session, recording type, label], from models that never saw the speakers."""
    present = ~raw_logits[..., 0].isnan()
    for name, expert in model.experts.items():
        mine = present & torch.tensor([model.config.expert_for(t) == name for t in RECORDING_TYPES])
        scale, bias = _scale_and_bias(raw_logits[mine], labels[mine.nonzero()[:, 0].numpy()])
        expert.calibration_scale.copy_(scale)
        expert.calibration_bias.copy_(bias)
    logits = calibrated(model, raw_logits)
    both = present.all(dim=1)
    if recipe.gate == "sum":
        weights = _gate_weights(logits[both], labels[both.numpy()])
        model.config.gate_weights = dict(zip(RECORDING_TYPES, weights.tolist(), strict=True))
    gated, threshold = model.gate(logits), None
    if recipe.is_detection:
        scores = gated.double().softmax(dim=-1)[:, 1].numpy()
        threshold = model.config.threshold = operating_threshold(scores, labels, recipe)
    predicted, confidence = decide(gated.numpy(), threshold)
    model.config.min_confidence = min_confidence(confidence, predicted != labels, recipe.error_rate)


def calibrated(model: VoiceDisorderModel, raw_logits: torch.Tensor) -> torch.Tensor:
    logits = raw_logits.clone()
    for column, recording_type in enumerate(RECORDING_TYPES):
        if name := model.config.expert_for(recording_type):
            logits[:, column] = model.experts[name].calibrate(logits[:, column].to(model.device))
    return logits


def operating_threshold(scores: np.ndarray, labels: np.ndarray, recipe: Recipe) -> float:
    if recipe.sensitivity:
        return float(np.quantile(scores[labels == 1], 1 - recipe.sensitivity, method="weibull"))
    if recipe.specificity:
        return float(np.quantile(scores[labels == 0], recipe.specificity, method="weibull"))
    return 0.5


def min_confidence(confidence: np.ndarray, wrong: np.ndarray, error_rate: float) -> float:
    """The lowest confidence from which the answers are wrong no more often than `error_rate`."""
    order = np.argsort(-confidence, kind="stable")
    confidence, errors = confidence[order], np.cumsum(wrong[order])
    right = np.arange(1, len(order) + 1) - errors
    meets = beta.ppf(ERROR_RATE_CONFIDENCE, errors + 1, right) <= error_rate
    meets &= np.append(confidence[1:] < confidence[:-1], True)  # ties are answered together
    return float(confidence[meets][-1]) if meets.any() else NEVER_SURE


def _scale_and_bias(logits: torch.Tensor, labels: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
    # A class that never has this recording gets no bias against it.
    seen, indices = np.unique(labels, return_inverse=True)

    def transform(values: torch.Tensor) -> torch.Tensor:
        return (logits * values[0].exp() + values[1:])[:, seen]

    values = _fit(transform, indices, torch.zeros(1 + logits.shape[1]))
    return values[0].exp(), values[1:]


def _gate_weights(logits: torch.Tensor, labels: np.ndarray) -> torch.Tensor:
    def transform(values: torch.Tensor) -> torch.Tensor:
        return (logits * values.exp()[:, None]).sum(dim=1)

    # Halfway between independent evidence (1) and the same evidence twice (0.5).
    return _fit(transform, labels, torch.full((len(RECORDING_TYPES),), 0.75).log()).exp()


def _fit(
    transform: Callable[[torch.Tensor], torch.Tensor], labels: np.ndarray, prior: torch.Tensor
) -> torch.Tensor:
    """The values that best give the labels, classes weighing alike, under a unit normal prior."""
    if len(set(labels)) < 2:
        return prior
    values = prior.double().requires_grad_()
    truth, weights = torch.tensor(labels), torch.tensor(class_weights(labels))
    optimizer = torch.optim.LBFGS([values], max_iter=100, line_search_fn="strong_wolfe")

    def evaluate() -> torch.Tensor:
        optimizer.zero_grad()
        losses = functional.cross_entropy(transform(values).double(), truth, reduction="none")
        loss = ((losses * weights).sum() + (values - prior).square().sum() / 2) / len(truth)
        loss.backward()
        return loss

    with torch.enable_grad():
        optimizer.step(evaluate)
    return values.detach().float()

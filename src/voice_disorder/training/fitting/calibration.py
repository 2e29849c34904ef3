"""What is set on held-out speakers: calibration, the gate, the threshold and abstention.

Expert outputs are [session, recording type, label], NaN where a session lacks a type,
and come from models that never saw the sessions' speakers.
"""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from scipy.special import expit, logit
from scipy.stats import beta
from sklearn.utils.class_weight import compute_sample_weight
from torch.nn import functional

from voice_disorder.model.configuration import VoiceDisorderConfig
from voice_disorder.model.experts import calibrated
from voice_disorder.model.gates import VOWEL_SHIFT, decide
from voice_disorder.model.modeling import VoiceDisorderModel
from voice_disorder.training.fitting.heads import minimise
from voice_disorder.training.recipe import Recipe

# How sure the held-out sessions must make us that the error rate is met.
ERROR_RATE_CONFIDENCE = 0.8
# A sure answer's score may stand for at most this many times the error rate.
MAX_SINGLE_ERROR = 3
# Times the false-alarm rate: the healthy strangers who are not surely healthy, who are surely
# flagged, and who are flagged on a vowel alone.
DOUBTED_FACTOR, SURELY_FLAGGED_FACTOR, VOWEL_FACTOR = 2, 1 / 3, 1.5
# The speakers of each class that a site needs to refit an expert's calibration.
MIN_SITE_SPEAKERS = 10
# A model keeps so many quantiles of its held-out patients' scores, if it has twice as many.
PATIENT_QUANTILES = 20
MIN_PATIENTS_FOR_A_LIMIT = 20


def calibrate_scores(
    model: VoiceDisorderModel,
    raw_logits: torch.Tensor,
    labels: np.ndarray,
    recipe: Recipe,
    shares: Mapping[str, float] | None = None,
) -> None:
    """Make the scores chances at equal prevalence, and set the threshold and what is uncertain.

    With `shares` by recording type, the experts' logits are on one scale already. They then get
    one calibration, and those shares as the gate's weights.
    """
    config, present = model.config, ~raw_logits[..., 0].isnan()
    types = config.recording_types
    if shares:
        _calibrate_alike(model, raw_logits, labels, shares)
    else:
        _calibrate_each(model, raw_logits, labels)
    logits, several = model.calibrate(raw_logits), present.sum(dim=1) > 1
    if recipe.gate == "sum" and not shares:
        weights = _gate_weights(logits[several].nan_to_num(), labels[several.numpy()])
        config.gate_weights = dict(zip(types, weights.tolist(), strict=True))
    threshold = None
    if config.task.has_threshold:
        threshold = config.threshold = _operating_threshold(
            _scores(model, raw_logits), labels, recipe
        )
    predicted, confidence = decide(model.gate(logits).numpy(), threshold)
    config.min_confidence = min_confidence(confidence, predicted != labels, recipe.error_rate)
    if config.task.positive is not None:
        config.sure_below, config.sure_above = config.rules.uncertain_band
        _record_patients(model, raw_logits[labels == 1])


def _calibrate_each(
    model: VoiceDisorderModel, raw_logits: torch.Tensor, labels: np.ndarray
) -> None:
    for name, expert in model.experts.items():
        mine = ~raw_logits[..., 0].isnan() & _heard_by(model.config, name)
        # n sessions without an error cannot show odds beyond n + 1 to 1.
        limit = expert.settings["max_log_odds"] = math.log(int(mine.sum()) + 2)
        scale, bias = _scale_and_bias(raw_logits[mine], labels[mine.nonzero()[:, 0].numpy()], limit)
        expert.calibration_scale.copy_(scale)
        expert.calibration_bias.copy_(bias)


def _calibrate_alike(
    model: VoiceDisorderModel,
    raw_logits: torch.Tensor,
    labels: np.ndarray,
    shares: Mapping[str, float],
) -> None:
    model.config.gate_weights = dict(shares)
    limit = math.log(len(labels) + 2)
    scale, bias = _scale_and_bias(model.gate(raw_logits), labels, limit)
    for expert in model.experts.values():
        expert.settings["max_log_odds"] = limit
        expert.calibration_scale.copy_(scale)
        expert.calibration_bias.copy_(bias)


def refit_scores(model: VoiceDisorderModel, raw_logits: torch.Tensor, labels: np.ndarray) -> bool:
    """Move a detector's calibration from where it is towards a site's few speakers, a row each.

    An expert that too few of them were heard by stays as it is. Returns whether any moved.
    """
    config, present, moved = model.config, ~raw_logits[..., 0].isnan(), False

    def are_enough(rows: torch.Tensor) -> bool:
        return np.bincount(labels[rows.numpy()], minlength=2).min() >= MIN_SITE_SPEAKERS

    for name, expert in model.experts.items():
        mine = present & _heard_by(config, name)
        if not are_enough(mine.any(dim=1)):
            continue
        limit = expert.settings.setdefault("max_log_odds", math.log(int(mine.sum()) + 2))
        prior = torch.cat([expert.calibration_scale.log()[None], expert.calibration_bias]).cpu()
        truth = labels[mine.nonzero()[:, 0].numpy()]
        scale, bias = _scale_and_bias(raw_logits[mine], truth, limit, prior)
        expert.calibration_scale.copy_(scale)
        expert.calibration_bias.copy_(bias)
        for kind in config.recording_types:
            if config.expert_for(kind) == name:
                config.gate_weights.pop(f"{kind}_alone", None)
        if config.expert_for("vowel") == name:
            # These were set for the scores that are replaced here.
            config.gate_weights.pop(VOWEL_SHIFT, None)
            config.vowel_sure_below = None
        moved = True
    several = present.sum(dim=1) > 1
    if config.gate == "sum" and are_enough(several):
        logits = model.calibrate(raw_logits[several]).nan_to_num()
        weights = _gate_weights(logits, labels[several.numpy()]).tolist()
        config.gate_weights |= dict(zip(config.recording_types, weights, strict=True))
    if moved:
        config.training["prevalence"] = 0.5
        _record_patients(model, raw_logits[labels == 1])
    return moved


def _heard_by(config: VoiceDisorderConfig, expert: str) -> torch.Tensor:
    return torch.tensor([config.expert_for(kind) == expert for kind in config.recording_types])


def _record_patients(model: VoiceDisorderModel, raw_logits: torch.Tensor) -> None:
    """Keep how held-out patients score, on each recording type alone and on all together."""
    config, present = model.config, ~raw_logits[..., 0].isnan()
    has_all = present.sum(dim=1) == len(config.scored_types)
    odds = {"+".join(config.scored_types): log_odds(model, raw_logits[has_all])}
    by_expert = model.calibrate(raw_logits).diff(dim=-1)[..., 0]
    for column, kind in enumerate(config.recording_types):
        odds[kind] = by_expert[present[:, column], column].numpy()
    middles = (np.arange(PATIENT_QUANTILES) + 0.5) / PATIENT_QUANTILES
    config.training["patient_log_odds"] = {
        types: np.quantile(values.astype(float), middles).round(2).tolist()
        for types, values in odds.items()
        if len(values) >= 2 * PATIENT_QUANTILES
    }


def tested_sensitivity(
    config: VoiceDisorderConfig, recording_types: Sequence[str], threshold: float
) -> float | None:
    """The share of the model's held-out patients who reach `threshold` with these recordings."""
    types = "+".join(recording_types)
    quantiles = config.training.get("patient_log_odds", {}).get(types)
    if quantiles is None:
        return None
    weight = config.gate_weights.get(f"{types}_alone", 1)
    shift = config.gate_weights.get(VOWEL_SHIFT, 0) if types == "vowel" else 0
    return float(np.mean(weight * np.array(quantiles) + shift >= logit(threshold)))


def flagged_shares(rate: float) -> tuple[float, float, float]:
    """The shares of healthy speakers who reach `sure_below`, the threshold and `sure_above`."""
    return min(rate * DOUBTED_FACTOR, (1 + rate) / 2), rate, rate * SURELY_FLAGGED_FACTOR


def set_false_alarm_rate(model: VoiceDisorderModel, healthy: torch.Tensor, rate: float) -> None:
    """Place the threshold and the uncertain band among healthy sessions of left-out sources.

    Sessions with speech decide where there are any. A stranger's vowel alone says less, so its
    log odds are lowered until it raises no more than `VOWEL_FACTOR` times the false alarms.
    """
    config, (spoken, vowels) = model.config, _spoken_and_vowels(model.config, healthy)

    def exceeded_by(share: float, logits: torch.Tensor) -> float:
        return float(np.quantile(_scores(model, logits), 1 - share, method="weibull"))

    points = [
        exceeded_by(share, spoken if len(spoken) else vowels) for share in flagged_shares(rate)
    ]
    config.training["false_alarm_rate"] = rate
    if points[1] > config.threshold:  # the rate is a ceiling, not a quota to fill
        config.sure_below, config.threshold, config.sure_above = points
    if len(spoken) and len(vowels):
        lower_lone_vowels(config, exceeded_by(min(VOWEL_FACTOR * rate, 0.5), vowels))


def lower_lone_vowels(config: VoiceDisorderConfig, score: float) -> None:
    """Make a vowel alone need at least what gives it this score now, to reach the threshold."""
    if score > config.threshold:
        shift = float(logit(config.threshold) - logit(score))
        config.gate_weights[VOWEL_SHIFT] = config.gate_weights.get(VOWEL_SHIFT, 0.0) + shift


def limit_sure_healthy(
    model: VoiceDisorderModel, patients_by_corpus: Sequence[torch.Tensor], rate: float
) -> None:
    """Let `healthy` be sure only under the scores that all but `rate` of the patients reach.

    A vowel alone shows a disorder in some clinics and hardly at all in others, so its limit must
    hold in each.
    """
    config = model.config

    def limit(logits: torch.Tensor) -> float:
        if len(logits) < MIN_PATIENTS_FOR_A_LIMIT:
            return 1.0
        return float(np.quantile(_scores(model, logits), rate, method="weibull"))

    spoken, vowels = zip(*(_spoken_and_vowels(config, x) for x in patients_by_corpus), strict=True)
    for_vowels = min(map(limit, [*vowels, torch.cat(vowels)]))
    config.sure_below = min(config.rules.uncertain_band[0], limit(torch.cat(spoken)))
    config.vowel_sure_below = for_vowels if for_vowels < config.sure_below else None


def _spoken_and_vowels(
    config: VoiceDisorderConfig, logits: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """The sessions with more than a vowel, and each session's vowel as if it were alone."""
    is_vowel = torch.tensor([kind == "vowel" for kind in config.recording_types])
    present = ~logits[..., 0].isnan()
    vowels = logits[present[:, is_vowel].any(dim=1)].masked_fill(~is_vowel[:, None], torch.nan)
    return logits[present[:, ~is_vowel].any(dim=1)], vowels


def min_confidence(confidence: np.ndarray, wrong: np.ndarray, error_rate: float) -> float:
    """The lowest confidence from which the answers are wrong no more often than `error_rate`.

    Few sessions show that for all answers or for none. The calibrated scores bound it either way.
    """
    order = np.argsort(-confidence, kind="stable")
    confidence, errors = confidence[order], np.cumsum(wrong[order])
    right = np.arange(1, len(order) + 1) - errors
    meets = beta.ppf(ERROR_RATE_CONFIDENCE, errors + 1, right) <= error_rate
    meets &= np.append(confidence[1:] < confidence[:-1], True)  # ties are answered together
    shown = float(confidence[meets][-1]) if meets.any() else 1.0
    return float(np.clip(shown, 1 - MAX_SINGLE_ERROR * error_rate, 1 - error_rate))


def log_odds(model: VoiceDisorderModel, raw_logits: torch.Tensor) -> np.ndarray:
    """Of a disorder, for each session."""
    return model.gate(model.calibrate(raw_logits)).double().diff(dim=-1)[:, 0].numpy()


def _scores(model: VoiceDisorderModel, raw_logits: torch.Tensor) -> np.ndarray:
    return expit(log_odds(model, raw_logits))


def _operating_threshold(scores: np.ndarray, labels: np.ndarray, recipe: Recipe) -> float:
    if recipe.sensitivity:
        return float(np.quantile(scores[labels == 1], 1 - recipe.sensitivity, method="weibull"))
    if recipe.specificity:
        return float(np.quantile(scores[labels == 0], recipe.specificity, method="weibull"))
    return 0.5


def _scale_and_bias(
    logits: torch.Tensor, labels: np.ndarray, max_log_odds: float, prior: torch.Tensor | None = None
) -> tuple[torch.Tensor, torch.Tensor]:
    """`prior` is the scale's logarithm and the biases. By default they change nothing."""
    # A class that never has this recording gets no bias against it.
    seen, indices = np.unique(labels, return_inverse=True)

    def transform(values: torch.Tensor) -> torch.Tensor:
        return calibrated(logits, values[0].exp(), values[1:], max_log_odds)[:, seen]

    values = _fit(transform, indices, torch.zeros(1 + logits.shape[1]) if prior is None else prior)
    return values[0].exp(), values[1:]


def _gate_weights(logits: torch.Tensor, labels: np.ndarray) -> torch.Tensor:
    def transform(values: torch.Tensor) -> torch.Tensor:
        return (logits * values.exp()[:, None]).sum(dim=1)

    # Halfway between independent evidence (1) and the same evidence from each of n experts (1 / n).
    experts = max(int(logits.any(dim=2).any(dim=0).sum()), 2)
    return _fit(
        transform, labels, torch.full((logits.shape[1],), (1 + 1 / experts) / 2).log()
    ).exp()


def _fit(
    transform: Callable[[torch.Tensor], torch.Tensor], labels: np.ndarray, prior: torch.Tensor
) -> torch.Tensor:
    """The values that best give the labels, classes weighing alike, under a unit normal prior."""
    if len(set(labels)) < 2:
        return prior
    values = prior.double().requires_grad_()
    truth, weights = torch.tensor(labels), torch.tensor(compute_sample_weight("balanced", labels))
    # As Platt did: labels that are not quite certain keep a few sessions from proving too much.
    doubt = 2 / (np.unique(labels, return_counts=True)[1].min() + 2)

    def objective() -> torch.Tensor:
        logits = transform(values).double()
        losses = functional.cross_entropy(logits, truth, reduction="none", label_smoothing=doubt)
        return ((losses * weights).sum() + (values - prior).square().sum() / 2) / len(truth)

    minimise(objective, [values], 100)
    return values.detach().float()

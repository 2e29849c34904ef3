"""`calibrate`: a model's threshold, uncertain band and scores, set to one site's own voices."""

import logging
import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from datasets import Dataset
from scipy.special import expit, logit
from scipy.stats import beta

from voice_disorder.audio.errors import RecordingError
from voice_disorder.audio.sessions import Session
from voice_disorder.corpora import (
    TableOptions,
    checked_corpus,
    load_corpus,
    read_for_scoring,
    session_table,
    speaker_groups,
    with_target,
)
from voice_disorder.corpora.text import counted, listed
from voice_disorder.evaluation.held_out import (
    corpora_trained_on,
    sample_signatures,
    shares_speakers,
)
from voice_disorder.evaluation.metrics.scope import MIN_SPEAKERS
from voice_disorder.evaluation.recordings import RealRows, Survey
from voice_disorder.hub.cards import as_text, model_card
from voice_disorder.model.layout import CARD, CONFIG
from voice_disorder.model.modeling import VoiceDisorderModel
from voice_disorder.model.task import HEALTHY, PATHOLOGICAL, STATUS, Detection
from voice_disorder.screening.loading import load_pipeline, model_source
from voice_disorder.storage import check_output
from voice_disorder.training.fitting.calibration import (
    MAX_SINGLE_ERROR,
    MIN_SITE_SPEAKERS,
    flagged_shares,
    log_odds,
    refit_scores,
    tested_sensitivity,
)

logger = logging.getLogger(__name__)

DEFAULT_SPECIFICITY = 0.9
# In log-odds. A healthy voice that sets the threshold stays under it in any batch or runtime.
MARGIN = 1e-3
# What `evaluate` calls these voices if it meets them again. A corpus's own name may be a clinic's.
SITE_VOICES = "its calibration voices"
NEEDS_NO_LABELS = "If every speaker is healthy, --all-healthy (all_healthy=True) needs no labels."
CARD_HEADING = "## Calibrated for one site"
OUTDATED_IN_CARD = re.compile(
    rf"^{CARD_HEADING}\n.*?(?=^## |\Z)|^The threshold was set so that [^\n]*\n", re.M | re.S
)

Record = dict[str, Any]


def calibrate(
    corpus: Dataset | str | Path,
    model: str | Path | None = None,
    *,
    output: str | Path,
    specificity: float = DEFAULT_SPECIFICITY,
    all_healthy: bool = False,
    options: TableOptions | None = None,
    overwrite: bool = False,
    device: str | None = None,
) -> Record:
    """Save a model that is set to a site's own voices, and return what is known of its rates.

    Healthy speakers set the threshold and the uncertain band. Ten patients or more also fit the
    scores. The result is kept in the model as `config.training["site_calibration"]`.

    Args:
        corpus: What `load_corpus` returns or takes. The model must not have been trained on it.
        model: A run's or a model's folder, a Hub name, or None for the default model.
        output: The new model's folder.
        specificity: The share of the site's healthy speakers who are to be called healthy.
        all_healthy: Whether every speaker is healthy. A folder then needs no table.
        options: How a corpus's table is read.
        overwrite: Whether a model in `output` may be replaced.
        device: Such as `cpu` or `cuda:0`.

    Example:
        >>> record = calibrate("volunteers", output="our-model", all_healthy=True)
        >>> record["threshold"], record["specificity"]["low"]
    """
    if not 0.5 <= specificity < 1:
        raise ValueError(f"The specificity is a share from 0.5 to under 1, not {specificity}.")
    output, source = Path(output).expanduser(), model_source(model)
    check_output(output / CONFIG, output / CARD, overwrite=overwrite, inputs=[Path(source, CONFIG)])
    if not isinstance(corpus, Dataset):
        corpus = _read(corpus, options or TableOptions(), all_healthy)
    survey = Survey(RealRows(corpus := checked_corpus(corpus)))
    sessions = _labelled(session_table(corpus), all_healthy)
    _check_enough(sessions, specificity)

    loaded: VoiceDisorderModel = load_pipeline(source, device).model
    training = loaded.config.training
    if not isinstance(loaded.config.task, Detection):
        raise ValueError(f"calibrate is for detection, and {model} is for another task.")
    logits = dict(_raw_logits(loaded, survey, sessions))
    for refusal in survey.refusals():
        logger.warning("Left out %s", refusal["message"])
    sessions = survey.added_to(sessions[sessions["session"].isin(logits)])
    _check_enough(sessions, specificity)
    may_be_trained_on = _may_be_trained_on(sessions, source, training)

    raw_logits = torch.stack([logits[name] for name in sessions["session"]])
    record = set_to_site(loaded, raw_logits, sessions, specificity)
    record["may_be_trained_on"] = may_be_trained_on
    training.pop("false_alarm_rate", None)
    training["site_calibration"] = record
    signatures = sample_signatures(sessions.assign(corpus=SITE_VOICES))
    training["signatures"] = training.get("signatures", {}) | signatures
    loaded.card = _with_site_section(loaded.card or model_card(loaded.config), record)
    loaded.save_pretrained(output)
    return record


def set_to_site(
    model: VoiceDisorderModel, raw_logits: torch.Tensor, sessions: pd.DataFrame, specificity: float
) -> Record:
    """Change the model in place. `sessions` has each row's `label` and `speaker_group`."""
    config, speakers = model.config, sessions["speaker_group"].to_numpy()
    is_patient = (sessions["label"] == PATHOLOGICAL).to_numpy()
    earlier_threshold = config.threshold
    flagged_before = log_odds(model, raw_logits) >= logit(earlier_threshold)

    once = np.flatnonzero(~sessions.duplicated(["speaker_group", "label"]))
    is_refitted = refit_scores(model, raw_logits[once], is_patient[once].astype(int))
    odds = log_odds(model, raw_logits)
    config.sure_below, config.threshold, config.sure_above = (
        healthy_limit(odds[~is_patient], speakers[~is_patient], 1 - share)
        for share in flagged_shares(1 - specificity)
    )
    if is_refitted:  # the scores are chances here, so one near a half is never sure
        doubt = MAX_SINGLE_ERROR * (config.training.get("error_rate") or 1 - DEFAULT_SPECIFICITY)
        config.sure_below = min(config.sure_below, doubt)
        config.sure_above = max(config.sure_above, 1 - doubt)
    flagged = odds >= logit(config.threshold)

    healthy, patients = (len(set(speakers[rows])) for rows in (~is_patient, is_patient))
    rank, heard = _rank(healthy, specificity), _usual_types(model, raw_logits)
    low, high = beta.interval(0.95, rank, healthy + 1 - rank)
    record: Record = {
        "healthy_speakers": healthy,
        "patients": patients,
        "recording_types": heard,
        "scores_fitted": is_refitted,
        "threshold": config.threshold,
        "uncertain_band": [config.sure_below, config.sure_above],
        "specificity": {"value": rank / (healthy + 1), "low": float(low), "high": float(high)},
        "sensitivity": None,
        "before": {
            "threshold": earlier_threshold,
            "specificity": _share(~flagged_before[~is_patient], speakers[~is_patient]),
            "sensitivity": None,
        },
    }
    if patients >= MIN_SPEAKERS:
        caught = _share(flagged[is_patient], speakers[is_patient])
        record["sensitivity"] = {"value": caught} | _exact_interval(caught, patients)
        record["before"]["sensitivity"] = _share(flagged_before[is_patient], speakers[is_patient])
    elif (caught_elsewhere := tested_sensitivity(config, heard, config.threshold)) is not None:
        record["sensitivity"] = {"value": caught_elsewhere, "low": None, "high": None}
        record["before"]["sensitivity"] = tested_sensitivity(config, heard, earlier_threshold)
    return record


def healthy_limit(odds: np.ndarray, speakers: np.ndarray, share: float) -> float:
    """The score that `share` of further healthy speakers stay under, however scores are spread.

    A further speaker is as likely to take any of the n + 1 places among n others, so stays under
    the k-th lowest with the chance k / (n + 1). A speaker's sessions share one place. Where the
    speakers are too few for `share`, this is the highest of them.
    """
    order, count = np.argsort(odds), len(set(speakers))
    places = np.cumsum(_speaker_weights(speakers)[order])
    reached = np.searchsorted(places, min(_rank(count, share), count) - 1e-6)
    return float(np.nextafter(expit(odds[order][reached] + MARGIN), 1))


def summary_lines(record: Mapping[str, Any]) -> list[str]:
    """What `calibrate` found, in the words of the command and of the card."""
    before, specificity, sensitivity = (record[k] for k in ("before", "specificity", "sensitivity"))
    speakers = counted(record["healthy_speakers"], "healthy speaker")
    low, high = record["uncertain_band"]
    lines = [
        f"The threshold is {record['threshold']:.3f}, set on {speakers}. It was "
        f"{before['threshold']:.3f}. Scores from {low:.3f} to {high:.3f} are uncertain.",
        f"The scores were fitted to them and {counted(record['patients'], 'patient')}, as chances "
        "where half of the speakers have a disorder."
        if record["scores_fitted"]
        else f"The scores are unchanged: fitting them takes {MIN_SITE_SPEAKERS} patients too.",
        f"Specificity: {specificity['value']:.0%} is expected for the site's other speakers. "
        f"{speakers} pin it down to {specificity['low']:.0%}–{specificity['high']:.0%} (95% "
        f"interval). Before, {before['specificity']:.0%} of them were called healthy.",
        _sensitivity_line(sensitivity, record),
        "This holds for speakers like these, recorded in the same way, with the same recordings: "
        f"{' and '.join(record['recording_types'])}.",
    ]
    if record.get("may_be_trained_on"):
        lines.append(
            "The model may have been trained on some of these speakers. If so, other speakers "
            "will be flagged more often than this says."
        )
    return lines


def _sensitivity_line(sensitivity: Mapping[str, Any] | None, record: Mapping[str, Any]) -> str:
    before, measure = record["before"], f"{MIN_SPEAKERS} patients or more would measure it"
    if sensitivity is None:
        moves = "fall" if record["threshold"] > before["threshold"] else "rise"
        return f"Sensitivity: not known, but it can only {moves}. At this site, {measure}."
    if sensitivity["low"] is None:
        return (
            f"Sensitivity: about {sensitivity['value']:.0%} of the patients that the model was "
            f"tested on elsewhere reach the threshold, against {before['sensitivity']:.0%} before. "
            f"At this site, {measure}."
        )
    return (
        f"Sensitivity: {sensitivity['value']:.0%} of {counted(record['patients'], 'patient')} "
        f"({sensitivity['low']:.0%}–{sensitivity['high']:.0%}), against "
        f"{before['sensitivity']:.0%} before."
    )


def _with_site_section(card: str, record: Record) -> str:
    """The card, which now says so before its first section."""
    points = "".join(f"- {as_text(line)}\n" for line in summary_lines(record))
    section = (
        f"{CARD_HEADING}\n\n`voice-disorder calibrate` set this model to one site's voices. "
        f"**Every other figure in this card was measured before that.**\n\n{points}\n"
    )
    start, heading, rest = OUTDATED_IN_CARD.sub("", card).partition("\n## ")
    return f"{start.rstrip()}\n\n{section}{heading.lstrip()}{rest}"


def _read(source: str | Path, options: TableOptions, all_healthy: bool) -> Dataset:
    if all_healthy:
        return read_for_scoring(source, options)
    try:
        return load_corpus(source, **vars(options))
    except ValueError as error:
        raise ValueError(f"{error} {NEEDS_NO_LABELS}") from error


def _labelled(sessions: pd.DataFrame, all_healthy: bool) -> pd.DataFrame:
    if all_healthy:
        if patients := list(sessions["session"][sessions[STATUS].isin([PATHOLOGICAL])]):
            raise ValueError(f"Not all speakers are healthy: {listed(patients)} have a disorder.")
        sessions[STATUS] = HEALTHY
    if sessions[STATUS].isna().all():
        raise ValueError(f"No session has a status, healthy or pathological. {NEEDS_NO_LABELS}")
    sessions, _, notes = with_target(sessions, STATUS)
    for note in notes:
        logger.warning(note)
    return sessions.assign(speaker_group=speaker_groups(sessions))


def _check_enough(sessions: pd.DataFrame, specificity: float) -> None:
    count = sessions["speaker_group"][sessions["label"] == HEALTHY].nunique()
    needed = max(math.ceil(round(specificity / (1 - specificity), 6)), MIN_SITE_SPEAKERS)
    if count < needed:
        raise ValueError(
            f"A specificity of {100 * specificity:g}% needs {needed} healthy speakers with a "
            f"usable recording, and there are {count}."
        )


def _may_be_trained_on(sessions: pd.DataFrame, source: str, training: Mapping[str, Any]) -> bool:
    """A model is too sure of its training speakers, so they would set the threshold too low."""
    same_corpus = set(corpora_trained_on(sessions, training)) - {SITE_VOICES}
    same_speakers = shares_speakers(sessions, source)
    if same_corpus and same_speakers:
        raise ValueError(
            "The model was trained on some of these speakers, so their scores are too good to set "
            "a threshold by. Give other speakers, or train with specificity=RATE, which sets it "
            "on held-out ones."
        )
    return bool(same_corpus or same_speakers)


def _raw_logits(
    model: VoiceDisorderModel, survey: Survey, sessions: pd.DataFrame
) -> Iterator[tuple[str, torch.Tensor]]:
    """Each session that the model can score, with its uncalibrated [recording type, label]."""
    for name, recordings in survey.read(sessions["session"], model.extractor.settings):
        session = Session([(recording, None) for recording in recordings], name)
        try:
            heard = model.extractor.prepare_session(session, scored_types=model.config.scored_types)
        except RecordingError as error:
            if recordings:  # otherwise the survey has the cause
                logger.warning("Left out %s", error)
            continue
        with torch.no_grad():
            windows = [torch.from_numpy(window) for window in heard.windows]
            features = model.window_features(windows, heard.recording_types)
            logits, _ = model.expert_outputs(features, 1)
        yield name, logits[0].cpu()


def _usual_types(model: VoiceDisorderModel, raw_logits: torch.Tensor) -> list[str]:
    """The recording types that most sessions have."""
    patterns, counts = np.unique(~raw_logits[..., 0].isnan().numpy(), axis=0, return_counts=True)
    return np.array(model.config.recording_types)[patterns[counts.argmax()]].tolist()


def _rank(speakers: int, share: float) -> int:
    return math.ceil(round((speakers + 1) * share, 6))


def _speaker_weights(speakers: np.ndarray) -> np.ndarray:
    _, index, sessions = np.unique(speakers, return_inverse=True, return_counts=True)
    return 1 / sessions[index]


def _share(holds: np.ndarray, speakers: np.ndarray) -> float:
    return float(np.average(holds, weights=_speaker_weights(speakers)))


def _exact_interval(share: float, count: int) -> dict[str, float]:
    """Clopper and Pearson's, at 95%."""
    hits = share * count
    return {
        "low": float(beta.ppf(0.025, hits, count - hits + 1)) if share > 0 else 0.0,
        "high": float(beta.ppf(0.975, hits + 1, count - hits)) if share < 1 else 1.0,
    }

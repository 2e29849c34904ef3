"""`voice-disorder evaluate`: a saved model on a labelled corpus."""

import logging
from pathlib import Path
from typing import Any

import pandas as pd
from datasets import Dataset

from voice_disorder import __version__
from voice_disorder.corpora import session_table, with_target
from voice_disorder.corpora.text import counted
from voice_disorder.evaluation.answers import as_row, stream_answers
from voice_disorder.evaluation.destination import REFUSALS_FILE, check_destination
from voice_disorder.evaluation.held_out import plan_scoring
from voice_disorder.evaluation.recordings import REFUSAL_COLUMNS, real_rows, survey_recordings
from voice_disorder.evaluation.results import write_evaluation
from voice_disorder.evaluation.robustness import measure_robustness
from voice_disorder.evaluation.scope import in_scope
from voice_disorder.evaluation.wording import listed, tally
from voice_disorder.model.configuration import VoiceDisorderConfig
from voice_disorder.model.feature_extraction import VoiceDisorderFeatureExtractor
from voice_disorder.screening.loading import DEFAULT_MODEL, model_source
from voice_disorder.storage import write_table

logger = logging.getLogger(__name__)

MAX_LOGGED_REFUSALS = 20


def evaluate_model(
    corpus: Dataset,
    model: str | Path | None,
    output: Path,
    *,
    robustness: bool = False,
    overwrite: bool = False,
    device: Any = None,
) -> dict[str, Any]:
    """Score the corpus's real, labelled sessions; write the results and return the metrics."""
    output = Path(output).expanduser()
    check_destination(output, overwrite)
    source = model_source(model)
    config = _config(source)
    classes = None if config.is_detection else config.labels
    labelled, _, notes = with_target(session_table(corpus), config.target, classes)

    extractor = VoiceDisorderFeatureExtractor.from_pretrained(source)
    survey = survey_recordings(real_rows(corpus, labelled), extractor)
    sessions = survey.added_to(labelled)
    if sessions.empty:
        raise _nothing_scored(survey.refusals)
    plan = plan_scoring(sessions, source, config)
    for caveat in plan.caveats:
        logger.warning(caveat)
    for note in plan.notes:
        logger.info(note)

    sessions = sessions.assign(model=plan.models, fold=plan.folds)
    # As in the pipeline, one bad recording refuses its whole session.
    sessions = sessions[~sessions["session"].isin(survey.refusals["session"])]
    scored, refusals = _score(corpus, sessions, survey.refusals, device)
    notes = [*plan.notes, *_refusal_notes(labelled, refusals), *notes]
    changes = None
    if robustness:
        changes = measure_robustness(corpus, scored[in_scope(scored, config.target)], device)

    check_destination(output, overwrite)  # scoring can take hours
    metrics = write_evaluation(
        scored,
        output,
        target=config.target,
        labels=config.labels,
        title=f"Evaluation on {listed(scored['corpus'].unique())}",
        facts=_facts(source, config),
        notes=notes,
        robustness=changes,
        caveats=plan.caveats,
    )
    if refusals.empty:
        (output / REFUSALS_FILE).unlink(missing_ok=True)
    else:
        write_table(output / REFUSALS_FILE, refusals)
    return metrics


def _config(source: str) -> VoiceDisorderConfig:
    settings, _ = VoiceDisorderConfig.get_config_dict(source)
    if settings.get("model_type") != VoiceDisorderConfig.model_type:
        raise ValueError(f"{source} is not a voice-disorder model.")
    return VoiceDisorderConfig.from_dict(settings)


def _score(
    corpus: Dataset, sessions: pd.DataFrame, refusals: pd.DataFrame, device: Any
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The sessions with their answers, and `refusals` with those of the pipeline added."""
    rows, errors = [], refusals.to_dict("records")
    for answer in stream_answers(corpus, sessions, device, "Scoring"):
        if "error" in answer:
            errors.append({"session": answer["session"]} | answer["error"])
        else:
            rows.append(as_row(answer))
    refusals = pd.DataFrame(errors, columns=REFUSAL_COLUMNS)
    if not rows:
        raise _nothing_scored(refusals)
    if errors:
        logger.warning("Sessions left out, because a recording was refused:\n%s", _list(refusals))
    # The user's table may hold the scores of an earlier run, under the same headers.
    stale = sessions.filter(regex=r"^(predicted|uncertain|((sentence|vowel)_)?score_.*)$").columns
    return sessions.drop(columns=stale).merge(pd.DataFrame(rows), on="session"), refusals


def _list(refusals: pd.DataFrame) -> str:
    messages = refusals["message"].tolist()
    if (more := len(messages) - MAX_LOGGED_REFUSALS) > 0:
        messages[MAX_LOGGED_REFUSALS:] = [f"and {more:,} more"]
    return "\n".join(f"  {message}" for message in messages)


def _nothing_scored(refusals: pd.DataFrame) -> ValueError:
    return ValueError(f"No session could be scored:\n{_list(refusals)}")


def _refusal_notes(labelled: pd.DataFrame, refusals: pd.DataFrame) -> list[str]:
    """By class, since the worst voices are the likeliest to be refused. No file is named."""
    refused = labelled["label"][labelled["session"].isin(refusals["session"])]
    if refused.empty:
        return []
    return [
        f"The figures leave out {len(refused):,} of the {counted(len(labelled), 'session')} "
        f"({tally(refused.value_counts().to_dict())}), for a recording that was refused "
        f"({tally(refusals['code'].value_counts().to_dict())}). {REFUSALS_FILE} lists them."
    ]


def _facts(source: str, config: VoiceDisorderConfig) -> dict[str, str]:
    """A report gets passed on, so it names the model's folder but not the path to it."""
    name = source
    if (folder := Path(source).resolve()).is_dir():
        name = folder.parent.name if folder.name == "model" else folder.name
    facts = {"Model": "the default model" if source == str(DEFAULT_MODEL) else name}
    if corpora := config.training.get("corpora"):
        facts["Trained on"] = listed(corpora)
    facts["Gate"] = config.gate
    if config.is_detection and (prevalence := config.training.get("prevalence")):
        facts["Prevalence that the scores assume"] = f"{prevalence:.0%}"
    return facts | {"Software": f"voice-disorder {__version__}"}

"""`voice-disorder evaluate`: a saved model on a labelled corpus."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd
from datasets import Dataset

from voice_disorder import __version__
from voice_disorder.audio.sessions import Session
from voice_disorder.audio.settings import ClipSettings
from voice_disorder.corpora import (
    checked_corpus,
    of_types,
    session_table,
    speaker_groups,
    with_target,
)
from voice_disorder.corpora.sessions import check_one_value
from voice_disorder.corpora.text import counted
from voice_disorder.evaluation.held_out import plan_scoring, training_split
from voice_disorder.evaluation.metrics.ratings import read_raters
from voice_disorder.evaluation.metrics.scope import in_scope
from voice_disorder.evaluation.metrics.subgroups import MODEL_COLUMN
from voice_disorder.evaluation.recordings import (
    REFUSAL_COLUMNS,
    RealRows,
    Survey,
    progress,
)
from voice_disorder.evaluation.report.verdicts import joined, tally
from voice_disorder.evaluation.results import OUTPUT_FILES, write_evaluation
from voice_disorder.evaluation.robustness import (
    PERTURBATIONS,
    REAL_ROOM,
    Perturbation,
    answer_changes,
    perturbed,
    real_room,
)
from voice_disorder.locations import hub_errors, hub_name
from voice_disorder.model.configuration import VoiceDisorderConfig
from voice_disorder.model.task import HEALTHY, STATUS, Task
from voice_disorder.screening.loading import load_pipeline, model_source
from voice_disorder.screening.rows import answer_row
from voice_disorder.storage import check_output, write_table

logger = logging.getLogger(__name__)

REFUSALS_FILE = "refused.csv"
RUN_FILES = ("run.json", "folds.csv")
MAX_LOGGED_REFUSALS = 20
WHOLE, VOWEL = "whole", "vowel"

Row = dict[str, object]
# Takes some sessions and their model's settings; gives each version of them to score, by name.
Versions = Callable[[pd.DataFrame, ClipSettings], Iterable[tuple[str, Session]]]


def evaluate_model(
    corpus: Dataset,
    model: str | Path | None,
    output: str | Path,
    *,
    robustness: bool = False,
    rooms: str | Path | None = None,
    noise: str | Path | None = None,
    raters: str | Path | None = None,
    overwrite: bool = False,
    device: str | None = None,
) -> dict[str, Any]:
    """Score a corpus's real, labelled sessions; write the results and return the metrics.

    Args:
        corpus: What `load_corpus` returns.
        model: A run's or a model's folder, a Hub name, or None for the default model.
        output: The folder for report.html, metrics.json and predictions.csv.
        robustness: Whether to score every session again with its recordings changed.
        rooms: A folder of room impulse responses. With `noise`, every session is scored again in
            a real room.
        noise: A folder of background noise recordings.
        raters: A CSV file of each clinician's ratings, to compare the model's with.
        overwrite: Whether earlier results in `output` may be replaced.
        device: Such as `cpu` or `cuda:0`.

    Example:
        >>> metrics = evaluate_model(load_corpus("clinic.xlsx"), "runs/mine", "results")
        >>> metrics["overall"]["metrics"]["auc"]
    """
    output = Path(output).expanduser()
    _check_folder(output, overwrite)
    perturbations = _perturbations(robustness, rooms, noise)
    if raters is not None:
        read_raters(raters)  # a bad file is found before the scoring
    corpus, source = checked_corpus(corpus), model_source(model)
    scorer = _Scorer(corpus, source, device)
    config, task = scorer.config, scorer.task
    classes = list(task.labels) if task.positive is None else None
    classes = config.training.get("class_groups", classes)
    labelled, _, notes = with_target(session_table(scorer.corpus), task.target, classes)
    check_one_value(scorer.corpus, task.target)
    if (trained := training_split(labelled, source)).any() and not trained.all():
        notes.append(f"Left out {counted(int(trained.sum()), 'session')} of the training split.")
        labelled = labelled[~trained].reset_index(drop=True)
    # The user's table may hold the answers of an earlier run, under the same headers.
    labelled = labelled.drop(columns=[name for name in labelled if MODEL_COLUMN.match(name)])

    # Ids tell most training speakers. Those that only a recording gives away are scored again.
    by_id = plan_scoring(labelled, source, config.training)
    scorer.score(labelled.assign(model=by_id.models))
    sessions = scorer.survey.added_to(labelled.assign(model=by_id.models))
    if not scorer.rows:
        raise ValueError(f"No session could be scored:\n{_messages(scorer.refusals())}")
    plan = plan_scoring(sessions, source, config.training)
    misplaced = sessions["model"] != plan.models
    sessions = sessions.assign(model=plan.models, fold=plan.folds)
    sessions["speaker_group"] = speaker_groups(sessions)
    scorer.score(sessions[misplaced])
    scored, refusals = (
        sessions.merge(pd.DataFrame(scorer.rows.values()), on="session"),
        scorer.refusals(),
    )
    for caveat in plan.caveats:
        logger.warning(caveat)
    if len(refusals):
        logger.warning("Refused recordings:\n%s", _messages(refusals))

    changes = scorer.robustness(scored[in_scope(scored, task)], perturbations)
    _check_folder(output, overwrite)  # scoring can take hours
    metrics = write_evaluation(
        scored,
        output,
        task=task,
        title=f"Evaluation on {joined(scored['corpus'].unique())}",
        facts=_facts(scorer.name, config),
        notes=[
            *plan.notes,
            *_refusal_notes(labelled, scored, refusals, task),
            *scorer.notes,
            *notes,
        ],
        caveats=plan.caveats,
        held_out=not plan.caveats,
        ratings={
            name: rating["column"] for name, rating in config.ratings.items() if name != task.number
        },
        raters=raters,
        robustness=changes,
    )
    if refusals.empty:
        (output / REFUSALS_FILE).unlink(missing_ok=True)
    else:
        write_table(output / REFUSALS_FILE, refusals)
    return metrics


def model_target(model: str | Path | None) -> str:
    """The column that a model predicts, which decides what its corpus's table must make clear."""
    source = model_source(model)
    source, revision = hub_name(source) or (source, None)
    with hub_errors(f"Could not load {model or 'the default model'}"):
        settings, _ = VoiceDisorderConfig.get_config_dict(source, revision=revision)
    return settings.get("target", STATUS)


@dataclass
class _Scorer:
    """Scores sessions with the model named in their `model` column, one model at a time."""

    corpus: Dataset
    source: str
    device: str | None
    rows: dict[str, Row] = field(default_factory=dict)
    errors: dict[str, Row] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.loaded = self.source, load_pipeline(self.source, self.device)
        self.config = self.loaded[1].model.config
        self.task, self.name = self.config.task, self.loaded[1].identity["name"]
        settings = self.loaded[1].feature_extractor.settings
        self.corpus, self.notes = of_types(self.corpus, self.config.scored_types, settings)
        if not len(self.corpus):
            raise ValueError(" ".join(["There is nothing to score.", *self.notes]))
        self.survey = Survey(RealRows(self.corpus))

    def score(self, sessions: pd.DataFrame) -> None:
        for version, answer in self._answers(sessions, self._usable_recordings):
            name = answer["session"]
            if version == WHOLE and "error" in answer:
                self.errors[name] = {"session": name} | answer["error"]
            elif version == WHOLE:
                self.rows[name] = answer_row(answer, self.task.target)
            elif "error" not in answer:
                row = answer_row(answer, self.task.target)
                kept = {"predicted", "uncertain", "rating_severity"} & row.keys()
                self.rows[name] |= {f"vowel_{key}": row[key] for key in kept}

    def refusals(self) -> pd.DataFrame:
        rows = [*self.survey.refusals(), *self.errors.values()]
        return pd.DataFrame(rows, columns=REFUSAL_COLUMNS)

    def robustness(
        self, scored: pd.DataFrame, perturbations: Mapping[str, Perturbation]
    ) -> dict[str, Any]:
        corpus, refused = self.survey.corpus, self.survey.refused

        def versions(sessions: pd.DataFrame, _: ClipSettings) -> Iterator[tuple[str, Session]]:
            with progress("Scoring changed recordings", len(sessions)) as bar:
                for name in sessions["session"]:
                    usable = [corpus.source(row) for row in corpus.rows[name] if row not in refused]
                    yield from perturbed(Session(usable, name), perturbations)
                    bar.update()

        rows: dict[str, list[Row]] = {name: [] for name in perturbations}
        for condition, answer in self._answers(scored, versions) if perturbations else ():
            if "error" not in answer:
                rows[condition].append(answer_row(answer, self.task.target))
        return {condition: answer_changes(scored, after) for condition, after in rows.items()}

    def _usable_recordings(
        self, sessions: pd.DataFrame, settings: ClipSettings
    ) -> Iterator[tuple[str, Session]]:
        """Each session and, to count false alarms, a healthy speaker's vowel alone."""
        healthy = set(sessions["session"][sessions["label"].isin([HEALTHY])])
        for name, recordings in self.survey.read(sessions["session"], settings):
            if recordings:
                yield WHOLE, Session([(recording, None) for recording in recordings], name)
            types = {clip.recording_type for recording in recordings for clip in recording.clips}
            if name in healthy and VOWEL in types and len(types) > 1:
                vowels = [
                    replace(recording, clips=clips)
                    for recording in recordings
                    if (clips := [c for c in recording.clips if c.recording_type == VOWEL])
                ]
                yield VOWEL, Session([(recording, None) for recording in vowels], name)

    def _answers(self, sessions: pd.DataFrame, versions: Versions) -> Iterator[tuple[str, Any]]:
        waiting: deque[str] = deque()

        def inputs(members: pd.DataFrame, settings: ClipSettings) -> Iterator[Session]:
            for version, session in versions(members, settings):
                waiting.append(version)
                yield session

        for model, members in sessions.groupby("model"):
            if model != self.loaded[0]:
                del self.loaded  # before the next takes its memory
                self.loaded = str(model), load_pipeline(str(model), self.device)
            settings = self.loaded[1].feature_extractor.settings
            for answer in self.loaded[1](inputs(members, settings), on_error="record"):
                yield waiting.popleft(), answer


def _check_folder(output: Path, overwrite: bool) -> None:
    if any((output / name).exists() for name in RUN_FILES):
        raise FileExistsError(
            f"{output} is a training run, whose results are never replaced by an evaluation. "
            f"Choose another folder, such as {output / 'evaluation'}."
        )
    if (output / "model.safetensors").exists():
        raise FileExistsError(
            f"{output} holds a model, and a model's folder must name no speakers, since it may be "
            "shared. Choose another folder for the results."
        )
    check_output(*(output / name for name in (*OUTPUT_FILES, REFUSALS_FILE)), overwrite=overwrite)


def _perturbations(
    robustness: bool, rooms: str | Path | None, noise: str | Path | None
) -> dict[str, Perturbation]:
    simulated = PERTURBATIONS if robustness else {}
    if rooms is not None and noise is not None:
        return simulated | {REAL_ROOM: real_room(rooms, noise)}
    if rooms is not None or noise is not None:
        raise ValueError("A real room takes both a folder of rooms and a folder of noise.")
    return simulated


def _messages(refusals: pd.DataFrame) -> str:
    messages = refusals["message"].tolist()
    if (more := len(messages) - MAX_LOGGED_REFUSALS) > 0:
        messages[MAX_LOGGED_REFUSALS:] = [f"and {more:,} more"]
    return "\n".join(f"  {message}" for message in messages)


def _refusal_notes(
    labelled: pd.DataFrame, scored: pd.DataFrame, refusals: pd.DataFrame, task: Task
) -> list[str]:
    """By class, since the worst voices are the likeliest to be refused. No file is named."""
    if refusals.empty:
        return []
    affected = labelled[labelled["session"].isin(refusals["session"])]
    is_scored = affected["session"].isin(scored["session"])
    parts = [
        f"{counted(len(refusals), 'recording')} could not be used "
        f"({tally(refusals['code'].value_counts().to_dict())}), and {REFUSALS_FILE} lists them."
    ]
    for fate, sessions in [
        ("Scored on their other recordings", affected[is_scored]),
        ("Left out, with no usable recording", affected[~is_scored]),
    ]:
        if len(sessions):
            classes = f" ({tally(sessions['label'].value_counts().to_dict())})" * bool(task.labels)
            total = counted(len(labelled), "session")
            parts.append(f"{fate}: {len(sessions):,} of the {total}{classes}.")
    return [" ".join(parts)]


def _facts(name: str, config: VoiceDisorderConfig) -> dict[str, str]:
    facts = {"Model": name}
    if corpora := config.training.get("corpora"):
        facts["Trained on"] = joined(corpora)
    facts["Gate"] = config.gate
    if rate := config.training.get("false_alarm_rate"):
        facts["False alarms that the threshold was set for"] = f"{rate:.0%}"
    return facts | {"Software": f"voice-disorder {__version__}"}

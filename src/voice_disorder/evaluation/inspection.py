"""`voice-disorder inspect`: what is wrong with a corpus, before any training."""

from collections.abc import Iterator

import pandas as pd
from datasets import Dataset

from voice_disorder.corpora import (
    Reading,
    combine_corpora,
    find_duplicates,
    session_table,
    with_target,
)
from voice_disorder.corpora.text import counted
from voice_disorder.evaluation.metrics.baselines import BASELINE_NAMES, baseline_draws
from voice_disorder.evaluation.metrics.bootstrap import estimate, speaker_weights
from voice_disorder.evaluation.outcomes import Task
from voice_disorder.evaluation.recordings import Survey, real_rows, survey_recordings
from voice_disorder.evaluation.report.verdicts import (
    ALL_CORPORA,
    Baselines,
    giveaway_verdicts,
    one_class_verdicts,
    place,
    strong_cue_verdicts,
    strongest_first,
)
from voice_disorder.evaluation.scope import MIN_SPEAKERS, in_scope, is_paired
from voice_disorder.evaluation.summary import with_interval
from voice_disorder.evaluation.wording import tally
from voice_disorder.model.feature_extraction import VoiceDisorderFeatureExtractor


def inspect_corpora(readings: list[Reading], target: str = "status") -> list[str]:
    """Lines to print: what was read, the refused files, the duplicates and the confounds."""
    corpus = combine_corpora([reading.dataset for reading in readings])
    sessions = session_table(corpus)
    corpus = real_rows(corpus, sessions)
    survey = survey_recordings(corpus, VoiceDisorderFeatureExtractor())
    sections = [
        *(reading.lines() for reading in readings),
        _recording_lines(survey, len(corpus)),
        _duplicate_lines(corpus),
        *_confound_sections(survey.added_to(sessions), target),
    ]
    return [line for section in sections if section for line in ["", *section]][1:]


def _recording_lines(survey: Survey, recordings: int) -> list[str]:
    lines = [f"Checked {counted(recordings, 'recording')}: {len(survey.refusals):,} refused."]
    lines += [f"  {message}" for message in survey.refusals["message"]]
    if survey.warnings:
        lines.append(f"Usable, with a warning: {tally(dict(survey.warnings.most_common()))}.")
    return lines


def _duplicate_lines(corpus: Dataset) -> list[str]:
    if not (pairs := find_duplicates(corpus)):
        return ["No recording is filed under two speakers."]
    return [
        "One recording is filed under two speakers, whom training keeps in one fold:",
        *(f"  {first} and {second}" for first, second in pairs),
    ]


def _confound_sections(sessions: pd.DataFrame, target: str) -> Iterator[list[str]]:
    if sessions.empty:
        return
    try:
        labelled, labels, notes = with_target(sessions, target)
    except ValueError as error:
        yield [f"The confounds could not be checked. {error}"]
        return
    yield notes
    task, counts = Task(target, labels), in_scope(labelled, target)
    groups = {name: (labelled["corpus"] == name).to_numpy() for name in labelled["corpus"].unique()}
    if len(groups) > 1:
        groups[ALL_CORPORA] = labelled["corpus"].notna().to_numpy()
    verdicts = []
    for name, rows in groups.items():
        group = labelled[rows & counts]
        where = place(name, len(group) < rows.sum() and bool(is_paired(group).all()))
        baselines = _baselines(group, task)
        yield _group_lines(where, group, baselines)
        verdicts += strong_cue_verdicts(where, baselines) + giveaway_verdicts(where, baselines)
        if len(group) < rows.sum() and name != ALL_CORPORA:
            verdicts.append(_unpaired_verdict(name, labelled[rows]))
    verdicts += one_class_verdicts(labelled)
    if labelled["label"].nunique() < 2:
        verdicts.append(
            f"Every session is {labelled['label'].iloc[0]}: training needs two classes."
        )
    elif not verdicts and _enough_speakers(labelled):
        verdicts.append("None of these cues clearly tells the label.")
    yield verdicts


def _enough_speakers(sessions: pd.DataFrame) -> bool:
    """Whether two classes have a speaker for every fold of the baselines."""
    return (sessions.groupby("label")["speaker"].nunique() >= MIN_SPEAKERS).sum() > 1


def _baselines(sessions: pd.DataFrame, task: Task) -> Baselines:
    if not _enough_speakers(sessions):
        return {}
    draws = baseline_draws(sessions, task, speaker_weights(sessions["speaker"], 0), 0)
    return {name: {"auc": estimate(values["auc"])} for name, values in draws.items()}


def _group_lines(where: str, sessions: pd.DataFrame, baselines: Baselines) -> list[str]:
    heading = (
        f"{where}: {counted(len(sessions), 'session')} of "
        f"{counted(sessions['speaker'].nunique(), 'speaker')} "
        f"({tally(sessions['label'].value_counts().to_dict())})."
    )
    if not baselines:
        return [heading, f"  Measuring confounds takes two classes of {MIN_SPEAKERS} speakers."]
    width = max(map(len, BASELINE_NAMES.values()))
    return [
        f"{heading} AUC without the voice:",
        *(
            f"  {BASELINE_NAMES[name]:{width}}  {with_interval(baselines[name]['auc'])}"
            for name, _ in strongest_first(baselines)
        ),
    ]


def _unpaired_verdict(name: str, sessions: pd.DataFrame) -> str:
    unpaired = sessions["label"][~is_paired(sessions)]
    return (
        f"On {name}, {len(unpaired):,} of the {counted(len(sessions), 'session')} lack the "
        f"sentence or the vowel ({tally(unpaired.value_counts().to_dict())}). A missing recording "
        "can give the label away, so detection is reported on the paired sessions."
    )

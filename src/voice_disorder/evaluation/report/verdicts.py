"""The plain sentences at the top of a report and at the end of `inspect`."""

from typing import Any

import numpy as np
import pandas as pd

from voice_disorder.evaluation.metrics.baselines import BASELINE_NAMES
from voice_disorder.evaluation.outcomes import site_names
from voice_disorder.evaluation.scope import MIN_SPEAKERS
from voice_disorder.evaluation.wording import listed

GIVES_AWAY_AUC = 0.8
STRONG_CUE_AUC = 0.7
ONE_CLASS_SHARE = 0.9
ALL_CORPORA = "all corpora together"

Baselines = dict[str, dict[str, Any]]


def strongest_first(baselines: Baselines) -> list[tuple[str, float]]:
    aucs = [(name, cue["auc"]["value"]) for name, cue in baselines.items() if cue["auc"]]
    return sorted(aucs, key=lambda pair: -pair[1])


def model_verdict(where: str, block: dict[str, Any]) -> str:
    """Whether the model's lead over each baseline is outside the paired bootstrap's margin."""
    auc = block["metrics"]["auc"]
    if auc is None:
        [label] = [label for label, count in block["classes"].items() if count]
        return (
            f"{where}, every session is {label}, so there is no AUC and nothing shows that the "
            f"model tells the classes apart. It gets {block['metrics']['accuracy']['value']:.0%} "
            "of them right."
        )
    model = f"{where}, the model (AUC {auc['value']:.3f})"
    if sum(count >= MIN_SPEAKERS for count in block["class_speakers"].values()) < 2:
        return (
            f"{model} cannot be judged: that takes two classes of {MIN_SPEAKERS} speakers or more."
        )
    cues = [(name, value) for name, value in strongest_first(block["baselines"]) if value > 0.5]
    ahead = [cue for cue in cues if cue[1] >= auc["value"]]
    close = [
        (name, value)
        for name, value in cues
        if value < auc["value"] and block["baselines"][name]["model_lead"]["low"] <= 0
    ]
    if auc["low"] <= 0.5:
        sentence = (
            f"{model} is no better than chance: its interval runs from {auc['low']:.2f} "
            f"to {auc['high']:.2f}."
        )
        if ahead:
            sentence += f" It is also no better than {_alone(ahead[:1])}."
    elif ahead:
        sentence = f"{model} is no better than {_alone(ahead)}."
        if close:
            sentence += f" Its lead over {_alone(close)} is within the margin of error."
    elif close:
        sentence = f"{model} is, within the margin of error, no better than {_alone(close)}."
    elif cues:
        sentence = f"{model} beats every no-voice baseline. The best is {_alone(cues[:1])}."
    else:
        sentence = f"{model} beats chance, which no baseline without the voice does."
    return sentence + _one_sidedness(block)


def _alone(cues: list[tuple[str, float]], conjunction: str = "or") -> str:
    named = (f"{BASELINE_NAMES[name]} alone ({auc:.3f})" for name, auc in cues)
    return listed(named, conjunction)


def _one_sidedness(block: dict[str, Any]) -> str:
    """A model can rank well on a new corpus and still put nearly everyone in one class."""
    called = np.sum(block["confusion"], axis=0) / block["sessions"]
    label = list(block["classes"])[called.argmax()]
    actual = block["classes"][label] / block["sessions"]
    if called.max() < ONE_CLASS_SHARE or called.max() - actual < 0.1:
        return ""
    return f" It calls {called.max():.0%} of the sessions {label}, though {actual:.0%} are."


def giveaway_verdicts(where: str, baselines: Baselines) -> list[str]:
    return [
        f"{where}, the {name} gives the label away (AUC {auc:.3f} from the {name} alone). A model "
        "can score well there by recognising the room or the microphone, so trust only figures "
        f"from within one {name}."
        for name, auc in strongest_first(baselines)
        if name in ("site", "corpus") and auc >= GIVES_AWAY_AUC
    ]


def one_class_verdicts(sessions: pd.DataFrame) -> list[str]:
    """Name the sources that hold one class. Beside a large corpus, no AUC would show them."""
    if sessions["label"].nunique() < 2:
        return []
    verdicts = []
    mixed_corpus = sessions.groupby("corpus")["label"].transform("nunique") > 1
    sources = {"corpus": sessions["corpus"], "site": site_names(sessions).where(mixed_corpus)}
    for kind, names in sources.items():
        lopsided = [
            f"{name} is all {source['label'].iloc[0]}"
            for name, source in sessions.groupby(names)
            if source["label"].nunique() == 1 and source["speaker"].nunique() >= MIN_SPEAKERS
        ]
        if lopsided:
            verdicts.append(f"A {kind} with one class gives the label away: {listed(lopsided)}.")
    return verdicts


def strong_cue_verdicts(where: str, baselines: Baselines) -> list[str]:
    """What `model_verdict` will hold a model to, said before there is one."""
    strong = [
        (name, auc)
        for name, auc in strongest_first(baselines)
        if auc >= STRONG_CUE_AUC and baselines[name]["auc"]["low"] > 0.5
    ]
    if not strong:
        return []
    return [
        f"{where}, the label can be told without the voice: from {_alone(strong, 'and')}. "
        f"A model with an AUC under {strong[0][1]:.3f} is no better than that."
    ]


def only_paired(block: dict[str, Any]) -> bool:
    """Whether a block has dropped sessions, and kept paired ones alone."""
    return "all_sessions" in block and block["scope"] == "paired"


def place(name: str, paired: bool) -> str:
    """How a verdict begins."""
    return f"On {name} (paired sessions)" if paired else f"On {name}"


def report_verdicts(scored: pd.DataFrame, metrics: dict[str, Any]) -> list[str]:
    blocks = dict(metrics["by_corpus"])
    pooled = {ALL_CORPORA: metrics["overall"]} if len(blocks) > 1 else {}
    verdicts = [
        model_verdict(place(name, only_paired(block)), block)
        for name, block in [*blocks.items(), *pooled.items()]
    ]
    for name, block in [*blocks.items(), *pooled.items()]:
        verdicts += giveaway_verdicts(place(name, only_paired(block)), block["baselines"])
    verdicts += one_class_verdicts(scored)
    for name, block in metrics["by_site"].items():
        verdicts.append(model_verdict(f"Within site {name}", block))
    for name, block in metrics["left_out"].items():
        where = f"{place(name, only_paired(block))} when left out of training"
        verdicts.append(model_verdict(where, block))
    return verdicts

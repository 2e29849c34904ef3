"""A model's card, filled from its configuration and its run."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from markupsafe import Markup

from voice_disorder.hub.markdown import render
from voice_disorder.hub.terms import credit_rows, licence_metadata, own_corpora
from voice_disorder.model.configuration import VoiceDisorderConfig
from voice_disorder.model.publishing import usage_line
from voice_disorder.screening.loading import DEFAULT_MODEL

LIBRARIES = ("torch", "transformers", "av", "soxr", "scipy")
# A recipe's other text may be a path, so the card shows only these and the numbers.
PUBLIC_WORDS = {"gate", "method", "mode", "pooling", "synthesizer"}


def model_card(
    config: VoiceDisorderConfig,
    metrics: dict[str, Any] | None = None,
    recipe: Mapping[str, Any] | None = None,
) -> str:
    """The text of README.md. Without `metrics`, it says that the model was not evaluated."""
    task = "detection" if config.is_detection else "classification"
    training = config.training
    corpora, licences = training.get("corpora", []), training.get("licences", [])
    metadata: dict[str, Any] = {
        "library_name": "transformers",
        "pipeline_tag": "audio-classification",
        "tags": ["voice-disorder", f"voice-disorder-{task}", "medical", "audio"],
        **licence_metadata(licences),
    }
    if bases := _base_models(config):
        metadata["base_model"] = bases
    figures = None
    if metrics:
        from voice_disorder.hub.figures import Figures  # brings in the whole of the evaluation

        figures = Figures(metrics)
        if results := figures.model_index(f"Voice disorder {task}"):
            metadata["model-index"] = [{"name": f"voice-disorder-{task}", "results": results}]
    uses_lora = any(expert["mode"] == "lora" for expert in config.experts.values())
    return render(
        "model_card.md",
        metadata,
        config=config,
        training=training,
        figures=figures,
        libraries=[*LIBRARIES, *["peft"] * uses_lora],
        usage_line=Markup(usage_line("path/to/this/folder")),
        recording_types=[kind for kind in ("sentence", "vowel") if config.expert_for(kind)],
        experts=list(_expert_rows(config)),
        fetches=any(not entry["stored"] for entry in config.backbones.values()),
        settings=list(_settings(recipe or {})),
        credits=credit_rows([*corpora, *_default_corpora(training)]),
        own_corpora=own_corpora(corpora),
        licences=licences,
    )


def _base_models(config: VoiceDisorderConfig) -> list[str]:
    names = [config.training.get("base_model"), *(b["source"] for b in config.backbones.values())]
    return [name for name in dict.fromkeys(names) if name and name != "default"]


def _default_corpora(training: Mapping[str, Any]) -> list[str]:
    """A model that began as the default one owes that one's credits too."""
    if training.get("base_model") != "default":
        return []
    default = json.loads((DEFAULT_MODEL / "config.json").read_text(encoding="utf-8"))
    return default["training"]["corpora"]


def _expert_rows(config: VoiceDisorderConfig) -> Iterator[list[str]]:
    for name, expert in config.experts.items():
        backbone = config.backbones[expert["backbone"]]
        source = backbone["source"] or backbone["config"]["model_type"]
        layers = ", ".join(map(str, expert["layers"]))
        yield [name, source, backbone["revision"] or "–", expert["mode"], layers]


def _settings(section: Mapping[str, Any], prefix: str = "") -> Iterator[list[str]]:
    for key, value in section.items():
        if isinstance(value, Mapping):
            yield from _settings(value, f"{prefix}{key}.")
            continue
        items = list(value) if isinstance(value, list | tuple) else [value]
        public = (int, float, str) if key in PUBLIC_WORDS else (int, float)
        if items and all(isinstance(item, public) for item in items):
            yield [f"{prefix}{key}", ", ".join(map(str, items))]

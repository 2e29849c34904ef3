"""A model's card, filled from its configuration and its run."""

from collections.abc import Iterator, Mapping
from typing import Any

from huggingface_hub import ModelCardData
from markupsafe import Markup

from voice_disorder.audio.sessions import RECORDING_TYPES
from voice_disorder.hub.markdown import fill_card
from voice_disorder.hub.publishing import usage_line
from voice_disorder.hub.terms import Terms
from voice_disorder.model.configuration import VoiceDisorderConfig

LIBRARIES = ("torch", "transformers", "av", "soxr")
# A recipe's other text may be a path, so the card shows only these and the numbers.
PUBLIC_WORDS = {"gate", "method", "mode", "pooling", "synthesizer"}


def model_card(
    config: VoiceDisorderConfig,
    metrics: Mapping[str, Any] | None = None,
    recipe: Mapping[str, Any] | None = None,
) -> str:
    """The text of a model's README.md. It names no folder, site or diagnosis of a user's own.

    Args:
        config: The model's configuration.
        metrics: What `train` or `evaluate_model` returned. Without them, the card says that the
            model was not evaluated.
        recipe: The settings that it was trained with.

    Example:
        >>> Path("README.md").write_text(model_card(model.config, metrics))
    """
    task, training = config.task, config.training
    trained_on, tested_on = (
        training.get("corpora", []),
        list(metrics["by_corpus"] if metrics else ()),
    )
    sources = [entry["source"] for entry in config.backbones.values() if entry["source"]]
    terms = Terms(
        list(dict.fromkeys([*trained_on, *tested_on])),
        training.get("licences", []),
        dict.fromkeys(sources) | config.backbone_licences,
        training.get("credits", {}),
    )
    shared_with_base = set(training.get("base_corpora", [])) & set(tested_on)
    figures = None
    if metrics and metrics["held_out"] and not shared_with_base:
        from voice_disorder.hub.figures import Figures  # brings in the whole of the evaluation

        figures = Figures(metrics, terms.names, set(terms.public))
    bases = dict.fromkeys([training.get("base_model"), *sources])
    results = figures.eval_results() if figures else []
    metadata = ModelCardData(
        library_name="transformers",
        pipeline_tag="audio-classification",
        tags=["voice-disorder", f"voice-disorder-{task.name}", "medical", "audio"],
        base_model=[name for name in bases if name and name != "default"] or None,
        model_name=f"voice-disorder-{task.name}" if results else None,
        eval_results=results or None,
        **terms.metadata,  # type: ignore[arg-type]
    )
    uses_lora = any(expert["mode"] == "lora" for expert in config.experts.values())
    return fill_card(
        "model_card.md",
        metadata,
        config=config,
        task=task,
        ratings=[name for name in config.ratings if name != task.target],
        training=training,
        trained_on=[terms.names[name] for name in trained_on],
        was_evaluated=bool(metrics),
        figures=figures,
        libraries=[*LIBRARIES, *["peft"] * uses_lora],
        usage_line=Markup(usage_line("path/to/this/folder")),
        recording_types=[kind for kind in RECORDING_TYPES if config.expert_for(kind)],
        experts=list(_expert_rows(config)),
        fetches=any(not entry["stored"] for entry in config.backbones.values()),
        settings=list(_settings(recipe or {})),
        terms=terms,
    )


def _expert_rows(config: VoiceDisorderConfig) -> Iterator[list[str]]:
    for name, expert in config.experts.items():
        backbone = config.backbones[expert["backbone"]]
        source = backbone["source"] or backbone["config"]["model_type"]
        layers = ", ".join(map(str, expert["layers"]))
        yield [name, source, backbone["revision"] or "–", expert["mode"], layers]


def _settings(section: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in section.items():
        if isinstance(value, Mapping):
            yield from _settings(value, f"{prefix}{key}.")
            continue
        items = list(value) if isinstance(value, list | tuple) else [value]
        public = (int, float, str) if key in PUBLIC_WORDS else (int, float)
        if items and all(isinstance(item, public) for item in items):
            yield f"{prefix}{key}: {', '.join(map(str, items))}"

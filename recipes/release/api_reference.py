"""Write docs/api.md from the docstrings: `python recipes/release/api_reference.py`.

The source is read, not imported, so this takes a second.
"""

from pathlib import Path

import griffe

ROOT = Path(__file__).resolve().parents[2]
PAGE = ROOT / "docs" / "api.md"
PACKAGE = "voice_disorder"
# By the paths that users import them from.
TOPICS = {
    "Scoring": [
        "VoiceDisorderPipeline",
        "RecordingError",
        "measures.session_measures",
        "measures.catalogue.healthy_range",
        "screening.visits.compare",
        "app.launch",
    ],
    "Deployment": [
        "calibrate",
        "onnx.export.export",
        "onnx.runtime.ExportedModel",
        "app.service.serve",
        "app.service.Limits",
    ],
    "The model": ["VoiceDisorderModel", "VoiceDisorderConfig", "VoiceDisorderFeatureExtractor"],
    "Corpora": ["load_corpus", "corpora.combine_corpora"],
    "Enrichment": [
        "augment",
        "synthesize",
        "enrich.AugmentationSettings",
        "enrich.SynthesisSettings",
        "enrich.usable_rows",
        "enrich.licences_of",
    ],
    "Training and evaluation": [
        "train",
        "evaluation.run.evaluate_model",
        "evaluation.summary_lines",
        "evaluation.paired_difference",
        "evaluation.comparison.compare_runs",
        "evaluation.report.comparison_table.write_comparison",
    ],
    "The Hub": [
        "hub.push.push",
        "hub.corpus.push_corpus",
        "hub.corpus.load_pushed_corpus",
        "hub.cards.model_card",
    ],
}
# The rest are called by transformers or by training.
METHODS = ("__call__", "stream", "forward", "from_pretrained", "save_pretrained", "push_to_hub")


def reference() -> str:
    package = griffe.load(PACKAGE, search_paths=[ROOT / "src"], allow_inspection=False)
    parts = [
        "# API reference",
        "`python recipes/release/api_reference.py` builds this page from the docstrings.",
    ]
    for topic, names in TOPICS.items():
        parts.append(f"## {topic}")
        for name in names:
            member = package[name]
            parts += [f"### `{PACKAGE}.{name}`", *described(member)]
            for method in METHODS if member.is_class else []:
                if method in member.functions and member[method].docstring:
                    parts += [f"#### `{member.name}.{method}`", *described(member[method])]
    return "\n\n".join(parts) + "\n"


def described(member: griffe.Object | griffe.Alias) -> list[str]:
    """The signature, and the docstring as Markdown."""
    member = member.final_target if isinstance(member, griffe.Alias) else member
    parts = []
    if isinstance(member, griffe.Function):
        parts.append(f"```python\n{member.signature()}\n```")
    text = member.docstring.value if member.docstring else ""
    # griffe reads a session in the interpreter only under the plural heading.
    docstring = griffe.Docstring(text.replace("\nExample:\n", "\nExamples:\n"))
    for section in docstring.parse("google", warnings=False):
        if section.kind == "text":
            parts.append(section.value)
        elif section.kind == "examples":
            parts += [f"```python\n{lines}\n```" for _, lines in section.value]
        elif section.kind == "parameters":
            rows = [f"| `{each.name}` | {cell(each.description)} |" for each in section.value]
            parts.append("\n".join(["| Argument | Meaning |", "|---|---|", *rows]))
        else:
            items = section.value if isinstance(section.value, list) else [section.value]
            title = section.title or section.kind.value.capitalize()
            for item in items:
                error = f"`{item.annotation}`: " if section.kind == "raises" else ""
                parts.append(f"**{title}.** {error}{cell(item.description)}")
    return [part for part in parts if part]


def cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")

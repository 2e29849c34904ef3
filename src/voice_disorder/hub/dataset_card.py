"""A pushed corpus's card."""

from collections.abc import Mapping, Sequence
from typing import Any

from datasets import Features
from huggingface_hub import DatasetCardData
from markupsafe import Markup

from voice_disorder.corpora import NOT_REDISTRIBUTABLE
from voice_disorder.hub.markdown import fill_card
from voice_disorder.hub.pseudonyms import MIN_GROUP
from voice_disorder.hub.publishing import usage_line
from voice_disorder.hub.terms import Terms


def dataset_card(
    splits: Mapping[str, Sequence[Mapping[str, Any]]],
    features: Features,
    licences: Sequence[str],
    kept: Sequence[str],
) -> str:
    """The text of README.md, from each split's rows. Its metadata tells `datasets` the splits."""
    corpora = sorted({row["corpus"] for rows in splits.values() for row in rows})
    data_files = [{"split": name, "path": f"data/{name}-*.parquet"} for name in splits]
    terms = Terms(corpora, licences)
    metadata: dict[str, Any] = {
        "task_categories": ["audio-classification"],
        "tags": ["voice-disorder", "medical", "audio"],
        **terms.metadata,
        "configs": [{"config_name": "default", "data_files": data_files}],
    }
    return fill_card(
        "dataset_card.md",
        DatasetCardData(**metadata),
        corpora=corpora,
        splits=[[name, *_counts(rows)] for name, rows in splits.items()],
        origins={row["origin"] for rows in splits.values() for row in rows},
        columns=list(features),
        usage_line=Markup(usage_line("org/name")),
        terms=terms,
        kept=kept,
        min_group=MIN_GROUP,
        private_only=sorted(NOT_REDISTRIBUTABLE.intersection(corpora)),
    )


def _counts(rows: Sequence[Mapping[str, Any]]) -> list[str]:
    counts = [len(rows), *(len({row[name] for row in rows}) for name in ("session", "speaker"))]
    counts += [sum(row["status"] == s for row in rows) for s in ("healthy", "pathological")]
    return [f"{count:,}" for count in counts]

"""Filling the card templates, so that a user's text stays text."""

import html
import re
from collections.abc import Iterable, Sequence

from huggingface_hub import CardData
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

# Emphasis, code, links, cells, maths and the addresses that turn into links unasked.
MARKUP = re.compile(r"[\\`*\[\]|~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.IGNORECASE)


def one_line(value: object) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in str(value)).split())


def as_text(value: object) -> str:
    """Markdown that shows `value` as it is. Only `Markup` passes unescaped."""
    if isinstance(value, Markup):
        return value
    return html.escape(MARKUP.sub(r"\\\g<0>", one_line(value)), quote=False)


def table(rows: Iterable[Sequence[object]], *header: str) -> Markup:
    lines = [header, ["---"] * len(header), *rows]
    return Markup("\n".join(f"| {' | '.join(map(as_text, line))} |" for line in lines))


def fill_card(template: str, metadata: CardData, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader("voice_disorder.hub"),
        finalize=as_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["table"] = table
    body = re.sub(r"\n{3,}", "\n\n", environment.get_template(template).render(values))
    return f"---\n{metadata.to_yaml()}\n---\n\n{body.strip()}\n"

"""Filling the card templates, so that a user's text stays text."""

import html
import re
from collections.abc import Iterable, Sequence
from importlib.resources import files
from typing import Any

import yaml
from jinja2 import Environment, FunctionLoader, StrictUndefined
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


def render(template: str, metadata: dict[str, Any], **values: Any) -> str:
    folder = files("voice_disorder.hub") / "templates"
    environment = Environment(
        loader=FunctionLoader(lambda name: (folder / name).read_text(encoding="utf-8")),
        finalize=as_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["table"] = table
    body = re.sub(r"\n{3,}", "\n\n", environment.get_template(template).render(values))
    header = yaml.safe_dump(metadata, sort_keys=False, allow_unicode=True, width=float("inf"))
    return f"---\n{header}---\n\n{body.strip()}\n"

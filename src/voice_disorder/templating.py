"""The one way in which pages and cards are filled."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined


def templates(package: str, *, autoescape: bool = True, **options: Any) -> Environment:
    """Those in the package's `templates` folder. A missing value is an error."""
    return Environment(
        loader=PackageLoader(package),
        autoescape=autoescape,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        **options,
    )

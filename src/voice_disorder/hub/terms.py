"""The credits and licences that a model or a corpus inherits."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from markupsafe import Markup

from voice_disorder.corpora import CREDITS, NON_COMMERCIAL

CPML = "CPML"
CPML_LINK = "https://coqui.ai/cpml"
# By the start of a Hub name. ALM's AudioSet checkpoints come from the ARCH project.
NON_COMMERCIAL_BACKBONES = {
    "ALM/": "CC BY-NC-SA 4.0",
    "facebook/mms-": "CC BY-NC 4.0",
}


@dataclass(frozen=True)
class Terms:
    """What `terms.md` says, and the licence in a card's metadata.

    Args:
        corpora: The names of the corpora that were used.
        licences: Those that synthesizers passed on.
        backbones: By Hub name, the licence in a pre-trained network's own card, if it is known.
        credits: By name, the `title`, `makers`, `licence` and `url` of further public data.
    """

    corpora: Collection[str] = ()
    licences: Collection[str] = ()
    backbones: Mapping[str, str | None] = field(default_factory=dict)
    credits: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    @property
    def public(self) -> dict[str, Mapping[str, str]]:
        return {name: CREDITS[name] for name in self.corpora if name in CREDITS} | {**self.credits}

    @property
    def names(self) -> dict[str, str]:
        """A user's own corpus is named after a folder, which may name a clinic or a patient."""
        own = sorted(set(self.corpora) - set(self.public))
        numbered = {name: f"corpus {number}" for number, name in enumerate(own, 1)}
        return {name: numbered.get(name, name) for name in self.corpora}

    @property
    def own_corpora(self) -> list[str]:
        return sorted(shown for name, shown in self.names.items() if name not in self.public)

    @property
    def credit_rows(self) -> list[list[str]]:
        return [
            [credit["title"], credit["makers"], credit["licence"], _link(credit["url"])]
            for credit in self.public.values()
        ]

    @property
    def non_commercial(self) -> dict[str, str]:
        """By corpus or backbone, the licence that forbids commercial use."""
        corpora = [CREDITS[name] for name in self.corpora if name in NON_COMMERCIAL]
        found = {credit["title"]: credit["licence"] for credit in corpora}
        for name, declared in self.backbones.items():
            known = NON_COMMERCIAL_BACKBONES.items()
            licence = next((terms for start, terms in known if name.startswith(start)), declared)
            if licence and "-nc" in licence.casefold():
                found[name] = licence
        return found

    @property
    def metadata(self) -> dict[str, str]:
        """Always `other`: a card passes terms on, and grants nothing in its publisher's name."""
        if CPML in self.licences:
            name = "coqui-public-model-license"
            return {"license": "other", "license_name": name, "license_link": CPML_LINK}
        name = "non-commercial" if self.non_commercial else "terms-of-the-recordings"
        return {"license": "other", "license_name": name}


def _link(url: str) -> str:
    is_known = any(url == credit["url"] for credit in CREDITS.values())
    return Markup(f"<{url}>") if is_known else url

"""What a reader finds, and what the user is told about it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from datasets import Dataset

from voice_disorder.corpora.listing import File
from voice_disorder.corpora.sessions import session_table
from voice_disorder.corpora.text import counted, listed

ELECTROGLOTTOGRAMS = "electroglottograms, which are not audio"
EMPTY_ROWS = "rows without a recording"


@dataclass(frozen=True)
class Converted:
    """Audio that a reader makes from other files, when it is asked for."""

    path: Path  # names it in messages
    size: int  # about how many bytes it takes
    version: str  # changes when the content does
    read: Callable[[], bytes]

    @classmethod
    def of(cls, path: Path, sources: Sequence[File], read: Callable[[], bytes]) -> "Converted":
        version = "|".join([str(path), *(file.version for file in sources)])
        return cls(path, sum(file.size for file in sources), version, read)


@dataclass
class Recording:
    """A row of a corpus. Its ids do not carry the corpus's name yet."""

    audio: File | Converted
    speaker: str
    session: str
    recording_type: str | None = None
    status: str | None = None
    diagnosis: list[str] = field(default_factory=list)
    age: float | None = None
    sex: str | None = None
    site: str | None = None
    date: str | None = None
    other: dict[str, Any] = field(default_factory=dict)


@dataclass
class Findings:
    public_name: str | None = None  # for a known corpus, whose ids mean the same in every copy
    recordings: list[Recording] = field(default_factory=list)
    left_out: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    notes: list[str] = field(default_factory=list)
    table: Path | None = None


@dataclass
class Reading:
    dataset: Dataset
    name: str
    left_out: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def lines(self) -> list[str]:
        """What was read and what was left out."""
        sessions = session_table(self.dataset)
        types = Counter(self.dataset["recording_type"][:])
        statuses = Counter(sessions["status"].fillna("without a status"))
        by_type = [f"{count:,} {name or 'to be recognised'}" for name, count in types.items()]
        by_status = [f"{count:,} {name}" for name, count in sorted(statuses.items())]
        return [
            f"{self.name}: {counted(len(self.dataset), 'recording')} ({', '.join(by_type)}) of "
            f"{counted(sessions['speaker'].nunique(), 'speaker')} in "
            f"{counted(len(sessions), 'session')} ({', '.join(by_status)}).",
            *(f"  {line}" for line in self.remarks()),
        ]

    def remarks(self) -> list[str]:
        left_out = [
            f"Left out {reason} ({len(items):,}): {listed(items)}."
            for reason, items in self.left_out.items()
        ]
        return left_out + self.notes

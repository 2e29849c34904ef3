"""Extracts of corpora of everyday voices, with a metadata.csv, known by their speakers' ids."""

import re

from voice_disorder.corpora.importing.table import find_sheet, read_rows
from voice_disorder.corpora.records import Findings
from voice_disorder.corpora.source import Source

SPEAKER_IDS = {
    "coswara": re.compile(r"coswara_\w{20,}"),
    "librispeech": re.compile(r"libri_\d+"),
    "speechocean": re.compile(r"so762_\d+"),
    "uams": re.compile(r"uams_\d{3}[A-Z]"),
}


def read_everyday(source: Source) -> Findings | None:
    sheet = find_sheet(source)
    if sheet is None or not sheet.rows or not sheet.has("file_name", "speaker"):
        return None
    speakers = {row["speaker"] for row in sheet.records()}
    for name, pattern in SPEAKER_IDS.items():
        if all(map(pattern.fullmatch, speakers)):
            findings = read_rows(source, sheet)
            findings.public_name = name
            return findings
    return None


def own_name(folder: str) -> str:
    """A folder's name alone earns no credit."""
    return f"own-{folder}" if folder in SPEAKER_IDS else folder

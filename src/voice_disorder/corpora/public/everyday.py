"""Extracts of corpora of everyday voices, with a metadata.csv, known by their speakers' ids."""

import re

from voice_disorder.corpora.importing.table import find_sheet, read_rows
from voice_disorder.corpora.records import Findings
from voice_disorder.corpora.source import Source

SPEAKER_IDS = {
    "arabic-commands": re.compile(r"arabic_\d\d"),
    "coswara": re.compile(r"coswara_\w{20,}"),
    "librispeech": re.compile(r"libri_\d+"),
    "speech-commands": re.compile(r"commands_[0-9a-f]{8}"),
    "speechocean": re.compile(r"so762_\d+"),
    "uams": re.compile(r"uams_\d{3}[A-Z]"),
}
# Where a study of one's own could well have such ids, the files must have the corpus's names too.
FILE_NAMES = {"arabic-commands": re.compile(r"0{6}\d\d_\d+\.flac")}


def read_everyday(source: Source) -> Findings | None:
    sheet = find_sheet(source)
    if sheet is None or not sheet.rows or not sheet.has("file_name", "speaker"):
        return None
    speakers = {row["speaker"] for row in sheet.records()}
    files = [row["file_name"] for row in sheet.records()]
    for name, pattern in SPEAKER_IDS.items():
        has_its_files = name not in FILE_NAMES or all(map(FILE_NAMES[name].fullmatch, files))
        if has_its_files and all(map(pattern.fullmatch, speakers)):
            findings = read_rows(source, sheet)
            findings.public_name = name
            return findings
    return None


def own_name(folder: str) -> str:
    """A folder's name alone earns no credit."""
    return f"own-{folder}" if folder in SPEAKER_IDS else folder

"""Totals, means and tallies among a table's rows."""

import re
from dataclasses import replace

from voice_disorder.corpora.layout import Layout, find_layout, names_audio
from voice_disorder.corpora.locating import Locator
from voice_disorder.corpora.matching import match_files
from voice_disorder.corpora.sheets import Line, Sheet
from voice_disorder.corpora.source import Source
from voice_disorder.corpora.text import folded, words
from voice_disorder.corpora.vocabulary import SEXES, STATUSES, SUMMARY_WORDS, TALLY_WORDS, key

FIGURE = re.compile(r"[(+\-±~=#]*\s*\d|.{0,40}[:=]\s*\d")
ALSO_NAMES = {"max", "min", "sd", "media", "grand"}  # of people or of disorders
GROUPS = STATUSES | SEXES


def summary_lines(source: Source, sheet: Sheet) -> set[int]:
    """The rows that read like a summary and have no recording of their own: Max may be a person."""
    suspects = [row for row in sheet.rows if _reads_like_summary(row[1])]
    if not suspects:
        return set()
    lines = {line for line, _ in suspects}
    others = [row for row in sheet.rows if row[0] not in lines]
    layout = find_layout(replace(sheet, rows=others or suspects), source.options)
    if layout.files:
        return lines - _naming_a_file(source, sheet, layout, suspects, others)
    if "speaker" in layout.standard:
        return lines - _naming_a_person(source, layout.standard["speaker"], suspects, others)
    return lines


def _reads_like_summary(cells: list[str]) -> bool:
    label, *rest = filter(None, cells)
    word, *more = words(label) or [""]
    if word in SUMMARY_WORDS and not any(map(str.isdecimal, more[:1])):
        is_named_so = not any(key(text) in GROUPS for text in rest)
    elif word in TALLY_WORDS or word in GROUPS:
        is_tally = not any(map(str.isdigit, label)) and bool(rest) and all(map(FIGURE.match, rest))
        is_named_so = is_tally and (len(word) > 1 or not more) and len(rest) <= 2
    else:
        is_named_so = False
    is_named_so |= bool(re.match(r"(n|total|count)\s*[=:]\s*\d", label, re.IGNORECASE))
    return is_named_so and not any(map(names_audio, cells))


def _naming_a_file(
    source: Source, sheet: Sheet, layout: Layout, suspects: list[Line], others: list[Line]
) -> set[int]:
    named = {cells[column] for _, cells in others for column in layout.files}
    if any(map(names_audio, named)):  # then a count is not a name without its suffix
        named |= {text for _, cells in suspects for text in cells if FIGURE.match(text)}
    locator = Locator(source, sheet.file, [])
    return {
        line
        for line, cells in suspects
        for column in layout.files
        if cells[column] not in named and locator.has(cells[column])
    }


def _naming_a_person(
    source: Source, column: int, suspects: list[Line], others: list[Line]
) -> set[int]:
    real, in_doubt = set(), {}
    first_lines: dict[str, int] = {}
    for line, cells in sorted(others + suspects):
        first_lines.setdefault(folded(cells[column]), line)
    for line, cells in suspects:
        label, speaker = next(filter(None, cells)), cells[column]
        word = "".join(words(label)[:1])
        if speaker == label:
            in_doubt[line] = speaker
        elif speaker and (word in ALSO_NAMES or word in GROUPS):
            # The label is a diagnosis or a group, unless a count stands where the id does.
            is_count = FIGURE.match(speaker) and first_lines[folded(speaker)] < line
            if not is_count or sum(map(bool, cells)) > 2:
                real.add(line)
    if in_doubt:
        audio = [file for file in source.files if file.is_audio]
        ids = {folded(cells[column]): cells[column] for _, cells in others if cells[column]}
        taken = match_files(ids.values(), audio)
        rest = [file for file in audio if file not in taken]
        for line, speaker in in_doubt.items():
            # "Healthy" names a folder, and "Total" nobody.
            word, *more = words(speaker)
            may_be_person = word in ALSO_NAMES or (more and word not in TALLY_WORDS)
            if may_be_person and match_files([speaker], rest):
                real.add(line)
    return real

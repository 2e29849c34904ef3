"""Recordings without a table: class folders, or, for scoring, any folder."""

import posixpath
import re
from collections import Counter, defaultdict

from voice_disorder.corpora.grouping import assign_sessions
from voice_disorder.corpora.listing import File
from voice_disorder.corpora.meanings import Meanings, unknown_labels
from voice_disorder.corpora.options import FILE_PER_SPEAKER_HINT, TABLE_HINT, column_hint
from voice_disorder.corpora.passed_over import UNKNOWN_FORMAT, in_unknown_format, note_passed_over
from voice_disorder.corpora.reading import ELECTROGLOTTOGRAMS, Findings, Recording
from voice_disorder.corpora.source import Source
from voice_disorder.corpora.speakers import unify_speakers, without_visits
from voice_disorder.corpora.text import listed, spelling_key, words
from voice_disorder.corpora.visits import split_visit, visit_in_name, without_visit
from voice_disorder.corpora.vocabulary import (
    RECORDING_TYPES,
    SEXES,
    STATUSES,
    is_disorder,
    key,
    type_in_name,
)

MAX_FILES_PER_SESSION = 30
PLAIN_FOLDERS = {"audio", "wav", "wavs", "recordings", "data", "train", "test", "dev", "validation"}


def read_folders(source: Source) -> Findings:
    audio = [file for file in source.files if file.is_audio]
    if not audio:
        unread = in_unknown_format(source.files)
        raise ValueError(
            f"{source.path} holds no recordings, and no table that names any."
            + (f" It has {UNKNOWN_FORMAT}: {listed(unread)}." if unread else "")
        )
    findings = Findings()
    findings.left_out[ELECTROGLOTTOGRAMS] = [f.name for f in source.files if f.is_electroglottogram]
    note_passed_over(source.files, findings)
    meanings = Meanings(source.options.values)
    if source.scoring:
        statuses = class_folders(audio, meanings)
        speakers = (
            {} if source.options.file_per_speaker else _plain_speaker_folders(audio, statuses)
        )
    else:
        statuses = _statuses(source, audio, meanings, findings)
        audio = list(statuses)
        speakers = {} if source.options.file_per_speaker else _speaker_folders(audio, meanings)

    stems = Counter(posixpath.splitext(file.name)[0] for file in audio)
    for file in audio:
        stem = posixpath.splitext(file.name)[0]
        speaker = speakers.get(file, stem if stems[stem] == 1 else file.name)
        kind = type_in_name(file.path.stem) or type_in_name(file.name)
        status = None if statuses.get(file) == "unknown" else statuses.get(file)
        findings.recordings.append(Recording(file, speaker, speaker, kind, status))
    foldered = [recording for recording in findings.recordings if recording.audio in speakers]
    split = without_visits([recording.speaker for recording in foldered], findings)
    unified = unify_speakers([person for person, _ in split], findings)
    for recording, speaker in zip(foldered, unified, strict=True):
        recording.speaker = speaker
    visits = [visit_in_name(file.name) for file in audio if file in speakers]
    unstated = [""] * len(foldered)
    assign_sessions(foldered, unstated, unstated, visits, findings)
    _check_sessions(foldered)
    return findings


def class_folders(audio: list[File], meanings: Meanings) -> dict[File, str]:
    """Each file's status by its folder, if there are folders of both classes."""
    depths = {file: _class_depth(file, meanings) for file in audio}
    found = {f: meanings.status(f.parts[at]) or "" for f, at in depths.items() if at is not None}
    found = {file: status for file, status in found.items() if status != "unknown"}
    return found if len(set(found.values())) == 2 else {}


def _class_depth(file: File, meanings: Meanings) -> int | None:
    """The first counts, as a speaker's own folders may be called "normal" or "control"."""
    folders = file.parts[:-1]
    at = next((at for at, folder in enumerate(folders) if meanings.status(folder)), None)
    if at is None:
        return None
    holds_everyone = (
        key(folders[at]) == "patients" and key("".join(folders[at + 1 :][:1])) in STATUSES
    )
    return at + 1 if holds_everyone else at


def _statuses(
    source: Source, audio: list[File], meanings: Meanings, findings: Findings
) -> dict[File, str]:
    depths = {file: at for file in audio if (at := _class_depth(file, meanings)) is not None}
    if not depths:
        folders = sorted({file.parts[0] for file in audio if len(file.parts) > 1})
        if len(folders) == 2 and not any(map(_is_plain, folders)):
            error = unknown_labels(f"{source.path} has no table, and its folders", folders)
            raise ValueError(f"{error} If they are not classes: {_table_needed(source)}")
        raise ValueError(f"{source.path} has no table. {_table_needed(source)}")
    parents = {file.parts[:at] for file, at in depths.items()}
    unsorted = [file for file in audio if file not in depths]
    if siblings := {
        file.parts[len(parent)]
        for file in unsorted
        for parent in parents
        if file.parts[: len(parent)] == parent and len(file.parts) > len(parent) + 1
    }:
        raise unknown_labels(f"{source.path}, folders beside the class folders", siblings)
    findings.left_out["recordings outside the class folders"] = [file.name for file in unsorted]
    findings.left_out["tables without a file or speaker column"] = [t.name for t in source.tables]
    return {file: meanings.status(file.parts[at]) or "unknown" for file, at in depths.items()}


def _table_needed(source: Source) -> str:
    passed_over = (
        f" {listed(table.name for table in source.tables)} has no such columns by their usual "
        f"names: name them with {column_hint('speaker')}."
    )
    return (
        "Add a metadata.csv with the columns file_name, speaker and status, or name your own table "
        f"with {TABLE_HINT}; or sort the recordings into healthy/ and pathological/, with a "
        f"subfolder per speaker.{passed_over if source.tables else ''}"
    )


def _is_plain(folder: str) -> bool:
    """Whether a folder's name is about anything but a person."""
    rest = key(without_visit(folder))
    return not rest or rest in PLAIN_FOLDERS or (len(rest) > 3 and rest in RECORDING_TYPES | SEXES)


def _speaker_folders(audio: list[File], meanings: Meanings) -> dict[File, str]:
    speakers, homes = {}, defaultdict(set)
    for file in audio:
        at = _class_depth(file, meanings) or 0
        inner = [part for part in file.parts[at + 1 : -1] if not _is_plain(part)]
        if not inner:
            raise ValueError(
                f"{file.name} is not in a speaker's subfolder, so one voice could be in both "
                f"training and test. Make a subfolder per speaker, or, if no two files are the "
                f"same person, pass {FILE_PER_SPEAKER_HINT}."
            )
        if len(inner) > 1:
            raise ValueError(
                f"In {file.name}, the speaker could be {' or '.join(inner)}. Keep one level of "
                "folders, or describe the recordings in a table with a speaker column."
            )
        speakers[file] = inner[0]
        outer = [part for part in file.parts[:at] if not _is_plain(part)]
        person, visit = split_visit(inner[0])
        homes[spelling_key(person), visit].add("/".join([*outer, file.parts[at], inner[0]]))
    twice = [
        sorted(found) for found in homes.values() if len({h.rpartition("/")[0] for h in found}) > 1
    ]
    if twice:
        raise ValueError(
            f"The same speaker is in two places: {listed(map(' and '.join, twice))}. If they are "
            "different people, rename one folder. If they are one person's visits, describe the "
            "recordings in a table with speaker, visit and status columns."
        )
    folders = defaultdict(list)
    for file, speaker in speakers.items():
        folders[speaker].append(file)
    if groups := _groups_of_people(folders):
        raise ValueError(
            f"The folder {listed(groups)} may hold several people. Make a subfolder per speaker "
            "right under the class folder, or describe the recordings in a table with a speaker "
            f"column, or, if no two files are the same person, pass {FILE_PER_SPEAKER_HINT}."
        )
    return speakers


def _groups_of_people(folders: dict[str, list[File]]) -> list[str]:
    """The folders that are named for a disorder, or whose files are named for people."""

    def names(file: File, folder: str) -> frozenset[str]:
        tokens = map(key, re.split(r"[\W_]+", file.path.stem))
        spelt = {token for token in tokens if token.isalpha() and len(token) > 2}
        return frozenset(token for token in spelt - set(words(folder)) if not _is_plain(token))

    named = {folder: {names(f, folder) for f in files} for folder, files in folders.items()}
    uses = Counter(word for found in named.values() for word in frozenset().union(*found))
    # The names of tasks recur from folder to folder, and one person's files share a name.
    own = {
        folder: [{word for word in name if uses[word] == 1} for name in found]
        for folder, found in named.items()
        if len(folders[folder]) > 1
    }
    mixed = {folder for folder, found in own.items() if all(found) and not set.intersection(*found)}
    mixed = mixed if 2 * len(mixed) > len(own) else set()
    return [f for f in folders if f in mixed or is_disorder(f.rpartition("/")[2])]


def _plain_speaker_folders(audio: list[File], classed: dict[File, str]) -> dict[File, str]:
    """The folders that can only be one person's: nothing but the folder tells whose a file is."""
    folders = defaultdict(list)
    for file in audio:
        parts = list(file.parts[:-1])
        while parts and _is_plain(parts[-1]):
            parts.pop()
        if parts and Meanings({}).status(parts[-1]) is None:
            folders["/".join(parts)].append(file)
    groups = set(_groups_of_people(folders))
    # Where one class has a file per person, the other's subfolders may be diagnoses.
    foldered = {classed.get(file) for files in folders.values() for file in files}
    has_speaker_folders = foldered >= set(classed.values())
    speakers: dict[File, str] = {}
    for folder, files in folders.items():
        own = words(folder.rpartition("/")[2])
        rests = [[w for w in without_visit(f.path.stem).split() if w not in own] for f in files]
        others = {word for rest in rests for word in rest if word not in RECORDING_TYPES}
        has_both_types = {"sentence", "vowel"} <= {type_in_name(file.name) for file in files}
        # vowel1 and vowel2 are takes beside one sentence, but sentence1 and sentence2 make pairs.
        numbered = {
            type_in_name(f.name) for f, r in zip(files, rests, strict=True) if set(r) & others
        }
        are_takes = has_both_types and len(numbered) == 1 and others <= set("123456")
        # Right under a class folder, a subfolder per speaker is the rule.
        in_class = files[0] in classed and key(["", *folder.split("/")][-2]) in STATUSES
        in_class &= has_speaker_folders and folder not in groups
        if not others or are_takes or (in_class and len(files) <= MAX_FILES_PER_SESSION):
            speakers |= dict.fromkeys(files, folder)
    return speakers


def _check_sessions(recordings: list[Recording]) -> None:
    sizes = Counter(recording.session for recording in recordings)
    if large := [session for session, size in sizes.items() if size > MAX_FILES_PER_SESSION]:
        raise ValueError(
            f"{listed(large)} holds more than {MAX_FILES_PER_SESSION} recordings, too many for one "
            "speaker's visit. Describe the recordings in a table with a speaker column, or, if no "
            f"two files are the same person, pass {FILE_PER_SPEAKER_HINT}."
        )

"""Recordings without a table: class folders, or, for scoring, any folder."""

import os
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from voice_disorder.corpora.clinic.meanings import SKIP, Meanings, unknown_labels
from voice_disorder.corpora.clinic.people import assign_sessions, unify_speakers, without_visits
from voice_disorder.corpora.clinic.visits import (
    YEAR,
    is_visit,
    is_visit_code,
    split_visit,
    visit_in_name,
    without_visit,
)
from voice_disorder.corpora.clinic.vocabulary import (
    RECORDING_TYPES,
    SEXES,
    STATUSES,
    is_disorder,
    key,
    type_in_name,
)
from voice_disorder.corpora.files import UNKNOWN_FORMAT, File, in_unknown_format
from voice_disorder.corpora.records import (
    ELECTROGLOTTOGRAMS,
    FILE_PER_SPEAKER_HINT,
    OTHER_TASKS,
    TABLE_HINT,
    Findings,
    Recording,
    TableOptions,
    column_hint,
)
from voice_disorder.corpora.source import Source, folder_name
from voice_disorder.corpora.text import listed, printable, spelling_key, words

MAX_FILES_PER_SESSION = 30
SPLITS = {"train", "test", "dev", "validation"}
PLAIN_FOLDERS = {"audio", "wav", "wavs", "recordings", "data", *SPLITS}
# What a recorder calls a file. Two such names with different dates need not be one person's.
NAMELESS_WORDS = {"rec", "record", "recording", "audio", "voice", "memo", "new", "take", "sample"}
NAMELESS_WORDS |= {
    "test",
    "file",
    "sound",
    "clip",
    "untitled",
    "aufnahme",
    "patient",
    "a",
    "i",
    "u",
}
_TASKS = "|".join(sorted(filter(type_in_name, RECORDING_TYPES), key=len, reverse=True))
TASK_IN_NAME = re.compile(
    rf"[-_ .]?(?<![^\W\d_])(?:task-)?(?:sustained[-_ ]?)?(?:{_TASKS}|(?<=\d[-_ ])(?:ah?|sv|cs)$)"
    r"(?:[-_ ][aeiou](?![^\W\d_]))?(?![^\W\d_])(?P<take>[-_ ]?\d\d?$)?",
    re.IGNORECASE,
)
ID = re.compile(r"(?:[^\W\d_]{1,3}[-_ ]?\d+|\d{2,3})")
CODE_AFTER_ID = re.compile(r"(?<=\d)[-_ ](?:v\d\d?|bl|fu)(?![^\W_])", re.IGNORECASE)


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
    findings.note_passed_over(source.files)
    if source.scoring:
        return _read_unlabelled(audio, source.options, findings)
    meanings = Meanings(source.options.values)
    statuses = _statuses(source, audio, meanings, findings)
    audio = list(statuses)
    speakers = {} if source.options.file_per_speaker else _speaker_folders(audio, meanings)
    return _add_recordings(audio, speakers, statuses, meanings, findings)


def read_files(paths: Sequence[Path], options: TableOptions) -> tuple[str, Findings]:
    """Bare files as the folder that holds them all would give them, and that folder's name."""
    if not paths:
        raise ValueError("There is no recording to read.")
    try:
        home = Path(os.path.commonpath([path.parent for path in paths]))
    except ValueError:  # they lie on several drives
        home = Path()
    depth = len(home.parts)
    files = [File(path, tuple(map(printable, path.parts[depth:]))) for path in dict.fromkeys(paths)]
    return folder_name(home) or "corpus", _read_unlabelled(files, options, Findings())


def _read_unlabelled(audio: list[File], options: TableOptions, findings: Findings) -> Findings:
    """Each file is a session, unless its folder or its name shows whose it is."""
    meanings = Meanings(options.values)
    statuses = class_folders(audio, meanings)
    speakers: dict[File, str] = {}
    if not options.file_per_speaker:
        speakers = _plain_speaker_folders(audio, statuses)
        speakers |= _speakers_in_names([file for file in audio if file not in speakers])
    return _add_recordings(audio, speakers, statuses, meanings, findings)


def _add_recordings(
    audio: list[File],
    speakers: dict[File, str],
    statuses: dict[File, str],
    meanings: Meanings,
    findings: Findings,
) -> Findings:
    """A file that `speakers` lacks is a speaker of its own."""
    stems = Counter(posixpath.splitext(file.name)[0] for file in audio)
    owners = [speakers.get(file, file.name) for file in audio]
    tasks = dict(zip(audio, meanings.tasks_in_names([f.parts for f in audio], owners), strict=True))
    with_voice = {speaker for file, speaker in speakers.items() if tasks[file] != SKIP}
    grouped, visits = [], []
    for file in audio:
        if tasks[file] == SKIP and speakers.get(file) in with_voice:
            findings.left_out[OTHER_TASKS].append(file.name)
            continue
        stem = posixpath.splitext(file.name)[0]
        speaker = speakers.get(file, stem if stems[stem] == 1 else file.name)
        kind = None if tasks[file] == SKIP else tasks[file]
        status = None if statuses.get(file) == "unknown" else statuses.get(file)
        findings.recordings.append(Recording(file, speaker, speaker, kind, status))
        if file in speakers:
            grouped.append(findings.recordings[-1])
            visits.append(visit_in_name(file.name))
    split = without_visits([recording.speaker for recording in grouped], findings)
    unified = unify_speakers([person for person, _ in split], findings)
    for recording, speaker in zip(grouped, unified, strict=True):
        recording.speaker = speaker
    unstated = [""] * len(grouped)
    assign_sessions(grouped, unstated, unstated, visits, findings)
    _check_sessions(grouped)
    return findings


def _speakers_in_names(audio: list[File]) -> dict[File, str]:
    """The files whose names differ only in a visit or a task: P01_pre, P01_post, P01-vowel."""
    people: dict[str, dict[File, str]] = defaultdict(dict)
    for file in audio:
        stem = posixpath.splitext(file.parts[-1])[0]
        person = split_visit(_without_task(stem))[0]
        person = _without_task(CODE_AFTER_ID.sub("", person))
        if set(words(person)) - NAMELESS_WORDS and not is_visit(person):
            folders = [part for part in file.parts[:-1] if not _is_plain(part) or part in SPLITS]
            is_own_folder = spelling_key("".join(folders[-1:])) == spelling_key(person)
            speaker = "/".join(folders if is_own_folder else [*folders, person])
            people[spelling_key(speaker)][file] = speaker

    def occasion(file: File) -> tuple[object, ...]:
        return visit_in_name(file.name), type_in_name(file.name), *CODE_AFTER_ID.findall(file.name)

    found = [files for files in people.values() if len(set(map(occasion, files))) > 1]
    return {file: speaker for files in found for file, speaker in files.items()}


def _without_task(name: str) -> str:
    """The number after a task is a take, unless it is all that names the speaker: vowel_07."""
    rest = TASK_IN_NAME.sub("", name)
    if not words(without_visit(rest)):
        rest = TASK_IN_NAME.sub(lambda match: match["take"] or "", name)
    return rest.strip("-_. ")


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
            doubt = unknown_labels(f"{source.path} has no table, and its folders", folders)
            raise ValueError(f"{doubt} If they are not classes: {_table_needed(source)}")
        raise ValueError(f"{source.path} has no table. {_table_needed(source)}")
    parents = {file.parts[:at] for file, at in depths.items()}
    unsorted = [file for file in audio if file not in depths]
    if siblings := {
        file.parts[len(parent)]
        for file in unsorted
        for parent in parents
        if file.parts[: len(parent)] == parent and len(file.parts) > len(parent) + 1
    }:
        raise ValueError(
            unknown_labels(f"{source.path}, folders beside the class folders", siblings)
        )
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
        inner[1:] = [part for part in inner[1:] if not is_visit_code(part) and not YEAR.match(part)]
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
    return [f for f in folders if f in mixed or _is_disorders_folder(f.rpartition("/")[2])]


def _is_disorders_folder(name: str) -> bool:
    """With a number or an initial, as in "P5 nodules", it is one patient's."""
    is_own = any(word.isdecimal() or (len(word) == 1 and word != "s") for word in words(name))
    return is_disorder(name) and not is_own


def _plain_speaker_folders(audio: list[File], classed: dict[File, str]) -> dict[File, str]:
    """The folders that can only be one person's: nothing but the folder tells whose a file is."""
    folders, usual = defaultdict(list), Meanings({})
    for file in audio:
        parts = list(file.parts[:-1])
        while parts and (_is_plain(parts[-1]) or _is_coded_visit(parts)):
            parts.pop()
        if parts and usual.status(parts[-1]) is None:
            folders["/".join(parts)].append(file)
    groups = set(_groups_of_people(folders))
    # Where one class has a file per person, the other's subfolders may be diagnoses.
    foldered = {classed.get(file) for files in folders.values() for file in files}
    has_speaker_folders = foldered >= set(classed.values())
    speakers: dict[File, str] = {}
    for folder, every_file in folders.items():
        tasks = usual.tasks_in_names([f.parts for f in every_file], [folder] * len(every_file))
        files = [file for file, task in zip(every_file, tasks, strict=True) if task != SKIP]
        if not files:
            continue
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
        # One voice among coughs need not be the cougher's.
        is_plain = not others and (len(files) == len(every_file) or has_both_types)
        if is_plain or are_takes or (in_class and len(files) <= MAX_FILES_PER_SESSION):
            speakers |= dict.fromkeys(every_file, folder)
    return speakers


def _is_coded_visit(folders: list[str]) -> bool:
    """V2 inside P01 is a visit. At the top, or inside "batch", it may be a volunteer."""
    return len(folders) > 1 and is_visit_code(folders[-1]) and bool(ID.fullmatch(folders[-2]))


def _check_sessions(recordings: list[Recording]) -> None:
    sizes = Counter(recording.session for recording in recordings)
    if large := [session for session, size in sizes.items() if size > MAX_FILES_PER_SESSION]:
        raise ValueError(
            f"{listed(large)} holds more than {MAX_FILES_PER_SESSION} recordings, too many for one "
            "speaker's visit. Describe the recordings in a table with a speaker column, or, if no "
            f"two files are the same person, pass {FILE_PER_SPEAKER_HINT}."
        )

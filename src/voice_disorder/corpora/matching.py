"""Finding a sheet's ids in the names of files and folders."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from voice_disorder.corpora.listing import File
from voice_disorder.corpora.options import column_hint
from voice_disorder.corpora.text import listed, words
from voice_disorder.corpora.visits import DATE_IN_NAME, NUMBERED_VISIT
from voice_disorder.corpora.vocabulary import HEADERS, type_in_name

MAX_TAKES = 3  # so few distinct numbers at the end of names may be takes, not ids
Words = tuple[str, ...]
Number = tuple[str, str]  # the letters just before it, and its digits


def match_files(ids: Iterable[str], files: list[File]) -> dict[File, str]:
    """Each file's id. An id matches whole runs of letters and digits: PT012, never PT0123."""
    by_words: dict[Words, list[str]] = defaultdict(list)
    for speaker in dict.fromkeys(ids):
        by_words[tuple(words(speaker))].append(speaker)
    numbers = {
        key[0]: same for key, same in by_words.items() if len(key) == 1 and key[0].isdecimal()
    }
    names = {key: same for key, same in by_words.items() if key and "".join(key) not in numbers}
    lengths = {len(key) for key in names}

    found = {file: _named_ids(file, names, lengths) for file in files}
    found |= _numbered_ids([file for file in files if not found[file]], numbers)
    if unclear := [f"{file.name} ({' or '.join(ids)})" for file, ids in found.items() if ids[1:]]:
        raise _unclear(f"These names hold more than one id: {listed(unclear)}.")
    return {file: ids[0] for file, ids in found.items() if ids}


def _name_parts(file: File) -> list[str]:
    return [*file.parts[:-1], file.path.stem]


def _named_ids(file: File, names: dict[Words, list[str]], lengths: set[int]) -> list[str]:
    found = []
    for part in _name_parts(file):
        runs = tuple(words(part))
        spans = [
            (start, start + length)
            for length in lengths
            for start in range(len(runs) - length + 1)
            if runs[start : start + length] in names
        ]
        for start, end in spans:
            # PT012B is not also PT012.
            if not any(s <= start and end <= e and (s, e) != (start, end) for s, e in spans):
                found += names[runs[start:end]]
    return list(dict.fromkeys(found))


def _numbered_ids(files: list[File], ids: dict[str, list[str]]) -> dict[File, list[str]]:
    """Names hold other numbers too, such as takes and years, so the id's place has to be found."""
    by_value: dict[str, list[str]] = defaultdict(list)
    for number, same in ids.items():
        by_value[number.lstrip("0")] += same

    def speakers(number: str) -> list[str]:
        return ids.get(number) or by_value.get(number.lstrip("0"), [])  # spreadsheets drop zeros

    shapes: dict[int, dict[File, list[Number]]] = defaultdict(dict)
    ids_look_like_dates = any(DATE_IN_NAME.fullmatch(number) for number in ids)
    for file in files if ids else []:
        if numbers := _numbers(file, keep_dates=ids_look_like_dates):
            shapes[len(numbers)][file] = numbers
    chosen: dict[File, Number] = {}
    for shaped in shapes.values():
        if (place := _place_of_id(shaped, speakers)) is not None:
            chosen |= {file: numbers[place] for file, numbers in shaped.items()}

    spellings: dict[str, dict[Number, File]] = defaultdict(dict)
    for file, (prefix, number) in chosen.items():
        for speaker in speakers(number):
            spellings[speaker].setdefault((prefix, number), file)
    if mixed := [spelt for spelt in spellings.values() if len(spelt) > 1]:
        names = listed(file.name for file in mixed[0].values())
        raise _unclear(f"{names} hold the same id, but may be different people.")
    return {file: speakers(number) for file, (_, number) in chosen.items()}


def _place_of_id(
    shaped: dict[File, list[Number]], speakers: Callable[[str], list[str]]
) -> int | None:
    """Which number is the id, in paths that hold equally many: the one that names most people."""
    places = list(zip(*shaped.values(), strict=True))
    found = [[speakers(number) for _, number in place] for place in places]
    people = [len({ids[0] for ids in place if ids}) for place in found]
    folders = {part.casefold() for part in next(iter(shaped)).parts[:-1]}
    # The 1 of a folder batch1 that holds every file says nothing.
    telling = [
        at
        for at, ((prefix, number), *rest) in enumerate(places)
        if set(rest) - {(prefix, number)}
        or prefix + number not in folders
        or len(prefix) < 2
        or prefix in HEADERS
    ]
    best = max(telling, key=people.__getitem__, default=None)
    if best is None or not people[best]:
        return None
    for at in telling:
        is_likely = at < best and 2 * sum(map(bool, found[at])) > len(shaped)
        if (is_likely or people[at] == people[best]) and found[at] != found[best]:
            names = listed(file.name for file in shaped)
            raise _unclear(f"It is not clear which number is the id in {names}.")
    may_be_takes = best != telling[0] and people[best] <= MAX_TAKES
    return None if may_be_takes else best


def _numbers(file: File, keep_dates: bool) -> list[Number]:
    """The numbers in a file's path, each with the letters just before it, as in C12 and P12."""
    numbers = []
    for part in _name_parts(file):
        runs = words(NUMBERED_VISIT.sub("_", part if keep_dates else DATE_IN_NAME.sub("_", part)))
        for before, run in zip(["", *runs], runs, strict=False):
            if run.isdecimal():
                is_prefix = before.isalpha() and before + run in part.casefold()
                numbers.append((before if is_prefix and not type_in_name(before) else "", run))
    return numbers


def _unclear(problem: str) -> ValueError:
    return ValueError(
        f"{problem} Rename the files, or add a column of file names to the table "
        f"(and name it with {column_hint('file')})."
    )

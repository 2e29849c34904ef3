"""Which ids are one person."""

from collections import Counter, defaultdict

from voice_disorder.corpora.reading import Findings
from voice_disorder.corpora.text import listed, lookalike_key, spelling_key
from voice_disorder.corpora.visits import split_visit


def without_visits(ids: list[str], findings: Findings) -> list[tuple[str, str]]:
    """Each id as a person and a visit, where ids such as P1_pre and P1_post share the person."""
    split = {text: split_visit(text) for text in dict.fromkeys(ids)}
    people = defaultdict(list)
    for text, (person, _) in split.items():
        people[lookalike_key(person)].append(text)
    shared = [texts for texts in people.values() if len({split[text][1] for text in texts}) > 1]
    if shared:
        findings.notes.append(f"Read as one speaker's visits: {listed(map(' and '.join, shared))}.")
    joined = {text: split[text] for texts in shared for text in texts}
    return [joined.get(text, (text, "")) for text in ids]


def unify_speakers(ids: list[str], findings: Findings) -> list[str]:
    """Ids that differ only in case or spaces become one, in its most frequent spelling."""
    spellings: dict[str, list[str]] = defaultdict(list)
    for text, _ in Counter(ids).most_common():
        spellings[spelling_key(text)].append(text)
    if merged := [" = ".join(texts) for texts in spellings.values() if len(texts) > 1]:
        findings.notes.append(f"Read as one speaker each: {listed(merged)}.")
    lookalikes: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for texts in spellings.values():
        lookalikes[lookalike_key(texts[0])].append(texts[0])
    if alike := [" and ".join(texts) for texts in lookalikes.values() if len(texts) > 1]:
        findings.notes.append(
            f"Read as two speakers, but kept in one fold in case they are one: {listed(alike)}."
        )
    usual = {text: texts[0] for texts in spellings.values() for text in texts}
    return [usual[text] for text in ids]

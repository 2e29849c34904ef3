"""What a label, a sex or a recording type in the user's words stands for."""

import re
from collections.abc import Iterable, Mapping
from difflib import get_close_matches

from voice_disorder.corpora.cells import is_unknown, parse_number
from voice_disorder.corpora.options import column_hint, value_hint
from voice_disorder.corpora.text import folded, listed, words
from voice_disorder.corpora.vocabulary import RECORDING_TYPES, SEXES, STATUSES, key, type_in_name

SKIP = "skip"
MIXED = {"mixed", "both", "all", "vowelandsentence", "vowelsandsentences"}
STANDARD_VALUES = {
    "status": {"healthy", "pathological", "unknown"},
    "sex": {"female", "male", "unknown"},
    "recording_type": {"vowel", "sentence", "mixed", SKIP, "unknown"},
}
# A diagnosis with one of these words may well say that nothing is wrong, or that nobody knows.
DOUBTFUL_WORDS = {
    *("no", "not", "non", "none", "nil", "nothing", "without", "negative", "neg", "nad", "wnl"),
    *("yes", "true", "false", "positive", "ok", "fine", "clear", "unremarkable", "typical"),
    *("normal", "healthy", "control", "volunteer", "resolved", "pending", "tbd", "unclear"),
    *("kein", "keine", "ohne", "ob", "ja", "nein", "normalbefund", "unauffallig", "nessuna"),
    *("normale", "sem", "sin", "sans", "aucune", "ninguna", "nenhuma"),
    *("asymptomatic", "undiagnosed", "awaiting", "inconclusive", "volunteers", "nml", "norm"),
    *("nicht", "норма", "здоров", "正常", "健康"),
    *(word for word, status in STATUSES.items() if status == "healthy"),
}
# These are in doubt only as a whole cell: "dysphonia, unspecified" is a disorder.
DOUBTFUL_CELLS = {
    *("nd", "ob", "opb", "ka", "nad", "wnl", "nl", "nr", "nk", "nv", "tbc"),
    *("undetermined", "unspecified", "unconfirmed", "unassessed"),
}
OFTEN_MISSPELT = ("healthy", "control", "normal", "gesund", "kontrolle", "asymptomatic")
# These leave a status as it is: "Controls (age matched)".
NEUTRAL_WORDS = {"group", "subject", "subjects", "age", "sex", "gender", "and", "matched"}


class Meanings:
    """The usual words, and the user's own from `values`. `sex:1` maps 1 in that column alone."""

    def __init__(self, values: Mapping[str, str]) -> None:
        self.values = {_plain(str(text)): str(meant).strip() for text, meant in values.items()}

    def stated(self, column: str, text: str) -> str | None:
        meant = self.values.get(f"{column}:{_plain(text)}", self.values.get(_plain(text)))
        if column not in STANDARD_VALUES or meant is None:
            return meant
        usual = {"status": STATUSES, "sex": SEXES, "recording_type": RECORDING_TYPES}[column]
        meant = usual.get(key(meant), folded(meant))
        return meant if meant in STANDARD_VALUES[column] else None

    def status(self, text: str) -> str | None:
        """ "healthy", "pathological" or "unknown"; None for a word that is not understood."""
        if meant := self.stated("status", text):
            return meant
        if is_unknown(text):
            return "unknown"
        if not re.fullmatch(r"[\w\s.()-]+", text):
            return None
        return STATUSES.get("".join(word for word in words(text) if word not in NEUTRAL_WORDS))

    def sex(self, text: str) -> str | None:
        return self.stated("sex", text) or ("unknown" if is_unknown(text) else SEXES.get(key(text)))

    def recording_type(self, text: str) -> str | None:
        if meant := self.stated("recording_type", text):
            return meant
        if is_unknown(text) or key(text) in MIXED:
            return "mixed"
        letters = "".join(word for word in words(text) if not word.isdecimal())
        usual = RECORDING_TYPES.get(letters) or RECORDING_TYPES.get(
            letters.removeprefix("sustained")
        )
        return usual or type_in_name(text)

    def diagnosis(self, text: str) -> tuple[str | None, list[str]]:
        """The status that a cell of diagnoses implies (None if in doubt), and the disorders."""
        status = self.status(text)
        if status in ("healthy", "unknown") or (status and _names_no_disorder(text)):
            return status, []
        whole = self._renamed(text)
        names = [" ".join(part.split()) for part in re.split(r"[,;|\n](?![^(]{0,80}\))", whole)]
        names = list(dict.fromkeys(self._renamed(name) for name in names if name))
        in_doubt = any(map(_is_doubtful, words(whole))) or "?" in whole or _is_code(whole)
        if status is None and (in_doubt or any(self.status(name) == "healthy" for name in names)):
            return None, [] if _names_no_disorder(whole) and whole.isalpha() else names
        return "pathological", names

    def _renamed(self, name: str) -> str:
        meant = self.stated("diagnosis", name)
        is_standard = any(folded(meant or "") in values for values in STANDARD_VALUES.values())
        return meant if meant and not is_standard else name


def _plain(text: str) -> str:
    return re.sub(r"(?<=\d)[.,]0+$", "", folded(text))


def _is_doubtful(word: str) -> bool:
    alike = [usual for usual in OFTEN_MISSPELT if usual[0] == word[0]]  # but not "abnormal"
    return word in DOUBTFUL_WORDS or bool(get_close_matches(word, alike, cutoff=0.83))


def _is_code(text: str) -> bool:
    return len(key(text)) < 2 or key(text) in DOUBTFUL_CELLS or parse_number(text) is not None


def _names_no_disorder(text: str) -> bool:
    return _is_code(text) or key(text) in STATUSES or key(text) in DOUBTFUL_WORDS


def unknown_labels(where: str, texts: Iterable[str], header: str | None = None) -> ValueError:
    texts = sorted(set(texts))
    as_diagnosis = f" If the column names disorders, pass {column_hint('diagnosis', header or '')}."
    return ValueError(
        f"{where}: {listed(map(repr, texts), 20)} could mean healthy or pathological. Say which "
        f"for each, with healthy, pathological or unknown as MEANING: "
        f"{value_hint(texts[0], 'MEANING')}.{as_diagnosis if header else ''}"
    )

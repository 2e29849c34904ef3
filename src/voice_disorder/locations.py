"""Whether a source is a local path or a name on the Hub, and what the Hub's errors mean."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from huggingface_hub.errors import HfHubHTTPError, HTTPError, OfflineModeIsEnabled

HUB_NAME = re.compile(r"(\w[\w.-]*)/(\w[\w.-]*)(?:@([\w./-]+))?", re.ASCII)
HUB_SCHEME = "hf://"
# An ending such as .csv or .m4a. Those of Hub names are versions and languages: -v1.5, .en.
FILE_ENDING = re.compile(r"\.([a-z][a-z0-9]{2,3}|3g\w+|au|gz|7z)$", re.IGNORECASE)


class HubName(NamedTuple):
    repo_id: str
    revision: str | None


def hub_name(source: str | os.PathLike[str]) -> HubName | None:
    """The repo that `org/name` or `org/name@revision` means; None for what may be a local path.

    A path can name a patient, so a mistyped one must not be sent to the Hub. Without a revision,
    `a/b` counts as a path if it ends like a file, or if the working folder holds a folder that
    is spelt like `a` or that has a `b` in it. `a/b@main` asks for the Hub all the same.

    Args:
        source: What the user typed. A `Path` is always local.

    Example:
        >>> hub_name("openai/whisper-tiny@main")
        HubName(repo_id='openai/whisper-tiny', revision='main')
        >>> hub_name("data/clinic.xlsx") is None
        True
    """
    match = HUB_NAME.fullmatch(source) if isinstance(source, str) else None
    if match is None or os.path.exists(source):
        return None
    owner, name, revision = match.groups()
    if revision is None:
        folders = [path.name for path in Path().iterdir() if os.path.isdir(path)]
        if (
            FILE_ENDING.search(name)
            or get_close_matches(owner.lower(), map(str.lower, folders), cutoff=0.75)
            or any(os.path.exists(Path(folder, name)) for folder in folders)
        ):
            return None
    return HubName(f"{owner}/{name}", revision)


def hub_dataset(source: str | os.PathLike[str]) -> HubName | None:
    """The dataset that `hf://org/name@revision` means, or else what `hub_name` makes of a text."""
    if not (isinstance(source, str) and source.startswith(HUB_SCHEME)):
        return hub_name(source)
    name = source.removeprefix(HUB_SCHEME).rstrip("/")
    # The Hub's own addresses have datasets/ before the owner.
    match = HUB_NAME.fullmatch(name.removeprefix("datasets/")) or HUB_NAME.fullmatch(name)
    if match is None:
        raise ValueError(f"{source} names no dataset. Write hf://org/name or hf://org/name@commit.")
    return HubName(f"{match[1]}/{match[2]}", match[3])


@contextmanager
def hub_errors(failure: str) -> Iterator[None]:
    """Turn whatever the Hub's client raises into one line that begins with `failure`."""
    try:
        yield
    except (HTTPError, OSError, RuntimeError, ValueError) as error:
        kind = ValueError if type(error) is ValueError else OSError
        raise kind(f"{failure}: {_explain(error)}") from error


def _explain(error: BaseException) -> str:
    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, HTTPError | OfflineModeIsEnabled):
        cause = cause.__cause__
    if isinstance(cause, OfflineModeIsEnabled):
        return "offline mode is on. Unset HF_HUB_OFFLINE and try again."
    if cause is None or type(error) is ValueError:
        return " ".join(str(error).split())
    if not isinstance(cause, HfHubHTTPError):
        return "the Hub cannot be reached. Check the connection and try again."
    status = cause.response.status_code
    said = " ".join((cause.server_message or cause.response.reason_phrase).split())[:200]
    if status >= 500 or status == 429:
        return f"the Hub is not available ({status}: {said}). Try again later."
    advice = " Check the name, and that your token (`hf auth login` or HF_TOKEN) allows this."
    return f"the Hub refused ({status}: {said}).{advice if status in (401, 403, 404) else ''}"

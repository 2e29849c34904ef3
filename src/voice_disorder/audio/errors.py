"""The errors that users are meant to catch, and the warnings that come with an answer."""

# A warning with one of these codes makes the answer uncertain.
UNCERTAIN_CODES = frozenset({"unfamiliar", "noisy", "reverberant", "little_voice", "damaged"})


class RecordingError(ValueError):
    """A recording that cannot be judged. `code` is stable; `recording` names the file."""

    def __init__(self, code: str, recording: str, cause: str) -> None:
        super().__init__(code, recording, cause)
        self.code = code
        self.recording = recording
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.recording}: {self.cause}"

    def as_dict(self) -> dict[str, str]:
        return {"code": self.code, "recording": self.recording, "message": str(self)}


def warning(code: str, recording: str, cause: str) -> dict[str, str]:
    """A warning has an error's three keys."""
    return RecordingError(code, recording, cause).as_dict()

"""Files that no reader took, though they could hold recordings."""

from voice_disorder.corpora.listing import File
from voice_disorder.corpora.reading import Findings
from voice_disorder.corpora.sheets import TABLE_SUFFIXES

UNKNOWN_FORMAT = "files in a format that is not read (save any recordings as WAV)"
_DOCUMENTS = (
    "pdf doc docx odt rtf md rst html htm ppt pptx pages numbers xml json jsonl yaml yml toml "
    "jpg jpeg png gif bmp tif tiff heic svg webp ini cfg db log lnk url bak tmp md5 sha256 "
    "py ipynb r m sh bat praat textgrid eaf lab srt vtt pk pkf sfk asd sav parquet npy hea"
)
NEVER_RECORDINGS = TABLE_SUFFIXES | {f".{suffix}" for suffix in _DOCUMENTS.split()}
PLAIN_TEXT_NAMES = {"readme", "license", "licence", "makefile", "records"}


def in_unknown_format(files: list[File]) -> list[str]:
    return [
        file.name
        for file in files
        if not (file.is_audio or file.is_electroglottogram or file.suffix == ".zip")
        and file.suffix not in NEVER_RECORDINGS
        and file.path.name.lower() not in PLAIN_TEXT_NAMES
    ]


def note_passed_over(files: list[File], findings: Findings) -> None:
    used = {recording.audio.path for recording in findings.recordings}
    unused = [file for file in files if file.path not in used]
    findings.left_out["zips beside the recordings"] = [f.name for f in unused if f.suffix == ".zip"]
    findings.left_out[UNKNOWN_FORMAT] = in_unknown_format(unused)

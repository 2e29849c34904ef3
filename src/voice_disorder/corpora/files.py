"""The files of a folder or a zip, behind one interface. Nothing is unpacked here."""

import os
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from voice_disorder.audio.loading import AUDIO_SUFFIXES
from voice_disorder.corpora.text import natural_order, printable

MAX_ZIP_BYTES = 100 * 2**30
MAX_ZIP_RATIO = 100  # recordings shrink to about half; only padding shrinks a hundredfold
MAX_MEMBER_BYTES = 2**30
MAX_FILES = 500_000
MADE_ON_UNIX = 3  # in a zip's header
SMALL_ZIP_BYTES = 64 * 2**20
TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods"})
# Other programs leave files of these kinds everywhere, so only one called metadata is a table.
METADATA_SUFFIXES = frozenset({".jsonl", ".parquet"})
UNKNOWN_FORMAT = "files in a format that is not read (save any recordings as WAV)"
_DOCUMENTS = (
    "pdf doc docx odt rtf md rst html htm ppt pptx pages numbers xml json jsonl yaml yml toml "
    "jpg jpeg png gif bmp tif tiff heic svg webp ini cfg db log lnk url bak tmp md5 sha256 "
    "py ipynb r m sh bat praat textgrid eaf lab srt vtt pk pkf sfk asd sav parquet npy hea"
)
NEVER_RECORDINGS = TABLE_SUFFIXES | {f".{suffix}" for suffix in _DOCUMENTS.split()}
PLAIN_TEXT_NAMES = {"readme", "license", "licence", "makefile", "records"}


@dataclass(frozen=True)
class File:
    path: Path  # for a zip's member, the zip's path followed by the member's name
    parts: tuple[str, ...]  # from the listed folder down
    archive: zipfile.ZipFile | None = None
    member: zipfile.ZipInfo | None = None

    @classmethod
    def at(cls, path: Path) -> "File":
        return cls(path, (path.name,))

    @property
    def name(self) -> str:
        return "/".join(self.parts)

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @property
    def is_audio(self) -> bool:
        return self.suffix in AUDIO_SUFFIXES and not self.is_electroglottogram

    @property
    def is_electroglottogram(self) -> bool:
        return self.suffix == ".egg" or self.path.stem.lower().endswith(("-egg", "_egg"))

    @property
    def exists(self) -> bool:
        return self.member is not None or os.path.isfile(self.path)

    @property
    def size(self) -> int:
        return self.member.file_size if self.member else self.path.stat().st_size

    @property
    def version(self) -> str:
        """Text that changes when the content does."""
        if self.member:
            return f"{self.path}|{self.member.file_size}|{self.member.CRC}"
        if not self.exists:
            return str(self.path)
        stat = self.path.stat()
        return f"{self.path}|{stat.st_size}|{stat.st_mtime_ns}|{stat.st_ctime_ns}"

    def read(self) -> bytes:
        if self.size > MAX_MEMBER_BYTES:
            raise ValueError(f"{self.path} is over 1 GB, more than any recording needs.")
        if self.archive is None or self.member is None:
            return self.path.read_bytes()
        try:
            with self.archive.open(self.member) as stream:
                # Asking for the stated size bounds the work when the zip lies about it.
                return stream.read(self.member.file_size + 1)
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise ValueError(f"{self.path} is damaged. Copy or download the zip again.") from error


def list_folder(folder: Path) -> list[File]:
    files: list[File] = []
    for file in _walk(folder, (), {folder.resolve()}):
        files.append(file)
        if len(files) > MAX_FILES:
            raise ValueError(
                f"{folder} holds more than {MAX_FILES:,} files. Pass the corpus's own folder."
            )
    return files


def _walk(folder: Path, parts: tuple[str, ...], above: set[Path]) -> Iterator[File]:
    with os.scandir(folder) as scan:
        entries = sorted(scan, key=lambda entry: (natural_order(entry.name), entry.name))
    for entry in entries:
        if _is_clutter(entry.name):
            continue
        path = folder / entry.name
        if not entry.is_dir():
            yield File(path, (*parts, printable(entry.name)))
        elif (real := path.resolve()) not in above:  # a link may lead back up
            yield from _walk(path, (*parts, printable(entry.name)), above | {real})


def list_zip(path: Path, parts: tuple[str, ...] = ()) -> list[File]:
    try:
        archive = zipfile.ZipFile(path)
        # Names without the UTF-8 flag are in code page 437, but macOS and Linux write UTF-8.
        if any(member.create_system == MADE_ON_UNIX for member in archive.infolist()):
            archive = zipfile.ZipFile(path, metadata_encoding="utf-8")
    except UnicodeDecodeError as error:
        raise ValueError(
            f"{path} holds names that are not UTF-8. Unpack it and pass the folder."
        ) from error
    except (zipfile.BadZipFile, NotImplementedError) as error:
        raise ValueError(f"{path} is not a whole zip file. Copy or download it again.") from error
    _check_size(archive, path)
    files = []
    for member in archive.infolist():
        name = member.filename.replace("\\", "/")
        inner = tuple(part for part in name.split("/") if part not in ("", "."))
        if name.startswith("/") or ".." in inner:
            raise ValueError(
                f"{path} holds {member.filename!r}, which points outside the zip. "
                "Zip the corpus's folder again."
            )
        if name.endswith("/") or not inner or any(map(_is_clutter, inner)):
            continue
        if member.flag_bits & 1 or member.compress_type not in (0, zipfile.ZIP_DEFLATED):
            raise ValueError(
                f"{path} has a password or an unusual compression. Unpack it and pass the folder."
            )
        files.append(File(path.joinpath(*inner), (*parts, *inner), archive, member))
    return sorted(files, key=lambda file: [natural_order(part) for part in file.parts])


def _check_size(archive: zipfile.ZipFile, path: Path) -> None:
    sizes = [member.file_size for member in archive.infolist()]
    allowed = min(MAX_ZIP_BYTES, max(SMALL_ZIP_BYTES, MAX_ZIP_RATIO * path.stat().st_size))
    if len(sizes) > MAX_FILES or sum(sizes) > allowed or max(sizes, default=0) > MAX_MEMBER_BYTES:
        raise ValueError(
            f"{path} is too large: it unpacks to {sum(sizes) / 2**20:,.0f} MB in {len(sizes):,} "
            f"files. The limits are {MAX_ZIP_BYTES // 2**30} GB, {MAX_ZIP_RATIO} times the zip's "
            f"size, {MAX_FILES:,} files and 1 GB a file. If you trust it, unpack it and pass the "
            "folder."
        )


def _is_clutter(name: str) -> bool:
    """Hidden files, Office's lock files, and what macOS adds to a zip."""
    return name.startswith((".", "~$")) or name == "__MACOSX"


def in_unknown_format(files: list[File]) -> list[str]:
    return [
        file.name
        for file in files
        if not (file.is_audio or file.is_electroglottogram or file.suffix == ".zip")
        and file.suffix not in NEVER_RECORDINGS
        and file.path.name.lower() not in PLAIN_TEXT_NAMES
    ]

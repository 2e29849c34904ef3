"""Taking in a request's recordings: in memory alone, and only as many as there is room for."""

import asyncio
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Collection
from contextlib import asynccontextmanager
from typing import Any

from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect, Request

from voice_disorder.app.guard import Refused

MAX_FILES = 32
MAX_UPLOAD_S = 120
# The requests in hand may together be as large as so many of the largest.
LARGEST_HELD = 1.5

Files = dict[str, list[dict[str, Any]]]  # by the form's field

logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # it quotes from a faulty form


class Uploads:
    """Only the event loop's thread uses it, so its counts need no lock.

    Args:
        fields: The names that a form's files may have.
        max_bytes: Of one request.
        max_requests: That are being uploaded, waiting or being scored.
    """

    def __init__(self, fields: Collection[str], max_bytes: int, max_requests: int) -> None:
        self.fields, self.max_bytes, self.max_requests = fields, max_bytes, max_requests
        self.sizes: dict[int, int] = {}  # of the requests in hand, by their `id`

    @asynccontextmanager
    async def of(self, request: Request) -> AsyncIterator[Files]:
        """The request's files, which keep their room until the block ends. Raises `Refused`."""
        if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
            raise Refused(415, "not_a_form", "Send the recordings as multipart/form-data.")
        try:
            self._make_room(request, int(request.headers.get("content-length", 0)))
            yield await self._files(request)
        finally:
            self.sizes.pop(id(request), None)

    def _make_room(self, request: Request, size: int) -> None:
        if size > self.max_bytes:
            advice = "Cut out the vowel or the sentence, or save it as FLAC."
            limit = f"{self.max_bytes / 1e6:g} MB"
            raise Refused(413, "too_large", f"The request is larger than {limit}. {advice}")
        self.sizes[id(request)] = max(size, self.sizes.get(id(request), 0))
        held = sum(self.sizes.values())
        if len(self.sizes) > self.max_requests or held > LARGEST_HELD * self.max_bytes:
            raise Refused(429, "too_many_requests", "Too many requests are waiting. Try again.")

    async def _chunks(self, request: Request) -> AsyncGenerator[bytes, None]:
        """Counted as they come, since a request need not state its length."""
        size = 0
        async for chunk in request.stream():
            size += len(chunk)
            self._make_room(request, size)
            yield chunk

    async def _files(self, request: Request) -> Files:
        parser = MultiPartParser(
            request.headers, self._chunks(request), max_files=MAX_FILES, max_fields=MAX_FILES
        )
        parser.spool_max_size = self.max_bytes  # beyond this it would write a file to disk
        try:
            async with asyncio.timeout(MAX_UPLOAD_S):
                form = await parser.parse()
        except (TimeoutError, ClientDisconnect) as error:
            message = f"The upload did not finish within {MAX_UPLOAD_S} s."
            raise Refused(408, "upload_timeout", message) from error
        except MultiPartException as error:
            raise invalid_request(f"The form cannot be read. {error.message}") from error
        files: Files = {}
        try:
            for field, part in form.multi_items():
                if field not in self.fields:
                    known = ", ".join(self.fields)
                    raise invalid_request(f"The fields are {known}, not {field!r}.")
                if isinstance(part, str):  # never a path: the server's own files are not to be read
                    if part:
                        example = f"curl -F {field}=@voice.wav"
                        raise invalid_request(f"{field} must be a file, as in {example}.")
                elif part.filename or part.size:  # a browser sends an unused field as an empty file
                    name = (part.filename or field).replace("%22", '"')  # as forms escape it
                    files.setdefault(field, []).append({"bytes": await part.read(), "path": name})
                    await part.close()  # or every file would be held twice
        finally:
            await form.close()
        return files


def invalid_request(message: str) -> Refused:
    return Refused(422, "invalid_request", message)

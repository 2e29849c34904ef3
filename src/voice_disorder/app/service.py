"""The HTTP service: a session's recordings in, the pipeline's answer out."""

import asyncio
import logging
import mimetypes
import time
import traceback
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Executor
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, Response
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from pydantic import BaseModel, Field

from voice_disorder import __version__
from voice_disorder.app.guard import MAX_UPLOAD_MB, Guard, Refused, token_for
from voice_disorder.app.server import listening, server_of, url_of
from voice_disorder.app.uploads import Files, Uploads, invalid_request
from voice_disorder.audio.sessions import UNTYPED, with_standard_types
from voice_disorder.measures.praat import require_praat
from voice_disorder.model.answer import Answer, Refusal
from voice_disorder.model.scorer import Scorer
from voice_disorder.screening.session import load_scorer
from voice_disorder.screening.wording import CAVEAT

logger = logging.getLogger(__name__)

ASSETS = Path(__file__).parent / "assets"
HEALTH = "/health"
MAX_WAIT_S = 30
REFUSALS = {
    401: "The token is missing or wrong.",
    403: "The request comes from another web site, or names another host.",
    408: "The upload took too long.",
    413: "The request is too large.",
    415: "The request is not multipart/form-data.",
    422: "A recording cannot be judged or is too long, or the form or an option is wrong.",
    429: "Too many requests are waiting.",
    503: "The request waited too long for its turn.",
}
# FastAPI would otherwise hand requests and errors to any OpenTelemetry exporter that is set up.
NO_TELEMETRY = dict.fromkeys(("tracing", "metrics", "logs", "auto_configure"), False)

# Windows may have scripts on record as text/plain, and a browser runs no such module.
mimetypes.add_type("text/javascript", ".js")


@dataclass(frozen=True)
class Limits:
    """What bounds the service's time and memory.

    Args:
        max_upload_mb: The size of a request.
        max_duration_s: The length of a request's recordings together.
        max_waiting: The requests that may wait for a worker.
        workers: The sessions that are scored at once; by default one per core, up to 4.

    Example:
        >>> serve("exported", limits=Limits(max_duration_s=30))
    """

    max_upload_mb: float = MAX_UPLOAD_MB
    max_duration_s: float = 120
    max_waiting: int = 64
    workers: int | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not 0 < value < float("inf"):
                raise ValueError(f"{name} must be a number above 0, not {value}.")


class Options(BaseModel, extra="forbid"):
    threshold: float | None = Field(None, ge=0, le=1, description="In place of the model's.")
    prevalence: float | None = Field(
        None, gt=0, lt=1, description="The share with a disorder among those who are screened."
    )
    measures: bool = Field(False, description="Add Praat's measures, which take seconds.")
    embeddings: bool = Field(False, description="Add a vector per recording type.")


def build_service(
    scorer: Scorer,
    token: str | None = None,
    limits: Limits | None = None,
    page: APIRouter | None = None,
) -> Guard:
    """The ASGI application, with the `page`'s routes if they are given.

    Without a `token`, it answers only as localhost.
    """
    limits = limits or Limits()
    workers = limits.workers or scorer.threads
    fields = [*with_standard_types(scorer.scored_types), UNTYPED]
    uploads = Uploads(fields, round(limits.max_upload_mb * 1e6), workers + limits.max_waiting)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Executor]]:
        with scorer.thread_pool(workers) as pool:
            yield {"pool": pool}

    app = FastAPIOffline(
        title="voice-disorder",
        version=__version__,
        description=CAVEAT,
        docs_url=None,
        redoc_url=None,
        static_url="/swagger",
        lifespan=lifespan,
        telemetry=NO_TELEMETRY,
        exception_handlers={Refused: _refusal, RequestValidationError: _wrong_option},
    )

    app.mount("/assets", StaticFiles(directory=ASSETS))
    if page is not None:
        app.include_router(page)

    @app.get("/docs", include_in_schema=False)
    async def docs() -> Response:
        return FileResponse(ASSETS / "docs.html")

    @app.get(HEALTH)
    async def health() -> dict[str, str]:
        """Answers once the model is loaded, however busy the workers are. It needs no token."""
        return {"status": "ok"}

    @app.post(
        "/v1/screen",
        response_model=Answer,
        responses={code: {"model": Refusal, "description": why} for code, why in REFUSALS.items()},
        openapi_extra={"requestBody": _form(fields), "security": [{"token": []}] if token else []},
    )
    async def screen(request: Request, options: Annotated[Options, Query()]) -> Response:
        """Score one speaker's recordings from one visit. Nothing of them is kept."""
        chosen = _checked(scorer, options) | {"max_duration_s": limits.max_duration_s}
        return await in_turn(request, uploads, partial(_response, scorer, chosen), MAX_WAIT_S)

    if token:
        schemes = {"token": {"type": "http", "scheme": "bearer"}}
        app.openapi()["components"]["securitySchemes"] = schemes
    return Guard(app, token, open_paths=[HEALTH])


def serve(
    model: str | Path | None = None,
    host: str = "127.0.0.1",
    port: int = 8000,
    limits: Limits | None = None,
    device: str | None = None,
) -> None:
    """Answer requests until a signal comes, and then finish those in hand.

    Args:
        model: An exported model, a model's or a run's folder, or a Hub name.
        host: The address to listen on. Any but loopback needs `$VOICE_DISORDER_TOKEN`.
        port: The port to listen on; 0 for any that is free.
        limits: In place of the default `Limits`.
        device: For a model that is not exported, such as `cuda:0`.

    Example:
        >>> serve("exported", port=8080)
    """
    token = token_for(host)
    with listening(host, port) as listener:
        service = build_service(load_scorer(model, device), token, limits)
        print(f"The service is at {url_of(listener)}/docs (Ctrl+C stops it).", flush=True)
        server_of(service).run([listener])


async def in_turn(
    request: Request, uploads: Uploads, respond: Callable[[Files], Response], max_wait_s: float
) -> Response:
    """Take in a request's files, and have the next free worker respond. Raises `Refused`."""

    def work(files: Files, deadline: float) -> Response:
        if time.monotonic() > deadline:
            message = f"No worker was free for {max_wait_s} s. Try again."
            return Refused(503, "busy", message).response
        try:
            return respond(files)
        except Refused as refusal:
            return refusal.response
        except Exception as error:  # its message may name a recording, so only its place is logged
            place = "".join(traceback.format_tb(error.__traceback__))
            logger.error("%s while scoring:\n%s", type(error).__name__, place)
            return Refused(500, "failed", "The session could not be scored.").response

    async with uploads.of(request) as files:
        queued = request.state.pool.submit(work, files, time.monotonic() + max_wait_s)
        return await asyncio.wrap_future(queued)


def _checked(scorer: Scorer, options: Options) -> dict[str, Any]:
    try:
        scorer.checked_options(**dict(options))
        if options.measures:
            require_praat()
    except ValueError as error:
        raise invalid_request(str(error)) from error
    return dict(options)


def _response(scorer: Scorer, options: dict[str, Any], files: Files) -> Response:
    answer = scorer(files, on_error="record", **options)
    return JSONResponse(answer, 422 if "error" in answer else 200)


def _form(fields: list[str]) -> dict[str, Any]:
    """The request's schema. FastAPI's own reading of a form would put large files on disk."""
    # Without a default, Swagger UI sends the word "string" for a field that is left empty.
    file = {"type": "string", "format": "binary", "default": ""}
    files = {"type": "array", "items": file, "default": [""]}
    properties = dict.fromkeys(fields, files)
    properties[UNTYPED] = files | {"description": "Sentences or vowels, to be told apart."}
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    return {"required": True, "content": {"multipart/form-data": {"schema": schema}}}


async def _refusal(_: Request, refusal: Refused) -> Response:
    return refusal.response


async def _wrong_option(_: Request, error: RequestValidationError) -> Response:
    faults = " ".join(f"{each['loc'][-1]}: {each['msg']}." for each in error.errors())
    return invalid_request(faults).response
